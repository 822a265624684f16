"""The life of an incident: how a window's check opens, continues or closes it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

from fsops.alerts.alert import MOVE_REASONS, Alert
from fsops.alerts.description import described
from fsops.alerts.grouping import assign_incidents
from fsops.alerts.incident import Incident, IncidentState
from fsops.alerts.life import Tracked, track
from fsops.alerts.verdict import Verdict
from fsops.scoring.window import WHOLE


def track_alerts(
    monitor: str,
    verdict: Verdict,
    previous: Sequence[Tracked],
    before: Sequence[Tracked],
    beside: Sequence[Tracked],
    accepted: Collection[str],
) -> list[Tracked]:
    """The verdict's alerts with their states and incidents.

    `previous` are the alerts of the window before, `before` those of an earlier check of this one, and `beside` those
    that were found in it before its labels were due. `accepted` are ids of incidents.
    """
    # A break from a state that was accepted is a new one.
    previous = [each for each in previous if not (each.alert.sign and each.alert.incident in accepted)]
    # Costs are estimates. A move that a rerun finds again stays in its incident, even if it now costs a little less.
    costly = {each.alert.key: each.alert.reason for each in before if each.alert.reason in MOVE_REASONS}
    alerts = (replace(alert, reason=alert.reason or costly.get(alert.key, "")) for alert in verdict.alerts)
    tracked = {alert.key: track(alert, verdict.window, previous) for alert in alerts}
    costs = verdict.costs.get(WHOLE)
    assigned = assign_incidents(
        monitor,
        [each.alert for each in tracked.values()],
        known=[each.alert for each in (*previous, *before)],
        beside=[each.alert for each in beside],
        accepted=accepted,
        min_cost=costs.min_cost if costs else 0,
    )
    return [replace(tracked[alert.key], alert=alert) for alert in assigned]


def advance(incidents: Mapping[str, Incident], checked: Verdict, zone: ZoneInfo, *, is_newest: bool) -> list[Incident]:
    """The incidents that a check opens or changes. `incidents` are the open ones, and any that its alerts name.

    What holds in a window that is not the newest checked one is over, unless the later windows turn out to have it too.
    """
    window, members = checked.window, defaultdict(list)
    for alert in checked.alerts:
        members[alert.incident].append(alert)
    holding = {id_: alerts for id_, alerts in members.items() if any(alert.reason for alert in alerts)}
    changed = []
    for id_, alerts in holding.items():
        known = incidents.get(id_)
        # The incident of an estimated fall passes to the checks that need labels, once those confirm it.
        is_confirmed = (
            known
            and not known.needs_labels
            and is_newest
            and any(each.reason and each.check == "fall" for each in alerts)
        )
        if known is None or is_confirmed or (known.until <= window.end and known.needs_labels in checked.groups):
            changed.append(_holding(id_, known, alerts, checked, zone, is_newest))
    for known in incidents.values():
        is_over = known.id not in holding and known.needs_labels in checked.groups and known.until <= window.end
        if is_over and known.state != "accepted" and (known.is_open or known.since == window.start):
            state: IncidentState = "withdrawn" if known.since >= window.start else "closed"
            changed.append(replace(known, state=state, until=max(min(known.until, window.start), known.since)))
    return changed


def _holding(
    id_: str, known: Incident | None, alerts: list[Alert], checked: Verdict, zone: ZoneInfo, is_newest: bool
) -> Incident:
    # Labels may show that a fall began before it was estimated.
    since = min(known.since, checked.window.start) if known else checked.window.start
    blank = Incident(id_, "", [], None, since, checked.window.end, "open" if is_newest else "closed", alerts=alerts)
    fresh = described(blank, checked, zone)
    if known is None:
        return fresh
    is_snoozed = is_newest and known.snoozed_until is not None and known.snoozed_until > checked.window.end
    return replace(
        fresh,
        state="accepted" if known.state == "accepted" else "snoozed" if is_snoozed else fresh.state,
        snoozed_until=known.snoozed_until,
        is_new_normal=known.is_new_normal,
    )
