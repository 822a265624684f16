"""Decides which of a window's findings open an incident, and why. The rest are only recorded."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fsops.alerts.alert import CREEP, EXPECTED_FALL, MOVE_REASONS, OWN_FALL, Alert, Reason
from fsops.alerts.labels import LOST
from fsops.breaks.signs import Break, Subject
from fsops.performance.result import Performance
from fsops.scoring.window import WHOLE

# As multiples of the threshold. By default they are a PSI of 0.5, and one of 5, at which windows hardly overlap.
_HUGE_SEVERITY = {"missing": 5, "values": 50}
# An estimate is loose if its margin is this many times `min_cost`.
_LOOSE = 5
# Within this share of each other, two features have lost the same rows.
_SAME_OUTAGE = 0.1
_FALLS = (OWN_FALL, EXPECTED_FALL)


@dataclass(frozen=True)
class Costs:
    """What changes take from the model's score in one segment of one window, in the metric's unit."""

    metric: str
    is_own_model: bool
    min_cost: float
    by_feature: Mapping[str, float]
    of_class_mix: float | None = None
    shortfall: float = 0.0
    """How far the realised score lies below the estimate, which assumes that relations to the label hold."""
    margin: float = 0.0
    """Of the estimate's 95% interval."""

    def among(self, segments: int) -> Self:
        """For one of so many segments. Its costs rest on fewer rows, and some segment is always off by chance."""
        return replace(self, min_cost=self.min_cost * segments**0.5, margin=self.margin * (1 + np.log(segments) / 4))

    def of(self, alert: Alert, lost_relations: int) -> float | None:
        """`lost_relations` counts the segment's features whose relation to the label has weakened or reversed."""
        has_no_mix = alert.check == "class_mix" and (self.of_class_mix is None or alert.direction == LOST)
        if _is_lost_relation(alert) or has_no_mix:
            # Loose estimates are now and then far off, while several relations rarely fail together by chance.
            margins = (2 if self.margin > _LOOSE * self.min_cost else 1) / np.sqrt(max(lost_relations, 1))
            return self.shortfall if self.shortfall > margins * self.margin else None
        if alert.check == "class_mix":
            return self.of_class_mix
        return self.by_feature.get(alert.feature) if alert.feature and alert.kind != "relationship" else None


def costs_by_segment(judged: Mapping[str, Performance]) -> dict[str, Costs]:
    return {name: costs for name, each in judged.items() if (costs := _costs(each))}


def _costs(found: Performance) -> Costs | None:
    has_costs = found.reference is not None or found.has_failed or found.costs
    if found.metric is None or found.min_cost is None or not has_costs:
        return None
    shortfall = margin = 0.0
    if found.realised is not None and found.estimated is not None and found.low is not None:
        shortfall, margin = found.estimated - found.realised, found.estimated - found.low
    return Costs(
        found.metric,
        found.own_model,
        found.min_cost,
        found.costs,
        None if found.is_of_number else found.class_mix_cost,
        shortfall,
        margin,
    )


@dataclass(frozen=True)
class Circumstances:
    send_all: bool = False
    costs: Mapping[str, Costs] = field(default_factory=dict)
    """By segment. Empty where no cost can be had."""
    can_find_breaks: bool = True
    is_background: bool = False
    """A first run works out no costs for the windows that it looks back on, so their moves open nothing."""
    in_known_event: bool = False
    follows_known_event: bool = False
    """Whether the reference lies in one. A move against it is the move back, but a low score is still low."""
    expected: Collection[Subject] = ()
    """What moves with a calendar's rhythm."""
    familiar: Mapping[str, Collection[tuple[Subject, str]]] = field(default_factory=dict)
    """By segment: the features, each with a check, that have moved to where they have been before."""
    follows_first_window: bool = False
    """Whether the reference is the source's first window, which its rows may fill only in part."""
    in_reference: Sequence[Alert] = ()
    """The incidents' alerts in the reference. A move against that is the data's return, and no news."""


def confirmed(breaks: Sequence[Break], costs: Costs | None) -> dict[Subject, Break]:
    """The certain breaks, the suspected ones that would cost enough, and the rest of the outages among those."""

    def is_costly(each: Break) -> bool:
        return costs is not None and costs.by_feature.get(str(each.feature), 0) >= costs.min_cost

    found = {each.feature: each for each in breaks if each.certain or is_costly(each)}
    outages = np.array([each.share for each in found.values() if each.sign == "missing"])
    gaps = (each for each in breaks if each.sign == "missing")
    return found | {each.feature: each for each in gaps if np.isclose(outages, each.share, rtol=_SAME_OUTAGE).any()}


def triage(alerts: Sequence[Alert], circumstances: Circumstances) -> list[Alert]:
    """With their costs and reasons. One that comes with a reason keeps it, unless it proves to be of a date's part."""
    moving = Counter(alert.feature for alert in alerts if alert.kind == "distribution")
    lost = Counter(alert.segment for alert in alerts if _is_lost_relation(alert))
    returning = {_subject(alert) for alert in circumstances.in_reference if not alert.is_one_off}
    decided = []
    for alert in alerts:
        costs = circumstances.costs.get(alert.segment)
        if (
            costs
            and not (alert.reason and not alert.sign)
            and (cost := costs.of(alert, lost[alert.segment])) is not None
        ):
            alert = replace(alert, cost=cost)
        is_return = _subject(alert) in returning or _subject(replace(alert, segment=WHOLE)) in returning
        is_return |= any(each.explains_rows_of(alert) for each in circumstances.in_reference)
        reason = "" if alert.reason in MOVE_REASONS and _is_of_calendar(alert, circumstances) else alert.reason
        reason = reason or _reason(alert, circumstances, is_return, is_alone=moving[alert.feature] == 1)
        decided.append(replace(alert, reason=reason))
    return decided


def _is_lost_relation(alert: Alert) -> bool:
    return alert.kind == "relationship" and alert.direction == "down" and not alert.is_one_off


def _is_of_calendar(alert: Alert, circumstances: Circumstances) -> bool:
    """A date's part goes with the label as the label happens to run through the window, so that is no relation."""
    is_move = alert.check.startswith("values") or alert.kind == "relationship"
    return is_move and (alert.feature, "calendar") in circumstances.familiar.get(WHOLE, ())


def _subject(alert: Alert) -> tuple[str, str | None, str]:
    check = "row_count" if alert.check == "duplicates" else alert.check
    return alert.segment, alert.feature, check if alert.feature is None else ""


def _reason(alert: Alert, circumstances: Circumstances, is_return: bool, *, is_alone: bool) -> Reason:
    if alert.sign:
        return "break"
    if alert.kind == "rule":
        return "rule"
    if alert.kind == "schema" and not (is_return and alert.check == "added"):
        return "schema"
    if alert.direction == LOST and not is_return:
        return "volume"
    is_expected = circumstances.in_known_event or (circumstances.follows_known_event and alert.kind != "performance")
    if is_expected and alert.check not in ("label_coverage", "min_score"):
        return ""
    costs = circumstances.costs.get(alert.segment) or circumstances.costs.get(WHOLE)
    # Nobody serves fsops's own model, so its fall calls for no action. It only prices the findings that caused it.
    if alert.kind == "performance":
        return "" if costs and costs.is_own_model and alert.check in _FALLS else "score"
    if circumstances.send_all:
        return "all"
    if is_return or (alert.feature in circumstances.expected and not alert.needs_labels):
        return ""
    if (alert.feature, alert.check.removesuffix(CREEP)) in circumstances.familiar.get(alert.segment, ()):
        return ""
    if alert.check in ("row_count", "label_coverage"):
        return "" if circumstances.follows_first_window and alert.direction == "up" else "volume"
    # Breaks are not looked for in small segments, nor without earlier windows. There, a move of this size may be one.
    is_huge = alert.severity >= _HUGE_SEVERITY.get(alert.check, np.inf)
    if _is_of_calendar(alert, circumstances):
        return ""
    # Values that were missing are back. That is news only if it costs something.
    is_recovery = alert.check.startswith("missing") and alert.direction == "down"
    if alert.segment and is_alone and is_huge and not is_recovery:
        return "segment"
    # Where there are too few labels to judge a model, a relation to the label rests on a handful of rows too.
    if alert.kind == "relationship" and costs is None:
        return ""
    if costs is None or (is_huge and not circumstances.can_find_breaks):
        return "" if circumstances.is_background or is_recovery else "no_cost"
    return "cost" if (alert.cost or 0) >= costs.min_cost else ""
