"""Where rows are counted."""

from fsops.engines.base import Engine
from fsops.engines.local import LocalEngine
from fsops.monitor import Monitor
from fsops.scoring.columns import Columns
from fsops.sources.base import Source


def open_engine(monitor: Monitor, source: Source, columns: Columns) -> Engine:
    return LocalEngine(source, columns, monitor.scoring)
