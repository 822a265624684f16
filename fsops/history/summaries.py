"""What the stored windows hold for finding breaks and broken rules."""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

import sqlalchemy as sa

from fsops.breaks.summary import Summary
from fsops.data.rules import Rule, Violation
from fsops.history.database import Database
from fsops.history.tables import of_monitor, of_window, window_of, windows
from fsops.monitor import Monitor
from fsops.scoring.window import WHOLE
from fsops.windows import Window

# Several stages of a run read the same summaries.
_unpack = lru_cache(maxsize=32)(Summary.from_bytes)


def summarised_windows(db: Database, monitor: Monitor, until: datetime, segment: str = WHOLE) -> dict[Window, str]:
    """Those that end by then, oldest first, each with its settings key: the present one if it has that."""
    query = sa.select(windows.c.window_start, windows.c.window_end, windows.c.settings)
    query = query.where(windows.c.monitor == monitor.name, windows.c.window_end <= until)
    rows = db.fetch(query.where(windows.c.segment == segment, windows.c.summary.is_not(None)))
    rows = sorted(rows, key=lambda row: (row.window_end, row.settings == monitor.settings_key, row.settings))
    return {window_of(row): row.settings for row in rows}


def summarised_segments(db: Database, monitor: Monitor, window: Window) -> list[str]:
    query = sa.select(windows.c.segment).where(of_monitor(windows, monitor), of_window(windows, window))
    return sorted(name for (name,) in db.fetch(query.where(windows.c.segment != WHOLE, windows.c.summary.is_not(None))))


def read_summary(db: Database, monitor: Monitor, window: Window, key: str, segment: str = WHOLE) -> Summary:
    query = sa.select(windows.c.summary).where(of_monitor(windows, monitor, key), of_window(windows, window))
    return _unpack(bytes(db.fetch(query.where(windows.c.segment == segment))[0].summary))


def write_onsets(db: Database, monitor: Monitor, window: Window, onsets: Mapping[str, float]) -> None:
    here = of_monitor(windows, monitor) & of_window(windows, window) & (windows.c.segment == WHOLE)
    with db.write(monitor.name) as connection:
        if packed := connection.scalar(sa.select(windows.c.summary).where(here)):
            located = replace(_unpack(bytes(packed)), onsets=onsets)
            connection.execute(windows.update().where(here).values(summary=located.to_bytes()))


def read_violations(db: Database, monitor: Monitor, window: Window) -> tuple[list[Violation], int]:
    """With the number of the window's rows."""
    query = sa.select(windows.c.violations, windows.c.row_count).where(windows.c.segment == WHOLE)
    row = db.fetch(query.where(of_monitor(windows, monitor), of_window(windows, window)))[0]
    return [
        Violation(Rule(*rule), count, example) for rule, count, example in json.loads(row.violations or "[]")
    ], row.row_count
