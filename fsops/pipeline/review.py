"""Gathers from history what the report and an MLflow run show. It reads no source."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from functools import cache, partial

from fsops.alerts.alert import Alert
from fsops.alerts.incident import Incident
from fsops.breaks.summary import Summary
from fsops.errors import InputError
from fsops.history.alerts import checked_windows, read_alerts
from fsops.history.counts import read_counts
from fsops.history.incidents import named_incidents
from fsops.history.performance import read_performance
from fsops.history.scores import read_windows, stored_windows
from fsops.history.selections import read_selection, read_selections, selected_windows, selection_settings
from fsops.history.summaries import read_summary, summarised_windows
from fsops.outputs.answers import Situation
from fsops.outputs.archive import Archive
from fsops.outputs.review import Review
from fsops.pipeline.alert import open_incidents
from fsops.pipeline.job import Job
from fsops.pipeline.select import features_before
from fsops.pipeline.stored_performance import known_at
from fsops.profiles.profile import Comparison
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
    since = _in_view(job, window).start
    mature = monitor.windows.mature(as_of)

    def read(span: Window, segment: str | None = WHOLE) -> list[ScoredWindow]:
        parts = read_windows(db, monitor, as_of, since=span.start, until=span.end, segment=segment)
        return [part.early(monitor.scoring) if part.window > mature else part for part in parts]

    past = read(Window(since, window.end))
    scored = past[-1]
    stored = stored_windows(db, monitor, until=min(window, mature).end)
    newest_labelled = max((earlier for earlier, known in stored.items() if known.stage != "early"), default=window)
    labelled = scored if newest_labelled == window else read(newest_labelled)[0]

    alerts = _alerts(job, as_of, since)
    segments = [part for part in read(window, None) if part.segment] if monitor.segments else []
    archive = _archive(job, as_of, Window(since, window.end), [*past, *segments])
    by_segment = read_performance(db, monitor, window)
    return Review(
        monitor=monitor,
        scored=scored,
        labelled=labelled,
        past=past,
        segments=segments,
        alerts_by_window=alerts,
        selections=_selections(job, as_of, since, min(window, mature)),
        selection_settings=selection_settings(db, monitor, window),
        performance_by_window=dict(archive.performance(WHOLE)),
        performance_by_segment={
            name: found.without_labels() if window > mature else found for name, found in by_segment.items()
        },
        incidents=_incidents(job, as_of, window),
        known_incidents=named_incidents(db, monitor.name, {each.incident for own in alerts.values() for each in own}),
        archive=archive,
    )


def situation(job: Job, as_of: datetime, selection: Selection | None = None) -> Situation:
    """What the answers for the window that was just scored and checked rest on. It reads far less than `review`."""
    window = job.monitor.windows.current(as_of)
    judged = known_at(job, as_of, _in_view(job, window), WHOLE)
    mature = job.monitor.windows.mature(as_of)
    return Situation(
        job.monitor,
        judged.get(window),
        {own: found for own, found in judged.items() if own < window},
        open_incidents(job, as_of),
        has_reference=stored_windows(job.history, job.monitor, until=window.end)[window].reference is not None,
        selection=selection,
        features_before=features_before(job, as_of) if selection else None,
        earlier_alerts=read_alerts(job.history, job.monitor, as_of, since=mature.start) if mature != window else (),
    )


def _incidents(job: Job, as_of: datetime, window: Window) -> list[Incident]:
    """Under a label delay, those that need labels were found by a later run than the others."""
    windows = job.monitor.windows
    runs = {False: min(as_of, windows.due(window)), True: min(as_of, windows.labels_due(window))}
    open_at = {at: open_incidents(job, at) for at in set(runs.values())}
    found = (each for needs_labels, at in runs.items() for each in open_at[at] if each.needs_labels == needs_labels)
    return sorted(found, key=lambda incident: incident.urgency)


def _in_view(job: Job, last: Window) -> Window:
    return Window(job.monitor.windows.calendar.ending_with(last, WINDOWS_SHOWN)[0].start, last.end)


def _archive(job: Job, as_of: datetime, span: Window, at_hand: list[ScoredWindow]) -> Archive:
    """Without the labels that were not due at `as_of`. `at_hand` are the scores that have been read already."""
    db, monitor, mature = job.history, job.monitor, job.monitor.windows.mature(as_of)
    known = {(part.window, part.segment): part for part in at_hand}
    keys = cache(partial(summarised_windows, db, monitor, span.end))

    @cache
    def read_scored(window: Window, segment: str) -> ScoredWindow | None:
        parts = read_windows(db, monitor, as_of, since=window.start, until=window.end, segment=segment)
        return next((part.early(monitor.scoring) if window > mature else part for part in parts), None)

    @cache
    def counts(window: Window, segment: str) -> Comparison | None:
        found = read_counts(db, monitor, segment, window, window).get(window)
        return found.without_labels() if found and window > mature else found

    @cache
    def summary(window: Window, segment: str) -> Summary | None:
        found = read_summary(db, monitor, window, keys(segment)[window], segment) if window in keys(segment) else None
        return replace(found, label=()) if found and window > mature else found

    return Archive(
        lambda window, segment: known.get((window, segment)) or read_scored(window, segment),
        counts,
        summary,
        cache(partial(known_at, job, as_of, span)),
        reads=lambda: sum(reader.cache_info().currsize for reader in (read_scored, counts, summary)),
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
