"""Finds features whose rows no longer line up, as when a join pairs the wrong rows or a time zone slips.

A feature has up to three kinds of steady correlation: with its own value in the row before, with the time of day, week
or year, and with other features. Each kind is judged by itself, since a fault may spare the others. The measure is the
share of its usual correlations that the feature has lost: 0 as a rule, 1 once shuffled, and 2 once reversed.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fsops.breaks.baseline import Baseline, greatest, mean, positions
from fsops.breaks.correlations import CLOCK_TERMS, SECONDS, look_up, look_up_own
from fsops.breaks.signs import ALMOST, Break

_PARTNERS_NAMED = 3
# A feature that loses this nearly as much as the worst one, and only with that one, cannot be told from it.
_TIE = 0.9
# A sparse feature's correlations rest on its events, each of which counts for about this many rows.
_ROWS_PER_EVENT = 3


@dataclass(frozen=True, eq=False)
class _Pairs:
    """The correlations that have been steady. Each array has one entry for each of them."""

    baseline: Baseline
    feature: np.ndarray
    partner: np.ndarray  # a position along the last axis of the correlations that were given
    usual: np.ndarray
    lost_before: np.ndarray  # (windows, pairs)
    lost: np.ndarray
    noise: np.ndarray  # the sampling variance of `lost`
    weight: np.ndarray

    @classmethod
    def of(cls, baseline: Baseline, owner: np.ndarray, past: np.ndarray, now: np.ndarray, serial: np.ndarray) -> Self:
        """`past` is (windows, terms, partners), and `owner` the feature of each term.

        `serial` is the product of the two sides' serial correlations. The higher it is, the fewer independent rows
        there are, and the more they correlate by chance. A longer past shows that by itself.
        """
        policy, rows_before = baseline.policy, baseline.usual_rows[owner, None]
        usual, windows = mean(past), (~np.isnan(past)).sum(axis=0)
        chance = np.maximum((1 + serial) / (1 - serial) * (1 - usual**2) ** 2 / windows**2, 1) / rows_before
        variance = np.maximum(mean((past - usual) ** 2), chance)
        is_steady = np.abs(usual) > np.maximum(policy.weakest_correlation, variance**0.5 * (1 + 4 / windows**0.5))
        is_steady &= ~np.isnan(now) & (2 * windows > baseline.good_windows[owner, None])
        term, partner = np.nonzero(is_steady)
        feature, usual = owner[term], usual[is_steady]
        noise = 1 / np.minimum(baseline.now["present"], _ROWS_PER_EVENT * baseline.events).clip(1)[feature] / usual**2
        weight = 1 / (variance[is_steady] / usual**2 + noise + policy.steadiest_pair**2)
        lost_before, lost = 1 - past[:, term, partner] / usual, 1 - now[is_steady] / usual
        return cls(baseline, feature, partner, usual, lost_before, lost, noise, weight)

    def average(self, values: np.ndarray) -> np.ndarray:
        """For each feature, the weighted mean of the values that are not NaN."""
        features, weight = len(self.baseline.now), self.weight * ~np.isnan(values)
        total = np.bincount(self.feature, np.where(weight > 0, weight * values, 0), features)
        return total / np.bincount(self.feature, weight, features)

    @property
    def is_firm(self) -> np.ndarray:
        """For each feature, whether any of its correlations is."""
        return self.average(np.abs(self.usual) >= self.baseline.policy.firm_correlation) > 0

    def severity(self, lost: np.ndarray, is_doubtful: np.ndarray | np.bool = np.False_) -> np.ndarray:
        """Of each feature's loss. Weak correlations do vanish by themselves, so their loss is only ever suspected."""
        policy = self.baseline.policy
        if not (lost >= policy.suspect * policy.agreement_margin).any():  # as in nearly every window
            return np.zeros(len(lost))
        before = np.array([self.average(row) for row in self.lost_before])
        deviation = np.sqrt(mean((before - mean(before)) ** 2))
        # A feature's pairs are not independent, so their errors are taken to average out only slowly.
        pairs = np.bincount(self.feature, self.weight, len(lost)) / self.average(self.weight)
        noise = np.sqrt(self.average(self.noise) / np.sqrt(pairs))
        limit = (policy.agreement_deviations * deviation + policy.agreement_margin) * self.baseline.caution
        severity = np.nan_to_num(lost / (limit + policy.agreement_noise * noise))
        return np.where(self.is_firm & ~is_doubtful, severity, (severity * policy.weak_evidence).clip(max=ALMOST))

    def of_feature(self, at: int) -> np.ndarray:
        """Its pairs, those that show the loss best first."""
        (own,) = np.nonzero((self.feature == at) & (self.weight > 0))
        return own[np.argsort(-(self.weight * self.lost * np.abs(self.usual))[own], kind="stable")]

    def to_break(self, pair: int, severity: float, share: float) -> Break:
        name, before = self.baseline.current.features[self.feature[pair]], float(self.usual[pair])
        return Break("agreement", name, float(severity), float(share), before, before * float(1 - self.lost[pair]))


def agreement(baseline: Baseline, broken: Collection[str | None], *, is_other_population: bool) -> Iterator[Break]:
    """`broken` are the features that other signs have named. They are not judged, and are nobody's partners."""
    current, policy = baseline.current, baseline.policy
    usable = np.array([name not in broken for name in current.features], bool)
    usable &= (baseline.now["present"] >= policy.fewest_rows) & ~baseline.follows_clock
    usable &= baseline.good_windows >= policy.agreement_windows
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

    by_row = _Pairs.of(baseline, owner, own[:-1, :, :1], own[-1, :, :1], serial**2)
    by_clock = _Pairs.of(baseline, owner, own[:-1, :, 1:], own[-1, :, 1:], serial)
    by_themselves = [*_with_row_before(by_row), *_with_clock(by_clock)]
    for found in by_themselves:
        usable[current.features.index(str(found.feature))] &= not found.certain

    if is_other_population:  # in which features go together in other ways
        yield from by_themselves
        return
    loss = np.full(len(usable), np.nan)
    # The correlations of a feature that changes smoothly, such as a temperature, vanish by themselves.
    is_doubtful = np.bincount(owner, own[-1, :, 0] > policy.smooth, len(usable)) > 0
    width = current.correlations.shape[1]
    for start in range(0, len(owner), width):
        terms = start + np.flatnonzero(usable[owner[start : start + width]])
        *past, now = (look_up(each.correlations, at[terms]) for each, at in zip(summaries, places, strict=True))
        now[owner[terms, None] == owner[terms]] = np.nan
        # Codes that are mixed up still form the same groups, so groups and single levels are judged apart.
        of_groups = baseline.is_grouping[terms, None] | baseline.is_grouping[terms]
        # A ratio can vanish, but not reverse.
        now, *past = (np.where(of_groups, each.clip(0), each) for each in (now, *past))
        for is_of_kind in (~of_groups, of_groups) if of_groups.any() else (~of_groups,):
            own_now = np.where(is_of_kind & usable[owner[terms]] & usable[owner[terms], None], now, np.nan)
            pairs = _Pairs.of(baseline, owner[terms], np.array(past), own_now, serial[terms] * serial[terms].T)
            loss = np.fmax(loss, np.where(pairs.is_firm, pairs.average(pairs.lost), np.nan))
            for found in _with_others(pairs, owner[terms][pairs.partner], is_doubtful):
                usable[current.features.index(str(found.feature))] &= not found.certain
                yield found
    is_intact = loss < policy.intact
    # Firm correlations that are all there refute a weak one that has gone.
    yield from (
        each for each in by_themselves if each.certain or not is_intact[current.features.index(str(each.feature))]
    )


def _with_row_before(pairs: _Pairs) -> Iterator[Break]:
    lost = pairs.average(pairs.lost)
    # A loss that most features share tells of other rows, such as a new site's among the old ones.
    measured = lost[~np.isnan(lost)]
    lost -= max(np.quantile(measured, 0.25), 0) if len(measured) >= pairs.baseline.policy.fewest_peers else 0
    severity = pairs.severity(lost)
    for at in np.flatnonzero(severity >= pairs.baseline.policy.suspect).tolist():
        # A pair of rows keeps its correlation only if neither of them was touched.
        yield pairs.to_break(pairs.of_feature(at)[0], severity[at], 1 - np.sqrt(max(1 - lost[at], 0)))


def _with_clock(pairs: _Pairs) -> Iterator[Break]:
    lost, policy = pairs.average(pairs.lost), pairs.baseline.policy
    severities = pairs.severity(lost)
    is_exact = pairs.average(greatest(np.abs(pairs.lost_before))) <= policy.steadiest_pair
    for at in np.flatnonzero(severities >= policy.suspect * policy.exact_clock).tolist():
        pair, severity = pairs.of_feature(at)[0], severities[at]
        period = CLOCK_TERMS[pairs.partner[pair]]
        # One day's weather may take another course than on all days before. The hour itself never does.
        if is_exact[at]:
            severity = max(severity, policy.suspect)
        elif pairs.baseline.current.span < 2 * SECONDS[period]:
            severity = min(severity * policy.single_cycle, ALMOST)
        if severity >= policy.suspect:
            yield replace(pairs.to_break(pair, severity, lost[at]), value=period)


def _with_others(pairs: _Pairs, other: np.ndarray, is_doubtful: np.ndarray) -> Iterator[Break]:
    """A broken feature loses all its pairs, and its partners lose one each.

    So the worst is named first, and the rest are judged again without it. `other` is each pair's second feature.
    """
    names = pairs.baseline.current.features
    while pairs.weight.any():
        lost = pairs.average(pairs.lost)
        severity = pairs.severity(lost, is_doubtful)
        candidates = np.flatnonzero(severity >= pairs.baseline.policy.suspect)
        if not candidates.size:
            return
        worst = candidates[np.argmax(lost[candidates])]
        with_worst = pairs.average((other == worst) * pairs.lost)
        named = sorted({worst, *candidates[with_worst[candidates] >= _TIE * lost[worst]]})
        for at in named:
            own = pairs.of_feature(at)
            partners = tuple(dict.fromkeys(names[each] for each in other[own]))[:_PARTNERS_NAMED]
            yield replace(pairs.to_break(own[0], severity[at], lost[at]), partners=partners)
        pairs.weight[np.isin(pairs.feature, named) | np.isin(other, named)] = 0
