"""Summarises a window's sample, and later finds its breaks from the stored summaries alone."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from fsops.alerts.good_data import BreakFinder
from fsops.alerts.records import Records
from fsops.breaks.onset import first_row
from fsops.breaks.policy import POLICY
from fsops.breaks.signs import Break
from fsops.breaks.summary import Summary, as_seconds, summarise
from fsops.data.columns import Columns
from fsops.data.sampling import Sample
from fsops.data.values import as_numbers, as_text
from fsops.engines.base import Segment
from fsops.history.alerts import checked_until, checked_windows, incident_alerts, read_rhythms
from fsops.history.incidents import accepted_incidents
from fsops.history.summaries import read_summary, summarised_segments, summarised_windows, write_onsets
from fsops.pipeline.job import Job
from fsops.profiles.profile import Comparison
from fsops.scoring.window import WHOLE
from fsops.windows import Window

# The largest segments are summarised: as many as have this many features together, within these bounds.
_SEGMENT_FEATURES, _FEWEST_SEGMENTS, _MOST_SEGMENTS = 3000, 4, 30
_FEWEST_SEGMENT_ROWS = 50
_MOST_ROWS = 0.75
_MOST_LOCATED = 50


def packed_summaries(
    job: Job, window: Window, comparisons: Mapping[Segment | None, Comparison]
) -> dict[Segment | None, bytes]:
    """Of all rows, under the key None, and of the largest segments."""
    sample, packed = job.samples.of(window), {}
    largest = sorted(filter(None, comparisons), key=lambda each: (-comparisons[each].current.total_rows, str(each)))
    most = np.clip(_SEGMENT_FEATURES // len(job.columns.features), _FEWEST_SEGMENTS, _MOST_SEGMENTS)
    for segment in [None, *largest[:most]]:
        own, columns = (segment.within(sample), segment.columns(job.columns)) if segment else (sample, job.columns)
        if segment and len(own) < _FEWEST_SEGMENT_ROWS:
            continue
        summary = summarise(own.rows, columns.features, weights=own.weights, time=columns.time, keys=columns.keys)
        if columns.label and comparisons[segment].bins.classes.edges is not None:
            summary = summary.with_label(as_numbers(own.rows[columns.label])[0], own.weights)
        if segment is None:
            summary = _with_times(summary, own, window, columns)
        packed[segment] = summary.with_exact_counts(comparisons[segment]).to_bytes()
    return packed


def _with_times(summary: Summary, sample: Sample, window: Window, columns: Columns) -> Summary:
    if columns.label:
        labelled = sample.labelled(columns.label)
        summary = summary.with_label_run(as_text(labelled.rows[columns.label]), labelled.weights)
    return summary.within(window.start, window.end, sample.rows[columns.time]) if len(sample) else summary


def locate_breaks(job: Job, windows: Collection[Window]) -> None:
    """Store when each break began, while the windows' rows are at hand. Alerts are made from history alone."""
    for window in sorted(windows):
        if not (sample := job.samples.at_hand(window)):
            continue
        before = job.samples.at_hand(job.monitor.windows.calendar.before(window))
        onsets = {
            str(found.feature): onset
            for found in window_breaks(job, window)[:_MOST_LOCATED]
            if (onset := _onset(found, window, sample, before, str(job.columns.time))) is not None
        }
        if onsets:
            write_onsets(job.history, job.monitor, window, onsets)


def _onset(found: Break, window: Window, sample: Sample, before: Sample | None, time: str) -> float | None:
    """A break that fills its window may have begun too late in the one before to be found there."""
    at = None if found.began_earlier else first_row(found, sample.rows)
    if at:
        return float(as_seconds(sample.rows[time].to_numpy())[at])
    if before and found.feature in before.rows.column_names and (earlier := first_row(found, before.rows)):
        backwards = before.rows.take(np.arange(earlier, len(before))[::-1])
        if not first_row(found, backwards):  # or else good rows lie in between
            return float(as_seconds(before.rows[time].to_numpy())[earlier])
    return None if at is None else window.start.timestamp()


def window_breaks(job: Job, window: Window) -> list[Break]:
    return break_finder(job, window).of(window).breaks


def segment_breaks(job: Job, window: Window) -> dict[str, list[Break]]:
    """The breaks of the features in each segment that is large enough to be judged.

    A segment's rows come in bursts, such as one group's bookings. So a break in a part of them is only suspected.
    """
    names = summarised_segments(job.history, job.monitor, window) if job.monitor.segments else []
    found = {name: break_finder(job, window, name, len(names)).of(window).breaks for name in names}
    return {
        name: [
            each if each.share >= _MOST_ROWS and not each.is_in_some_rows else replace(each, severity=POLICY.suspect)
            for each in breaks
            if each.certain and each.feature
        ]
        for name, breaks in found.items()
    }


def break_finder(job: Job, last: Window, segment: str = WHOLE, segments: int = 1) -> BreakFinder:
    """For the windows up to a last one, in one of so many segments."""
    db, monitor = job.history, job.monitor
    keys = summarised_windows(db, monitor, last.end, segment)
    records = Records(
        settings_keys=keys,
        accepted=accepted_incidents(db, monitor.name),
        summary=lambda window: read_summary(db, monitor, window, keys[window], segment),
        incident_alerts=lambda end: [
            alert for alert in incident_alerts(db, monitor, end) if alert.segment in (WHOLE, segment)
        ],
        rhythms=partial(read_rhythms, db, monitor),
        checked_until=lambda by: checked_until(db, monitor, by=by),
        checked=partial(checked_windows, db, monitor),
    )
    memory = max(monitor.alerts.memory, 1)
    policy = replace(POLICY, memory=memory, agreement_windows=POLICY.steady_windows, segments=segments)
    # A segment's rows come in bursts.
    policy = policy if segment == WHOLE else replace(policy, off=frozenset({"smoothed", "row before"}))
    return BreakFinder(monitor, records, policy)
