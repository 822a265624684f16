"""Holds a window against the last good windows of each feature. What was broken in a window teaches nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, lru_cache, partial
from itertools import pairwise, takewhile

import numpy as np

from fsops.alerts.accepted_gaps import AcceptedGap, accepted_gaps
from fsops.alerts.alert import Alert
from fsops.alerts.labels import LOST, stuck_label
from fsops.alerts.records import Known, Records
from fsops.alerts.thresholds import muted
from fsops.breaks.baseline import GapsOf
from fsops.breaks.detection import find_breaks, only_for
from fsops.breaks.familiar import familiar_features
from fsops.breaks.further import further_breaks
from fsops.breaks.policy import Policy
from fsops.breaks.rhythm import recurs, same_points_of_calendar
from fsops.breaks.signs import GAPS, Break, Subject, cause_of_sign
from fsops.monitor import Monitor
from fsops.settings.alerts import AlertSettings
from fsops.windows import Window, is_near_clock_change

# Earlier windows in time order, each with the subjects for which it is no guide.
_Past = tuple[tuple[Window, frozenset[Subject | GapsOf]], ...]

# A change of the clocks doubles or halves a short window at most. This allows for noise on top.
_CLOCK_FACTOR = 2.2
# The model's stage and the alerts ask about the same windows.
_find_breaks = lru_cache(maxsize=16)(find_breaks)


@dataclass(frozen=True)
class WindowBreaks:
    breaks: list[Break] = field(default_factory=list)
    """The certain ones and the suspected ones."""
    rhythms: set[Subject] = field(default_factory=set)
    """What broke as it does at this point of the calendar, or has a gap that was accepted. It is not in `breaks`."""
    has_past: bool = False
    is_too_small: bool = False
    """It has too few rows to show that a feature is mended."""
    past_was_broken: bool = False
    since: dict[Subject, datetime] = field(default_factory=dict)
    """For each break, the start of the unbroken run of windows in which its subject has been broken."""
    onsets: dict[Subject, datetime] = field(default_factory=dict)
    """When it began within the first of those windows, where the rows show that."""
    further: list[Break] = field(default_factory=list)
    """Second faults of features that were broken already."""

    @property
    def empty(self) -> list[Subject]:
        """The features that have lost all their values."""
        return [each.feature for each in self.breaks if each.sign == "missing" and each.after == 1]


class BreakFinder:
    def __init__(self, monitor: Monitor, records: Records, policy: Policy) -> None:
        self._monitor, self._records, self._policy = monitor, records, policy
        self._own = [window for window, key in records.settings_keys.items() if key == monitor.settings_key]
        self._summary, self._gaps = cache(records.summary), cache(self._accepted_gaps)

    def of(self, window: Window) -> WindowBreaks:
        """Earlier windows that have not been checked yet are judged first, without storing the outcome."""
        if window not in self._own:
            return WindowBreaks()
        until = self._records.checked_until(window.start)
        known = self._records.known_before(window) if until else Known()
        unchecked = self._unchecked(window, until, known)
        for own in unchecked:
            found = self._judge(own, known)
            signs = {each.feature: each.sign for each in found.breaks if each.certain}
            known.signs[own], known.rhythms[own] = known.signs.get(own, {}) | signs, found.rhythms
        found = self._judge(window, known)
        since = {each.feature: self._broken_since(each.feature, window, known) for each in found.breaks}
        onsets = {each.feature: onset for each in found.breaks if (onset := self._onset(each, since[each.feature]))}
        further = [] if self._monitor.is_in_known_event(window) else self._further(window, since, known)
        was_broken = any(map(known.broken, unchecked))
        return replace(found, past_was_broken=was_broken, since=since, onsets=onsets, further=further)

    def _further(self, window: Window, since: Mapping[Subject, datetime], known: Known) -> list[Break]:
        earlier = [own for own in self._own if own < window][-self._policy.memory :]
        first = {
            name: sum(own.start <= start for own in earlier) - 1
            for name, start in since.items()
            if name is not None and start < window.start
        }
        if not first:
            return []
        past, broken = list(map(self._summary, earlier)), [frozenset(known.broken(own)) for own in earlier]
        signs = known.signs_in(earlier[-1])
        return further_breaks(self._summary(window), past, broken, first, signs, self._policy)

    def _onset(self, found: Break, since: datetime) -> datetime | None:
        first = self._summary(next(own for own in self._own if own.start == since))
        is_gap = found.idle and first.gap and found.idle == first.gap[1] - first.gap[0]
        seconds = first.gap[0] if is_gap else first.onsets.get(found.feature or "")
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC)

    def _unchecked(self, window: Window, until: datetime | None, known: Known) -> list[Window]:
        """The recent windows whose breaks are not on record: new ones, and those in which a known fault may go on."""
        recent = [own for own in self._own if own < window][-self._policy.memory - 1 :]
        faults = [own for own in known.signs if recent and own.end >= recent[0].start]
        # An alert without a sign may date from a version that looked for no breaks.
        is_on_record = faults and all(all(known.signs[own].values()) for own in faults)
        checked = self._records.checked() if is_on_record else ()
        first = min((own.start for own in faults), default=window.start)
        return [own for own in recent if not until or own.end > until or (own.end > first and own not in checked)]

    def _broken_since(self, subject: Subject, window: Window, known: Known) -> datetime:
        earlier = (own for own in reversed(self._own) if own < window)
        return min([window, *takewhile(lambda own: subject in known.signs_in(own), earlier)]).start

    def familiar(self, window: Window) -> set[tuple[Subject, str]]:
        """The features that are as they have been in a window without an incident, or at this point of the calendar."""
        earlier = [own for own in self._own if own < window and not self._monitor.is_in_known_event(own)]
        if window not in self._own or len(earlier) < self._policy.steady_windows:
            return set()
        moved: dict[Window, set[Subject]] = {own: set() for own in earlier[-self._policy.memory :]}
        for alert in self._unaccepted_alerts(window):
            moved.get(alert.window, set()).add(alert.feature)
        within = partial(familiar_features, self._summary(window), policy=self._policy)
        found = within([self._summary(own) for own in moved], list(moved.values()))
        for like in same_points_of_calendar(window, self._monitor.windows.calendar, self._own):
            found |= set.intersection(*(within([self._summary(own)], [()]) for own in like))
        return found

    def label(self, period: Window) -> np.ndarray | None:
        """The mean and the standard deviation of a numeric label, averaged over the windows that make up the period."""
        within = [own for own in self._own if period.start <= own.start and own.end <= period.end]
        summaries = [each for each in map(self._summary, within) if each.label]
        if not summaries or (within[0].start, within[-1].end) != (period.start, period.end):
            return None
        return np.average([each.label for each in summaries], axis=0, weights=[each.rows for each in summaries])

    def stuck_label(self, window: Window) -> list[Alert]:
        if window not in self._own or not (run := self._summary(window).label_run):
            return []
        stuck = {alert.window for alert in self._unaccepted_alerts(window) if alert.direction == LOST}
        good = [own for own in self._own if own < window and own not in stuck][-self._policy.memory :]
        earlier = [own["share"] for each in good if (own := self._summary(each).label_run)]
        return stuck_label(run, earlier) if len(earlier) >= self._policy.steady_windows else []

    def _unaccepted_alerts(self, window: Window) -> list[Alert]:
        earlier = self._records.incident_alerts(window.start)
        return [alert for alert in earlier if alert.incident not in self._records.accepted]

    def _judge(self, window: Window, known: Known) -> WindowBreaks:
        for gap in self._gaps(window):
            for own in gap.windows if gap.has_gone else ():
                known.rhythms[own] = known.rhythms.get(own, set()) | {gap.worst.feature}
        earlier = [own for own in self._records.settings_keys if own.end <= window.start]
        lasting = known.signs_in(self._monitor.windows.calendar.before(window))
        lasting |= known.signs_in(earlier[-1]) if earlier else {}
        past, summary = self._past(window, earlier, lasting, known), self._summary(window)
        continued = (
            self._continued(each, lasting.get(each.feature), past, window) for each in self._against(past, window)
        )
        found = list(filter(None, continued))
        found += self._without_partners(found, lasting, past, window, known)
        found += self._after_acceptance(past, window, known)
        # With `reference.lag` the user has named a rhythm. Until a whole turn is known, only outages stand out from it.
        lag = self._monitor.windows.references(window)[-1] if self._monitor.windows.reference.lag else None
        has_past = bool(past) and (lag is None or lag in self._own)
        is_unusual_time = not has_past or self._monitor.is_in_known_event(window)
        silent = muted(summary.features, self._monitor.alerts)
        found = [
            each
            for each in found
            if each.feature not in silent
            and (each.certain or len(past) >= self._policy.steady_windows)
            and (
                not is_unusual_time
                or each.feature in lasting
                or (each.certain and (each.is_outage or each.is_new_unit))
            )
            and not self._is_allowed_row_count(each, window)
            and not (each.feature in lasting and self._always_has_new_levels(each, past, window))
        ]
        new = (each for each in found if each.feature not in lasting)  # what is open closes only once the data is back
        rhythms = {
            each.feature
            for each in new
            if self._is_accepted_gap(each, window, known) or self._is_rhythm(each, window, lag, past, known)
        }
        breaks = [each for each in found if each.feature not in rhythms]
        return WindowBreaks(breaks, rhythms, has_past, summary.sampled < self._policy.fewest_rows)

    def _accepted_gaps(self, window: Window) -> list[AcceptedGap]:
        accepted = {id_: each for id_, each in self._records.accepted.items() if each.cause in GAPS}

        def later_windows(last: Window) -> list[Window]:
            return [own for own in self._own if last.end <= own.start <= window.start][: self._policy.memory]

        alerts = self._records.incident_alerts(window.start) if accepted else ()
        return list(accepted_gaps(alerts, accepted, later_windows, self._summary))

    def _is_accepted_gap(self, found: Break, window: Window, known: Known) -> bool:
        """The acceptance lapses once no window in memory has had the gap, and does not cover one that stays."""
        recent = [own for own in self._own if own < window][-self._policy.memory :]
        marked = [own for own in recent if found.feature in known.broken(own)]
        lasted = len(list(takewhile(marked.__contains__, reversed(recent))))
        return any(
            gap.covers(found, self._monitor.alerts)
            and bool(marked or set(recent).intersection(gap.windows))
            and lasted < len(gap.windows) + self._policy.steady_windows
            for gap in self._gaps(window)
        )

    def _without_partners(
        self, found: Sequence[Break], lasting: Mapping[Subject, str], past: _Past, window: Window, known: Known
    ) -> list[Break]:
        """A feature that had lost its agreement cannot show that it is back while its partners are broken."""
        broken, unjudged = {each.feature for each in found if each.certain}, list[Break]()
        for name in (name for name, sign in lasting.items() if broken and sign == "agreement" and name not in broken):
            since = self._broken_since(name, window, known)
            before = tuple(each for each in past if each[0].start < since)
            first = self._against(before, next(own for own in self._own if own.start == since))
            hidden = (
                each for each in first if each.feature == name and each.partners and broken >= {*each.partners[:2]}
            )
            unjudged += [replace(each, severity=1) for each in hidden]
        return unjudged

    def _after_acceptance(self, past: _Past, window: Window, known: Known) -> list[Break]:
        """Until a good window shows its new normal, a feature is still watched for a value that it has never had."""
        accepted = {
            name for each in self._records.accepted.values() if each.since < window.start for name in each.features
        }
        if not past or not (unguided := accepted.intersection(*(left_out for _, left_out in past))):
            return []
        before = tuple((own, left_out - (unguided - known.broken(own))) for own, left_out in past)
        found = self._against(before, window, only_for("fill", self._policy))
        return [each for each in found if each.feature in unguided and each.sign == "fill" and each.before == 0]

    def _always_has_new_levels(self, found: Break, past: _Past, window: Window) -> bool:
        """As a batch's id has. A monitor's first windows cannot show that, but the broken ones that follow do."""
        good = sum(found.feature not in left_out for _, left_out in past)
        if found.sign != "categories" or good >= self._policy.steady_windows:
            return False
        again = self._against(((past[-1][0], frozenset()),), window)
        return any((each.feature, each.sign) == (found.feature, found.sign) for each in again)

    def _continued(self, found: Break, last_sign: str | None, past: _Past, window: Window) -> Break | None:
        """A break that has been seen stays one until it is well below the limit, so that its incident does not flicker.

        It also keeps its cause while that shows, though another rule would now name the feature first.
        """
        cause = cause_of_sign(last_sign or "")
        if found.sign != "missing" and cause != cause_of_sign(found.sign) and (policy := only_for(cause, self._policy)):
            found = next((each for each in self._against(past, window, policy) if each.feature == found.feature), found)
        # Once a long fault is mended, the last good windows are of another season, in which correlations differed.
        was_in_values = cause not in ("", "agreement", "missing")
        if found.sign == "agreement" and was_in_values and found.severity < self._policy.beyond_doubt:
            return None
        is_same = last_sign == found.sign or (found.feature is not None and cause == cause_of_sign(found.sign))
        return replace(found, severity=max(found.severity, 1)) if is_same else found

    def _past(self, window: Window, earlier: list[Window], lasting: Collection[Subject], known: Known) -> _Past:
        """The recent windows, and for what is still broken, its last good ones under any settings."""
        ordinary = [own for own in earlier if not self._monitor.is_in_known_event(own)]
        recent = [own for own in ordinary if self._records.settings_keys[own] == self._monitor.settings_key]
        left_out = {own: known.broken(own) for own in recent[-self._policy.memory :]}
        broken = {own: known.broken(own) for own in ordinary} if lasting else {}
        for subject in lasting:
            for own in [own for own in ordinary if subject not in broken[own]][-self._policy.memory :]:
                if own not in left_out:
                    left_out[own] = {None, *self._summary(window).features}
                left_out[own].discard(subject)
        in_order = sorted(left_out, key=lambda own: own.end)

        def excluded(own: Window) -> frozenset[Subject | GapsOf]:
            gaps = {
                name
                for name, sign in known.signs_in(own).items()
                if name and sign == "missing" and None not in left_out[own]
            }
            return frozenset((left_out[own] - gaps) | set(map(GapsOf, gaps)) | self._outdated(own, window))

        return tuple((own, excluded(own)) for own in in_order)

    def _outdated(self, earlier: Window, window: Window) -> set[Subject]:
        """What has had a new normal since the earlier window: an accepted change, or another length of windows."""
        subjects: set[Subject] = (
            set() if self._monitor.windows.calendar.containing(earlier.start) == earlier else {None}
        )
        for incident in self._records.accepted.values():
            # The change may have begun within its first window, which then holds both states.
            is_before = earlier.start <= incident.since <= window.start
            # Missing values hide the others, whose past stays their guide.
            if incident.is_new_normal and is_before and incident.cause != "missing":
                gaps = (gap for gap in self._gaps(window) if gap.worst.incident == incident.id)
                gone = {gap.worst.feature for gap in gaps if gap.has_gone}
                subjects |= {*incident.features, *([None] if incident.cause == "rows" else [])} - gone
        # Accepting a change of a feature's values does not accept that there are none.
        return subjects.difference(self._summary(window).empty)

    def _against(self, past: _Past, window: Window, policy: Policy | None = None) -> list[Break]:
        summaries, left_out = tuple(self._summary(own) for own, _ in past), tuple(subjects for _, subjects in past)
        return _find_breaks(self._summary(window), summaries, policy or self._policy, left_out)

    def _is_allowed_row_count(self, found: Break, window: Window) -> bool:
        """By a raised `alerts.row_count`, or by a change of the clocks."""
        if found.sign != "rows":
            return False
        monitor, factor = self._monitor, max(found.after / found.before, found.before / found.after)
        clocks_change = any(is_near_clock_change(window, zone) for zone in (monitor.windows.zone, monitor.source_zone))
        is_raised = monitor.alerts.row_count > AlertSettings().row_count
        return (is_raised and factor < monitor.alerts.row_count) or (clocks_change and factor < _CLOCK_FACTOR)

    def _is_rhythm(self, found: Break, window: Window, lag: Window | None, past: _Past, known: Known) -> bool:
        """Whether it came at the same points of the calendar before, and went away each time."""
        cycles = list(same_points_of_calendar(window, self._monitor.windows.calendar, self._own))
        # Two outages may well fall on a Saturday, so it takes a third.
        cycles = [like for like in cycles if len(like) > 1 or not found.is_outage]
        for like in cycles + ([[lag]] if lag in self._own and lag and not found.is_outage else []):
            turns = ([own for own in self._own if first < own < last] for last, first in pairwise([window, *like]))
            went_away = all(any(found.feature not in known.broken(own) for own in turn) for turn in turns)
            # A window is stale only against its own predecessor.
            was_stale = found.sign == "stale" and all(found.feature in known.broken(own) for own in like)
            if went_away and (was_stale or recurs(found, [self._against(past, own) for own in like])):
                return True
        return False
