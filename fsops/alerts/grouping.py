"""Gives each of a window's alerts its incident: the one that it continues, or a new one for each cause."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from fsops.alerts.alert import CREEP, EXPECTED_FALL, FURTHER, MOVE_REASONS, Alert
from fsops.alerts.labels import LOST
from fsops.alerts.life import is_same_event
from fsops.alerts.sentences import MANY_RELATIONS
from fsops.breaks.signs import GAPS, cause_of_sign
from fsops.scoring.window import WHOLE
from fsops.text import digest

_ID_LENGTH = 8
_LEAST_EXPLAINED = 0.25  # a fall that costs explain less of than this has another cause
# Features share a gap only if it touches about as many rows of each.
_SAME_SHARE, _SAME_PERCENTAGE = 0.75, 3
# A load that ran twice or was cut short changes the features like this, but blanks none.
_FOLLOWS_ROWS = ("units", "agreement", "moves")


def cause_of(alert: Alert) -> str:
    if alert.sign:
        return cause_of_sign(alert.sign)
    if alert.kind in ("schema", "rule"):
        return alert.kind
    if alert.check == "label_coverage" or alert.direction == LOST:
        return "labels"
    return "rows" if alert.check == "row_count" else "moves"


def assign_incidents(
    monitor: str,
    alerts: Sequence[Alert],
    *,
    known: Sequence[Alert],
    beside: Sequence[Alert] = (),
    accepted: Collection[str] = (),
    min_cost: float = 0,
) -> list[Alert]:
    """`known` are the alerts of the window before, and then those of an earlier check of this one.

    `beside` are this window's alerts from the checks that were made at another time, before its labels were due.
    """
    continued = [
        replace(alert, incident=_continued(alert, known, accepted) or _foreseen(alert, [*known, *beside], accepted))
        for alert in alerts
    ]
    continued = _without_coincidences(continued)
    is_first = [
        bool(alert.reason) and (bool(alert.sign) or alert.kind == "schema" or alert.direction == LOST)
        for alert in continued
    ]
    first = _opened(monitor, [alert for alert, holds in zip(continued, is_first, strict=True) if holds])
    causes = [alert for alert in (*beside, *first) if alert.reason and alert.incident not in accepted]
    rest = [_joined(alert, causes, min_cost) for alert, holds in zip(continued, is_first, strict=True) if not holds]
    rest = _opened(monitor, rest)
    # Findings that are only recorded still show under the incident that explains them.
    causes += [alert for alert in rest if alert.reason]
    return first + [_joined(alert, causes, min_cost) for alert in rest]


def _continued(alert: Alert, known: Sequence[Alert], accepted: Collection[str]) -> str:
    """An accepted incident covers what lasts as it was."""
    for other in reversed(known) if alert.reason else ():
        # Creep may resume after a pause, by when its incident has closed.
        has_paused = other.check.endswith(CREEP) and other.window.end < alert.window.start
        if other.reason and is_same_event(alert, other) and not has_paused:
            is_news = other.window_end != alert.window_end and alert.state == "worse"
            return "" if is_news and other.incident in accepted else other.incident
    for other in reversed(known) if alert.sign and alert.feature else ():
        if (other.feature, other.check) != (alert.feature, alert.check) or other.incident in accepted:
            continue
        if other.segment == alert.segment:
            # A fault that began within a window may have been a mere move there.
            members = {each.feature for each in known if each.reason and each.incident == other.incident}
            is_same_fault = other.reason in MOVE_REASONS and members == {alert.feature}
        else:
            # One in a segment may grow until all rows show it, and shrink again.
            is_same_fault = WHOLE in (alert.segment, other.segment) and other.reason in ("break", "segment")
        if is_same_fault:
            return other.incident
    return ""


def _foreseen(alert: Alert, others: Sequence[Alert], accepted: Collection[str]) -> str:
    """A realised fall confirms an estimated one that was found before its labels came, and takes over its incident."""
    if not (alert.kind == "performance" and alert.needs_labels and alert.reason):
        return ""
    expected = (
        each
        for each in others
        if each.check == EXPECTED_FALL and alert.segment in (WHOLE, each.segment) and each.reason
    )
    return next((each.incident for each in expected if each.incident not in accepted), "")


def _without_coincidences(alerts: Sequence[Alert]) -> list[Alert]:
    """Any weakened relation is priced at the whole shortfall. Where the fall has another cause, it is only recorded."""
    causes = {each.segment: each.blamed for each in alerts if each.check == "fall" and each.blamed is not None}
    priced = [each for each in alerts if each.kind == "relationship" and each.reason == "cost" and not each.incident]
    if len({each.feature for each in priced}) >= MANY_RELATIONS:  # that points to the label
        return list(alerts)
    innocent = {each.key for each in priced if each.segment in causes and each.feature not in causes[each.segment]}
    return [replace(each, reason="", cost=None) if each.key in innocent else each for each in alerts]


def _joined(alert: Alert, causes: Sequence[Alert], min_cost: float) -> Alert:
    """A side effect joins the incident of its cause, and is not sent by itself unless the user asked for that."""
    if alert.incident:
        return alert
    if not (fitting := _possible_causes(alert, causes, min_cost)):
        return alert
    cause = max(fitting, key=lambda other: (bool(other.sign), other.cost or 0))
    is_sent_anyway = alert.reason in ("all", "rule") or alert.check in ("min_score", FURTHER)
    return replace(alert, incident=cause.incident, reason=alert.reason if is_sent_anyway else "")


def _possible_causes(alert: Alert, causes: Sequence[Alert], min_cost: float) -> list[Alert]:
    """A broken label comes first, then the alert's own causes, and a double load last."""
    broken_label = [other for other in causes if other.direction == LOST]
    if broken_label and alert.needs_labels and alert.check != "label_coverage":  # it spoils all that it measures
        return broken_label
    if alert.kind == "performance" and alert.check != "model_failed":
        own = _causes_of_score(alert, causes, min_cost)
    elif alert.feature is not None:
        own = _causes_in_feature(alert, causes)
    else:
        own = [other for other in causes if cause_of(other) == cause_of(alert) == "rows"]
        own += [other for other in causes if other.explains_rows_of(alert)]
    # Copies of rows count as evidence twice, so noise passes for change.
    may_be_noise = alert.kind in ("distribution", "relationship") or alert.check in ("class_mix", "fall")
    return own or [other for other in causes if may_be_noise and other.sign == "duplicates"]


def _causes_of_score(alert: Alert, causes: Sequence[Alert], min_cost: float) -> list[Alert]:
    costly = [other for other in causes if other.check != alert.check and (other.cost or 0) >= min_cost > 0]
    if alert.check == "fall" and sum(other.cost or 0 for other in costly) < _LEAST_EXPLAINED * (alert.cost or 0):
        return []
    # A break whose cost could not be had explains a fall that began with it.
    unpriced = (other for other in causes if other.sign and other.feature and other.cost is None)
    return costly + [other for other in unpriced if other.state == alert.state == "new"]


def _causes_in_feature(alert: Alert, causes: Sequence[Alert]) -> list[Alert]:
    """One that would open an incident joins only a break or a change of schema."""
    same = [other for other in causes if other.feature == alert.feature]
    own = [other for other in same if other.sign or not alert.reason]
    own += [other for other in same if other.kind == "schema"]
    if not own and alert.kind == "relationship" and not alert.reason:
        return [other for other in causes if alert.feature in (other.blamed or ())]
    return own


def _opened(monitor: str, alerts: Sequence[Alert]) -> list[Alert]:
    """With an incident for each that needs one. Its id follows from what opened it, so that a retry gives the same."""
    new = [alert for alert in alerts if alert.reason and not alert.incident]
    ids: dict[str, str] = {}
    for group in _groups(new):
        id_ = digest([monitor, group[0].window_start, min((alert.key, alert.sign) for alert in group)])[:_ID_LENGTH]
        ids |= {alert.key: id_ for alert in group}
    return [replace(alert, incident=ids.get(alert.key, alert.incident)) for alert in alerts]


def _groups(alerts: Sequence[Alert]) -> Iterator[list[Alert]]:
    by_cause: dict[tuple[str, str | None], list[Alert]] = defaultdict(list)
    has_rows = any(cause_of(alert) == "rows" and not alert.segment for alert in alerts)
    for alert in sorted(alerts, key=lambda alert: alert.severity):
        cause = (
            "rows" if has_rows and (cause_of(alert) in _FOLLOWS_ROWS or alert.sign == "lost_level") else cause_of(alert)
        )
        by_cause[cause, alert.feature if cause == "rule" else None].append(alert)
    for (cause, _), group in by_cause.items():
        start = 0
        # Segments overlap, so one fault touches different shares of them.
        for at in range(1, len(group)) if cause in GAPS and not any(each.segment for each in group) else ():
            if group[at - 1].severity < min(_SAME_SHARE * group[at].severity, group[at].severity - _SAME_PERCENTAGE):
                yield group[start:at]
                start = at
        yield group[start:]
