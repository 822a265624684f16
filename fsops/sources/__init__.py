"""Schemas and rows, from SQL databases and files."""

from zoneinfo import ZoneInfo

from fsops.monitor import Monitor
from fsops.sources.base import Source


def open_source(monitor: Monitor) -> Source:
    zone = ZoneInfo(monitor.source.timezone or monitor.windows.timezone)
    if monitor.source.path:
        from fsops.sources.files import FileSource

        return FileSource(monitor.source, monitor.features, zone)
    from fsops.sources.sql import SqlSource

    return SqlSource(monitor.source, monitor.features, zone)
