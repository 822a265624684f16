"""How counting sees a window: as chunks of rows, read one column at a time and grouped by class."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fsops.data.spill import Chunk, Rows, SpilledArrays


class Layout(NamedTuple):
    """The groups that a chunk has rows of. With the rows put in the order of these, each group is one run."""

    window: int
    groups: np.ndarray
    lengths: np.ndarray


class GroupedRows:
    """The rows of one or more windows."""

    def __init__(self, windows: Sequence[Rows], groups: int) -> None:
        self.total = sum(chunk.num_rows for rows in windows for chunk in rows)
        self.sizes = np.zeros((len(windows), groups), np.int64)
        self.orders = SpilledArrays(self.total)
        self.layouts: list[Layout] = []
        self._chunks: list[Chunk] = []

    def add(self, window: int, chunk: Chunk, groups: np.ndarray) -> None:
        sizes = np.bincount(groups, minlength=self.sizes.shape[1])
        self.sizes[window] += sizes
        run_of_group = (sizes > 0).cumsum() - 1
        self.orders.append(np.array([np.argsort(groups, kind="stable"), run_of_group.take(groups)]))
        self.layouts.append(Layout(window, np.flatnonzero(sizes), sizes[sizes > 0]))
        self._chunks.append(chunk)

    def __iter__(self) -> Iterator[tuple[Chunk, Layout, np.ndarray, np.ndarray]]:
        """Each chunk, its layout, the order that groups its rows, and the run that each row goes to."""
        for chunk, layout, (order, runs) in zip(self._chunks, self.layouts, self.orders, strict=True):
            yield chunk, layout, order, runs
