"""Gathers from history what the report and an MLflow run show. It reads no source."""

from collections import defaultdict
from datetime import datetime

from fsops.alerts.alert import Alert
from fsops.errors import InputError
from fsops.history.alerts import checked_windows, read_alerts
from fsops.history.performance import read_performance, read_series
from fsops.history.scores import read_windows, stored_windows
from fsops.history.selections import read_selection, read_selections, selected_windows, selection_settings
from fsops.outputs.notes import window_notes
from fsops.outputs.review import Review
from fsops.performance.sentences import prediction_notes
from fsops.pipeline.alert import open_incidents
from fsops.pipeline.job import Job
from fsops.scoring.window import WHOLE, ScoredWindow
from fsops.selection.result import Selection
from fsops.windows import Window

WINDOWS_SHOWN = 53  # a year of weeks


def report(job: Job, as_of: datetime) -> str:
    """The HTML report of the newest window that was scored and complete at `as_of`."""
    stored = stored_windows(job.history, job.monitor, until=job.monitor.windows.current(as_of).end)
    if not stored:
        raise InputError(
            f"History has no scores of {job.monitor.name!r} by that time, under its present settings. "
            "`fsops run` stores some."
        )
    from fsops.outputs.report import render  # a run that writes no report need not load Jinja

    return render(review(job, as_of, max(stored)))


def review(job: Job, as_of: datetime, window: Window) -> Review:
    """A stored window and those before it, as they could be known at `as_of`."""
    db, monitor = job.history, job.monitor
    since = monitor.windows.calendar.ending_with(window, WINDOWS_SHOWN)[0].start

    mature = monitor.windows.mature(as_of)

    def read(span: Window, segment: str | None = WHOLE, *, counts: bool = True) -> list[ScoredWindow]:
        parts = read_windows(db, monitor, as_of, since=span.start, until=span.end, segment=segment, counts=counts)
        return [part.early(monitor.scoring) if part.window > mature else part for part in parts]

    (scored,) = read(window)
    stored = stored_windows(db, monitor, until=min(window, mature).end)
    newest_labelled = max((earlier for earlier, known in stored.items() if known.stage != "early"), default=window)
    labelled = scored if newest_labelled == window else read(newest_labelled)[0]

    alerts = _alerts(job, as_of, since)
    alerted = {alert.segment for alert in alerts.get(window, ()) if alert.feature}
    segments = [part for part in read(window, None, counts=False) if part.segment] if monitor.segments else []
    selections = _selections(job, as_of, since, min(window, mature))
    series = read_series(db, monitor, since, window.end, WHOLE).get(WHOLE, [])
    by_segment = read_performance(db, monitor, window)
    return Review(
        monitor=monitor,
        scored=scored,
        labelled=labelled,
        past=read(Window(since, window.end), counts=False),
        segments=[read(window, part.segment)[0] if part.segment in alerted else part for part in segments],
        alerts_by_window=alerts,
        selections=selections,
        notes=[
            *window_notes(scored, next(reversed(selections.values()), None)),
            *prediction_notes(by_segment.get(WHOLE)),
        ],
        selection_settings=selection_settings(db, monitor, window),
        performance_by_window={own: found.without_labels() if own > mature else found for own, found in series},
        performance_by_segment={
            name: found.without_labels() if window > mature else found for name, found in by_segment.items()
        },
        incidents=open_incidents(job, min(as_of, monitor.windows.due(window))),
    )


def _alerts(job: Job, as_of: datetime, since: datetime) -> dict[Window, list[Alert]]:
    alerts = defaultdict[Window, list[Alert]](
        list, {window: [] for window in checked_windows(job.history, job.monitor)}
    )
    for alert in read_alerts(job.history, job.monitor, as_of, since=since):
        alerts[Window(*map(datetime.fromisoformat, (alert.window_start, alert.window_end)))].append(alert)
    return dict(alerts)


def _selections(job: Job, as_of: datetime, since: datetime, last: Window) -> dict[Window, Selection]:
    """Those in view, after the two newest that could be made, which may be older or of other settings."""
    db, monitor = job.history, job.monitor
    found = {own: found for own, found in read_selections(db, monitor, as_of, since=since).items() if own <= last}
    for window, key in [made for made in selected_windows(db, monitor).items() if made[0].end <= last.end][-2:]:
        if window not in found and (selection := read_selection(db, monitor, window, key)):
            found[window] = selection
    return dict(sorted(found.items()))
