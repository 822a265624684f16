"""Finds the columns that changed between one run and the next. An edit of the monitor is no such change."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from fsops.alerts.schema import changed_columns
from fsops.data.columns import REMOVED, Unscored, match_columns
from fsops.data.schema import ColumnKinds, schema_difference
from fsops.history.alerts import checked_until, last_columns
from fsops.history.monitors import read_definitions
from fsops.history.scores import read_windows
from fsops.pipeline.job import Job
from fsops.scoring.scores import column_kinds
from fsops.windows import Window


def column_changes(
    job: Job, as_of: datetime, window: Window, lost_segment_columns: Collection[str]
) -> tuple[dict[str, Unscored], ColumnKinds | None]:
    """The changes that show in this window, and the columns to remember it by."""
    db, monitor = job.history, job.monitor
    since = monitor.windows.calendar.before(window).start
    recent = [part.scores for part in read_windows(db, monitor, as_of, since=since, until=window.end)]
    # Unreadable values in the reference alone were an earlier window's alert.
    changed = changed_columns(
        recent[-1][(recent[-1]["unreadable_rows"] > 0) | (recent[-1]["status"] != "type_changed")]
    )
    changed |= dict.fromkeys(match_columns(monitor.segments, lost_segment_columns, "segments", strict=False), REMOVED)

    key, now, before = monitor.settings_key, column_kinds(recent[-1]), column_kinds(recent[0])
    # A table has today's columns in all its rows, so for any but the newest window, what was seen at the time stands.
    if window != monitor.windows.current(as_of) or (checked_until(db, monitor) or window.end) > window.end:
        seen = last_columns(db, monitor, window.end)
        if not (seen and seen[:2] == (key, window)):
            return changed, None
        now = before = seen[2]
    earlier_key, _, before = last_columns(db, monitor, window.start) or (key, window, before)
    difference = schema_difference(before, now)
    if difference and earlier_key != key:
        old = next(each.settings for each in read_definitions(db, monitor.name) if each.key == earlier_key)
        edited = _edited(difference, old, monitor.public_settings())
        difference = {name: change for name, change in difference.items() if name not in edited}
    return changed | difference, now


def _edited(names: Collection[str], old: dict[str, Any], new: dict[str, Any]) -> set[str]:
    """Of these columns, those that the two settings treat differently."""
    if any(old["source"][setting] != new["source"][setting] for setting in ("table", "query", "csv")):
        return set(names)

    def roles(settings: dict[str, Any]) -> list[set[str]]:
        source, features = settings["source"], settings["features"]
        lists = [features["include"] or ["*"], features["exclude"], features["categorical"], features["numeric"]]
        lists += [source["key"], [source["time"]], filter(None, [source["label"]])]
        return [match_columns(patterns, names, "features", strict=False) for patterns in lists]

    return set().union(*(before ^ after for before, after in zip(roles(old), roles(new), strict=True)))
