"""An incident's words, features and cost, as its alerts in one window give them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from fsops.alerts.alert import Alert
from fsops.alerts.grouping import cause_of
from fsops.alerts.incident import Incident
from fsops.alerts.sentences import beginning, summary, without_corrected_cost
from fsops.alerts.verdict import Verdict
from fsops.scoring.window import WHOLE
from fsops.windows import Window


def described(incident: Incident, checked: Verdict, zone: ZoneInfo) -> Incident:
    """By its alerts, which are of the checked window."""
    alerts = sorted(incident.alerts, key=most_telling)
    own = [alert for alert in alerts if alert.reason]
    cost, costs = _cost(own), checked.costs.get(own[0].segment) or checked.costs.get(WHOLE)
    features = [alert.feature for alert in (own if own[0].kind != "performance" else alerts) if alert.feature]
    return replace(
        incident,
        summary=summary(alerts, checked.breaks, _beginning(own, incident.since, checked, zone), cost, costs),
        features=list(dict.fromkeys([*(own[0].blamed or ()), *features])),
        cost=cost,
        until=checked.window.end,
        cause=cause_of(own[0]),
        needs_labels=all(alert.needs_labels for alert in own),
    )


def as_it_was(
    incident: Incident, recall: Callable[[Window], Verdict], labelled_until: datetime, zone: ZoneInfo
) -> Incident:
    """In the window of its alerts. History keeps its words and cost only for its last window, and as labels left them.

    `recall` tells what history has of a window's check.
    """
    if not (own := [alert for alert in incident.alerts if alert.reason]):
        return incident
    if (window := own[0].window).end < incident.until:
        return replace(described(incident, recall(window), zone), needs_labels=incident.needs_labels)
    if window.end > labelled_until:
        return replace(incident, summary=without_corrected_cost(incident.summary), cost=_cost(own))
    return incident


def _beginning(own: Sequence[Alert], since: datetime, checked: Verdict, zone: ZoneInfo) -> str:
    """In words: the time at which its breaks began, or else its first window."""
    broken = [alert.feature for alert in own if alert.sign and not alert.segment]
    first = [each for each in broken if checked.broken_since.get(each) == since]
    # One whose rows show no onset may have been broken from the start.
    onsets = [checked.onsets[each] for each in first] if checked.onsets.keys() >= {*first} else []
    return beginning(since, checked.window.end - checked.window.start, min(onsets, default=None), zone)


def most_telling(alert: Alert) -> tuple[object, ...]:
    """Sorts first what says most of an incident's cause."""
    is_of_table = alert.feature is None and not alert.segment
    return not alert.reason, not alert.sign, not is_of_table, -(alert.cost or 0), alert.urgency


def _cost(alerts: Sequence[Alert]) -> float | None:
    """Broken features have shares of one cost, which add up. Other costs overlap."""
    costs = [alert.cost for alert in alerts if alert.sign and alert.feature and not alert.segment]
    if len(costs) > 1 and None not in costs:
        return sum(filter(None, costs))
    return max((alert.cost for alert in alerts if alert.cost is not None), default=None)
