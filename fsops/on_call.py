"""For the person on call: `fsops.status`, `fsops.incidents`, `fsops.accept` and `fsops.snooze`. None reads a source."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fsops.alerts.incident import Incident
from fsops.errors import FsopsError, SettingsError
from fsops.history.alerts import with_alerts
from fsops.history.database import Database
from fsops.history.decisions import accept_incident, snooze_incident
from fsops.history.incidents import is_open, read_incidents, with_snooze
from fsops.history.monitors import read_definitions
from fsops.history.performance import read_performance
from fsops.history.scores import stored_windows
from fsops.monitor import Monitor
from fsops.performance.result import Performance
from fsops.scoring.window import WHOLE
from fsops.windows import Moment, to_utc

MonitorOrFile = Monitor | str | PathLike[str]

STATUS_COLUMNS = [
    "monitor",
    "window",
    "window_end",
    "metric",
    "score",
    "estimated",
    "own_model",
    "incidents",
    "summary",
    "error",
]


def incidents(monitor: MonitorOrFile, *, closed: bool = False) -> list[Incident]:
    """The open incidents with their alerts, the costliest first. With `closed`, all the others follow, newest first."""
    monitor = Monitor.load(monitor)
    with closing(Database(monitor.history.address)) as db:
        found = _open_incidents(db, monitor)
        past = read_incidents(db, monitor.name, ~is_open(monitor.name)).values() if closed else ()
        return found + sorted(with_alerts(db, monitor.name, past), key=lambda each: each.since, reverse=True)


def accept(monitor: MonitorOrFile, incident: str) -> Incident:
    """Take what the incident with this id found as the new normal."""
    monitor = Monitor.load(monitor)
    with closing(Database(monitor.history.address)) as db:
        return accept_incident(db, monitor.name, incident)


def snooze(monitor: MonitorOrFile, incident: str, until: Moment) -> Incident:
    """Send nothing of this open incident before `until`, which without an offset is in the monitor's time zone."""
    monitor = Monitor.load(monitor)
    with closing(Database(monitor.history.address)) as db:
        return snooze_incident(db, monitor.name, incident, to_utc(until, monitor.windows.zone))


def status(*monitors: MonitorOrFile) -> pd.DataFrame:
    """A row for each monitor: its newest window, its model's score, and its open incidents with the costliest one.

    A folder stands for the YAML files in it. A monitor that cannot be read has an `error`, and hides no other.
    """
    rows = []
    for given in (each for monitor in monitors for each in _expand(monitor)):
        row: dict[str, Any] = {"monitor": given.name if isinstance(given, Monitor) else str(given)}
        try:
            row["monitor"] = (monitor := Monitor.load(given)).name
            row |= _status(monitor)
        except FsopsError as error:
            row["error"] = str(error)
        rows.append(row)
    return pd.DataFrame(rows, columns=STATUS_COLUMNS).astype({"incidents": "Int64", "score": float})


def _status(monitor: Monitor) -> dict[str, Any]:
    with closing(Database(monitor.history.address)) as db:
        # The file may have been edited since the last run.
        last_key = next((each.key for each in read_definitions(db, monitor.name)), None)
        if not (newest := max(stored_windows(db, monitor, key=last_key), default=None)):
            return {"summary": "It has not run yet."}
        found = _open_incidents(db, monitor)
        judged = read_performance(db, monitor, newest).get(WHOLE, Performance(None))
    return {
        "metric": judged.metric,
        "score": judged.estimated if judged.realised is None else judged.realised,
        "estimated": judged.realised is None and judged.estimated is not None,
        "own_model": judged.own_model,
        "window": newest.describe(monitor.windows.zone),
        "window_end": newest.end,
        "incidents": len(found),
        "summary": found[0].summary if found else None,
    }


def _open_incidents(db: Database, monitor: Monitor) -> list[Incident]:
    now, found = datetime.now(UTC), read_incidents(db, monitor.name, is_open(monitor.name)).values()
    # On a replay of old data, a snooze may end before today and still be ahead of the next run.
    return with_alerts(db, monitor.name, (with_snooze(each, min(now, each.until)) for each in found))


def _expand(given: MonitorOrFile) -> Iterator[MonitorOrFile]:
    if isinstance(given, Monitor) or not Path(given).is_dir():
        yield given
    elif files := sorted(path for path in Path(given).iterdir() if path.suffix in (".yaml", ".yml")):
        yield from files
    else:
        raise SettingsError(f"There is no .yaml or .yml file in {given}. Name a monitor's file, or a folder of them.")
