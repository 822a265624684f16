"""Keeps parsed batches in a temporary file, so that a CSV file is parsed once however many windows read it."""

import mmap
import tempfile
from collections.abc import Callable

import pyarrow as pa


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="fsops-")  # noqa: SIM115 (it lives until close)

    def keep(self, batch: pa.RecordBatch) -> Callable[[], pa.RecordBatch]:
        """Write the batch, and return the function that brings it back."""
        start = -(-self._file.tell() // mmap.ALLOCATIONGRANULARITY) * mmap.ALLOCATIONGRANULARITY
        self._file.seek(start)
        size = self._file.write(batch.serialize())
        self._file.flush()
        schema = batch.schema

        def load() -> pa.RecordBatch:
            # Mapped batch by batch: only the pages in use count as this process's memory.
            mapped = mmap.mmap(self._file.fileno(), size, offset=start, access=mmap.ACCESS_READ)
            return pa.ipc.read_record_batch(pa.py_buffer(mapped), schema)

        return load

    def close(self) -> None:
        self._file.close()
