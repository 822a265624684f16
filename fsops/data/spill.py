"""Holds windows between passes, so that the source is read once: in memory up to a budget, and on disk beyond it."""

import os
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from fsops.errors import FsopsError

CHUNK_ROWS = 2**18
MEMORY_BYTES = 192 * 2**20


class Budget:
    """The memory that several spools share."""

    def __init__(self) -> None:
        self.free = MEMORY_BYTES

    @property
    def is_tight(self) -> bool:
        return self.free < MEMORY_BYTES / 2


class _DiskBatch:
    """A batch whose columns are stored apart, so that one can be read without the rest."""

    def __init__(self, batch: pa.RecordBatch, file: IO[bytes], positions: dict[str, int]) -> None:
        self.num_rows = batch.num_rows
        self._file, self._positions = file, positions
        ends = [file.tell()]
        for column in batch.columns:
            single = pa.record_batch([column], [""])
            with pa.ipc.new_stream(file, single.schema) as writer:
                writer.write_batch(single)
            ends.append(file.tell())
        file.flush()
        self._ends = np.array(ends)

    def column(self, name: str) -> pa.Array:
        start, end = self._ends[self._positions[name] :][:2].tolist()
        return pa.ipc.open_stream(os.pread(self._file.fileno(), end - start, start)).read_next_batch().column(0)


class _Chunk:
    """Consecutive batches of one schema, which counting takes as one."""

    def __init__(self, schema: pa.Schema) -> None:
        self.schema = schema
        self.positions = {name: at for at, name in enumerate(schema.names)}
        self.batches: list[pa.RecordBatch | _DiskBatch] = []
        self.num_rows = 0

    def column(self, name: str) -> pa.ChunkedArray:
        return pa.chunked_array([batch.column(name) for batch in self.batches])


class Spool:
    def __init__(self, budget: Budget) -> None:
        self.chunks: list[_Chunk] = []
        self._budget = budget
        self._held = 0
        self._file: IO[bytes] | None = None

    @property
    def on_disk(self) -> bool:
        return self._file is not None

    def append(self, batch: pa.RecordBatch) -> None:
        for start in range(0, batch.num_rows, CHUNK_ROWS):
            part = batch.slice(start, CHUNK_ROWS)
            last = self.chunks[-1] if self.chunks else None
            if not last or last.num_rows + part.num_rows > CHUNK_ROWS or last.schema != part.schema:
                self.chunks.append(last := _Chunk(part.schema))
            last.batches.append(self._store(part, last))
            last.num_rows += part.num_rows

    def _store(self, batch: pa.RecordBatch, chunk: _Chunk) -> pa.RecordBatch | _DiskBatch:
        # A slice keeps its whole buffer alive, so that is what it costs.
        if (size := batch.get_total_buffer_size()) <= self._budget.free:
            self._budget.free -= size
            self._held += size
            return batch
        try:
            # The file has no name, so not even a killed run leaves it behind.
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 - closed by close()
            return _DiskBatch(batch, self._file, chunk.positions)
        except OSError as error:
            raise FsopsError(
                f"Cannot keep the window's rows in {tempfile.gettempdir()}: {error}. "
                "Point TMPDIR at a disk with room for two windows, or set `engine: pushdown`."
            ) from None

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
        if self._file:
            self._file.close()
