"""How counting sees a window: as chunks of rows, read one column at a time and grouped by class."""

import mmap
import tempfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa

from fsops.data.spill import CHUNK_ROWS
from fsops.data.values import Column

# Past this many rows, per-row working arrays go to disk, and memory stops growing.
MEMORY_ROWS = 2**21


class Chunk(Protocol):
    """Some rows of a window. An Arrow table or batch is one."""

    @property
    def num_rows(self) -> int: ...

    def column(self, name: str, /) -> Column: ...


Rows = Sequence[Chunk]


def chunks(table: pa.Table) -> Rows:
    if table.num_rows <= CHUNK_ROWS:
        return [table] if table.num_rows else []
    return [table.slice(start, CHUNK_ROWS) for start in range(0, table.num_rows, CHUNK_ROWS)]


class Shelf:
    """A list of arrays that together hold about one number for each of `rows`, kept on disk where those are many."""

    def __init__(self, rows: int) -> None:
        self._file = tempfile.TemporaryFile() if rows > MEMORY_ROWS else None  # noqa: SIM115 - closed by __exit__
        self._arrays: list[np.ndarray] = []
        self._places: list[tuple[tuple[int, ...], np.dtype, int]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def append(self, array: np.ndarray) -> None:
        if not self._file:
            self._arrays.append(array)
            return
        self._places.append((array.shape, array.dtype, self._file.tell()))
        self._file.write(np.ascontiguousarray(array).data)
        self._file.flush()

    def __iter__(self) -> Iterator[np.ndarray]:
        yield from self._arrays
        for shape, dtype, offset in self._places:
            assert self._file
            # A mapping of its own, so that the pages it touched are let go together with the array.
            yield np.ndarray(shape, dtype, mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ), offset)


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
        self.orders = Shelf(self.total)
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
