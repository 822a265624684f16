"""Many sorted runs of numbers in one array, so that one NumPy call serves every feature and class."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from fsops.data.spill import pooled_floats
from fsops.profiles.edges import Ties
from fsops.stats.moments import Moments

# In sorted order: where the finite values start, where +inf starts, and where the missing values start.
LIMITS = np.array([np.finfo(float).min, np.inf, np.nan])
# Up to this many runs in all, it is quicker to search each by a call of its own.
_FEW_RUNS = 50


class SortedRuns:
    """`values` is (features, rows). Each feature's row consists of sorted runs of the given lengths, with NaN last."""

    def __init__(self, values: np.ndarray, lengths: np.ndarray | None = None) -> None:
        self.values = values
        self.lengths = np.array(values.shape[1:]) if lengths is None else lengths
        bounds = np.append(0, self.lengths.cumsum())
        self.slices = [slice(*pair) for pair in pairwise(bounds.tolist())]
        # (runs, features, 1): where each run starts in the flattened values.
        self._starts = (bounds[:-1, None] + np.arange(len(values)) * values.shape[1])[..., None]

    def count_below(self, probes: np.ndarray) -> np.ndarray:
        """(features, probes) -> (runs, features, probes). Every number is below NaN."""
        if self._starts.size <= _FEW_RUNS:
            return np.array([list(map(np.ndarray.searchsorted, self.values[:, run], probes)) for run in self.slices])
        flat, is_nan = self.values.ravel(), np.isnan(probes)
        has_nan = is_nan.any()

        def is_below(positions: np.ndarray) -> np.ndarray:
            found = flat.take(positions, mode="wrap")
            return (found < probes) | (is_nan & (found == found)) if has_nan else found < probes

        # A binary search in all runs at once. Each answer lies at most `left` beyond its position.
        positions, left = self._starts.repeat(probes.shape[1], axis=2), self.lengths[:, None, None]
        for _ in range(int(left.max() - 1).bit_length()):
            half = left // 2
            positions += half * is_below(positions + half)
            left = left - half
        return positions + is_below(positions) - self._starts

    def take(self, ranks: np.ndarray) -> np.ndarray:
        """(runs, features, ranks): the value at each rank of its run, and NaN past the end."""
        last = self.lengths[:, None, None] - 1
        found = self.values.ravel().take(self._starts + np.maximum(np.minimum(ranks, last), 0))
        found[np.broadcast_to(ranks > last, found.shape)] = np.nan
        return found

    @property
    def finite_ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """With `ties`, this makes one run a feature the `RankedNumbers` that edges are fitted on."""
        first, end = self.count_below(np.tile(LIMITS[:2], (len(self.values), 1)))[0].T
        return first, end

    def ties(self, ranks: np.ndarray) -> Ties:
        return find_ties(self.take(ranks)[0], [self])

    def describe(self) -> tuple[np.ndarray, Moments]:
        """Per run and feature: the ranks of `LIMITS`, and the moments of the finite values."""
        limits = self.count_below(np.tile(LIMITS, (len(self.values), 1)))
        start, stop = limits[..., :1], limits[..., 1:2]
        picked = self.take(np.concatenate([start, (start + stop) // 2, stop - 1], axis=-1))
        low, median, high = np.where(stop > start, picked, (np.inf, 0.0, -np.inf)).transpose(2, 0, 1)
        n = (stop - start)[..., 0]
        flat = pooled_floats(self.values.size + 1)  # reduceat takes no index past the last value
        distances, flat[-1] = flat[:-1].reshape(self.values.shape), 0
        finite = (self._starts + limits[..., :2]).transpose(1, 0, 2)

        def sum_of_finite() -> np.ndarray:
            return np.where(n > 0, np.add.reduceat(flat, finite.ravel()).reshape(finite.shape)[..., 0].T, 0)

        with np.errstate(over="ignore", invalid="ignore"):
            # The median is within one standard deviation of the mean, so one pass around it keeps full precision.
            for run, centre in zip(self.slices, median[..., None], strict=True):
                np.subtract(self.values[:, run], centre, out=distances[:, run])
            offset = sum_of_finite() / np.maximum(n, 1)
            np.square(flat, out=flat)
            m2 = sum_of_finite() - n * offset**2
        return limits, Moments.around(n, median, offset, m2, low, high)


def find_ties(values: np.ndarray, chunks: Iterable[SortedRuns]) -> Ties:
    """The `Ties` of (features, values) among all these runs together."""
    with np.errstate(over="ignore"):
        probes = np.hstack([values, np.nextafter(values, np.inf)])
    bounds, following, half = np.zeros(probes.shape, np.intp), np.full(values.shape, np.nan), values.shape[1]
    for runs in chunks:
        found = runs.count_below(probes)
        bounds += found.sum(axis=0)
        following = np.fmin(following, np.fmin.reduce(runs.take(found[..., half:])))
    return values, following, bounds[:, :half], bounds[:, half:]
