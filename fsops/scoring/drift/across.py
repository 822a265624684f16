"""Compares two windows that were counted under different bins, from their stored counts alone."""

from typing import NamedTuple

import numpy as np

from fsops.scoring.bins import MISSING, RARE, Bins, CategoryBins, FeatureBins, NumberBins
from fsops.scoring.profile import Comparison, Profile

# A bin with more than this share of the rows may be one repeated value, so its rows cannot be taken as spread out.
_LIGHT_BIN = 0.13
# A new bin must hold this many times the rows that may have been put on the wrong side of its edges.
_MARGIN = 7
# From these sizes on, a level that the other side does not name can be taken for absent there, rather than rare.
_COMMON_ROWS, _COMMON_SHARE = 50, 0.02


class _Counted(NamedTuple):
    """One feature in one window."""

    bins: FeatureBins
    counts: np.ndarray  # (groups, bins)
    low: float
    high: float


def across(older: Comparison, newer: Comparison) -> Comparison:
    """The older one's reference against the newer one's current window, under coarser bins that both can fill.

    It has labels only if both have the same classes, or as many quantiles of a numeric label.
    """
    was, now = older.bins.classes, newer.bins.classes
    if was != now and not (was.edges and now.edges and len(was.edges) == len(now.edges)):
        older, newer = older.without_labels(), newer.without_labels()
    old, new = _by_feature(older.reference, older.bins), _by_feature(newer.current, newer.bins)
    shared = {
        name: (_shared_edges if isinstance(own.bins, NumberBins) else _shared_levels)(old[name], own)
        for name, own in new.items()
        if name in old and type(old[name].bins) is type(own.bins)
    }

    def regrouped(at: int, side: Profile, bins: Bins) -> Profile:
        position = {name: at for at, name in enumerate(bins.features)}
        moments, nothing = side.moments.at(np.s_[:, [position[name] for name in shared]]), np.zeros(len(shared), int)
        counts = np.hstack([side.counts[:, :0], *(sides[at] for _, sides in shared.values())])
        return Profile(side.rows, counts, moments, nothing, nothing)

    bins = Bins({name: feature for name, (feature, _) in shared.items()}, newer.bins.classes)
    return Comparison(bins, regrouped(0, older.reference, older.bins), regrouped(1, newer.current, newer.bins))


def blind_to(comparison: Comparison) -> set[str]:
    """The features whose values have all ended up in one bin."""
    one_bin = (NumberBins(()), CategoryBins(()))
    return {name for name, bins in comparison.bins.features.items() if bins in one_bin}


def _by_feature(side: Profile, bins: Bins) -> dict[str, _Counted]:
    ranges = zip(bins.features.items(), side.overall.low.tolist(), side.overall.high.tolist(), strict=True)
    return {name: _Counted(own, side.counts[:, bins.places[name]], low, high) for (name, own), low, high in ranges}


def _shared_levels(*sides: _Counted) -> tuple[FeatureBins, list[np.ndarray]]:
    named: list[dict[str, np.ndarray]] = []
    common: list[str] = []
    for bins, counts, _, _ in sides:
        assert isinstance(bins, CategoryBins)
        named.append(dict(zip(bins.levels, counts.T[RARE + 1 :], strict=True)))
        rows = counts.sum(axis=0)
        common += [
            bins.levels[at] for at in np.flatnonzero(rows[RARE + 1 :] >= max(_COMMON_ROWS, _COMMON_SHARE * rows.sum()))
        ]
    levels = tuple(dict.fromkeys([*common, *(level for level in named[1] if level in named[0])]))

    def regroup(counts: np.ndarray, own: dict[str, np.ndarray]) -> np.ndarray:
        absent = np.zeros(len(counts), int)
        table = np.array([counts[:, MISSING], absent, *(own.get(level, absent) for level in levels)]).T
        table[:, RARE] = counts.sum(axis=1) - table.sum(axis=1)
        return table

    return CategoryBins(levels), [regroup(side.counts, own) for side, own in zip(sides, named, strict=True)]


def _shared_edges(*sides: _Counted) -> tuple[FeatureBins, list[np.ndarray]]:
    """Of both sides' edges, those that the other side can place surely enough."""
    edges = np.unique([edge for side in sides if isinstance(side.bins, NumberBins) for edge in side.bins.edges])
    below, ranks, doubts = zip(*(_rows_below(side, edges) for side in sides), strict=True)
    kept: list[int] = []
    last_rank = last_doubt = 0.0
    for at, (rank, doubt) in enumerate(zip((sum(ranks) / 2).tolist(), sum(doubts).tolist(), strict=True)):
        if rank - last_rank >= _MARGIN * max(doubt, last_doubt) and 1 - rank >= _MARGIN * doubt:
            kept.append(at)
            last_rank, last_doubt = rank, doubt

    def regroup(counts: np.ndarray, below: np.ndarray) -> np.ndarray:
        finite = np.diff(below[:, kept], prepend=0, append=counts[:, 2:-1].sum(axis=1, keepdims=True))
        return np.hstack([counts[:, :2], finite, counts[:, -1:]])

    return NumberBins(tuple(edges[kept].tolist())), [
        regroup(side.counts, own) for side, own in zip(sides, below, strict=True)
    ]


def _rows_below(side: _Counted, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By interpolation: each group's finite values below each edge, their share of all, and how wrong that may be."""
    assert isinstance(side.bins, NumberBins)
    finite = side.counts[:, 2:-1]
    if not finite.any():
        return np.zeros((len(finite), len(edges)), int), np.zeros(len(edges)), np.zeros(len(edges))
    high = np.nextafter(side.high, np.inf)
    knots = np.array([side.low, *side.bins.edges, high]).clip(side.low, high)
    known = np.hstack([np.zeros((len(finite), 1)), finite.cumsum(axis=1)])
    below = np.array([np.interp(edges, knots, group) for group in known])
    ranks, shares = below.sum(axis=0) / finite.sum(), known.sum(axis=0) / finite.sum()
    lower = shares[(knots.searchsorted(edges, "right") - 1).clip(0)]
    upper = shares[knots.searchsorted(edges).clip(max=len(knots) - 1)]
    # An outermost bin reaches to the most extreme value, so its rows are not evenly spread either.
    uneven = (upper - lower > _LIGHT_BIN) | (lower == 0) | (upper == 1)
    doubts = np.where(uneven, upper - lower, np.minimum(ranks - lower, upper - ranks))
    return below.round().astype(int), ranks, doubts.clip(0)
