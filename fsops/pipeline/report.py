"""Gathers from history what the report and an MLflow run show. It reads no source."""

from collections import defaultdict
from datetime import datetime

from fsops.alerts.alert import Alert
from fsops.errors import InputError
from fsops.history.alerts import checked_windows, read_alerts
from fsops.history.scores import ScoredWindow, read_windows, stored_stages
from fsops.history.selections import read_selection, read_selections, selected_windows
from fsops.history.tables import WHOLE
from fsops.outputs.report import render
from fsops.outputs.review import Review
from fsops.pipeline.job import Job
from fsops.pipeline.result import Result
from fsops.selection.result import Selection
from fsops.windows import Window

WINDOWS_SHOWN = 53  # a year of weeks


def report(job: Job, as_of: datetime) -> str:
    """The HTML report of the newest window that was scored and complete at `as_of`."""
    stored = stored_stages(job.history, job.monitor, until=job.monitor.windows.current(as_of).end)
    if not stored:
        raise InputError(
            f"History has no scores of {job.monitor.name!r} by that time, under its present settings. "
            "`fsops run` stores some."
        )
    return render(review(job, as_of, max(stored)))


def review(job: Job, as_of: datetime, window: Window) -> Review:
    """A stored window and those before it, as they could be known at `as_of`."""
    db, monitor = job.history, job.monitor
    since = monitor.windows.calendar.ending_with(window, WINDOWS_SHOWN)[0].start

    def read(window: Window, segment: str | None = WHOLE, *, counts: bool = True) -> list[ScoredWindow]:
        return read_windows(db, monitor, as_of, since=window.start, until=window.end, segment=segment, counts=counts)

    (scored,) = read(window)
    mature = monitor.windows.mature(as_of)
    stages = stored_stages(db, monitor, until=min(window, mature).end)
    newest_labelled = max((earlier for earlier, stage in stages.items() if stage != "early"), default=window)
    labelled = scored if newest_labelled == window else read(newest_labelled)[0]

    alerts = _alerts(job, as_of, since)
    alerted = {alert.segment for alert in alerts.get(window, ()) if alert.feature}
    segments = [part for part in read(window, None, counts=False) if part.segment] if monitor.segments else []
    selections = _selections(job, as_of, since, min(window, mature))
    result = Result(monitor, as_of, scored, [], next(reversed(selections.values()), None), None)
    return Review(
        monitor=monitor,
        scored=scored,
        labelled=labelled,
        past=read_windows(db, monitor, as_of, since=since, until=window.end),
        segments=[read(window, part.segment)[0] if part.segment in alerted else part for part in segments],
        alerts_by_window=alerts,
        selections=selections,
        notes=result.notes,
    )


def _alerts(job: Job, as_of: datetime, since: datetime) -> dict[Window, list[Alert]]:
    alerts = defaultdict[Window, list[Alert]](
        list, {window: [] for window in checked_windows(job.history, job.monitor)}
    )
    for alert in read_alerts(job.history, job.monitor, as_of, since=since):
        alerts[Window(*map(datetime.fromisoformat, (alert.window_start, alert.window_end)))].append(alert)
    return dict(alerts)


def _selections(job: Job, as_of: datetime, since: datetime, last: Window) -> dict[Window, Selection]:
    """Those in view, after the two newest that could be made: the one in use may be older than any window shown."""
    db, monitor = job.history, job.monitor
    found = {
        window: found for window, found in read_selections(db, monitor, as_of, since=since).items() if window <= last
    }
    for window in [window for window in selected_windows(db, monitor) if window <= last][-2:]:
        if window not in found and (selection := read_selection(db, monitor, window)):
            found[window] = selection
    return dict(sorted(found.items()))
