"""Gathers all that is found in one stored window, with each finding's cost and whether it opens an incident."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, lru_cache, partial

from fsops.alerts.alert import MOVE_REASONS, Alert
from fsops.alerts.breaks import further_alert, with_breaks, within_segments
from fsops.alerts.good_data import BreakFinder, WindowBreaks
from fsops.alerts.labels import LOST, with_label_moments, with_stuck_label
from fsops.alerts.lasting import is_watched, with_lasting_columns, with_lasting_moves, with_unjudged_breaks
from fsops.alerts.life import Tracked
from fsops.alerts.rules import rule_alert
from fsops.alerts.schema import with_schema
from fsops.alerts.thresholds import muted
from fsops.alerts.triage import Circumstances, Costs, confirmed, costs_by_segment, triage
from fsops.alerts.verdict import Verdict
from fsops.alerts.window import WindowChecker
from fsops.breaks.signs import Break, Subject
from fsops.data.schema import ColumnKinds
from fsops.history.alerts import CheckGroups, incident_alerts, last_columns, previous_alerts, read_rhythms
from fsops.history.counts import opening_counts, read_counts, segment_columns
from fsops.history.incidents import accepted_incidents
from fsops.history.performance import read_performance
from fsops.history.selections import selection_in_use
from fsops.history.summaries import read_violations
from fsops.pipeline.breaks import break_finder, segment_breaks
from fsops.pipeline.columns import column_changes
from fsops.pipeline.costs import costs_and_falls
from fsops.pipeline.job import Job
from fsops.scoring.window import WHOLE
from fsops.windows import Window


def recalled_verdict(job: Job, window: Window) -> Verdict:
    """What it takes to put the stored alerts of a window into words."""
    found, judged = break_finder(job, window).of(window), read_performance(job.history, job.monitor, window)
    breaks = within_segments({each.feature: each for each in found.breaks}, segment_breaks(job, window))
    return Verdict(window, costs_by_segment(judged), breaks, found.since, found.onsets)


class Examiner:
    """For the windows up to a last one. `references` holds the reference that each of them had."""

    def __init__(
        self, job: Job, as_of: datetime, last: Window, groups: CheckGroups, references: Mapping[Window, Window | None]
    ) -> None:
        self._job, self._as_of, self._last, self._groups, self._references = job, as_of, last, groups, references
        self._db, self._monitor = job.history, job.monitor
        self._findings = lru_cache(maxsize=1)(self._against_reference)

    @cached_property
    def _finder(self) -> BreakFinder:
        return break_finder(self._job, self._last)

    def finds_anything(self, window: Window) -> bool:
        """In it, or as a break in the windows before it."""
        found = self._breaks(window)
        return bool(found.breaks or found.past_was_broken or self._findings(window)[1])

    def verdict(self, window: Window, *, is_background: bool = False) -> Verdict:
        """`is_background` is for the windows that a first run looks back on."""
        settings, found, previous = self._monitor.alerts, self._breaks(window), self._open_before(window)
        costs, falls = costs_and_falls(
            self._job, self._as_of, window, self._groups, {each.alert.key for each in previous}
        )
        costs = self._among_segments(costs, window)
        in_segments = segment_breaks(self._job, window) if False in self._groups else {}
        breaks = within_segments(confirmed(found.breaks, costs.get(WHOLE)), in_segments)
        checker, alerts, lost_segment_columns = self._findings(window)

        @cache
        def differences(segment: str, since: datetime) -> list[Alert]:
            return self._with_label_moments(self._differences(window, checker, previous, segment, since), window)

        alerts = with_lasting_moves(self._with_label_moments(alerts, window), previous, differences)
        if True in self._groups and all(alert.direction != LOST for alert in alerts):
            alerts = with_stuck_label(alerts, self._finder.stuck_label(window))
        alerts += falls
        columns = None
        if False in self._groups:
            alerts = self._with_breaks(alerts, window, previous, found, breaks, in_segments, costs)
            changed, columns = column_changes(self._job, self._as_of, window, lost_segment_columns)
            alerts = with_schema(alerts, changed, settings)
            alerts = with_lasting_columns(
                alerts, previous, columns, self._columns_by, found.empty, self._monitor.features
            )
            violations, rows = read_violations(self._db, self._monitor, window)
            alerts += [rule_alert(violation, rows) for violation in violations]
        if alerts:
            alerts = triage(alerts, self._circumstances(window, alerts, found, costs, is_background))
            alerts = self._without_seasons(alerts, window, checker)
            in_use = selection_in_use(self._db, self._monitor, self._monitor.windows.mature(self._as_of))
            alerts = [replace(alert, selected=bool(in_use and alert.feature in in_use.features)) for alert in alerts]
        names = [each.alert.feature for each in previous if each.alert.feature]
        silent, left_out = (
            muted(names, settings),
            [name for name in names if not is_watched(name, self._monitor.features)],
        )
        return Verdict(
            window,
            costs,
            breaks,
            found.since,
            found.onsets,
            groups=self._groups,
            alerts=alerts,
            rhythms=found.rhythms,
            columns=columns,
            muted=silent,
            left_out=left_out,
        )

    def _without_seasons(self, alerts: list[Alert], window: Window, checker: WindowChecker) -> list[Alert]:
        """A class mix or a relation to the label that is as it has been in a good window holds no incident open."""
        moves = [each for each in alerts if each.needs_labels and each.reason in MOVE_REASONS]
        earlier = incident_alerts(self._db, self._monitor, window.start) if moves else []
        troubled, seen = {each.window for each in earlier if each.needs_labels or each.sign}, set[str]()
        for segment in {each.segment for each in moves}:
            seen |= checker.seen_before([each for each in moves if each.segment == segment], segment, troubled)
        return [replace(each, reason="") if each.key in seen else each for each in alerts]

    def _among_segments(self, costs: Mapping[str, Costs], window: Window) -> dict[str, Costs]:
        columns = segment_columns(self._db, self._monitor, window) if self._monitor.segments else {}
        counts = Counter(columns.values())
        return {name: own.among(counts[columns[name]]) if name in columns else own for name, own in costs.items()}

    def _with_breaks(
        self,
        alerts: list[Alert],
        window: Window,
        previous: Sequence[Tracked],
        found: WindowBreaks,
        breaks: Mapping[Subject, Break],
        in_segments: Mapping[str, Sequence[Break]],
        costs: Mapping[str, Costs],
    ) -> list[Alert]:
        """A break in all rows shows in every segment, so segments add only the other features."""
        known = {*breaks, *found.rhythms}
        parts = {
            name: [each for each in confirmed(own, costs.get(name)).values() if each.feature not in known]
            for name, own in in_segments.items()
        }
        small = segment_columns(self._db, self._monitor, window).keys() - parts.keys() if previous else set()
        small |= {WHOLE} if found.is_too_small else set()
        alerts = with_unjudged_breaks(alerts, previous, small, found.empty)
        alerts = with_breaks(alerts, {WHOLE: breaks.values(), **parts}, self._monitor.alerts)
        # A fault in the values of a feature that had only gaps has opened an incident of its own.
        was_open = {each.alert.key for each in previous}
        lasting = {alert.feature for alert in alerts if alert.sign and alert.key in was_open}
        return alerts + [
            further_alert(each, window, self._monitor.alerts) for each in found.further if each.feature in lasting
        ]

    def _with_label_moments(self, alerts: Sequence[Alert], window: Window) -> list[Alert]:
        return [
            with_label_moments(alert, window, break_finder(self._job, window, alert.segment).label)
            if alert.check.startswith("class_mix")
            else alert
            for alert in alerts
        ]

    def _breaks(self, window: Window) -> WindowBreaks:
        return self._finder.of(window) if False in self._groups else WindowBreaks(has_past=True)

    def _against_reference(self, window: Window) -> tuple[WindowChecker, list[Alert], set[str]]:
        """With the columns that divided the reference into segments, and no longer do."""
        db, monitor, groups = self._db, self._monitor, self._groups
        checker = WindowChecker(monitor, window, self._references, partial(read_counts, db, monitor))
        now, before = (
            segment_columns(db, monitor, own) if monitor.segments else {} for own in (window, checker.predecessor)
        )
        # A segment has gone only if its column still divides the rows.
        segments = now | {name: column for name, column in before.items() if column in now.values()}
        found = checker.alerts(monitor.alerts.false_alarm_rate * len(groups) / 2, segments, labels=True in groups)
        return checker, [alert for alert in found if alert.needs_labels in groups], {*before.values()} - {*now.values()}

    def _open_before(self, window: Window) -> list[Tracked]:
        """The alerts that kept incidents open in the window before."""
        accepted = accepted_incidents(self._db, self._monitor.name)
        with self._db.connect() as connection:
            previous = previous_alerts(connection, self._monitor, window)
        holding = (each for each in previous if each.alert.reason and not each.alert.is_one_off)
        return [
            each for each in holding if each.alert.incident not in accepted and each.alert.needs_labels in self._groups
        ]

    def _differences(
        self, window: Window, checker: WindowChecker, previous: Sequence[Tracked], segment: str, since: datetime
    ) -> list[Alert]:
        """From the last good data. A known event shows nothing either way, so what was open stays so."""
        if self._monitor.is_in_known_event(window):
            return [each.alert for each in previous]
        if segment and segment not in (present := segment_columns(self._db, self._monitor, window)):
            is_gone = segment.startswith(tuple(present.values()))  # or else its column no longer divides the rows
            return [each.alert for each in previous if is_gone and each.alert.check == "row_count"]
        if self._monitor.windows.fixed_reference:
            return self._findings(window)[1]
        opening = opening_counts(self._db, self._monitor, segment, since)
        return checker.against(opening, since, segment, labels=True in self._groups) if opening else []

    def _familiar(self, window: Window, segment: str) -> set[tuple[Subject, str]]:
        return (break_finder(self._job, window, segment) if segment else self._finder).familiar(window)

    def _columns_by(self, end: datetime) -> ColumnKinds:
        seen = last_columns(self._db, self._monitor, end)
        return seen[2] if seen else {}

    def _circumstances(
        self, window: Window, alerts: Sequence[Alert], found: WindowBreaks, costs: Mapping[str, Costs], background: bool
    ) -> Circumstances:
        db, monitor = self._db, self._monitor
        reference = None if monitor.windows.fixed_reference else self._references[window]
        compared = [window, *filter(None, [reference])]
        rhythms = read_rhythms(db, monitor, window.end) | ({window: found.rhythms} if False in self._groups else {})
        moves = (each for each in alerts if each.kind in ("distribution", "volume") and not each.sign)
        moving = {each.segment for each in moves if each.reason in ("", *MOVE_REASONS)}
        return Circumstances(
            send_all=monitor.alerts.send == "all",
            costs=costs,
            can_find_breaks=found.has_past,
            is_background=background,
            in_known_event=monitor.is_in_known_event(window),
            follows_known_event=reference is not None and monitor.is_in_known_event(reference),
            expected={
                each for own, subjects in rhythms.items() if any(map(own.overlaps, compared)) for each in subjects
            },
            familiar={name: self._familiar(window, name) for name in moving and {WHOLE, *moving}},
            follows_first_window=reference is not None and self._references.get(reference, reference) is None,
            in_reference=incident_alerts(db, monitor, reference.end, reference.start) if reference else (),
        )
