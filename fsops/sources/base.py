"""What every source of rows offers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, Protocol

import pyarrow as pa

from fsops.data.columns import kind_of
from fsops.data.label import class_names
from fsops.data.spelling import Spelling
from fsops.data.values import as_text
from fsops.windows import Window

SkipReason = Literal["no_time", "placeholder_time", "not_a_row", "other_file"]

# For one, and for several.
_SKIP_WORDS: dict[SkipReason, tuple[str, str]] = {
    "no_time": ("row has no time, and is in no window", "rows have no time, and are in no window"),
    "placeholder_time": (
        "row has a placeholder for a time, and is in no window",
        "rows have a placeholder for a time, and are in no window",
    ),
    "not_a_row": (
        "line is not a row of the table, and is left out",
        "lines are not rows of the table, and are left out",
    ),
    "other_file": ("file or folder is passed over for its name", "files or folders are passed over for their names"),
}


@dataclass(frozen=True)
class SkippedRows:
    """Rows of the whole source that no window holds, lines of a file that are no rows, or files that are not read."""

    reason: SkipReason
    rows: int
    example: str | None = None


def describe_skipped(skipped: SkippedRows) -> str:
    example = f" For example: {skipped.example[:60]!r}." if skipped.example else ""
    return f"In the source, {skipped.rows:,} {_SKIP_WORDS[skipped.reason][skipped.rows != 1]}.{example}"


def merge_skipped(parts: Iterable[SkippedRows]) -> list[SkippedRows]:
    """One for each reason, with the first example."""
    merged: dict[SkipReason, SkippedRows] = {}
    for part in parts:
        earlier = merged.get(part.reason)
        merged[part.reason] = replace(earlier, rows=earlier.rows + part.rows) if earlier else part
    return [merged[reason] for reason in _SKIP_WORDS if reason in merged]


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

    @property
    def notes(self) -> Mapping[str, str]:
        """For people: how a column was read, where that is not plain."""

    @property
    def spellings(self) -> Mapping[str, Spelling]:
        """How each column of numbers or booleans is written, where the source holds them as text."""

    def read(self, window: Window, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """The window's rows in any order, in batches of bounded size, with `columns` in that order.

        The time column comes as timestamp[us, UTC]. Where a column of numbers holds a value that is none, the
        batch carries that column as text, and scoring counts what it cannot read.
        """

    def absent(self, window: Window) -> set[str]:
        """The columns of the schema that the window's files lack."""

    def count(self, window: Window) -> tuple[int, int]:
        """The window's rows, and those of them that have a label."""

    def counts(self, windows: Sequence[Window]) -> list[tuple[int, int]]:
        """`count` of each of some windows that do not overlap. A database is asked once for them all."""

    def has_rows(self, window: Window) -> bool:
        """Stops at the first row, however long the window is."""

    def time_range(self) -> tuple[datetime, datetime] | None:
        """The first and the last time, in UTC, apart from placeholders. None where no row has one."""

    def skipped_rows(self) -> Sequence[SkippedRows]:
        """What no window holds, with one entry for each reason."""

    def head(self, rows: int) -> pa.Table:
        """Any few rows as they are stored, for when the time column is not yet known."""

    def close(self) -> None: ...


def count_by_reading(source: Source, window: Window, time: str, label: str | None = None) -> tuple[int, int]:
    """`Source.count`, for a source that cannot count by itself."""
    rows = labelled = 0
    for batch in source.read(window, [label or time]):
        rows += batch.num_rows
        if label:
            labels = batch.column(0)
            labels = class_names(as_text(labels)) if kind_of(labels.type) == "category" else labels
            labelled += labels.is_null(nan_is_null=True).false_count
    return rows, labelled
