"""Keeps batches in a temporary file, so that rows are parsed or decoded once however many windows read them."""

import mmap
import tempfile
from collections.abc import Callable

import pyarrow as pa

from fsops.errors import FsopsError

Loader = Callable[[], pa.RecordBatch]


class FileSpool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives until close)

    @property
    def size(self) -> int:
        return self._file.tell()

    def keep(self, batch: pa.RecordBatch) -> Loader:
        """Write the batch, and return the function that maps it back. That holds a file open, so copy what you keep."""
        start = self._file.seek(self.size + -self.size % mmap.ALLOCATIONGRANULARITY)
        try:
            with pa.ipc.new_stream(self._file, batch.schema) as writer:
                writer.write_batch(batch)
            self._file.flush()
        except OSError as error:
            raise FsopsError(
                f"Cannot keep the parsed rows in {tempfile.gettempdir()}: {error}. Point TMPDIR at a larger disk."
            ) from None
        size = self.size - start

        def load() -> pa.RecordBatch:
            # Mapped batch by batch, so that only the pages in use count as this process's memory.
            mapped = mmap.mmap(self._file.fileno(), size, offset=start, access=mmap.ACCESS_READ)
            return pa.ipc.open_stream(pa.py_buffer(mapped)).read_next_batch()

        return load

    def close(self) -> None:
        self._file.close()
