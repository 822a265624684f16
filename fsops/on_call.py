"""For the person on call: `fsops.status`, `fsops.incidents`, `fsops.accept` and `fsops.snooze`. None reads a source."""

from collections.abc import Collection, Iterable, Iterator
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
from fsops.history.performance import read_failure, read_series
from fsops.history.scores import stored_windows
from fsops.monitor import Monitor
from fsops.outputs.mlflow.address import REPORT_FILE
from fsops.outputs.report.status import MonitorStatus, render_status
from fsops.performance.result import Performance
from fsops.pipeline.job import Job
from fsops.pipeline.links import review_link
from fsops.scoring.window import WHOLE
from fsops.windows import Moment, to_utc

MonitorOrFile = Monitor | str | PathLike[str]

_WINDOWS_IN_TREND = 26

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
    monitor = Monitor.load(monitor, history_only=True)
    with closing(Database(monitor.history.address)) as db:
        found = _open_incidents(db, monitor)
        past = read_incidents(db, monitor.name, ~is_open(monitor.name)).values() if closed else ()
        return found + sorted(with_alerts(db, monitor.name, past), key=lambda each: each.since, reverse=True)


def accept(monitor: MonitorOrFile, incident: str, *, features: Collection[str] = ()) -> Incident:
    """Take what the incident with this id found as the new normal: all of it, or only that in some `features`."""
    monitor = Monitor.load(monitor, history_only=True)
    with closing(Database(monitor.history.address)) as db:
        return accept_incident(db, monitor.name, incident, features)


def snooze(monitor: MonitorOrFile, incident: str, until: Moment) -> Incident:
    """Send nothing of this open incident before `until`, which without an offset is in the monitor's time zone."""
    monitor = Monitor.load(monitor, history_only=True)
    with closing(Database(monitor.history.address)) as db:
        return snooze_incident(db, monitor.name, incident, to_utc(until, monitor.windows.zone))


def status(*monitors: MonitorOrFile) -> pd.DataFrame:
    """A row for each monitor: its newest window, its model's score, and its open incidents with the costliest one.

    A folder stands for the YAML files in it. A monitor that cannot be read, or whose model failed, has an `error`.
    """
    rows = [_row(each) for each in _statuses(monitors)]
    return pd.DataFrame(rows, columns=STATUS_COLUMNS).astype({"incidents": "Int64", "score": float})


def status_page(*monitors: MonitorOrFile) -> tuple[str, bool]:
    """One HTML page over the monitors, and whether all of them could be read."""
    found = list(_statuses(monitors))
    return render_status(found, datetime.now(UTC)), not any(each.error for each in found)


def _statuses(monitors: Iterable[MonitorOrFile]) -> Iterator[MonitorStatus]:
    for given in (each for monitor in monitors for each in _expand(monitor)):
        name = str(given)
        try:
            name = (monitor := Monitor.load(given, history_only=True)).name
            yield _status(monitor)
        except FsopsError as error:
            yield MonitorStatus(name, error=str(error))


def _status(monitor: Monitor) -> MonitorStatus:
    windows = monitor.windows
    with Job(monitor) as job:
        db = job.history
        # The file may have been edited since the last run.
        last_key = next((each.key for each in read_definitions(db, monitor.name)), None)
        if not (stored := list(stored_windows(db, monitor, key=last_key))[-_WINDOWS_IN_TREND:]):
            return MonitorStatus(monitor.name)
        newest = stored[-1]
        return MonitorStatus(
            monitor.name,
            error=read_failure(db, monitor, newest),
            window=newest,
            dates=newest.describe(windows.zone),
            performance=dict(read_series(db, monitor, stored[0].start, newest.end, WHOLE).get(WHOLE, [])),
            incidents=_open_incidents(db, monitor),
            # The run for the last complete window may still be on its way.
            is_overdue=newest.end < windows.current(datetime.now(UTC)).start,
            review_url=review_link(job, newest, REPORT_FILE),
        )


def _row(found: MonitorStatus) -> dict[str, Any]:
    if not found.window:
        return {"monitor": found.name, "error": found.error, "summary": None if found.error else "It has not run yet."}
    judged = found.judged or Performance(None)
    return {
        "monitor": found.name,
        "metric": judged.metric,
        "score": judged.score,
        "estimated": judged.realised is None and judged.estimated is not None,
        "own_model": judged.own_model,
        "window": found.dates,
        "error": found.error,
        "window_end": found.window.end,
        "incidents": len(found.incidents),
        "summary": next((f"{'Snoozed: ' * (each.state == 'snoozed')}{each.summary}" for each in found.incidents), None),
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
