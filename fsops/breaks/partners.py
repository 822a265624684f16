"""Finds the features that no longer go with the others as they did, and tells them from their partners."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fsops.breaks.baseline import Baseline, mean
from fsops.breaks.correlations import look_up
from fsops.breaks.groups import leave_out_groups
from fsops.breaks.level_means import persistence
from fsops.breaks.pairs import LOST, Pairs
from fsops.breaks.signs import Break, Correlated

_PARTNERS_NAMED = 3
# A feature that loses this nearly as much as the worst one, and only with that one, cannot be told from it.
_TIE = 0.9

# By what is correlated: (windows, terms, terms), the current window last.
_Matrices = Mapping[Correlated, np.ndarray]


def with_partners(
    baseline: Baseline, usable: np.ndarray, places: Sequence[np.ndarray], serial: np.ndarray
) -> tuple[list[Break], np.ndarray]:
    """The breaks among the `usable` features, and the most that each feature has lost of its firm correlations.

    `places` has each term's position in each window, and `serial` its usual correlation with the row before.
    """
    current, policy, owner = baseline.current, baseline.policy, baseline.current.terms["feature"]
    breaks, usable, loss = list[Break](), usable.copy(), np.full(len(usable), np.nan)
    width = current.correlations.shape[1]
    for start in range(0, len(owner), width):
        terms = start + np.flatnonzero(usable[owner[start : start + width]])
        owners, smoothness, own_places = owner[terms], serial[terms] * serial[terms].T, [at[terms] for at in places]
        for matrices, is_doubtful in _among_terms(baseline, terms, own_places, smoothness > policy.smooth):
            *past, now = np.concatenate(list(matrices.values()), axis=2)
            is_judged = usable[owners] & usable[owners, None] & (owners[:, None] != owners)
            now[~np.tile(is_judged, len(matrices))] = np.nan
            by_chance = np.hstack([smoothness * (each == "values") for each in matrices])
            pairs = replace(Pairs.of(baseline, owners, np.array(past), now, by_chance), is_doubtful=is_doubtful)
            if "sizes" in matrices:  # a number whose rows are paired wrongly would have lost the directions too
                pairs.weight[((loss < policy.own_margin) & baseline.is_number)[pairs.feature]] = 0
            loss = np.fmax(loss, np.where(pairs.is_firm, pairs.average(pairs.lost), np.nan))
            leave_out_groups(pairs, owners)
            for found in _named(pairs, owners, list(matrices)):
                at = current.features.index(str(found.feature))
                usable[at] &= not found.certain and baseline.has_values[-1, at]
                breaks.append(found)
    return breaks, loss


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
        # The levels' means of an unrelated or a sparse term are alike in a few windows by chance.
        is_related = mean(values[:-1]) >= baseline.policy.weakest_correlation
        is_related &= ~baseline.is_sparse[baseline.current.terms["feature"][terms]]
        directed = {**directed, "levels": np.where(is_related, persistence(summaries, places, is_grouping), np.nan)}
        undirected = {**undirected, "values": np.where(of_groups, values.clip(0), np.nan)}  # a ratio cannot reverse
    yield from ((directed, False), (undirected, False))
    if (are_smooth := are_smooth & ~of_groups).any():
        yield {"values": np.where(are_smooth, values, np.nan)}, True


def _named(pairs: Pairs, owner: np.ndarray, kinds: Sequence[Correlated]) -> Iterator[Break]:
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
        named = (
            _culprits(pairs, other, candidates) if candidates.size else np.flatnonzero(severity >= policy.hint).tolist()
        )
        for at in named:
            own = pairs.of_feature(at)
            partners = tuple(dict.fromkeys(names[each] for each in other[own]))[:_PARTNERS_NAMED]
            found = pairs.to_break(own[0], severity[at], lost[at])
            yield (found := replace(found, partners=partners, correlated=kinds[kind[own[0]]]))
            # Only the category has these pairs, though a lone partner may as well be the broken one.
            is_lone = (other[pairs.feature == at] == other[own[0]]).all() and not pairs.is_firm[other[own[0]]]
            if found.correlated == "levels" and is_lone:
                yield replace(found, feature=partners[0], partners=(names[at],), correlated="changes")
        if not candidates.size:
            return
        pairs.weight[np.isin(pairs.feature, named) | np.isin(other, named)] = 0


def _culprits(pairs: Pairs, other: np.ndarray, candidates: np.ndarray) -> list[int]:
    """The candidate whose loss is most thorough, and those that cannot be told from it."""
    lost = pairs.average(pairs.lost)
    throughout = np.fmin(lost, _beside_main_partner(pairs, other, candidates)).clip(max=1)
    is_lost = (pairs.weight > 0) & (pairs.lost > LOST)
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
