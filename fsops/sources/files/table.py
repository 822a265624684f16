"""What the CSV and Parquet readers share: rows come in blocks, and a window reads only the blocks that it overlaps."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.spelling import Spelling
from fsops.sources.base import SkippedRows
from fsops.sources.time_summary import TimeSummary
from fsops.sources.times import is_inside
from fsops.windows import Window


class Block(Protocol):
    """Rows that are read together."""

    @property
    def columns(self) -> frozenset[str]: ...

    @property
    def times(self) -> TimeSummary: ...


class FileTable(Protocol):
    """Files of one format, as one table."""

    schema: pa.Schema
    primary_key: list[str]
    spellings: dict[str, Spelling]
    skipped: list[SkippedRows]
    """What was left out before the blocks were made."""

    @property
    def notes(self) -> dict[str, str]: ...

    @property
    def blocks(self) -> Sequence[Block]: ...

    def head(self, rows: int) -> pa.Table: ...

    def scan(self, window: Window, columns: Sequence[str]) -> Iterator[pa.RecordBatch]: ...

    def close(self) -> None: ...


def rows_in(window: Window, times: pa.Array, batch: pa.RecordBatch) -> tuple[pa.Array, pa.RecordBatch]:
    """Copies of the times and rows that are in the window. A slice would keep the whole batch alive."""
    inside = pc.indices_nonzero(is_inside(times, window))
    return times.take(inside), batch.take(inside)
