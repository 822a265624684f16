"""Rows from CSV and Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import pyarrow as pa

from fsops.data.columns import find_column
from fsops.data.spelling import Spelling
from fsops.errors import InputError
from fsops.settings.source import FeatureSettings, SourceSettings
from fsops.sources.base import SkippedRows, count_by_reading, merge_skipped
from fsops.sources.files.listing import list_files
from fsops.sources.files.table import FileTable
from fsops.sources.time_summary import POSSIBLE_TIMES, TimeSummary
from fsops.windows import Window

if TYPE_CHECKING:
    from fsops.sources.files.row_filter import RowFilter


class FileSource:
    """A file, a folder or a pattern. The files are listed once, when they are first needed."""

    def __init__(
        self, settings: SourceSettings, features: FeatureSettings, zone: ZoneInfo, _engine: object = None
    ) -> None:
        self._settings = settings
        self._features = features
        self._zone = zone
        self._path = str(settings.path)

    @property
    def name(self) -> str:
        path = Path(self._path)
        return f"{'folder' if path.is_dir() else 'file'} {path.name!r}"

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
        row_filter = self._filter
        needed = list(dict.fromkeys([*columns, *(row_filter.columns if row_filter else ())]))
        with self._explained():
            for batch in self._table.scan(window, needed):
                kept = row_filter.apply(batch) if row_filter else batch
                if kept.num_rows:
                    yield kept.select(columns)

    def count(self, window: Window) -> tuple[int, int]:
        label = self._settings.label and find_column(self._settings.label, self.schema.names, "source.label")
        return count_by_reading(self, window, self._time, label)

    def counts(self, windows: Sequence[Window]) -> list[tuple[int, int]]:
        return list(map(self.count, windows))

    def has_rows(self, window: Window) -> bool:
        return any(batch.num_rows for batch in self.read(window, [self._time]))

    def time_range(self) -> tuple[datetime, datetime] | None:
        if not self._filter:
            return self._times.time_range()
        times = (batch.column(0) for batch in self.read(POSSIBLE_TIMES, [self._time]))
        return TimeSummary.merge(TimeSummary.of(each, each) for each in times).time_range()

    def skipped_rows(self) -> Sequence[SkippedRows]:
        """Of all the files' rows, whether or not they meet `source.where`."""
        return merge_skipped([*self._times.skipped_rows(), *self._table.skipped])

    def close(self) -> None:
        for name in ("_filter", "_table"):
            if opened := self.__dict__.pop(name, None):
                opened.close()

    @property
    def _time(self) -> str:
        return find_column(self._settings.time, self.schema.names, "source.time")

    @property
    def _times(self) -> TimeSummary:
        with self._explained():
            return TimeSummary.merge(block.times for block in self._table.blocks)

    @cached_property
    def _table(self) -> FileTable:
        with self._explained():
            files = list_files(self._path)
            if files[0].is_parquet:
                from fsops.sources.files.parquet_table import ParquetTable

                return ParquetTable(files, self._settings, self._zone)
            from fsops.sources.files.csv_table import CsvTable

            return CsvTable(files, self._settings, self._features, self._zone)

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
            raise InputError(f"Cannot read {self.name}: {error}. Check that it is whole and readable.") from None
