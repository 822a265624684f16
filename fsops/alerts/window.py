"""Checks a stored window, and each of its segments, against its own past."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from functools import lru_cache

from fsops.alerts.alert import Alert
from fsops.alerts.checks import CHECKS
from fsops.alerts.checks.base import Change
from fsops.alerts.detection import detect
from fsops.alerts.findings import find, to_alerts
from fsops.alerts.labels import lost_classes, lost_coverage
from fsops.alerts.past import HABIT, unusual
from fsops.alerts.thresholds import thresholds
from fsops.monitor import Monitor
from fsops.profiles.profile import Comparison, Profile
from fsops.profiles.rebinning import across
from fsops.scoring.window import WHOLE
from fsops.windows import Window, is_near_clock_change

# The stored counts of one segment, from a first window to a last one.
ReadCounts = Callable[[str, Window, Window], Mapping[Window, Comparison]]

# Of the false alarms allowed, for all segments together.
_SEGMENTS_SHARE = 0.3
# A segment stands out from an alert on all rows if it is this many times as severe.
_STANDS_OUT = 2.0
# The chance of keeping an incident open for one more window although its data is back.
_LASTING_RATE = 0.01
# Two windows are alike by a check whose effect is under this share of its threshold.
_ALIKE = 0.7


class WindowChecker:
    """Reads nothing later than its window. `references` holds the reference that each stored window really had."""

    def __init__(
        self, monitor: Monitor, window: Window, references: Mapping[Window, Window | None], read_counts: ReadCounts
    ) -> None:
        self._monitor, self._window, self._read_counts = monitor, window, read_counts
        windows, calendar = monitor.windows, monitor.windows.calendar
        self._fixed, self._references = windows.fixed_reference, references

        def predecessor(own: Window) -> Window:
            """The newest window of the reference, which after a gap is earlier than the settings say."""
            if self._fixed:
                return calendar.before(own)
            stored = references.get(own)
            return calendar.last_complete(stored.end) if stored else windows.references(own)[-1]

        # Against a fixed period, a feature that has left it for good would soon pass for one that always moves.
        remembered = calendar.ending_with(window, 1 if self._fixed else monitor.alerts.memory + 1)
        self._predecessors = {own: predecessor(own) for own in remembered}
        self._first = calendar.before(remembered[0])
        self._whole = read_counts(WHOLE, self._first, window)
        self._changes = lru_cache(maxsize=1)(self._read_changes)

    @property
    def predecessor(self) -> Window:
        return self._predecessors[self._window]

    def alerts(self, rate: float, segments: Mapping[str, str], *, labels: bool) -> list[Alert]:
        """All but those on the schema.

        `rate` is the chance of any on unchanged data, and `segments` gives the column of each segment to check.
        """
        if not segments:
            return self._alerts(WHOLE, rate, labels)
        whole = self._alerts(WHOLE, rate * (1 - _SEGMENTS_SHARE), labels)
        rate *= _SEGMENTS_SHARE / len(segments)
        parts = [alert for name in sorted(segments) for alert in self._alerts(name, rate, labels)]
        return whole + _beyond_the_whole(parts, whole, segments)

    def _alerts(self, segment: str, rate: float, labels: bool) -> list[Alert]:
        window, changes = self._window, self._changes(segment, labels)
        if not (change := changes.get(window)):
            return []
        chain = []
        while (window := self._predecessors[window]) in changes and changes[window].comparison.reference.total_rows:
            chain.append(changes[window])
        found = detect(change, self._monitor.alerts, rate, list(self._usual(changes).values()), chain)
        if segment == WHOLE:
            found = _replaced(found, lost_classes(change.comparison, change.comparison))
        return [alert.in_segment(segment) for alert in found]

    def against(self, opening: Comparison, since: datetime, segment: str, *, labels: bool) -> list[Alert]:
        """How the window differs, by more than usual, from the reference of the window that began at `since`."""
        changes = self._changes(segment, labels)
        if not (now := changes.get(self._window)):
            return []
        comparison = across(opening, now.comparison)
        expected = opening.reference.total_rows // self._monitor.windows.reference.last
        reference = next((known for own, known in self._references.items() if own.start == since), None)
        change = Change(comparison if labels else comparison.without_labels(), expected, reference)
        usual = [each for own, each in self._usual(changes).items() if own.start != since]
        findings = unusual(find(change, self._monitor.alerts, _LASTING_RATE), usual)
        ordinary = self._ordinary_in_hindsight(changes, since)
        found = to_alerts([each for each in findings if (each.check.name, each.feature) not in ordinary])
        if labels:
            lost = lost_classes(opening, now.comparison) + lost_coverage(opening, now.comparison, self._monitor.alerts)
            found = _replaced(found, lost)
        return [alert.in_segment(segment) for alert in found]

    def _ordinary_in_hindsight(self, changes: Mapping[Window, Change], since: datetime) -> set[tuple[str, str | None]]:
        """The checks and features of the moves that came before their usual size was known, and have proved usual."""
        steps = self._usual(changes)
        opening = next((change for own, change in steps.items() if own.start == since), None)
        if opening is None or sum(own.start < since for own in steps) >= HABIT:
            return set()
        found = find(opening, self._monitor.alerts, _LASTING_RATE)
        kept = unusual(found, [change for own, change in steps.items() if own.start != since])
        return {(each.check.name, each.feature) for each in found} - {(each.check.name, each.feature) for each in kept}

    def seen_before(self, alerts: Sequence[Alert], segment: str, troubled: Collection[Window]) -> set[str]:
        """The keys of those findings on the label by which the window is like some earlier one, as in a past season.

        The `troubled` windows do not count, and nor do those with too few labels to show a difference.
        """
        changes, seen = self._changes(segment, True), set[str]()
        if not (now := changes.get(self._window)):
            return seen
        for earlier in self._usual(changes).values():
            has_labels = 2 * earlier.comparison.reference.labelled_rows >= now.comparison.current.labelled_rows
            if not (has_labels and earlier.reference) or any(map(earlier.reference.overlaps, troubled)):
                continue
            change = Change(across(earlier.comparison, now.comparison))
            # A numeric label's classes are other quantiles in each comparison.
            for check in (each for each in CHECKS if each.feature_setting or not now.comparison.bins.classes.edges):
                if own := [alert for alert in alerts if alert.check == check.name and alert.key not in seen]:
                    names = [alert.feature for alert in own]
                    severities = change.effects(check, names) / thresholds(check, names, self._monitor.alerts)
                    seen |= {alert.key for alert, severity in zip(own, severities, strict=True) if severity < _ALIKE}
        return seen

    def _read_changes(self, segment: str, labels: bool) -> dict[Window, Change]:
        stored = self._whole if segment == WHOLE else self._read_counts(segment, self._first, self._window)
        return {own: change for own in self._predecessors if (change := self._change(own, stored, labels))}

    def _usual(self, changes: Mapping[Window, Change]) -> dict[Window, Change]:
        """The earlier ones that show what is usual. Those into or out of a known event do not."""
        earlier = (own for own in changes if own != self._window)
        return {own: changes[own] for own in earlier if not self._monitor.is_in_known_event(self._span(own))}

    def _span(self, window: Window) -> Window:
        return Window(self._predecessors[window].start, window.end)

    def _change(self, window: Window, stored: Mapping[Window, Comparison], labels: bool) -> Change | None:
        """None without a reference, and where the counts have been pruned."""
        if not ((whole := self._whole.get(window)) and whole.reference.total_rows):
            return None
        comparison, before = stored.get(window), stored.get(self._predecessors[window])
        rows_before = before.current.total_rows if before else None
        if comparison:
            expected = self._expected_rows(window, comparison, rows_before)
            return Change(comparison if labels else comparison.without_labels(), expected, self._references.get(window))
        if before:  # the segment has gone
            gone = Comparison(before.bins, before.current, Profile.empty(before.bins))
            return Change(gone, rows_before, self._predecessors[window])
        return None

    def _expected_rows(self, window: Window, comparison: Comparison, rows_before: int | None) -> int | None:
        windows, expected = self._monitor.windows, comparison.reference.total_rows
        if self._fixed:
            expected = round(expected * ((window.end - window.start) / (self._fixed.end - self._fixed.start)))
        elif windows.reference.last == 1:
            expected = max(expected, rows_before or 0)  # the source may have dropped part of the reference since
        elif rows_before is None:
            return None
        else:
            expected = rows_before  # of several reference windows, some may date from before the first row
        zones = (windows.zone, self._monitor.source_zone)
        if any(is_near_clock_change(own, zone) for own in (window, self._predecessors[window]) for zone in zones):
            # A short window then gains or loses an hour's rows, which is at most a factor of two.
            return min(max(comparison.current.total_rows, expected // 2), expected * 2)
        return expected


def _replaced(alerts: list[Alert], better: list[Alert]) -> list[Alert]:
    return list({alert.key: alert for alert in (*alerts, *better)}.values())


def _beyond_the_whole(parts: list[Alert], whole: list[Alert], columns: Mapping[str, str]) -> list[Alert]:
    """A change in all rows shows in every segment. A segment's alert is kept only if it says where to look."""
    overall = {(alert.feature, alert.check): alert.severity for alert in whole}

    def group(alert: Alert) -> tuple[str, str | None, str]:
        return columns[alert.segment], alert.feature, alert.check

    peers = Counter(map(group, parts))
    return [
        alert
        for alert in parts
        if peers[group(alert)] == 1 or alert.severity >= _STANDS_OUT * overall.get((alert.feature, alert.check), 0)
    ]
