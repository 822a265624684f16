"""The life of an incident: how a window's check opens, continues or closes it, and who is told of its end."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from fsops.alerts.alert import CLOSED, Alert
from fsops.alerts.grouping import cause_of
from fsops.alerts.incident import Incident
from fsops.alerts.life import Delivery
from fsops.alerts.sentences import summary
from fsops.alerts.triage import Costs
from fsops.breaks.signs import Break
from fsops.scoring.window import WHOLE
from fsops.windows import Window


@dataclass(frozen=True)
class CheckedWindow:
    window: Window
    zone: ZoneInfo
    alerts: Sequence[Alert]
    breaks: Mapping[str | None, Break]
    costs: Mapping[str, Costs]
    groups: Sequence[bool]
    """The checks that were made: those that need labels (True), the others (False), or both."""
    is_newest: bool
    """False where a later window has had these checks."""


def advance(incidents: Mapping[str, Incident], checked: CheckedWindow) -> list[Incident]:
    """The incidents that this check opens or changes. `incidents` are the open ones, and any that its alerts name."""
    window, members = checked.window, defaultdict(list)
    for alert in checked.alerts:
        members[alert.incident].append(alert)
    holding = {id_: alerts for id_, alerts in members.items() if any(alert.reason for alert in alerts)}
    changed = []
    for id_, alerts in holding.items():
        known = incidents.get(id_)
        if known is None or (known.until <= window.end and known.needs_labels in checked.groups):
            changed.append(_holding(id_, known, alerts, checked))
    for known in incidents.values():
        is_over = known.id not in holding and known.needs_labels in checked.groups and known.until <= window.end
        if is_over and known.state != "accepted" and (known.is_open or known.since == window.start):
            state = "withdrawn" if known.since >= window.start else "closed"
            changed.append(replace(known, state=state, until=max(min(known.until, window.start), known.since)))  # type: ignore[arg-type]
    return changed


def _holding(id_: str, known: Incident | None, alerts: list[Alert], checked: CheckedWindow) -> Incident:
    alerts = sorted(alerts, key=_telling)
    own = [alert for alert in alerts if alert.reason]
    since, costs = known.since if known else checked.window.start, checked.costs.get(own[0].segment)
    cost = _cost(own, checked)
    fresh = Incident(
        id_,
        summary(alerts, checked.breaks, since, checked.zone, cost, costs or checked.costs.get(WHOLE)),
        list(
            dict.fromkeys(alert.feature for alert in (own if own[0].kind != "performance" else alerts) if alert.feature)
        ),
        cost,
        since,
        checked.window.end,
        "open" if checked.is_newest else "closed",
        cause_of(own[0]),
        needs_labels=all(alert.needs_labels for alert in own),
    )
    if known is None:
        return fresh
    state = known.state if known.state == "accepted" else fresh.state
    return replace(fresh, state=state, snoozed_until=known.snoozed_until, is_new_normal=known.is_new_normal)


def _telling(alert: Alert) -> tuple[object, ...]:
    """Sorts first what says most of an incident's cause."""
    is_of_table = alert.feature is None and not alert.segment
    return not alert.reason, not alert.sign, not is_of_table, -(alert.cost or 0), alert.urgency


def _cost(alerts: Sequence[Alert], checked: CheckedWindow) -> float | None:
    """Costs of related features overlap, so they are not added up."""
    broken = {alert.key for alert in alerts if alert.sign and alert.feature}
    all_broken = {alert.key for alert in checked.alerts if alert.sign and alert.feature}
    costs = checked.costs.get(WHOLE)
    if len(broken) > 1 and broken == all_broken and costs and costs.of_breaks is not None:
        return costs.of_breaks
    return max((alert.cost for alert in alerts if alert.cost is not None), default=None)


def closings(deliveries: Sequence[Delivery], closed: Incident, checked: CheckedWindow) -> Iterator[Delivery]:
    """For each channel that was told of the incident, or is about to be. None where its trouble goes on in another."""
    window, going_on = checked.window, {alert.feature or alert.key for alert in checked.alerts if alert.reason}
    own = [each for each in deliveries if each.alert.incident == closed.id]
    if all((each.alert.feature or each.alert.key) in going_on for each in own):
        return iter(())
    told = {each.channel for each in own if not each.alert.is_one_off}
    told -= {each.channel for each in own if each.alert.check == CLOSED}
    bounds = {"window_start": window.start.isoformat(), "window_end": window.end.isoformat()}
    alert = Alert(None, "incident", WHOLE, closed.summary, CLOSED, incident=closed.id, **bounds)  # type: ignore[arg-type]
    return (Delivery(channel, window, alert, closed.since) for channel in sorted(told))


def reopened(deliveries: Sequence[Delivery], holding: set[str]) -> list[Delivery]:
    """The deliveries once these incidents hold after all. A channel that heard of their end hears of them anew."""
    ends = [each for each in deliveries if each.alert.check == CLOSED and each.alert.incident in holding]
    misled = {(each.channel, each.alert.incident) for each in ends if each.is_sent}
    return [each for each in deliveries if each not in ends and (each.channel, each.alert.incident) not in misled]
