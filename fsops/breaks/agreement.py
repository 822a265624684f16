"""Finds features whose rows no longer line up, as when a join pairs the wrong rows or a time zone slips.

A feature has up to three kinds of steady correlation: with its own value in the row before, with the time of day, week
or year, and with other features. Each kind is judged by itself, since a fault may spare the others. Then their
evidence is added up.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from math import hypot

import numpy as np

from fsops.breaks.baseline import Baseline, greatest, mean, positions
from fsops.breaks.correlations import CLOCK_TERMS, SECONDS, look_up_own
from fsops.breaks.pairs import Pairs
from fsops.breaks.partners import with_partners
from fsops.breaks.policy import Policy
from fsops.breaks.signs import ALMOST, Break, Subject


def agreement(baseline: Baseline, broken: Collection[str | None], *, is_other_population: bool) -> Iterator[Break]:
    """`broken` are the features that other signs have named. They are not judged, and are nobody's partners."""
    current, policy = baseline.current, baseline.policy
    usable = np.array([name not in broken for name in current.features], bool)
    usable &= (baseline.now["present"] >= policy.fewest_rows) & (~baseline.follows_clock | baseline.is_periodic)
    usable &= (baseline.good_windows >= policy.agreement_windows) & ~baseline.has_come_to_rest
    if not usable.any() or not len(current.terms):
        return
    owner = current.terms["feature"]
    summaries = [*baseline.past, current]
    places = [
        np.where((good & usable)[owner], positions(current.terms["key"], summary.terms["key"]), -1)
        for summary, good in zip(summaries, [*baseline.has_values, usable], strict=True)
    ]
    own = np.array([look_up_own(each.correlations, each.clock, at) for each, at in zip(summaries, places, strict=True)])
    serial = np.nan_to_num(mean(own[:-1, :, :1])).clip(0, 0.99)

    by_row = Pairs.of(baseline, owner, own[:-1, :, :1], own[-1, :, :1], serial**2)
    by_clock = Pairs.of(baseline, owner, own[:-1, :, 1:], own[-1, :, 1:], serial)
    by_themselves = [*(() if "row before" in policy.off else _with_row_before(by_row)), *_with_clock(by_clock)]
    for found in by_themselves:
        usable[current.features.index(str(found.feature))] &= not found.certain

    if is_other_population:  # in which features go together in other ways
        yield from _combined(by_themselves, policy)
        return
    breaks, loss = with_partners(baseline, usable & ~baseline.follows_clock, places, serial)
    is_intact = loss < policy.intact
    # Firm correlations that are all there refute a weak one that has gone.
    breaks += [
        each for each in by_themselves if each.certain or not is_intact[current.features.index(str(each.feature))]
    ]
    yield from _combined(breaks, policy)


def _combined(breaks: Iterable[Break], policy: Policy) -> Iterator[Break]:
    """One for each feature. Correlations of several kinds seldom weaken together by chance."""
    by_feature = defaultdict[Subject, list[Break]](list)
    for each in breaks:
        by_feature[each.feature].append(each)
    for own in by_feature.values():
        certain = [each for each in own if each.certain]
        strongest = certain[0] if certain else max(own, key=lambda each: each.severity)
        severity = hypot(*(each.severity for each in own))
        is_certain = certain or sum(each.severity >= policy.suspect for each in own) > 1
        if severity >= policy.suspect:
            yield (
                strongest if certain else replace(strongest, severity=severity if is_certain else min(severity, ALMOST))
            )


def _with_row_before(pairs: Pairs) -> Iterator[Break]:
    lost = pairs.average(pairs.lost)
    # A loss that most features share tells of other rows, such as a new site's among the old ones.
    measured = lost[~np.isnan(lost)]
    lost -= max(np.quantile(measured, 0.25), 0) if len(measured) >= pairs.baseline.policy.fewest_peers else 0
    severity = pairs.severity(lost, pairs.baseline.policy.own_margin)
    for at in np.flatnonzero(severity >= pairs.baseline.policy.hint).tolist():
        # A pair of rows keeps its correlation only if neither of them was touched.
        yield pairs.to_break(pairs.of_feature(at)[0], severity[at], 1 - np.sqrt(max(1 - lost[at], 0)))


def _with_clock(pairs: Pairs) -> Iterator[Break]:
    lost, policy = pairs.average(pairs.lost), pairs.baseline.policy
    severities = pairs.severity(lost, policy.own_margin)
    is_exact = pairs.average(greatest(np.abs(pairs.lost_before))) <= policy.steadiest_pair
    for at in np.flatnonzero(severities >= policy.suspect * policy.exact_clock).tolist():
        pair, severity = pairs.of_feature(at)[0], severities[at]
        period = CLOCK_TERMS[pairs.partner[pair]]
        # One day's weather may take another course than on all days before. The hour itself never does.
        if is_exact[at]:
            severity = max(severity, policy.suspect)
        elif pairs.baseline.current.span < 2 * SECONDS[period]:
            severity = min(severity * policy.single_cycle, ALMOST)
        if severity >= policy.hint:
            yield replace(pairs.to_break(pair, severity, lost[at]), value=period)
