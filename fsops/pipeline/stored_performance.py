"""What later stages ask about the model's score. It reads history alone."""

from dataclasses import replace
from datetime import datetime, timedelta

from fsops.history.monitors import read_definitions
from fsops.history.performance import Judged, read_failure, read_series
from fsops.history.summaries import read_violations
from fsops.models.deployed import ModelError
from fsops.performance.falls import Fall, expected_fall, realised_fall
from fsops.performance.result import Performance
from fsops.pipeline.breaks import segment_breaks, window_breaks
from fsops.pipeline.job import Job
from fsops.scoring.window import WHOLE
from fsops.windows import Window

# In windows: how far back a slow fall, and the errors of earlier estimates, are looked for.
MEMORY, SEGMENT_MEMORY = 120, 24
_LONGEST_MEMORY = timedelta(days=36_500)


def performance_at(job: Job, as_of: datetime) -> Performance | None:
    """Of the window that is complete at `as_of`, without labels that were not due by then.

    Earlier windows are read too, because advice to retrain that was given in one of them may still stand.
    """
    window = job.monitor.windows.current(as_of)
    return known_at(job, as_of, Window(earliest(window, MEMORY), window.end), WHOLE).get(window)


def known_at(job: Job, as_of: datetime, span: Window, segment: str) -> dict[Window, Performance]:
    """Of the windows in that span, as they stood before any labels that were not due at `as_of`."""
    series = read_series(job.history, job.monitor, span.start, span.end, segment).get(segment, [])
    mature, known = job.monitor.windows.mature(as_of), dict(series)
    for window, found in series:
        if window > mature and found.realised is not None:
            early = found.without_labels()
            known[window] = early.with_retraining_of(known[mature]) if mature in known else early
    return known


def is_time_to_retrain(job: Job, window: Window, found: Performance) -> bool:
    """Never for a window that has a later one, and never while anything is broken in its rows."""
    if not found.worth_retraining or read_series(job.history, job.monitor, window.end, None, WHOLE):
        return False
    is_broken = any(each.certain for each in window_breaks(job, window)) or any(segment_breaks(job, window).values())
    return not (is_broken or read_violations(job.history, job.monitor, window)[0])


def raise_model_failure(job: Job, as_of: datetime) -> None:
    """Called once the alerts are out, so that a model which fails holds none of them back."""
    if error := read_failure(job.history, job.monitor, job.monitor.windows.current(as_of)):
        raise ModelError(error)


def window_falls(job: Job, window: Window, *, labels: bool, since: datetime | None = None) -> dict[str, Fall]:
    """By segment: falls of the realised score, or without `labels` of the estimate.

    Windows that end by `since` set no baseline.
    """
    monitor, falls = job.monitor, {}
    segments, limit = recent_series(job, window, since), monitor.model.min_score
    is_labelled_at_once = monitor.windows.mature(monitor.windows.due(window)) == window
    for name, judged in segments.items():
        if judged[-1].window != window:
            continue
        series = [each.performance for each in judged]
        if labels:
            # Any window's earlier rows may be from before then, as those of a lasting break are.
            series = [replace(each, reference=None) for each in series] if since else series
            # Half of the false alarms are allowed to all rows, and the segments share the other half.
            parts = 1 if len(segments) == 1 else 2 if name == WHOLE else 2 * len(segments)
            fall = realised_fall(series, monitor.alerts.false_alarm_rate / parts, limit, segment=name != WHOLE)
            if fall and fall.only_lasts:
                shown_in = next(each.window for each, own in zip(judged, series, strict=True) if own is fall.shown_by)
                fall = replace(fall, window=monitor.windows.calendar.name(shown_in))
            falls[name] = fall
        elif series[-1].realised is None or not is_labelled_at_once:
            falls[name] = expected_fall(series, limit)
    return {name: fall for name, fall in falls.items() if fall}


def recent_series(job: Job, last: Window, since: datetime | None = None) -> dict[str, list[Judged]]:
    """By segment, up to `last`. Scores of other rows, from before an edit of `source.where`, are left out."""
    where, known = job.monitor.public_settings()["source"]["where"], read_definitions(job.history, job.monitor.name)
    keys = [each.key for each in known if each.settings["source"].get("where") == where]

    def read(windows: int, segment: str | None) -> dict[str, list[Judged]]:
        start = earliest(last, windows)
        return read_series(job.history, job.monitor, max(since or start, start), last.end, segment, keys)

    return (read(SEGMENT_MEMORY, None) if job.monitor.segments else {}) | read(MEMORY, WHOLE)


def earliest(last: Window, windows: int) -> datetime:
    return last.end - min(windows * (last.end - last.start), _LONGEST_MEMORY)
