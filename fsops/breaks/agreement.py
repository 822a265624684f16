"""Finds features whose rows no longer line up, as when a join pairs the wrong rows or a time zone slips.

A feature has up to three kinds of steady correlation: with its own value in the row before, with the time of day, week
or year, and with other features. Each kind is judged by itself, since a fault may spare the others.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fsops.breaks.baseline import Baseline, greatest, mean, positions
from fsops.breaks.correlations import CLOCK_TERMS, SECONDS, look_up, look_up_own
from fsops.breaks.level_means import persistence
from fsops.breaks.pairs import Pairs
from fsops.breaks.signs import ALMOST, Break, Correlated

_PARTNERS_NAMED = 3
# A feature that loses this nearly as much as the worst one, and only with that one, cannot be told from it.
_TIE = 0.9

# By what is correlated: (windows, terms, terms), the current window last.
_Matrices = Mapping[Correlated, np.ndarray]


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

    by_row = Pairs.of(baseline, owner, own[:-1, :, :1], own[-1, :, :1], serial**2)
    by_clock = Pairs.of(baseline, owner, own[:-1, :, 1:], own[-1, :, 1:], serial)
    by_themselves = [*_with_row_before(by_row), *_with_clock(by_clock)]
    for found in by_themselves:
        usable[current.features.index(str(found.feature))] &= not found.certain

    if is_other_population:  # in which features go together in other ways
        yield from by_themselves
        return
    loss = np.full(len(usable), np.nan)
    width = current.correlations.shape[1]
    for start in range(0, len(owner), width):
        terms = start + np.flatnonzero(usable[owner[start : start + width]])
        smoothness = serial[terms] * serial[terms].T
        for matrices, is_doubtful in _among_terms(
            baseline, terms, [at[terms] for at in places], smoothness > policy.smooth
        ):
            is_judged = usable[owner[terms]] & usable[owner[terms], None] & (owner[terms, None] != owner[terms])
            *past, now = np.concatenate(list(matrices.values()), axis=2)
            now[~np.tile(is_judged, len(matrices))] = np.nan
            by_chance = np.hstack([smoothness * (each == "values") for each in matrices])
            pairs = Pairs.of(baseline, owner[terms], np.array(past), now, by_chance)
            pairs = replace(pairs, is_doubtful=is_doubtful)
            if "sizes" in matrices:  # a number whose rows are paired wrongly would have lost the directions too
                pairs.weight[((loss < policy.own_margin) & baseline.is_number)[pairs.feature]] = 0
            loss = np.fmax(loss, np.where(pairs.is_firm, pairs.average(pairs.lost), np.nan))
            for found in _with_others(pairs, owner[terms], list(matrices)):
                at = current.features.index(str(found.feature))
                usable[at] &= not found.certain and baseline.has_values[-1, at]
                yield found
    is_intact = loss < policy.intact
    # Firm correlations that are all there refute a weak one that has gone.
    yield from (
        each for each in by_themselves if each.certain or not is_intact[current.features.index(str(each.feature))]
    )


def _among_terms(
    baseline: Baseline, terms: np.ndarray, places: Sequence[np.ndarray], are_smooth: np.ndarray
) -> Iterator[tuple[_Matrices, bool]]:
    """Those that have a direction, and then the others, which reversed values and mixed-up codes leave as they were.

    Each comes with whether it is doubtful, as the values of smooth features are. Two temperatures may part for a whole
    window by themselves.
    """
    summaries, is_grouping = [*baseline.past, baseline.current], baseline.is_grouping[terms]
    values, changes, sizes = (
        np.array([look_up(matrix, at) for matrix, at in zip(own, places, strict=True)])
        for own in zip(*((each.correlations, *each.changes) for each in summaries), strict=True)
    )
    of_groups = is_grouping[:, None] | is_grouping
    directed: _Matrices = {
        "values": np.where(of_groups | are_smooth, np.nan, values),
        "changes": np.where(of_groups, np.nan, changes),
    }
    undirected: _Matrices = {"sizes": sizes}
    if is_grouping.any():
        directed = {**directed, "levels": persistence(summaries, places, is_grouping)}
        undirected = {**undirected, "values": np.where(of_groups, values.clip(0), np.nan)}  # a ratio cannot reverse
    yield from ((directed, False), (undirected, False))
    if (are_smooth := are_smooth & ~of_groups).any():
        yield {"values": np.where(are_smooth, values, np.nan)}, True


def _with_row_before(pairs: Pairs) -> Iterator[Break]:
    lost = pairs.average(pairs.lost)
    # A loss that most features share tells of other rows, such as a new site's among the old ones.
    measured = lost[~np.isnan(lost)]
    lost -= max(np.quantile(measured, 0.25), 0) if len(measured) >= pairs.baseline.policy.fewest_peers else 0
    severity = pairs.severity(lost, pairs.baseline.policy.own_margin)
    for at in np.flatnonzero(severity >= pairs.baseline.policy.suspect).tolist():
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
        if severity >= policy.suspect:
            yield replace(pairs.to_break(pair, severity, lost[at]), value=period)


def _with_others(pairs: Pairs, owner: np.ndarray, kinds: Sequence[Correlated]) -> Iterator[Break]:
    """A broken feature loses all its pairs, and its partners lose one each.

    So the worst is named first, and the rest are judged again without it. The partners are the terms of those `owner`
    features, once for each of the `kinds`.
    """
    names, policy = pairs.baseline.current.features, pairs.baseline.policy
    kind, term = np.divmod(pairs.partner, max(len(owner), 1))
    other = owner[term]
    while pairs.weight.any():
        lost = pairs.average(pairs.lost)
        severity = pairs.severity(lost - policy.unevenness * pairs.unevenness, policy.agreement_margin)
        severity *= np.where(pairs.baseline.has_few_observations, policy.few_observations, 1)
        candidates = np.flatnonzero(severity >= policy.suspect)
        if not candidates.size:
            return
        named = _culprits(pairs, other, candidates)
        for at in named:
            own = pairs.of_feature(at)
            partners = tuple(dict.fromkeys(names[each] for each in other[own]))[:_PARTNERS_NAMED]
            found = pairs.to_break(own[0], severity[at], lost[at])
            yield (found := replace(found, partners=partners, correlated=kinds[kind[own[0]]]))
            # Only the category has these pairs, though a lone partner may as well be the broken one.
            is_lone = (other[pairs.feature == at] == other[own[0]]).all() and not pairs.is_firm[other[own[0]]]
            if found.correlated == "levels" and is_lone:
                yield replace(found, feature=partners[0], partners=(names[at],), correlated="changes")
        pairs.weight[np.isin(pairs.feature, named) | np.isin(other, named)] = 0


def _culprits(pairs: Pairs, other: np.ndarray, candidates: np.ndarray) -> list[int]:
    """The candidate whose loss is most thorough, and those that cannot be told from it."""
    lost = pairs.average(pairs.lost)
    throughout = np.fmin(lost, _beside_main_partner(pairs, other, candidates)).clip(max=1)
    is_lost = (pairs.weight > 0) & (pairs.lost > _TIE / 2)
    partners = np.bincount(np.unique([pairs.feature[is_lost], other[is_lost]], axis=1)[0], minlength=len(lost))
    # What was broken in the last window is still the likeliest, so that the blame does not wander.
    was_broken = ~pairs.baseline.has_values[-1]
    worst = candidates[np.argmax((throughout * (1 + was_broken) / np.where(partners > 1, _TIE, 1))[candidates])]
    is_tied = pairs.average((other == worst) * pairs.lost) >= _TIE * min(lost[worst], 1)
    is_alike = (throughout >= _TIE * throughout[worst]) & (partners >= partners[worst])
    is_tied &= was_broken | (is_alike & ~was_broken[worst])
    return sorted({worst, *candidates[is_tied[candidates]]})


def _beside_main_partner(pairs: Pairs, other: np.ndarray, features: np.ndarray) -> np.ndarray:
    """What those features have lost of their strong correlations, but for those with the partner that shows it best."""
    main = np.full(len(pairs.baseline.now), -1)
    main[features] = [other[pairs.of_feature(at)[0]] for at in features]
    counts = (other != main[pairs.feature]) & (np.abs(pairs.usual) >= pairs.baseline.policy.firm_correlation)
    return pairs.average(np.where(counts, pairs.lost, np.nan))
