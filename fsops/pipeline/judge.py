"""Puts a stored window, and each of its segments, to the drift rules, together with its past."""

import re
from collections import Counter
from dataclasses import replace

from fsops.alerts.alert import Alert
from fsops.alerts.change import Change
from fsops.alerts.detection import judge
from fsops.history.counts import read_counts, reference_ends, segment_names
from fsops.history.tables import WHOLE
from fsops.pipeline.job import Job
from fsops.profiles.profile import Comparison, Profile
from fsops.text import printable
from fsops.windows import Window

# Of the false alarms allowed, for all segments together.
_SEGMENTS_SHARE = 0.3
# A segment stands out from an alert on all rows if it is this many times as severe.
_STANDS_OUT = 2.0


def judge_window(job: Job, window: Window, rate: float, *, labels: bool) -> list[Alert]:
    """The window's alerts, but for those on its schema. `rate` is the chance of any on unchanged data."""
    judging = _Judge(job, window, labels)
    if not job.monitor.segments:
        return judging.alerts(WHOLE, rate)
    whole, names = judging.alerts(WHOLE, rate * (1 - _SEGMENTS_SHARE)), judging.segments()
    parts = [alert for name in names for alert in judging.alerts(name, rate * _SEGMENTS_SHARE / len(names))]
    return whole + _beyond_the_whole(parts, whole)


class _Judge:
    """Reads nothing later than its window."""

    def __init__(self, job: Job, window: Window, labels: bool) -> None:
        self._job, self._window, self._labels = job, window, labels
        windows = job.monitor.windows
        self._fixed = windows.fixed_reference
        # Against a fixed period, a feature that has left it for good would soon pass for one that always moves.
        memory = 0 if self._fixed else job.monitor.alerts.memory
        # For each window in memory, the newest of its reference. For a fixed period, the window before.
        self._before = {
            own: windows.calendar.before(own) if self._fixed else windows.references(own)[-1]
            for own in windows.calendar.ending_with(window, memory + 1)
        }
        if not self._fixed:
            ends = reference_ends(job.history, job.monitor, min(self._before), window)
            self._before |= {own: windows.calendar.last_complete(end) for own, end in ends.items()}
        self._first = windows.calendar.before(min(self._before))
        self._whole = read_counts(job.history, job.monitor, WHOLE, self._first, window)

    def alerts(self, segment: str, rate: float) -> list[Alert]:
        job, window = self._job, self._window
        stored = (
            self._whole if segment == WHOLE else read_counts(job.history, job.monitor, segment, self._first, window)
        )
        changes = {own: change for own in self._before if (change := self._change(own, stored))}
        if not (change := changes.pop(window, None)):
            return []
        chain = []
        while (window := self._before[window]) in changes and changes[window].comparison.reference.total_rows:
            chain.append(changes[window])
        found = judge(change, job.monitor.alerts, rate, list(changes.values()), chain)
        prefix = f"[{printable(segment)}] " if segment else ""
        return [replace(alert, segment=segment, message=prefix + alert.message) for alert in found]

    def segments(self) -> list[str]:
        """Those of the window, and those of its reference, which may have gone."""
        job, windows = self._job, (self._window, self._before[self._window])
        return sorted({name for own in windows for name in segment_names(job.history, job.monitor, own)} - {WHOLE})

    def _change(self, window: Window, stored: dict[Window, Comparison]) -> Change | None:
        """None without a reference, and where the counts have been pruned."""
        if not ((whole := self._whole.get(window)) and whole.reference.total_rows):
            return None
        comparison, before = stored.get(window), stored.get(self._before[window])
        rows_before = before.current.total_rows if before else None
        if not comparison:  # a segment that has gone
            return (
                Change(Comparison(before.bins, before.current, Profile.empty(before.bins)), rows_before)
                if before
                else None
            )
        rows = comparison.reference.total_rows
        if self._fixed:
            rows = round(rows * ((window.end - window.start) / (self._fixed.end - self._fixed.start)))
        # Of several reference windows, some may date from before the first row.
        expected = rows if self._job.monitor.windows.reference.last == 1 else rows_before
        return Change(comparison if self._labels else comparison.without_labels(), expected)


def _beyond_the_whole(parts: list[Alert], whole: list[Alert]) -> list[Alert]:
    """A change in all rows shows in every segment. A segment's alert is kept only if it says where to look."""
    overall = {(alert.feature, alert.check): alert.severity for alert in whole}

    def trouble(alert: Alert) -> tuple[str, str | None, str]:
        return re.split("=| is missing$", alert.segment)[0], alert.feature, alert.check

    peers = Counter(map(trouble, parts))
    return [
        alert
        for alert in parts
        if peers[trouble(alert)] == 1 or alert.severity >= _STANDS_OUT * overall.get((alert.feature, alert.check), 0)
    ]
