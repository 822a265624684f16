"""What the readers of files share: rows come in blocks, and a window reads only the blocks that it overlaps."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import match_columns
from fsops.data.spelling import Spelling
from fsops.sources.base import SkippedRows
from fsops.sources.time_summary import TimeSummary
from fsops.sources.times import is_inside
from fsops.stores import Location, explained
from fsops.windows import Window

STORED_TIME = "\0time"
"""Among the columns of a scan, this stands for the time as the file holds it."""


@dataclass(frozen=True, eq=False)
class DataFile:
    location: Location
    partition: Mapping[str, Any]
    """Columns with one value for all rows: texts from folders named as in year=2024, or scalars from a table's log."""
    rows: int | None = None
    """This and the rest are what a table's log states."""
    time_ends: pa.Array | None = None
    """The least and the greatest time, if every row has one."""
    deleted: Callable[[], np.ndarray] | None = None
    """Gives the positions of the rows that are deleted, in order."""

    @cached_property
    def is_parquet(self) -> bool:
        if self.location.suffix in (".parquet", ".parq", ".pq"):
            return True
        if self.location.bucket and self.location.suffix in (".csv", ".tsv", ".gz"):  # which spares two requests
            return False
        with explained(self.location), self.location.filesystem.open_input_file(self.location.path) as file:
            return file.read(4) == b"PAR1"


@dataclass(frozen=True)
class Listing:
    kind: str
    """For messages, such as "folder" or "Delta table"."""
    files: list[DataFile]
    schema: pa.Schema | None = None
    """This and the rest are what a table's log states."""
    names: Mapping[str, str] = field(default_factory=dict)
    """The table's name for a column, by its name in a file."""
    ids: Mapping[int, str] = field(default_factory=dict)
    """The same by its id, which wins in a file that has ids."""
    defaults: Mapping[str, pa.Scalar] = field(default_factory=dict)
    """What a column holds in the files that were written before it was added, if not null."""
    passed_over: Sequence[str] = ()
    """The names of a folder's other files and folders that may hold rows."""

    @property
    def is_parquet(self) -> bool:
        return self.schema is not None or self.files[0].is_parquet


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
    numbers_with_text: set[str]
    """The columns of numbers of which some batches come as text, because they may hold words."""
    skipped: list[SkippedRows]
    """What was left out before the blocks were made."""

    @property
    def notes(self) -> dict[str, str]: ...

    @property
    def blocks(self) -> Sequence[Block]: ...

    def head(self, rows: int) -> pa.Table: ...

    def scan(self, window: Window | None, columns: Sequence[str], only: Any = None) -> Iterator[pa.RecordBatch]:
        """Without a window, all rows, or all of `only` one of `blocks`, also those that have no time."""

    def close(self) -> None: ...


def named_time(time: str, names: Collection[str]) -> str:
    """The time column among these, or an empty text. Files may lack it while it is being chosen, and in a query."""
    found = match_columns([time], names, "source.time", strict=False) if time else set()
    return found.pop() if len(found) == 1 else ""


def rows_in(window: Window, times: pa.Array, batch: pa.RecordBatch) -> tuple[pa.Array, pa.RecordBatch]:
    """Copies of the times and rows that are in the window. A slice would keep the whole batch alive."""
    inside = pc.indices_nonzero(is_inside(times, window))
    return times.take(inside), batch.take(inside)
