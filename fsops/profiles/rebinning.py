"""Compares two windows that were counted under different bins, from their stored counts alone."""

from typing import NamedTuple, cast

import numpy as np

from fsops.profiles.bins import MISSING, RARE, Bins, CategoryBins, FeatureBins, NumberBins
from fsops.profiles.profile import Comparison, Profile

# A bin may be one repeated value, and its rows not spread out, if it has over this share of the rows, or if the
# feature's bins differ by over this factor.
_LIGHT_BIN = 0.13
_UNEQUAL_BINS = 1.5
# A new bin must hold this many times the rows that may have been put on the wrong side of its edges.
_MARGIN = 7
# From these sizes on, a level that the other side does not name can be taken for absent there, rather than rare.
_COMMON_ROWS, _COMMON_SHARE = 50, 0.02

# Some features' new bins, and each side's (groups, bins) counts under them.
_Regrouped = tuple[list[FeatureBins], list[np.ndarray]]


class _Side(NamedTuple):
    bins: Bins
    profile: Profile
    fitted_on: np.ndarray  # (bins,): the rows of both windows of its comparison

    @classmethod
    def of(cls, comparison: Comparison, profile: Profile) -> "_Side":
        return cls(comparison.bins, profile, comparison.reference.marginal + comparison.current.marginal)

    def has_ties(self, names: list[str]) -> np.ndarray:
        """Only repeated values keep equal-frequency bins from being equal."""
        finite = (self.fitted_on[self.bins.places[name]][2:-1] for name in names)
        return np.array([counts.max() > _UNEQUAL_BINS * counts.min() for counts in finite])

    def positions(self, names: list[str]) -> np.ndarray:
        position = {name: at for at, name in enumerate(self.bins.features)}
        return np.array([position[name] for name in names], np.intp)

    def edges(self, names: list[str]) -> np.ndarray:
        """(features, edges), padded with +inf."""
        edges = [cast(NumberBins, self.bins.features[name]).edges for name in names]
        width = max(map(len, edges))
        return np.array([own + (np.inf,) * (width - len(own)) for own in edges])


def across(older: Comparison, newer: Comparison) -> Comparison:
    """The older one's reference against the newer one's current window, under coarser bins that both can fill.

    It has labels only if both have the same classes, or as many quantiles of a numeric label.
    """
    was, now = older.bins.classes, newer.bins.classes
    if was != now and not (was.edges and now.edges and len(was.edges) == len(now.edges)):
        older, newer = older.without_labels(), newer.without_labels()
    sides = [_Side.of(older, older.reference), _Side.of(newer, newer.current)]
    numbers, categories = (
        [name for name in newer.bins.features if all(isinstance(side.bins.features.get(name), kind) for side in sides)]
        for kind in (NumberBins, CategoryBins)
    )
    parts = ([_shared_edges(sides, numbers)] if numbers else []) + [_shared_levels(sides, name) for name in categories]
    names = numbers + categories

    def regrouped(at: int) -> Profile:
        own, nothing = sides[at].profile, np.zeros(len(names), int)
        counts = np.hstack([own.counts[:, :0], *(counts[at] for _, counts in parts)])
        return Profile(own.rows, counts, own.moments.at(np.s_[:, sides[at].positions(names)]), nothing, nothing)

    features = dict(zip(names, (bins for part, _ in parts for bins in part), strict=True))
    return Comparison(Bins(features, newer.bins.classes), regrouped(0), regrouped(1))


def blind_to(comparison: Comparison) -> set[str]:
    """The features whose values have all ended up in one bin."""
    one_bin = (NumberBins(()), CategoryBins(()))
    return {name for name, bins in comparison.bins.features.items() if bins in one_bin}


def _shared_levels(sides: list[_Side], name: str) -> _Regrouped:
    own_levels = [cast(CategoryBins, side.bins.features[name]).levels for side in sides]
    tables = [side.profile.counts[:, side.bins.places[name]] for side in sides]
    kept = set(own_levels[0]) & set(own_levels[1])
    for own, table in zip(own_levels, tables, strict=True):
        common = table.sum(axis=0)[RARE + 1 :] >= max(_COMMON_ROWS, _COMMON_SHARE * table.sum())
        kept.update(own[at] for at in np.flatnonzero(common))
    bins = CategoryBins(tuple(sorted(kept)))
    place = {level: at for at, level in enumerate(bins.levels, RARE + 1)}

    def regroup(own: tuple[str, ...], table: np.ndarray) -> np.ndarray:
        counts = np.zeros((len(table), bins.size), int)
        np.add.at(counts.T, [MISSING, RARE, *(place.get(level, RARE) for level in own)], table.T)
        return counts

    return [bins], list(map(regroup, own_levels, tables))


def _shared_edges(sides: list[_Side], names: list[str]) -> _Regrouped:
    """Of both sides' edges, those that the other side can place surely enough."""
    own_edges = [side.edges(names) for side in sides]
    # Rows below the last edge, +inf, are all the finite values.
    edges = np.sort(np.hstack([*own_edges, np.full((len(names), 1), np.inf)]))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        below, ranks, doubts = zip(
            *(_rows_below(side, names, own, edges) for side, own in zip(sides, own_edges, strict=True)), strict=True
        )
    rank, doubt = np.mean(ranks, axis=0), np.sum(doubts, axis=0)
    kept = np.isfinite(edges) & (1 - rank >= _MARGIN * doubt)
    kept[:, 1:] &= edges[:, 1:] != edges[:, :-1]
    last_rank = last_doubt = np.zeros(len(names))
    for keep, own_rank, own_doubt in zip(kept.T, rank.T, doubt.T, strict=True):
        keep &= own_rank - last_rank >= _MARGIN * np.maximum(own_doubt, last_doubt)
        last_rank, last_doubt = np.where(keep, own_rank, last_rank), np.where(keep, own_doubt, last_doubt)
    bins: list[FeatureBins] = [NumberBins(tuple(own[keep].tolist())) for own, keep in zip(edges, kept, strict=True)]
    kept[:, -1] = True

    def regroup(side: _Side, below: np.ndarray) -> np.ndarray:
        at, counts = side.positions(names), side.profile.counts
        starts, sizes = side.bins.starts[at, None], side.bins.sizes[at, None]
        finite = np.diff(np.maximum.accumulate(below * kept, axis=-1), prepend=0)
        table = np.concatenate([counts[:, starts], counts[:, starts + 1], finite, counts[:, starts + sizes - 1]], -1)
        return table[:, np.pad(kept, ((0, 0), (2, 1)), constant_values=True)]

    return bins, list(map(regroup, sides, below))


def _rows_below(side: _Side, names: list[str], own_edges: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, ...]:
    """By interpolation: each group's finite values below each edge, their share of all, and how wrong that may be."""
    at = side.positions(names)
    values = side.profile.overall.at(np.s_[at, None])
    low, high = (np.where(values.n > 0, bound, 0) for bound in (values.low, np.nextafter(values.high, np.inf)))
    knots = np.hstack([low, own_edges, high]).clip(low, high)
    before_finite, last = side.bins.starts[at, None] + 1, knots.shape[1] - 1
    running = side.profile.counts.cumsum(axis=1)

    def known(knot: np.ndarray) -> np.ndarray:
        return running[:, before_finite + np.minimum(knot, side.bins.sizes[at, None] - 3)] - running[:, before_finite]

    left = (sum(knot[:, None] <= edges for knot in knots.T) - np.intp(1)).clip(0)
    right = np.minimum(left + 1, last)
    start, end = (np.take_along_axis(knots, knot, axis=1) for knot in (left, right))
    part = np.nan_to_num((edges - start) / (end - start)).clip(0, 1)
    fewest, most = known(left), known(right)
    lower, upper = (rows.sum(axis=0) / np.maximum(values.n, 1) for rows in (fewest, most))
    # An outermost bin reaches to the most extreme value, so its rows are not evenly spread either.
    uneven = (upper - lower > _LIGHT_BIN) | (lower == 0) | (upper == 1) | side.has_ties(names)[:, None]
    doubt = (upper - lower) * np.where(uneven, part > 0, np.minimum(part, 1 - part))
    return (fewest + part * (most - fewest)).round().astype(int), lower + part * (upper - lower), doubt
