"""Holds a stored window against the last good windows of each feature. It reads history alone."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import pairwise

from fsops.alerts.alert import Alert
from fsops.alerts.thresholds import muted
from fsops.breaks.detection import find_breaks
from fsops.breaks.policy import POLICY
from fsops.breaks.rhythm import recurs
from fsops.breaks.signs import Break
from fsops.history.alerts import checked_until, incident_alerts, read_rhythms
from fsops.history.incidents import accepted_incidents
from fsops.history.summaries import read_summary, summarised_windows
from fsops.pipeline.job import Job
from fsops.settings.alerts import AlertSettings
from fsops.windows import Length, Window, is_near_clock_change

Features = set[str | None]

_PERIODS = [Length.parse(text) for text in ("1d", "1w", "1mo", "52w", "1y")]
_SATURDAY = 5


@dataclass(frozen=True)
class WindowBreaks:
    breaks: list[Break] = field(default_factory=list)
    """The certain ones and the suspected ones."""
    rhythms: Features = field(default_factory=set)
    """The features that broke as they do at this point of each day, week, month or year. They are not in `breaks`."""
    has_past: bool = False
    past_was_broken: bool = False
    """Whether an earlier window had a break."""


def window_breaks(job: Job, window: Window) -> list[Break]:
    return BreakFinder(job, window).of(window).breaks


class BreakFinder:
    """For windows up to a last one. What was broken in an earlier window teaches nothing about its features."""

    def __init__(self, job: Job, last: Window) -> None:
        self._db, self._monitor = job.history, job.monitor
        self._keys = summarised_windows(self._db, self._monitor, last.end)
        self._own = [window for window, key in self._keys.items() if key == self._monitor.settings_key]
        self._summary = cache(lambda window: read_summary(self._db, self._monitor, window, self._keys[window]))
        self._against = cache(self._find)
        self._events = self._monitor.alerts.events(self._monitor.windows.zone)
        self._accepted = accepted_incidents(self._db, self._monitor.name)
        self._policy = replace(
            POLICY, memory=max(self._monitor.alerts.memory, 1), agreement_windows=POLICY.steady_windows
        )

    def of(self, window: Window) -> WindowBreaks:
        if window not in self._own:
            return WindowBreaks()
        until = checked_until(self._db, self._monitor, by=window.start)
        broken, excluded = self._recorded(window) if until else ({}, {})
        unchecked = [own for own in self._own if own < window and not (until and own.end <= until)]
        for own in [*unchecked[-self._policy.memory - 1 :], window]:
            found = replace(self._judge(own, broken, excluded), past_was_broken=any(excluded.values()))
            broken[own] = {each.feature for each in found.breaks if each.certain}
            excluded[own] = broken[own] | found.rhythms
        return found

    def _recorded(self, window: Window) -> tuple[dict[Window, Features], dict[Window, Features]]:
        """For the windows before: the features in an incident as broken, and with them those in a rhythm."""
        broken: dict[Window, Features] = {}
        for alert in incident_alerts(self._db, self._monitor, window.start):
            if _is_broken(alert) and alert.incident not in self._accepted:
                broken.setdefault(alert.window, set()).add(alert.feature)
        rhythms = read_rhythms(self._db, self._monitor, window.start)
        return broken, {own: broken.get(own, set()) | rhythms.get(own, set()) for own in {*broken, *rhythms}}

    def _judge(self, window: Window, broken: dict[Window, Features], excluded: dict[Window, Features]) -> WindowBreaks:
        earlier = [own for own in self._keys if own.end <= window.start]
        lasting = broken.get(earlier[-1], set()) if earlier else set()
        past = dict(self._past(window, earlier, lasting, excluded))
        against_past = partial(self._against, tuple((own, frozenset(left_out)) for own, left_out in past.items()))

        # A break that has been seen stays one until it is well below the limit, so that its incident does not flicker.
        found = [
            replace(each, severity=max(each.severity, 1)) if each.feature in lasting else each
            for each in against_past(window)
        ]
        found = [each for each in found if each.certain or len(past) >= self._policy.steady_windows]
        silent = muted(self._summary(window).features, self._monitor.alerts)
        found = [each for each in found if each.feature not in silent and self._counts(each, window, lasting)]
        # The user has named the rhythm. Until a whole turn of it is known, only outages can be told from it.
        lag = self._monitor.windows.reference.lag and self._monitor.windows.references(window)[-1]
        has_past = bool(past) and (not lag or lag in self._own)
        found = [each for each in found if has_past or each.is_outage]

        def is_rhythm(each: Break, like: list[Window]) -> bool:
            turns = pairwise([window, *like])
            between = ([own for own in self._own if first < own < last] for last, first in turns)
            was_mended = all(any(each.feature not in excluded.get(own, ()) for own in turn) for turn in between)
            return was_mended and recurs(each, [against_past(own) for own in like])

        cycles = list(self._same_point_of_calendar(window)) if found else []
        rhythms = {each.feature for each in found if any(is_rhythm(each, like) for like in cycles)}
        rhythms |= {each.feature for each in found if lag and not each.is_outage and is_rhythm(each, [lag])}
        return WindowBreaks([each for each in found if each.feature not in rhythms], rhythms, has_past)

    def _find(self, past: tuple[tuple[Window, frozenset[str | None]], ...], window: Window) -> list[Break]:
        summaries, left_out = [self._summary(own) for own, _ in past], [features for _, features in past]
        return find_breaks(self._summary(window), summaries, self._policy, left_out)

    def _past(
        self, window: Window, earlier: list[Window], lasting: Features, excluded: dict[Window, Features]
    ) -> Iterator[tuple[Window, Features]]:
        """The recent windows, and for features that are still broken, their last good ones, under any settings."""
        ordinary = [own for own in earlier if not any(map(own.overlaps, self._events))]
        recent = [own for own in ordinary if self._keys[own] == self._monitor.settings_key][-self._policy.memory :]
        serves: dict[Window, Features] = {}
        for feature in lasting:
            for own in [own for own in ordinary if feature not in excluded.get(own, ())][-self._policy.memory :]:
                serves.setdefault(own, set()).add(feature)
        everything: Features = {None, *self._summary(window).features}
        new_normals = [each for each in self._accepted.values() if each.is_new_normal and each.since <= window.start]
        for own in sorted({*recent, *serves}, key=lambda own: own.end):
            left_out = set(excluded.get(own, ())) if own in recent else everything - serves[own]
            for incident in (each for each in new_normals if own.end <= each.since and each.cause != "missing"):
                left_out |= {*incident.features, *([None] if incident.cause == "rows" else [])}
            # After an edit of the windows' length, their row counts cannot be compared.
            is_as_long = self._monitor.windows.calendar.containing(own.start) == own
            yield own, left_out if is_as_long else left_out | {None}

    def _counts(self, found: Break, window: Window, lasting: Collection[str | None]) -> bool:
        """Whether the settings leave it a break."""
        monitor = self._monitor
        if any(map(window.overlaps, self._events)) and found.feature not in lasting:
            return found.certain and found.is_outage
        if found.sign != "rows":
            return True
        factor = max(found.after / found.before, found.before / found.after)
        asks_for_more = monitor.alerts.row_count > AlertSettings().row_count and factor < monitor.alerts.row_count
        zones = (monitor.windows.zone, monitor.source_zone)
        return not asks_for_more and not (factor < 2.2 and any(is_near_clock_change(window, zone) for zone in zones))

    def _same_point_of_calendar(self, window: Window) -> Iterator[list[Window]]:
        """For each period, the windows one and two of it earlier. A weekend or a season needs to be seen only once."""
        calendar, zone = self._monitor.windows.calendar, self._monitor.windows.zone
        is_weekend = window.start.astimezone(zone).weekday() >= _SATURDAY
        for period in _PERIODS:
            starts = [calendar.shift(window.start, period, -times) for times in (1, 2)]
            like = [own for start in starts if (own := calendar.containing(start)).start == start and own in self._own]
            if len(like) >= (1 if period.typical.days >= 364 or (period.typical.days == 7 and is_weekend) else 2):
                yield like


def _is_broken(alert: Alert) -> bool:
    was_sent_earlier = alert.reason == "earlier" and alert.check in ("missing", "values", "row_count")
    return not alert.segment and (bool(alert.sign) or was_sent_earlier or alert.check in ("removed", "type_changed"))
