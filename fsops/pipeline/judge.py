"""Puts a stored window, and each of its segments, to the drift rules, together with its past."""

import re
from collections import Counter
from dataclasses import replace
from datetime import datetime

from fsops.history.scores import ScoredWindow, read_windows
from fsops.history.tables import WHOLE
from fsops.pipeline.job import Job
from fsops.scoring.alert import Alert, printable
from fsops.scoring.drift import judge
from fsops.scoring.drift.change import Change
from fsops.scoring.profile import Comparison, Profile
from fsops.windows import Window

# Of the false alarms allowed, for all segments together.
_SEGMENTS_SHARE = 0.3
# A segment stands out from an alert on all rows if it is this many times as severe.
_STANDS_OUT = 2.0


def judge_window(job: Job, as_of: datetime, window: Window, rate: float, *, labels: bool) -> list[Alert]:
    """The window's alerts, but for those on its schema. `rate` is the chance of any on unchanged data."""
    if not job.monitor.segments:
        return _Judge(job, as_of, window, labels).alerts(WHOLE, rate)
    judging = _Judge(job, as_of, window, labels)
    whole, names = judging.alerts(WHOLE, rate * (1 - _SEGMENTS_SHARE)), judging.segments()
    parts = [alert for name in names for alert in judging.alerts(name, rate * _SEGMENTS_SHARE / len(names))]
    return whole + _beyond_the_whole(parts, whole)


class _Judge:
    def __init__(self, job: Job, as_of: datetime, window: Window, labels: bool) -> None:
        self._job, self._as_of, self._window, self._labels = job, as_of, window, labels
        self._windows = job.monitor.windows
        # Against a fixed period, a feature that has left it for good would soon pass for one that always moves.
        self._memory = 0 if self._windows.fixed_reference else job.monitor.alerts.memory
        self._since = self._windows.calendar.ending_with(window, max(self._memory, 1) + 1)[0].start
        self._whole = self._read(WHOLE)

    def alerts(self, segment: str, rate: float) -> list[Alert]:
        stored = self._whole if segment == WHOLE else self._read(segment)
        windows = self._whole if self._memory else [self._window]
        changes = {window: change for window in windows if (change := self._change(window, stored))}
        if not (change := changes.pop(self._window, None)):
            return []
        chain, window = [], self._window
        while (window := self._reference(window)) in changes and changes[window].comparison.reference.total_rows:
            chain.append(changes[window])
        found = judge(change, self._job.monitor.alerts, rate, list(changes.values()), chain)
        prefix = f"[{printable(segment)}] " if segment else ""
        return [replace(alert, segment=segment, message=prefix + alert.message) for alert in found]

    def segments(self) -> list[str]:
        """Those of the window, and those of its reference, which may have gone."""
        job, names = self._job, set[str]()
        for window in (self._window, self._reference(self._window)):
            parts = read_windows(
                job.history, job.monitor, self._as_of, since=window.start, until=window.end, segment=None
            )
            names.update(part.segment for part in parts)
        return sorted(names - {WHOLE})

    def _read(self, segment: str) -> dict[Window, ScoredWindow]:
        job, bounds = self._job, {"since": self._since, "until": self._window.end}
        parts = read_windows(job.history, job.monitor, self._as_of, segment=segment, counts=True, **bounds)
        return {part.window: part for part in parts}

    def _reference(self, window: Window) -> Window:
        """The newest window of the reference. For a fixed period, the window before."""
        if self._windows.fixed_reference:
            return self._windows.calendar.before(window)
        return self._windows.references(window)[-1]

    def _change(self, window: Window, stored: dict[Window, ScoredWindow]) -> Change | None:
        """None without a reference, and where the counts have been pruned."""
        part, before = stored.get(window), stored.get(self._reference(window))
        if not (reference := self._whole[window].reference):
            return None
        if not part:  # a segment that has gone
            if not (before and (last := before.comparison)):
                return None
            return Change(Comparison(last.bins, last.current, Profile.empty(last.bins)), before.rows)
        if not part.comparison:
            return None
        expected: int | None = part.reference_rows
        if self._windows.fixed_reference:
            expected = round(part.reference_rows * ((window.end - window.start) / (reference.end - reference.start)))
        elif self._windows.reference.last > 1:  # some of those windows may date from before the first row
            expected = before.rows if before else None
        return Change(part.comparison if self._labels else part.comparison.without_labels(), expected)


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
