"""Schemas and rows, from SQL databases and files."""

from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from fsops.monitor import Monitor
from fsops.sources.base import Source

if TYPE_CHECKING:
    from sqlalchemy import Engine


def open_source(monitor: Monitor, engine: "Engine | None" = None) -> Source:
    """`engine` stands in for `source.url`, for a connection that no URL can describe."""
    zone = ZoneInfo(monitor.source.timezone or monitor.windows.timezone)
    if monitor.engine == "spark" or monitor.source.is_spark_connect:
        from fsops.sources.spark import SparkSource

        return SparkSource(monitor.source, monitor.features, zone)
    if monitor.source.path:
        from fsops.sources.files.source import FileSource

        return FileSource(monitor.source, monitor.features, zone)
    from fsops.sources.sql.source import SqlSource

    return SqlSource(monitor.source, monitor.features, zone, engine)
