"""Compares two windows that were counted under different bins, from their stored counts alone."""

import numpy as np

from fsops.scoring.bins import MISSING, Bins, CategoryBins, FeatureBins, NumberBins
from fsops.scoring.profile import Comparison, Profile

# An edge of one side is placed among the other's by interpolation, which can be wrong by the bin it falls in.
# So that bin must be light, and the edges that are kept must be far apart.
_LIGHT_BIN = 0.13
_LEAST_GAP = 0.17

# A feature's new bins, and both sides' (groups, bins) counts under them.
_Shared = tuple[FeatureBins, np.ndarray, np.ndarray]


def across(older: Comparison, newer: Comparison) -> Comparison:
    """The older one's reference against the newer one's current window, under coarse bins that both can fill.

    It has labels only if both have the same classes.
    """
    if older.bins.classes != newer.bins.classes:
        older, newer = older.without_labels(), newer.without_labels()
    shared: dict[str, _Shared] = {}
    for name, new in newer.bins.features.items():
        if type(old := older.bins.features.get(name)) is not type(new):
            continue
        before, after = (
            older.reference.counts[:, older.bins.places[name]],
            newer.current.counts[:, newer.bins.places[name]],
        )
        if isinstance(old, NumberBins) and isinstance(new, NumberBins):
            shared[name] = _shared_edges(old, before, new, after)
        elif isinstance(old, CategoryBins) and isinstance(new, CategoryBins):
            shared[name] = _shared_levels(old, before, new, after)

    def regrouped(side: Profile, bins: Bins, counts: list[np.ndarray]) -> Profile:
        position = {name: at for at, name in enumerate(bins.features)}
        moments, nothing = side.moments.at(np.s_[:, [position[name] for name in shared]]), np.zeros(len(shared), int)
        return Profile(side.rows, np.hstack([side.counts[:, :0], *counts]), moments, nothing, nothing)

    return Comparison(
        Bins({name: bins for name, (bins, _, _) in shared.items()}, newer.bins.classes),
        regrouped(older.reference, older.bins, [counts for _, counts, _ in shared.values()]),
        regrouped(newer.current, newer.bins, [counts for _, _, counts in shared.values()]),
    )


def _shared_levels(old: CategoryBins, before: np.ndarray, new: CategoryBins, after: np.ndarray) -> _Shared:
    """A level that only one side names may be among the other's rare ones, so it joins them."""
    known = set(old.levels)
    levels = tuple(level for level in new.levels if level in known)

    def regroup(bins: CategoryBins, counts: np.ndarray) -> np.ndarray:
        position = {level: at for at, level in enumerate(bins.levels, 2)}
        named = counts[:, [position[level] for level in levels]]
        return np.column_stack([counts[:, MISSING], counts[:, 1:].sum(axis=1) - named.sum(axis=1), named])

    return CategoryBins(levels), regroup(old, before), regroup(new, after)


def _shared_edges(old: NumberBins, before: np.ndarray, new: NumberBins, after: np.ndarray) -> _Shared:
    """Some of the newer edges, with the older rows below each of them."""
    old_below, new_below = (np.pad(counts[:, 2:-1].cumsum(axis=1), ((0, 0), (1, 0))) for counts in (before, after))
    low, high = old.span[0], np.nextafter(old.span[1], np.inf)
    knots, edges = np.clip([low, *old.edges, high], low, high), np.array(new.edges)
    old_rows, new_rows = old_below.sum(axis=0), new_below.sum(axis=0)
    weight = np.diff(old_rows, prepend=0, append=old_rows[-1])[np.searchsorted(knots, edges)]
    sure = (weight <= _LIGHT_BIN * old_rows[-1]) | np.isin(edges, old.edges)
    estimated = np.nan_to_num([np.interp(edges, knots, below) for below in old_below]).round().astype(np.int64)
    ranks = (estimated.sum(axis=0) / max(old_rows[-1], 1) + new_rows[1:-1] / max(new_rows[-1], 1)) / 2
    # Where both sides cut at the same values, as for flags and counts, nothing is estimated.
    gap = 0.0 if old.edges == new.edges else _LEAST_GAP
    kept: list[int] = []
    last = 0.0
    for at in np.flatnonzero(sure & (ranks <= 1 - gap)).tolist():
        if ranks[at] - last >= gap:
            kept.append(at)
            last = ranks[at]

    def regroup(counts: np.ndarray, below: np.ndarray) -> np.ndarray:
        finite = np.diff(below[:, kept], prepend=0, append=counts[:, 2:-1].sum(axis=1, keepdims=True))
        return np.hstack([counts[:, :2], finite, counts[:, -1:]])

    return NumberBins(tuple(edges[kept].tolist())), regroup(before, estimated), regroup(after, new_below[:, 1:-1])
