"""Alerts on the predictions themselves. They read history alone."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from math import sqrt
from statistics import median

from fsops.alerts.alert import BACKWARDS, PREDICTIONS, Alert
from fsops.alerts.figures import figure
from fsops.alerts.wording import share_change
from fsops.history.performance import read_missing_shares
from fsops.performance.result import Performance, PredictionFault
from fsops.performance.sentences import describe_backwards, describe_prediction_fault
from fsops.pipeline.job import Job
from fsops.pipeline.stored_performance import MEMORY, SEGMENT_MEMORY, earliest
from fsops.scoring.window import WHOLE
from fsops.text import counted, listed
from fsops.windows import Window

# How much the share of rows without a prediction must have grown beyond sampling noise: in all rows, and in a segment.
_MORE_MISSING, _MORE_IN_SEGMENT = 0.05, 0.25
_BASELINE_WINDOWS, _FEWEST_MISSING, _FEWEST_IMPOSSIBLE, _SEGMENTS_NAMED = 4, 10, 3, 3


def prediction_alerts(
    job: Job, window: Window, found: Performance, since: datetime | None, open_keys: Collection[str]
) -> list[Alert]:
    """At most one. `found` is of all the window's rows, and windows that end by `since` set no baseline."""
    is_open = _alert("", "", 0).key in open_keys
    gaps = {} if found.own_model else _grown_gaps(job, window, since, is_open=is_open)
    segments = listed([f"{name} ({now:.0%})" for name, (_, now) in gaps.items() if name != WHOLE], _SEGMENTS_NAMED)
    if (fault := found.prediction_fault) and fault != PredictionFault.BACKWARDS:
        disagrees, is_missing = fault == PredictionFault.DISAGREES, fault == PredictionFault.MISSING
        size = figure("prediction_agreement" if disagrees else "faulty_predictions", None, found.prediction_fault_size)
        message = describe_prediction_fault(found, segments if is_missing else "")
        share = 1 if disagrees else found.prediction_fault_size or 1
        return [replace(_alert(message, "missing" if is_missing else "wrong", share), figures=[size])]
    if not gaps and found.invalid_predictions < (1 if is_open else _FEWEST_IMPOSSIBLE):
        return []
    shares = read_missing_shares(job.history, job.monitor, window.start, window.end, WHOLE)
    share = shares.get(WHOLE, {}).get(window, (0, 0))[0]
    if gaps:
        where = f"in {segments}" if segments else f"in more and more rows ({share_change(*gaps[WHOLE])})"
        return [_alert(f"The model's predictions are missing {where}: check the job that makes them", "missing", share)]
    rows = counted(found.invalid_predictions, "row")
    return [_alert(f"The model's prediction is impossible in {rows}: check the job that makes it", "impossible", share)]


def backwards_alerts(found: Performance) -> list[Alert]:
    """For a model that has always been so, and therefore shows no fall."""
    if found.prediction_fault != PredictionFault.BACKWARDS and (not found.is_backwards or found.is_harmed):
        return []
    score = [figure("realised", None, found.realised, limit=0.5)] if found.metric == "roc_auc" else []
    return [Alert(None, "performance", WHOLE, describe_backwards(found), BACKWARDS, needs_labels=True, figures=score)]


def _alert(message: str, nature: str, share: float) -> Alert:
    """A fault of another nature, or in twice the rows, is news even after an earlier one was accepted."""
    return Alert(None, "performance", WHOLE, message, PREDICTIONS, round(max(100 * share, 1.0), 2), direction=nature)


def _grown_gaps(
    job: Job, window: Window, since: datetime | None, *, is_open: bool
) -> Mapping[str, tuple[float, float]]:
    """By segment, the worst first: the share of rows without a prediction in its first windows, and now."""
    grown = {}
    for segment, memory in ((WHOLE, MEMORY), *[(None, SEGMENT_MEMORY)] * bool(job.monitor.segments)):
        start = max(since or earliest(window, memory), earliest(window, memory))
        for name, series in read_missing_shares(job.history, job.monitor, start, window.end, segment).items():
            if window not in series or len(series) < 2 or name == WHOLE != segment:
                continue
            now, rows = series.pop(window)
            first = list(series.values())[:_BASELINE_WINDOWS]
            before, usual_rows = median(share for share, _ in first), median(count for _, count in first)
            least = (_MORE_MISSING if name == WHOLE else _MORE_IN_SEGMENT) / (2 if is_open else 1)
            noise = 4 * sqrt(before * (1 - before) * (1 / rows + 1 / usual_rows))
            if now - before > least + noise and now * rows >= _FEWEST_MISSING:
                grown[name] = before, now
    return dict(sorted(grown.items(), key=lambda each: -each[1][1]))
