"""Schemas and rows, from SQL databases and files."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from fsops.monitor import Monitor
from fsops.sources.base import Source

if TYPE_CHECKING:
    from sqlalchemy import Engine

# The first class whose test holds reads the monitor's rows. It is given by name, so that only that one is imported.
_SOURCES: dict[str, Callable[[Monitor], object]] = {
    "fsops.sources.spark:SparkSource": lambda monitor: monitor.engine == "spark" or monitor.source.is_spark_connect,
    "fsops.sources.files.source:FileSource": lambda monitor: monitor.source.path,
    "fsops.sources.sql.source:SqlSource": lambda monitor: True,
}


def open_source(monitor: Monitor, engine: "Engine | None" = None) -> Source:
    """`engine` stands in for `source.url`, for a connection that no URL can describe."""
    kind = resolve_name(next(name for name, fits in _SOURCES.items() if fits(monitor)))
    return kind(monitor.source, monitor.features, monitor.source_zone, engine)
