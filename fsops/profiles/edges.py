"""Equal-frequency edges. They depend on ranks alone, so moving, scaling or negating a feature changes no count."""

from typing import Protocol

import numpy as np

_DEFAULT_BINS = 20
_FEWEST_BINS = 4
_ROWS_PER_DEFAULT_BIN = 40
_FEWEST_ROWS_PER_BIN = 5

# Some values, the next larger ones, their first ranks, and the ranks after their last.
Ties = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class RankedNumbers(Protocol):
    """Several features' values in sorted order."""

    @property
    def finite_ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """Per feature: the rank of the first finite value, and the rank after the last."""

    def ties(self, ranks: np.ndarray) -> Ties:
        """Of the value at each of (features, ranks)."""


def fit_edges(numbers: RankedNumbers, most_bins: int | None) -> list[tuple[float, ...]]:
    """Per feature, the least value of each bin but the first."""
    edges = edge_matrix(numbers, most_bins)
    return [tuple(row[:size]) for row, size in zip(edges.tolist(), (edges == edges).sum(axis=1).tolist(), strict=True)]


def edge_matrix(numbers: RankedNumbers, most_bins: int | None) -> np.ndarray:
    """The edges as (features, edges), in order, and padded with NaN.

    A cut never splits equal values. A value that would fill two bins gets one of its own, and the bins that it
    frees go to the other values, so that the tail of a mostly-zero feature is still resolved.
    """
    most = most_bins or _DEFAULT_BINS
    rows_per_bin = _FEWEST_ROWS_PER_BIN if most_bins else _ROWS_PER_DEFAULT_BIN
    start, end = (ranks[:, None] for ranks in numbers.finite_ranks)
    rows = end - start
    bins = np.clip(rows // rows_per_bin, min(_FEWEST_BINS, most), most)
    steps = np.arange(1, most)

    targets = start + np.minimum(steps, bins - 1) * rows / bins
    value, following, first, after = numbers.ties(targets.astype(np.intp))
    heavy = (after - first) * bins >= 2 * rows
    heavy[:, 1:] &= first[:, 1:] != first[:, :-1]
    # Both sides of each heavy value, as (rank, value there).
    cuts = [(np.where(heavy, first, start), value), (np.where(heavy, after, start), following)]

    if heavy.any():
        weight = (after - first) * heavy
        others = rows - weight.sum(axis=1, keepdims=True)
        spare = bins - 2 * heavy.sum(axis=1, keepdims=True)
        # At least 4 bins are tried even on a handful of rows, but the values beside a heavy one must earn theirs.
        other_bins = np.where(others < rows, np.maximum(np.minimum(spare, others // rows_per_bin), 1), bins)
        targets = start + np.minimum(steps, other_bins - 1) * others / other_bins
        heavy_at = first - (weight.cumsum(axis=1) - weight)
        targets += (weight[:, None, :] * (heavy_at[:, None, :] < targets[:, :, None])).sum(axis=2)
        value, following, first, after = numbers.ties(targets.astype(np.intp))

    # Cut at the nearer side of the tie. Between two equally near, take the one toward the middle.
    lean = np.round(2 * targets - first - after, 6)
    above = (lean > 0) | ((lean == 0) & (2 * targets < start + end))
    cuts.append((np.where(above, after, first), np.where(above, following, value)))

    ranks, edges = np.concatenate(cuts, axis=2)
    edges = np.where((start < ranks) & (ranks < end), edges + 0.0, np.nan)  # adding 0.0 turns -0.0 into 0.0
    edges.sort()
    edges[:, 1:][edges[:, 1:] == edges[:, :-1]] = np.nan
    edges.sort()
    return edges[:, ~np.isnan(edges).all(axis=0)]
