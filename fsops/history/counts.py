"""Stored counts: reading them without the scores, which take longer to unpack, and pruning them."""

from datetime import datetime

import sqlalchemy as sa

from fsops.history.database import Database
from fsops.history.incidents import incidents, is_open
from fsops.history.monitors import read_definitions
from fsops.history.packing import unpack_counts
from fsops.history.tables import of_monitor, of_window, window_of, windows
from fsops.monitor import Monitor
from fsops.profiles.profile import Comparison
from fsops.scoring.window import WHOLE
from fsops.windows import Window


def read_counts(db: Database, monitor: Monitor, segment: str, first: Window, last: Window) -> dict[Window, Comparison]:
    """Of the windows from `first` to `last` that have rows in the segment, and have not been pruned."""
    query = sa.select(windows.c.window_start, windows.c.window_end, windows.c.counts)
    query = query.where(of_monitor(windows, monitor), windows.c.segment == segment, windows.c.counts.is_not(None))
    rows = db.fetch(query.where(windows.c.window_end.between(first.end, last.end)))
    return {window_of(row): unpack_counts(row.counts) for row in rows}


def opening_counts(db: Database, monitor: Monitor, segment: str, start: datetime) -> Comparison | None:
    """Of the window that begins then, under any settings. Its reference is the last good data of what began in it."""
    query = sa.select(windows.c.counts).where(windows.c.monitor == monitor.name, windows.c.window_start == start)
    query = query.where(windows.c.segment == segment, windows.c.counts.is_not(None), windows.c.reference_count > 0)
    rows = db.fetch(query.order_by((windows.c.settings == monitor.settings_key).desc(), windows.c.settings).limit(1))
    return unpack_counts(rows[0].counts) if rows else None


def segment_columns(db: Database, monitor: Monitor, window: Window) -> dict[str, str]:
    """The column of each of the window's segments, by the segment's name."""
    query = sa.select(windows.c.segment, windows.c.segment_column).where(windows.c.segment != WHOLE)
    rows = db.fetch(query.where(of_monitor(windows, monitor), of_window(windows, window)))
    return {row.segment: row.segment_column for row in rows}


def prune_counts(db: Database, name: str, before: datetime) -> int:
    """Drop the counts of windows that end by `before`, and say how many windows lost them.

    Those from which the next runs learn what is usual for a feature stay, and so do the last good windows
    of open incidents.
    """
    old = sa.and_(windows.c.monitor == name, windows.c.window_end <= before, windows.c.counts.is_not(None))
    for last in read_definitions(db, name)[:1]:
        own, memory = (windows.c.monitor == name) & (windows.c.settings == last.key), last.settings["alerts"]["memory"]
        mature = sa.select(windows.c.window_end).where(own, windows.c.segment == WHOLE, windows.c.stage != "early")
        needed = db.fetch(mature.order_by(windows.c.window_end.desc()).limit(memory + 2))
        old &= ~own | (windows.c.window_end < needed[-1].window_end) if needed else ~own
        if oldest_open := db.fetch(sa.select(sa.func.min(incidents.c.since)).where(is_open(name)))[0][0]:
            good = sa.select(windows.c.window_end).where(windows.c.monitor == name, windows.c.window_end <= oldest_open)
            ends = db.fetch(good.distinct().order_by(windows.c.window_end.desc()).limit(max(memory, 1)))
            old &= windows.c.window_end < (ends[-1].window_end if ends else oldest_open)
    pruned = len(db.fetch(sa.select(windows.c.window_end).where(old).distinct()))
    if pruned:
        with db.write(name) as connection:
            connection.execute(windows.update().where(old).values(counts=None, summary=None))
    return pruned
