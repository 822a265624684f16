"""The counting loop for numbers: sort each class's values once, and every count is a binary search.

NumPy's sort is vectorised and releases the GIL, and it leaves nothing that depends on the order of the rows.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import isqrt
from typing import Self

import numpy as np

from fsops.data.spill import MEMORY_ROWS, SpilledArrays, pooled_floats
from fsops.data.values import as_numbers
from fsops.profiles.rows import GroupedRows
from fsops.stats.moments import Moments

# In sorted order: where the finite values start, where +inf starts, and where the missing values start.
LIMITS = np.array([np.finfo(float).min, np.inf, np.nan])
# Searching for 20 quantiles sorts about 60 strides of each run; the best stride balances that against the summary.
_STRIDES_SEARCHED = 60
# Below this it is quicker to sort all the runs together, where they fit in memory.
_SHORTEST_STRIDE = 8


class SortedNumbers:
    """A block of features as sorted runs, each (features, rows), one for each class of each chunk."""

    def __init__(self, rows: GroupedRows, names: Sequence[str]) -> None:
        self._rows = rows
        self._runs = SpilledArrays(rows.total)
        self.unreadable = np.zeros((len(rows.sizes), len(names)), np.int64)
        described = []
        for chunk, order, runs in rows:
            block = pooled_floats(len(names), chunk.num_rows)
            for feature, name in enumerate(names):
                values, unreadable = as_numbers(chunk.column(name))
                values.take(order, out=block[feature], mode="wrap")  # the default mode would buffer the output
                self.unreadable[runs[0].window, feature] += unreadable
            for run in runs:
                values = block[:, run.rows]
                values.sort()
                described.append(_describe(values))
                self._runs.append(values)
        limits, moments = zip(*described, strict=True)
        self._limits, self._moments = np.array(limits), Moments.stack(moments)
        stride = isqrt(rows.total // (_STRIDES_SEARCHED * len(limits)))
        self._stride = 1 if stride < _SHORTEST_STRIDE and rows.total <= MEMORY_ROWS else max(stride, 1)
        self._merged: np.ndarray | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._runs.close()

    @property
    def finite_ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """Per feature: the rank of the first finite value, and the rank after the last."""
        first, end, _ = self._limits.sum(axis=0).T
        return first, end

    def moments(self) -> Moments:
        """(windows, groups, features)."""
        pooled = Moments.none(*self._rows.sizes.shape, self._limits.shape[1])
        places = [run[:2] for run in self._rows.runs]
        for place in set(places):
            part = self._moments.at([at for at, other in enumerate(places) if other == place])
            for whole, value in zip(pooled, part.pooled() if len(part.n) > 1 else part.at(0), strict=True):
                whole[place] = value
        return pooled

    def count_below(self, probes: np.ndarray) -> np.ndarray:
        """(features, probes) -> (windows, groups, features, probes). Every number is below NaN."""
        counts = np.zeros((*self._rows.sizes.shape, *probes.shape), np.int64)
        for run, values in zip(self._rows.runs, self._runs, strict=True):
            counts[run.window, run.group] += _search(values, probes)
        return counts

    def ties(self, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For the value at each rank: itself, the next larger value, its first rank, and the rank after its last."""
        values = self._at_ranks(ranks)
        with np.errstate(over="ignore"):
            probes = np.hstack([values, np.nextafter(values, np.inf)])
        bounds, following = np.zeros(probes.shape, np.intp), np.full(values.shape, np.nan)
        for run in self._ranked_runs():
            found = _search(run, probes)
            bounds += found
            following = np.fmin(following, _take(run, _halves(found)[1]))
        return values, following, *_halves(bounds)

    @property
    def _summary(self) -> np.ndarray:
        """Every stride-th value of each run, merged. Python 3.11's cached_property would make threads take turns."""
        if self._merged is None:
            stride, end = self._stride, 0
            self._merged = pooled_floats(self._limits.shape[1], sum(run.shape[1] // stride for run in self._runs))
            for run in self._runs:
                start, end = end, end + run.shape[1] // stride
                self._merged[:, start:end] = run[:, stride - 1 :: stride]
            self._merged.sort()
        return self._merged

    def _ranked_runs(self) -> Iterable[np.ndarray]:
        return [self._summary] if self._stride == 1 else self._runs

    def _at_ranks(self, ranks: np.ndarray) -> np.ndarray:
        """Exact order statistics of all runs together, without merging them.

        The summary misses less than a stride of each run, so it brackets each rank. Only the values inside the
        brackets are then sorted.
        """
        stride = self._stride
        if stride == 1:
            return _take(self._summary, ranks)
        lowest = ranks // stride - len(self._limits) - 1
        floor = np.where(lowest < 0, -np.inf, _take(self._summary, lowest))
        ceiling = _take(self._summary, ranks // stride)
        with np.errstate(over="ignore"):
            probes = np.hstack([np.nextafter(floor, np.inf), ceiling])
        remaining = ranks.copy()
        inside = np.concatenate([ceiling[..., None], *self._bracketed(probes, remaining)], axis=-1)
        inside.sort()
        found = np.take_along_axis(inside, remaining.clip(0, inside.shape[-1] - 1)[..., None], axis=-1)[..., 0]
        return np.where(remaining < 0, floor, np.fmin(found, ceiling))

    def _bracketed(self, probes: np.ndarray, remaining: np.ndarray) -> Iterator[np.ndarray]:
        """Each run's values from each bracket's floor on. Those it passes over come off the `remaining` ranks."""
        for run in self._runs:
            start, stop = _halves(_search(run, probes))
            remaining -= start
            yield _take(run, start[..., None] + np.arange((stop - start).max()))


def _search(run: np.ndarray, probes: np.ndarray) -> np.ndarray:
    return np.array(list(map(np.ndarray.searchsorted, run, probes)))


def _halves(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    half = pairs.shape[1] // 2
    return pairs[:, :half], pairs[:, half:]


def _take(run: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each feature's values at its own positions, and NaN past the end."""
    features = np.arange(len(run)).reshape(-1, *[1] * (positions.ndim - 1))
    last = run.shape[1] - 1
    return np.where(positions > last, np.nan, run[features, np.maximum(np.minimum(positions, last), 0)])


def _describe(run: np.ndarray) -> tuple[np.ndarray, Moments]:
    """Per feature: the positions of `LIMITS` in a sorted run, and the moments of its finite values."""
    # Only the two ends can hold values that are not finite, and a few probes show how far in they reach.
    step = run.shape[1] // 64 + 1
    (clean,) = np.isfinite(run[:, ::step]).all(axis=0).nonzero()
    ends = (slice(clean[0] * step), slice(clean[-1] * step, None)) if len(clean) else (slice(0), slice(None))
    outer = np.hstack([run[:, end] for end in ends])
    start = (outer == -np.inf).sum(axis=1)
    stop = run.shape[1] - outer.shape[1] + (outer < np.inf).sum(axis=1)
    limits = np.column_stack([start, stop, run.shape[1] - np.isnan(outer).sum(axis=1)])

    n = stop - start
    picked = _take(run, np.column_stack([start, (start + stop) // 2, stop - 1]))
    low, median, high = np.where(n[:, None] > 0, picked, (np.inf, 0.0, -np.inf)).T
    with np.errstate(over="ignore", invalid="ignore"):
        # The median is within one standard deviation of the mean, so one pass around it keeps full precision.
        distances = np.subtract(run, median[:, None], out=pooled_floats(*run.shape))
        for end in ends:
            np.copyto(distances[:, end], 0, where=~np.isfinite(run[:, end]))
        offset = np.einsum("ij->i", distances) / np.maximum(n, 1)
        m2 = np.einsum("ij,ij->i", distances, distances) - n * offset**2
    return limits, Moments.around(n, median, offset, m2, low, high)
