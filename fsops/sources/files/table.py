"""What the CSV and Parquet readers share: rows come in blocks, and a window reads only the blocks that it overlaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, Self

import pyarrow as pa
import pyarrow.compute as pc

from fsops.errors import InputError
from fsops.sources.times import UTC_TIME
from fsops.windows import Window


class FileTable(Protocol):
    """Files of one format, as one table."""

    schema: pa.Schema
    primary_key: list[str]

    @property
    def notes(self) -> dict[str, str]: ...

    def head(self, rows: int) -> pa.Table: ...

    def absent(self, window: Window) -> set[str]: ...

    def spans(self) -> list["Span"]: ...

    def scan(self, window: Window, columns: Sequence[str]) -> Iterator[pa.RecordBatch]: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Span:
    """The first and the last time in a block of rows."""

    first: datetime
    last: datetime

    @classmethod
    def of(cls, times: pa.Array) -> Self | None:
        try:
            first, last = pc.min_max(times).as_py().values()
        except OverflowError:
            raise InputError(
                "Some times lie outside the years 1 to 9999. Check the unit they were written in."
            ) from None
        return None if first is None else cls(first, last)

    def overlaps(self, window: Window) -> bool:
        return self.first < window.end and window.start <= self.last

    def is_within(self, window: Window) -> bool:
        return window.start <= self.first and self.last < window.end


def rows_in(window: Window, times: pa.Array, batch: pa.RecordBatch) -> tuple[pa.Array, pa.RecordBatch]:
    """Copies of the times and rows that are in the window. A slice would keep the whole batch alive."""
    start, end = (pa.scalar(bound, UTC_TIME) for bound in (window.start, window.end))
    inside = pc.indices_nonzero(pc.and_(pc.greater_equal(times, start), pc.less(times, end)))
    return times.take(inside), batch.take(inside)
