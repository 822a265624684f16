"""Gathers all that is found in one stored window, with each finding's cost and whether it opens an incident."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property, lru_cache, partial

from fsops.alerts.alert import Alert
from fsops.alerts.breaks import with_breaks
from fsops.alerts.incident import Incident
from fsops.alerts.life import Tracked, is_same_event
from fsops.alerts.rules import rule_alert
from fsops.alerts.schema import with_schema
from fsops.alerts.thresholds import muted
from fsops.alerts.triage import Circumstances, Costs, triage
from fsops.alerts.window import WindowChecker
from fsops.breaks.signs import Break
from fsops.data.schema import ColumnKinds
from fsops.history.alerts import CheckGroups, incident_alerts, previous_alerts, read_rhythms
from fsops.history.counts import opening_counts, read_counts, segment_columns
from fsops.history.incidents import accepted_incidents
from fsops.history.selections import selection_in_use
from fsops.history.summaries import read_violations
from fsops.pipeline.breaks import BreakFinder, WindowBreaks
from fsops.pipeline.columns import column_changes, with_lasting_changes
from fsops.pipeline.costs import costs_and_falls
from fsops.pipeline.job import Job
from fsops.scoring.window import WHOLE
from fsops.windows import Window

# The chance of keeping an incident open for one more window although its data is back.
_LASTING_RATE = 0.01


@dataclass(frozen=True)
class Verdict:
    alerts: list[Alert]
    costs: Mapping[str, Costs]
    breaks: Mapping[str | None, Break]
    rhythms: Collection[str | None]
    columns: ColumnKinds | None
    """None unless the schema was checked."""
    muted: Collection[str]

    def has_dropped(self, incident: Incident) -> bool:
        """Whether the monitor has stopped watching all its features, so that nothing is known to be mended."""
        silent = () if incident.cause in ("rule", "schema") else self.muted
        gone = (name in silent or (self.columns is not None and name not in self.columns) for name in incident.features)
        return bool(incident.features) and all(gone)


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
        return BreakFinder(self._job, self._last)

    def finds_anything(self, window: Window) -> bool:
        """In it, or as a break in the windows before it."""
        found = self._breaks(window)
        return bool(found.breaks or found.past_was_broken or self._findings(window)[1])

    def verdict(self, window: Window, *, is_background: bool = False) -> Verdict:
        """In the windows that a first run looks back on, a move without a known cost opens no incident."""
        settings, found = self._monitor.alerts, self._breaks(window)
        costs, falls = costs_and_falls(self._job, window)
        breaks = {each.feature: each for each in found.breaks if each.certain or _is_costly(each, costs.get(WHOLE))}
        checker, alerts, lost_segment_columns = self._findings(window)
        previous = self._open_before(window)
        alerts = self._with_lasting_moves(window, checker, alerts, previous)
        alerts = with_breaks(alerts, list(breaks.values()), settings)
        alerts += [alert for alert in falls if alert.needs_labels in self._groups]
        columns = None
        if False in self._groups:
            changed, columns = column_changes(self._job, self._as_of, window, lost_segment_columns)
            empty = [str(name) for name, each in breaks.items() if each.sign == "missing" and each.after == 1]
            alerts = with_lasting_changes(self._job, with_schema(alerts, changed, settings), previous, columns, empty)
            violations, rows = read_violations(self._db, self._monitor, window)
            alerts += [rule_alert(violation, rows) for violation in violations]
        if alerts:
            alerts = triage(alerts, self._circumstances(window, found, costs))
            alerts = [
                replace(each, reason="") if is_background and each.reason == "no_cost" else each for each in alerts
            ]
            in_use = selection_in_use(self._db, self._monitor, self._monitor.windows.mature(self._as_of))
            alerts = [replace(alert, selected=bool(in_use and alert.feature in in_use.features)) for alert in alerts]
        silent = muted([each.alert.feature for each in previous if each.alert.feature], settings)
        return Verdict(alerts, costs, breaks, found.rhythms, columns, silent)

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

    def _with_lasting_moves(
        self, window: Window, checker: WindowChecker, alerts: list[Alert], previous: Sequence[Tracked]
    ) -> list[Alert]:
        """A move that opened an incident lasts while the data differs from what it was before that move."""

        @cache
        def differences(segment: str, since: datetime) -> list[Alert]:
            if self._monitor.windows.fixed_reference:
                return alerts
            opening = opening_counts(self._db, self._monitor, segment, since)
            return (
                checker.against(opening, since, segment, _LASTING_RATE, labels=True in self._groups) if opening else []
            )

        merged = {alert.key: alert for alert in alerts}
        for tracked in previous:
            old = tracked.alert
            if old.sign or old.kind not in ("distribution", "relationship", "volume"):
                continue
            if self._in_event(window):
                merged[old.key] = old
            elif new := next((each for each in differences(old.segment, tracked.since) if each.key == old.key), None):
                step = merged.get(old.key)
                new = step if step and old.check == "row_count" and not is_same_event(step, old) else new
                merged[old.key] = replace(new, reason=old.reason, cost=old.cost)
        return list(merged.values())

    def _circumstances(self, window: Window, found: WindowBreaks, costs: Mapping[str, Costs]) -> Circumstances:
        reference = None if self._monitor.windows.fixed_reference else self._references[window]
        expected, in_reference = set(found.rhythms), []
        if reference:
            rhythms = read_rhythms(self._db, self._monitor, reference.end)
            expected.update(*(features for own, features in rhythms.items() if own.overlaps(reference)))
            in_reference = incident_alerts(self._db, self._monitor, reference.end, reference.start)
        return Circumstances(
            send_all=self._monitor.alerts.send == "all",
            costs=costs,
            can_find_breaks=found.has_past,
            in_known_event=self._in_event(window) or bool(reference and self._in_event(reference)),
            expected=expected,
            in_reference=in_reference,
        )

    def _in_event(self, period: Window) -> bool:
        return any(map(period.overlaps, self._monitor.alerts.events(self._monitor.windows.zone)))


def _is_costly(suspected: Break, costs: Costs | None) -> bool:
    return costs is not None and costs.by_feature.get(str(suspected.feature), 0) >= costs.min_cost
