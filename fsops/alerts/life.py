"""The life of an alert: when it is new, worse or lasting, and what each channel is due."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from fsops.alerts.alert import Alert, State
from fsops.breaks.signs import GAPS
from fsops.windows import Window

# An alert has worsened once its severity is this many times what was last announced.
_WORSE = 2.0
# So has an outage once it goes from less than most rows to all of them. Its severity is their percentage.
_MOST_ROWS, _ALL_ROWS = 80, 100


@dataclass(frozen=True)
class Tracked:
    """An alert of one window, with the unbroken run of windows that it belongs to."""

    alert: Alert
    since: datetime
    """The start of the run's first window."""
    announced_severity: float
    """Its severity when it was last new or worse."""


@dataclass(frozen=True)
class Delivery:
    """An alert that a channel is due, or has had."""

    channel: str
    window: Window
    alert: Alert
    since: datetime
    is_sent: bool = False
    is_withdrawn: bool = False
    """It was sent, and a later check of its window no longer found it."""


def track(alert: Alert, window: Window, previous: Sequence[Tracked]) -> Tracked:
    """The alert with its state against the `previous` ones, which are in the order of their windows."""
    before = next((other for other in reversed(previous) if is_same_event(alert, other.alert)), None)
    state: State = (
        "new" if not before else "worse" if is_worse(alert, before.alert, before.announced_severity) else "lasting"
    )
    return Tracked(
        replace(alert, state=state, window_start=window.start.isoformat(), window_end=window.end.isoformat()),
        before.since if before else window.start,
        before.announced_severity
        if before and state == "lasting" and _same_scale(alert, before.alert)
        else alert.severity,
    )


def news(now: Sequence[Tracked], before: Sequence[Tracked]) -> list[Tracked]:
    """What a second check of a window adds to the first."""

    def was_known(own: Alert, other: Alert) -> bool:
        now_begins_here = own.state == "new" and other.state == "lasting"
        return (
            other.reason != ""
            and is_same_event(own, other)
            and not is_worse(own, other, other.severity)
            and not now_begins_here
        )

    return [own for own in now if not any(was_known(own.alert, other.alert) for other in before)]


def revise_deliveries(
    deliveries: Sequence[Delivery], window: Window, now: Sequence[Tracked], before: Sequence[Tracked]
) -> list[Delivery]:
    """The deliveries once a window's alerts are `now` in place of `before`. What no longer holds is never sent."""
    holding = {tracked.alert.key: tracked for tracked in now if tracked.alert.reason}
    checked_again = {tracked.alert.key for tracked in (*now, *before)}
    revised = []
    for delivery in deliveries:
        tracked = holding.get(delivery.alert.key)
        if delivery.window != window or delivery.alert.key not in checked_again:
            revised.append(delivery)
        elif delivery.is_sent:
            revised.append(
                replace(delivery, is_withdrawn=not (tracked and is_same_event(tracked.alert, delivery.alert)))
            )
        elif tracked:
            revised.append(replace(delivery, alert=tracked.alert, since=tracked.since))
    return revised


def due_deliveries(
    deliveries: Sequence[Delivery], window: Window, alerts: Sequence[Tracked], channels: Collection[str]
) -> list[Delivery]:
    """Those to add. One delivery serves an alert's whole run of windows, until it worsens.

    So an alert that began in a backfill is still sent once, and windows may be checked in any order.
    """

    def serves(delivery: Delivery, tracked: Tracked) -> bool:
        in_its_run = delivery.window.end >= tracked.since and delivery.since <= window.end and not delivery.is_withdrawn
        is_same = is_same_event(tracked.alert, delivery.alert) and not is_worse(
            tracked.alert, delivery.alert, delivery.alert.severity
        )
        in_its_incident = delivery.alert.incident == tracked.alert.incident
        return is_same and (in_its_run or in_its_incident or delivery.window == window)

    due, holding = list[Delivery](), [each for each in alerts if each.alert.reason]
    for channel in channels:
        own = [each for each in deliveries if each.channel == channel]
        unserved = {each.alert.key: each.alert for each in holding if not any(serves(other, each) for other in own)}
        # One sentence tells of all the features that broke alike, so each is next held against what it is now.
        faults = {(alert.incident, alert.sign) for alert in unserved.values() if alert.sign}
        due += [
            Delivery(channel, window, each.alert, each.since)
            for each in holding
            if each.alert.key in unserved or (each.alert.incident, each.alert.sign) in faults
        ]
    return due


def without_past_peaks(deliveries: Sequence[Delivery], window: Window, now: Sequence[Tracked]) -> list[Delivery]:
    """Without the unsent word that an alert has worsened, once it is no worse than what the channel has had."""
    present = {each.alert.key: each.alert for each in now if each.alert.reason}
    sent = [each for each in deliveries if each.is_sent and not each.is_withdrawn]

    def has_passed(waiting: Delivery) -> bool:
        alert = present.get(waiting.alert.key)
        is_waiting = not waiting.is_sent and waiting.window.end <= window.start
        if not (is_waiting and alert and alert.incident == waiting.alert.incident):
            return False
        told = (each.alert for each in sent if (each.channel, each.alert.incident) == (waiting.channel, alert.incident))
        return any(is_same_event(alert, each) and not is_worse(alert, each, each.severity) for each in told)

    return [each for each in deliveries if not has_passed(each)]


def is_same_event(alert: Alert, other: Alert) -> bool:
    same_way = alert.direction == other.direction or not (alert.direction and other.direction)
    # A break is news even in a feature that was already moving.
    same_nature = _same_scale(alert, other) or other.reason == "earlier"
    return alert.key == other.key and same_way and same_nature


def _same_scale(alert: Alert, other: Alert) -> bool:
    return bool(alert.sign) == bool(other.sign)


def is_worse(alert: Alert, other: Alert, announced_severity: float) -> bool:
    is_now_total = alert.sign in GAPS and alert.severity == _ALL_ROWS and announced_severity < _MOST_ROWS
    return _same_scale(alert, other) and (is_now_total or alert.severity >= _WORSE * announced_severity)
