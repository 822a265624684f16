"""What every source of rows offers."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Protocol

import pyarrow as pa

from fsops.windows import Window


class Source(Protocol):
    """Rows that can be read by window. A source is only ever read, and `source.where` applies to all of it."""

    @property
    def name(self) -> str:
        """What to call it in messages, such as "table 'flights'". It holds no secret."""

    @property
    def schema(self) -> pa.Schema:
        """Every column under the source's own name, with the type that decides its kind."""

    @property
    def primary_key(self) -> Sequence[str]: ...

    def read(self, window: Window, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """The window's rows in any order, in batches of bounded size, with `columns` in that order.

        The time column comes as timestamp[us, UTC]. Where a column of numbers holds a value that is none, the
        batch carries that column as text, and scoring counts what it cannot read.
        """

    def absent(self, window: Window) -> set[str]:
        """The columns of the schema that the window's files lack."""

    def count(self, window: Window) -> tuple[int, int]:
        """The window's rows, and those of them that have a label."""

    def time_range(self) -> tuple[datetime, datetime] | None:
        """The first and the last time, in UTC. None where no row has one."""

    def head(self, rows: int) -> pa.Table:
        """Any few rows as they are stored, for when the time column is not yet known."""

    def close(self) -> None: ...
