"""Where rows are counted."""

from dataclasses import replace

from fsops.data.columns import Columns
from fsops.engines.base import Engine
from fsops.engines.local import LocalEngine
from fsops.engines.sql.table import SparkTable, SqlTable
from fsops.errors import SettingsError
from fsops.monitor import Monitor
from fsops.sources.base import Source
from fsops.windows import Window


def choose_engine(monitor: Monitor, source: Source, columns: Columns) -> str:
    """The engine that `monitor.engine` stands for: local, pushdown or spark."""
    asked, is_spark = monitor.engine, monitor.engine == "spark" or monitor.source.is_spark_connect
    if is_spark and asked not in ("auto", "spark"):
        raise SettingsError("source.url names Spark Connect. Set `engine: spark`, or leave the engine out.")
    if not isinstance(source, SqlTable):
        if asked == "pushdown":
            raise SettingsError("`engine: pushdown` needs a database. For files, use `engine: local` or `spark`.")
        return "local"
    if asked == "local":
        return "local"
    dialect = source.warehouse.dialect
    if asked == "auto" and not (is_spark or dialect.prefers_pushdown):
        return "local"
    if not dialect.hash_function:
        raise SettingsError("`engine: pushdown` does not know this database's SQL. Use `engine: local`.")

    from fsops.engines.sql.values import uncountable

    # Spark counts features in Python, so only its label and segments go through SQL.
    if not (obstacle := uncountable(source.schema, replace(columns, features={}) if is_spark else columns)):
        return "spark" if is_spark else "pushdown"
    if asked == "auto" and not is_spark:
        return "local"
    raise SettingsError(f"Only `engine: local` can count this: {obstacle}. Cast it in source.query.")


def open_engine(monitor: Monitor, source: Source, columns: Columns) -> Engine:
    name = choose_engine(monitor, source, columns)
    if name == "spark" and isinstance(source, SparkTable):
        from fsops.engines.spark import SparkEngine

        return SparkEngine(source, columns, monitor.scoring)
    if name == "pushdown" and isinstance(source, SqlTable):
        from fsops.engines.sql.pushdown import PushdownEngine

        return PushdownEngine(source, columns, monitor.scoring)
    return LocalEngine(source, columns, monitor.scoring)


def counting_sql(engine: Engine, window: Window) -> list[str]:
    """The statements by which this engine counts a window. There are none unless it pushes counting down."""
    from fsops.engines.sql.pushdown import PushdownEngine

    return engine.statements(window) if isinstance(engine, PushdownEngine) else []
