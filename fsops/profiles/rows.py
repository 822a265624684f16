"""How counting sees a window: as chunks of rows, read one column at a time and grouped by class."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fsops.data.spill import Chunk, Rows, SpilledArrays


class Run(NamedTuple):
    """Where the rows of one class lie in a chunk that has been put in class order."""

    window: int
    group: int
    rows: slice


class GroupedRows:
    """The rows of one or more windows, with the order that groups each chunk by class."""

    def __init__(self, windows: Sequence[Rows], groups: int) -> None:
        self.total = sum(chunk.num_rows for rows in windows for chunk in rows)
        self.sizes = np.zeros((len(windows), groups), np.int64)
        self.orders = SpilledArrays(self.total)
        self._chunks: list[tuple[Chunk, list[Run]]] = []

    def add(self, window: int, chunk: Chunk, groups: np.ndarray) -> None:
        sizes = np.bincount(groups, minlength=self.sizes.shape[1])
        ends = sizes.cumsum()
        self.sizes[window] += sizes
        self.orders.append(np.argsort(groups, kind="stable"))
        runs = [Run(window, int(at), slice(ends[at] - sizes[at], ends[at])) for at in np.flatnonzero(sizes)]
        self._chunks.append((chunk, runs))

    @property
    def runs(self) -> list[Run]:
        return [run for _, runs in self._chunks for run in runs]

    def __iter__(self) -> Iterator[tuple[Chunk, np.ndarray, list[Run]]]:
        for (chunk, runs), order in zip(self._chunks, self.orders, strict=True):
            yield chunk, order, runs
