"""The counting loop for numbers: sort each class's values once, and every count is a binary search.

NumPy's sort is vectorised and releases the GIL, and it leaves nothing that depends on the order of the rows.
"""

from collections.abc import Iterator, Sequence
from math import isqrt
from typing import Self

import numpy as np

from fsops.data.spill import MEMORY_ROWS, SpilledArrays, pooled_floats
from fsops.data.values import as_numbers
from fsops.profiles.edges import Ties
from fsops.profiles.rows import GroupedRows
from fsops.profiles.runs import SortedRuns, find_ties
from fsops.stats.moments import Moments

# Searching for 20 quantiles sorts about 60 strides of each run; the best stride balances that against the summary.
_STRIDES_SEARCHED = 60
# Below this it is quicker to sort all the runs together, where they fit in memory.
_SHORTEST_STRIDE = 8


class SortedNumbers:
    """A block of features, with a sorted run for each class of each chunk."""

    def __init__(self, rows: GroupedRows, names: Sequence[str]) -> None:
        self._rows = rows
        self._blocks = SpilledArrays(rows.total)
        self.unreadable = np.zeros((len(rows.sizes), len(names)), np.int64)
        # (windows, groups, features, 3): the rows below each of `LIMITS`.
        self.limits = np.zeros((*rows.sizes.shape, len(names), 3), np.int64)
        described = np.array(Moments.none(len(rows.layouts), *rows.sizes.shape, len(names)))
        self._run_count = sum(len(layout.groups) for layout in rows.layouts)
        stride = isqrt(rows.total // (_STRIDES_SEARCHED * self._run_count))
        self._stride = stride = 1 if stride < _SHORTEST_STRIDE and rows.total <= MEMORY_ROWS else max(stride, 1)
        # Every stride-th value of each run, merged.
        summary, end = pooled_floats(len(names), sum((each.lengths // stride).sum() for each in rows.layouts)), 0
        for position, (chunk, (window, groups, lengths), order, _) in enumerate(rows):
            runs = SortedRuns(pooled_floats(len(names), chunk.num_rows), lengths)
            for feature, (name, target) in enumerate(zip(names, runs.values, strict=True)):
                values, unreadable = as_numbers(chunk.column(name))
                values.take(order, out=target, mode="wrap")  # the default mode would buffer the output
                if unreadable:
                    self.unreadable[window, feature] += unreadable
            for run in runs.slices:
                start, end, own = end, end + (run.stop - run.start) // stride, runs.values[:, run]
                own.sort()
                summary[:, start:end] = own[:, stride - 1 :: stride]
            limits, moments = runs.describe()
            self.limits[window, groups] += limits
            described[:, position, window, groups] = moments
            self._blocks.append(runs.values)
        self.moments = Moments(*described).pooled()  # (windows, groups, features)
        summary.sort()
        self._summary = SortedRuns(summary)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._blocks.close()

    @property
    def finite_ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """Per feature: the rank of the first finite value, and the rank after the last."""
        first, end, _ = self.limits.sum(axis=(0, 1)).T
        return first, end

    def count_below(self, probes: np.ndarray) -> np.ndarray:
        """(features, probes) -> (windows, groups, features, probes)."""
        counts = np.zeros((*self._rows.sizes.shape, *probes.shape), np.int64)
        for (window, groups, _), runs in zip(self._rows.layouts, self._chunks(), strict=True):
            counts[window, groups] += runs.count_below(probes)
        return counts

    def ties(self, ranks: np.ndarray) -> Ties:
        if self._stride == 1:
            return self._summary.ties(ranks)
        return find_ties(self._at_ranks(ranks), self._chunks())

    def _chunks(self) -> Iterator[SortedRuns]:
        return map(SortedRuns, self._blocks, (layout.lengths for layout in self._rows.layouts))

    def _at_ranks(self, ranks: np.ndarray) -> np.ndarray:
        """Exact order statistics of all runs together, without merging them.

        The summary misses less than a stride of each run, so it brackets each rank. Only the values inside the
        brackets are then sorted.
        """
        lowest = ranks // self._stride - self._run_count - 1
        floor = np.where(lowest < 0, -np.inf, self._summary.take(lowest)[0])
        ceiling = self._summary.take(ranks // self._stride)[0]
        with np.errstate(over="ignore"):
            probes = np.hstack([np.nextafter(floor, np.inf), ceiling])
        remaining, bracketed = ranks.copy(), [ceiling[..., None]]
        for runs in self._chunks():
            start, stop = np.split(runs.count_below(probes), 2, axis=-1)
            remaining -= start.sum(axis=0)
            positions = start[..., None] + np.arange((stop - start).max())
            bracketed.extend(runs.take(positions.reshape(*start.shape[:2], -1)).reshape(positions.shape))
        inside = np.concatenate(bracketed, axis=-1)
        inside.sort()
        found = np.take_along_axis(inside, remaining.clip(0, inside.shape[-1] - 1)[..., None], axis=-1)[..., 0]
        return np.where(remaining < 0, floor, np.fmin(found, ceiling))
