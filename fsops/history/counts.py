"""Stored counts without their scores, which take longer to unpack."""

from datetime import datetime

import sqlalchemy as sa

from fsops.history.database import Database
from fsops.history.packing import unpack_counts
from fsops.history.tables import WHOLE, of_monitor, of_window, windows
from fsops.monitor import Monitor
from fsops.profiles.profile import Comparison
from fsops.windows import Window


def read_counts(db: Database, monitor: Monitor, segment: str, first: Window, last: Window) -> dict[Window, Comparison]:
    """Of the windows from `first` to `last` that have rows in the segment, and have not been pruned."""
    query = sa.select(windows.c.window_start, windows.c.window_end, windows.c.counts)
    query = query.where(of_monitor(windows, monitor), windows.c.segment == segment, windows.c.counts.is_not(None))
    rows = db.fetch(query.where(windows.c.window_end.between(first.end, last.end)))
    return {Window(row.window_start, row.window_end): unpack_counts(row.counts) for row in rows}


def reference_ends(db: Database, monitor: Monitor, first: Window, last: Window) -> dict[Window, datetime]:
    """Where the reference of each of these windows ended. After a gap, that is earlier than the settings say."""
    query = sa.select(windows.c.window_start, windows.c.window_end, windows.c.reference_end)
    query = query.where(of_monitor(windows, monitor), windows.c.segment == WHOLE, windows.c.reference_end.is_not(None))
    rows = db.fetch(query.where(windows.c.window_end.between(first.end, last.end)))
    return {Window(row.window_start, row.window_end): row.reference_end for row in rows}


def segment_names(db: Database, monitor: Monitor, window: Window) -> set[str]:
    query = sa.select(windows.c.segment).where(of_monitor(windows, monitor), of_window(windows, window))
    return {name for (name,) in db.fetch(query)}
