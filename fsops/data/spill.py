"""Keeps data between passes, so that it is read once: in memory while it is small, and in a temporary file beyond."""

import math
import mmap
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import IO, Protocol, Self

import numpy as np
import pyarrow as pa

from fsops.data.values import Column
from fsops.errors import FsopsError

CHUNK_ROWS = 2**18
MEMORY_BYTES = 192 * 2**20
# Past this many rows, working arrays with an entry for each row go to disk, and memory stops growing.
MEMORY_ROWS = 2**21

Loader = Callable[[], pa.RecordBatch]


class Chunk(Protocol):
    """Some rows that are read one column at a time. An Arrow table or batch is one."""

    @property
    def num_rows(self) -> int: ...

    def column(self, name: str, /) -> Column: ...


Rows = Sequence[Chunk]


def chunks(table: pa.Table) -> Rows:
    if table.num_rows <= CHUNK_ROWS:
        return [table] if table.num_rows else []
    return [table.slice(start, CHUNK_ROWS) for start in range(0, table.num_rows, CHUNK_ROWS)]


def pooled_floats(*shape: int) -> np.ndarray:
    """An empty array in Arrow's memory pool, which reuses its pages and can give them back to the system.

    NumPy's allocator is slow to hand out fresh pages, and keeps those of freed arrays where Arrow cannot use them.
    """
    return np.ndarray(shape, float, pa.allocate_buffer(8 * math.prod(shape)))


class SpillStore:
    """A temporary file, made at the first write. It has no name, so not even a killed run leaves it behind."""

    def __init__(self) -> None:
        self.size = 0
        self._file: IO[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # on a full disk, closing tries the failed write again
                self._file.close()

    def keep(self, batch: pa.RecordBatch) -> Loader:
        """Write the batch, and return the function that maps it back. That holds a file open, so copy what you keep."""
        start, end = self.write(batch)
        return lambda: _as_batch(self.map(start, end))

    def write(self, data: pa.RecordBatch | np.ndarray) -> tuple[int, int]:
        """Where the data starts and ends in the file."""
        try:
            self._file = file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 - closed by close()
            if isinstance(data, np.ndarray):
                file.write(np.ascontiguousarray(data).data)
            else:
                with pa.ipc.new_stream(file, data.schema) as writer:
                    writer.write_batch(data)
            file.flush()
        except OSError as error:
            raise FsopsError(
                f"Cannot keep rows in {tempfile.gettempdir()}: {error}. Point TMPDIR at a larger disk."
            ) from None
        start, self.size = self.size, file.tell()
        return start, self.size

    def read(self, start: int, end: int) -> pa.Buffer:
        assert self._file
        os.preadv(self._file.fileno(), [buffer := pa.allocate_buffer(end - start)], start)
        return buffer

    def map(self, start: int, end: int) -> memoryview:
        """As `read`, but only the pages that are touched take memory, and only while the result is in use."""
        assert self._file
        page = start - start % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(self._file.fileno(), end - page, offset=page, access=mmap.ACCESS_READ)
        return memoryview(mapped)[start - page :]


class SpilledArrays(SpillStore):
    """A list of arrays that together hold about one entry for each of `rows`."""

    def __init__(self, rows: int) -> None:
        super().__init__()
        self._fits_in_memory = rows <= MEMORY_ROWS
        self._loaders: list[Callable[[], np.ndarray]] = []

    def append(self, array: np.ndarray) -> None:
        if self._fits_in_memory or not array.size:
            self._loaders.append(lambda: array)
        else:
            shape, dtype, place = array.shape, array.dtype, self.write(array)
            self._loaders.append(lambda: np.ndarray(shape, dtype, self.map(*place)))

    def __iter__(self) -> Iterator[np.ndarray]:
        return (load() for load in self._loaders)

    def close(self) -> None:
        self._loaders.clear()
        super().close()


class MemoryBudget:
    """The memory that several `SpilledRows` share."""

    def __init__(self) -> None:
        self.free = MEMORY_BYTES

    @property
    def is_tight(self) -> bool:
        return self.free < MEMORY_BYTES / 2


class SpilledRows(SpillStore):
    """Batches, joined into chunks. They stay in memory as far as the budget allows."""

    def __init__(self, budget: MemoryBudget) -> None:
        super().__init__()
        self.chunks: list[_Batches] = []
        self._budget = budget
        self._held = 0

    def append(self, batch: pa.RecordBatch) -> None:
        for start in range(0, batch.num_rows, CHUNK_ROWS):
            part = batch.slice(start, CHUNK_ROWS)
            last = self.chunks[-1] if self.chunks else None
            if not last or last.num_rows + part.num_rows > CHUNK_ROWS or last.schema != part.schema:
                self.chunks.append(last := _Batches(part.schema))
            last.num_rows += part.num_rows
            # A slice keeps its whole buffer alive, so that is what it costs.
            if (size := part.get_total_buffer_size()) <= self._budget.free:
                self._budget.free -= size
                self._held += size
                last.batches.append(part)
            else:
                last.batches.append(_DiskBatch(part, self, last.positions))

    def move_to_disk(self) -> None:
        for chunk in self.chunks:
            for at, batch in enumerate(chunk.batches):
                if not isinstance(batch, _DiskBatch):
                    chunk.batches[at] = _DiskBatch(batch, self, chunk.positions)
        self._budget.free += self._held
        self._held = 0

    def batches(self) -> Iterator[pa.RecordBatch]:
        for chunk in self.chunks:
            for batch in chunk.batches:
                if isinstance(batch, _DiskBatch):
                    yield pa.record_batch(list(map(batch.column, chunk.positions)), schema=chunk.schema)
                else:
                    yield batch

    def close(self) -> None:
        self._budget.free += self._held
        self._held, self.chunks = 0, []
        super().close()


class _Batches:
    """Consecutive batches of one schema, as one chunk."""

    def __init__(self, schema: pa.Schema) -> None:
        self.schema = schema
        self.positions = {name: at for at, name in enumerate(schema.names)}
        self.batches: list[pa.RecordBatch | _DiskBatch] = []
        self.num_rows = 0

    def column(self, name: str) -> pa.ChunkedArray:
        return pa.chunked_array([batch.column(name) for batch in self.batches])


class _DiskBatch:
    """A batch whose columns are stored apart, so that one can be read without the rest."""

    def __init__(self, batch: pa.RecordBatch, store: SpillStore, positions: dict[str, int]) -> None:
        self._store, self._positions = store, positions
        self._places = np.array([store.write(pa.record_batch([column], [""])) for column in batch.columns])

    def column(self, name: str) -> pa.Array:
        return _as_batch(self._store.read(*self._places[self._positions[name]].tolist())).column(0)


def _as_batch(data: pa.Buffer | memoryview) -> pa.RecordBatch:
    return pa.ipc.open_stream(pa.py_buffer(data)).read_next_batch()
