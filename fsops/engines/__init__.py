"""Where rows are counted."""

from typing import TYPE_CHECKING, cast

from fsops.engines.base import Engine
from fsops.engines.local import LocalEngine
from fsops.errors import SettingsError
from fsops.monitor import Monitor
from fsops.scoring.columns import Columns
from fsops.sources.base import Source
from fsops.windows import Window

if TYPE_CHECKING:
    from fsops.sources.sql import SqlSource


def choose_engine(monitor: Monitor, source: Source, columns: Columns) -> str:
    """The engine that `monitor.engine` stands for: local, pushdown or spark."""
    if monitor.engine == "spark" or monitor.source.is_spark_connect:
        if monitor.engine not in ("auto", "spark"):
            raise SettingsError("source.url names Spark Connect. Set `engine: spark`, or leave the engine out.")
        return "spark"
    if monitor.source.path:
        if monitor.engine == "pushdown":
            raise SettingsError("`engine: pushdown` needs a database. For files, use `engine: local` or `spark`.")
        return "local"
    dialect = cast("SqlSource", source).warehouse.dialect
    if monitor.engine == "local" or (monitor.engine == "auto" and not dialect.is_remote):
        return "local"

    from fsops.engines.sql_values import uncountable

    if not dialect.hash_function:
        raise SettingsError("`engine: pushdown` does not know this database's SQL. Use `engine: local`.")
    if (obstacle := uncountable(source.schema, columns)) and monitor.engine == "pushdown":
        raise SettingsError(f"`engine: pushdown`: {obstacle}. Cast it in source.query, or use `engine: local`.")
    return "local" if obstacle else "pushdown"


def open_engine(monitor: Monitor, source: Source, columns: Columns) -> Engine:
    name = choose_engine(monitor, source, columns)
    if name == "spark":
        from fsops.engines.spark import SparkEngine

        return SparkEngine(cast("SqlSource", source), columns, monitor.scoring)
    if name == "pushdown":
        from fsops.engines.pushdown import PushdownEngine

        return PushdownEngine(cast("SqlSource", source), columns, monitor.scoring)
    return LocalEngine(source, columns, monitor.scoring)


def counting_sql(engine: Engine, window: Window) -> list[str]:
    """The statements by which this engine counts a window. There are none unless it pushes counting down."""
    from fsops.engines.pushdown import PushdownEngine

    return engine.statements(window) if isinstance(engine, PushdownEngine) else []
