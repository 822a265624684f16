"""Rows from CSV and Parquet files, and from Delta and Iceberg tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import PurePosixPath
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import pyarrow as pa

from fsops.data.columns import find_column
from fsops.data.spelling import Spelling
from fsops.errors import InputError
from fsops.settings.source import FeatureSettings, SourceSettings
from fsops.sources.base import SkippedRows, count_by_reading, merge_skipped
from fsops.sources.files.listing import list_files
from fsops.sources.files.table import STORED_TIME, Block, FileTable, Listing
from fsops.sources.time_summary import TimeSummary
from fsops.windows import Window

if TYPE_CHECKING:
    from fsops.sources.files.row_filter import RowFilter


class FileSource:
    """A file, a folder, a pattern or a table. The files are listed once, so all reads are of one snapshot."""

    def __init__(
        self, settings: SourceSettings, features: FeatureSettings, zone: ZoneInfo, _engine: object = None
    ) -> None:
        self._settings = settings
        self._features = features
        self._zone = zone
        self._path = str(settings.path)

    @property
    def name(self) -> str:
        named = f"{self.listing.kind} {PurePosixPath(self._path).name!r}"
        return f"the query on {named}" if self._settings.query else named

    @cached_property
    def listing(self) -> Listing:
        with self._explained():
            return list_files(self._path, self._settings.credentials, self._settings.time)

    @property
    def schema(self) -> pa.Schema:
        return self._table.schema

    @property
    def primary_key(self) -> Sequence[str]:
        return self._table.primary_key

    @property
    def notes(self) -> dict[str, str]:
        return self._table.notes

    @property
    def spellings(self) -> dict[str, Spelling]:
        return self._table.spellings

    def head(self, rows: int) -> pa.Table:
        """Some first rows as the first file stores them, so from a CSV file as text."""
        with self._explained():
            return self._table.head(rows)

    def absent(self, window: Window) -> set[str]:
        """The columns that none of the window's files has. They are read as null."""
        with self._explained():
            present = {block.columns for block in self._table.blocks if block.times.overlaps(window)}
        return set(self.schema.names).difference(*present) if present else set()

    def read(self, window: Window, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return self._scan(window, columns)

    def count(self, window: Window) -> tuple[int, int]:
        label = self._settings.label and find_column(self._settings.label, self.schema.names, "source.label")
        return count_by_reading(self, window, self._time, label)

    def counts(self, windows: Sequence[Window]) -> list[tuple[int, int]]:
        return list(map(self.count, windows))

    def has_rows(self, window: Window) -> bool:
        return any(batch.num_rows for batch in self.read(window, [self._time]))

    def time_range(self) -> tuple[datetime, datetime] | None:
        return self._times.time_range()

    def skipped_rows(self) -> Sequence[SkippedRows]:
        files = (SkippedRows("other_file", 1, name) for name in self.listing.passed_over)
        return merge_skipped([*self._times.skipped_rows(), *self._table.skipped, *files])

    def close(self) -> None:
        for name in ("_filter", "_table"):
            if opened := self.__dict__.pop(name, None):
                opened.close()

    @property
    def _time(self) -> str:
        return find_column(self._settings.time, self.schema.names, "source.time")

    def _scan(
        self, window: Window | None, columns: Sequence[str], only: Block | None = None
    ) -> Iterator[pa.RecordBatch]:
        row_filter = self._filter
        needed = list(dict.fromkeys([*columns, *(row_filter.columns if row_filter else ())]))
        with self._explained():
            for batch in self._table.scan(window, needed, only):
                kept = row_filter.apply(batch) if row_filter else batch
                if kept.num_rows:
                    yield kept.select(columns)

    @cached_property
    def _times(self) -> TimeSummary:
        if self._settings.query:
            return self._read_times()
        with self._explained():
            blocks = self._table.blocks
        if not self._filter:
            return TimeSummary.merge(block.times for block in blocks)
        # Only blocks with rows to skip are read, and then those that could still move the first or the last time.
        found = TimeSummary.merge(self._read_times(block) for block in blocks if not _is_all_dated(block))
        unread = [block for block in blocks if _is_all_dated(block) and block.times.ends]
        for end, inwards in ((0, 1), (1, -1)):
            unread.sort(key=lambda block: -inwards * block.times.ends[end])
            while unread and (not found.ends or inwards * (found.ends[end] - unread[-1].times.ends[end]) > 0):
                found = TimeSummary.merge([found, self._read_times(unread.pop())])
        return found

    def _read_times(self, only: Block | None = None) -> TimeSummary:
        batches = self._scan(None, [self._time, STORED_TIME], only)
        return TimeSummary.merge(TimeSummary.of(*batch.columns) for batch in batches)

    @cached_property
    def _table(self) -> FileTable:
        settings = self._settings
        with self._explained():
            table = self._open(self.listing, settings)
            if not settings.query:
                return table
            from fsops.sources.files.query_table import QueryTable

            others = {
                name: self._open(
                    list_files(path, settings.credentials, setting=f"source.files.{name}"),
                    settings.model_copy(update={"path": path, "time": ""}),
                )
                for name, path in settings.files.items()
            }
            return QueryTable(table, others, settings, self._zone)

    def _open(self, listing: Listing, settings: SourceSettings) -> FileTable:
        if listing.is_parquet:
            from fsops.sources.files.parquet_table import ParquetTable

            return ParquetTable(listing, settings, self._zone)
        from fsops.sources.files.csv_table import CsvTable

        return CsvTable(listing.files, settings, self._features, self._zone)

    @cached_property
    def _filter(self) -> "RowFilter | None":
        if not self._settings.where:
            return None
        from fsops.sources.files.row_filter import RowFilter

        return RowFilter(self._settings.where, self.schema, self._zone)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot read {self._path}: {error}. Check that it is whole and readable.") from None


def _is_all_dated(block: Block) -> bool:
    return not (block.times.timeless or block.times.suspects)
