"""Parquet files as one table. A window decodes only the row groups whose times overlap it."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fsops.data.columns import is_text, kind_of
from fsops.data.spelling import Spelling
from fsops.data.values import as_written
from fsops.errors import InputError
from fsops.settings.source import SourceSettings
from fsops.sources.base import SkippedRows
from fsops.sources.date_formats import EPOCH_MICROSECONDS
from fsops.sources.files.listing import DataFile
from fsops.sources.files.parquet_file import Decoder, RowGroup, explained, opened, row_groups
from fsops.sources.files.periods import PERIOD_START, period_starts, period_types
from fsops.sources.files.table import rows_in
from fsops.sources.files.time_parts import TimeParts
from fsops.sources.time_summary import POSSIBLE_TIMES, TimeSummary
from fsops.sources.times import UTC_TIME, TimeParser, is_instant
from fsops.windows import Window


@dataclass(frozen=True)
class _File:
    path: Path
    stored: frozenset[str]
    """The columns to take from the file itself. A folder's name wins over a column of that name."""
    partition: dict[str, pa.Scalar]
    periods: dict[str, str]


@dataclass(frozen=True)
class _Block:
    file: _File
    group: RowGroup
    times: TimeSummary

    @property
    def columns(self) -> frozenset[str]:
        return self.file.stored.union(self.file.partition)


class ParquetTable:
    def __init__(self, files: list[DataFile], settings: SourceSettings, zone: ZoneInfo) -> None:
        self._settings = settings
        self._zone = zone
        self._decoder = Decoder()
        self._files: list[_File] = []
        self._types: dict[str, pa.DataType] = {}
        partitions = _partition_values(files)
        previous, stored = pa.schema([]), frozenset[str]()
        for number, file in enumerate(files):
            with opened(file.path) as parquet:
                schema = parquet.schema_arrow
            periods = period_types(schema)
            if not schema.equals(previous):
                previous, stored = schema, frozenset(schema.names).difference(partitions)
                self._merge_types(file.path, schema, periods)
            partition = {name: values[number] for name, values in partitions.items()}
            self._files.append(_File(file.path, stored, partition, periods))
        self._types |= {name: values.type for name, values in partitions.items()}
        self.schema = pa.schema(self._types)
        self.primary_key: list[str] = []
        self.skipped: list[SkippedRows] = []
        self.spellings: dict[str, Spelling] = {}
        self.notes = dict.fromkeys(partitions, "from the names of folders")

    def head(self, rows: int) -> pa.Table:
        for file, _, group in self._groups():
            return pa.table(next(self._decode(file, group, self.schema.names, shared=False))[:rows])
        return self.schema.empty_table()

    def scan(self, window: Window, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        names = list(dict.fromkeys([*self._time.names, *columns]))
        blocks = [block for block in self.blocks if block.times.overlaps(window)]
        self._decoder.keep_only([block.group for block in blocks])
        for block in blocks:
            shared = not block.times.is_within(window)
            for rows in self._decode(block.file, block.group, names, shared):
                times = self._parser.to_utc(self._time.join(rows))
                if shared:
                    times, rows = rows_in(window, times, rows)
                if len(times):
                    arrays = [
                        times if name == self._time.column else self._conform(name, rows[name]) for name in columns
                    ]
                    yield pa.record_batch(arrays, names=list(columns))

    def close(self) -> None:
        self._decoder.close()

    def _merge_types(self, path: Path, schema: pa.Schema, periods: Collection[str]) -> None:
        if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
            raise InputError(f"{path} has more than one column named {repeated[0]!r}. Rename one of them.")
        for field in schema:
            dtype = PERIOD_START if field.name in periods else field.type
            self._types[field.name] = _common_type(self._types.get(field.name, dtype), dtype)

    @cached_property
    def _time(self) -> TimeParts:
        return TimeParts(self._settings, self._types)

    @cached_property
    def _parser(self) -> TimeParser:
        needs_format = len(self._time.names) > 1 or not is_instant(self._types[self._time.column])
        values = (self._stored_times(*group) for group in self._groups()) if needs_format else ()
        return TimeParser.settle(self._time.column, self._zone, self._settings.time_format, values)

    @cached_property
    def blocks(self) -> list[_Block]:
        return [_Block(file, group, self._summarise(file, parquet, group)) for file, parquet, group in self._groups()]

    def _groups(self) -> Iterator[tuple[_File, pq.ParquetFile, RowGroup]]:
        for file in self._files:
            with opened(file.path) as parquet:
                yield from ((file, parquet, group) for group in row_groups(file.path, parquet.metadata))

    def _summarise(self, file: _File, parquet: pq.ParquetFile, group: RowGroup) -> TimeSummary:
        if (ends := self._stated_ends(file, parquet, group)) is not None:
            summary = TimeSummary.of(self._parser.to_utc(ends), ends)
            if summary.is_within(POSSIBLE_TIMES):  # or else there are placeholders to count
                return summary
        values = self._stored_times(file, parquet, group)
        return TimeSummary.of(self._parser.to_utc(values), values, None if len(values) > 1 else np.array([group.rows]))

    def _stored_times(self, file: _File, parquet: pq.ParquetFile, group: RowGroup) -> pa.Array:
        """A value for each row, or one for all where the folders' names give the time."""
        names = self._time.names
        for lacking in set(names).difference(file.stored, file.partition):
            raise InputError(f"{file.path} lacks the time column {lacking!r}. Add it there, or move the file away.")
        rows = pa.record_batch({"": [None]})
        if stored := [name for name in names if name in file.stored]:
            with explained(file.path):
                table = parquet.read_row_groups(group.indices, stored)
            rows = pa.record_batch([column.combine_chunks() for column in table.columns], table.column_names)
        return self._time.join(self._complete(file, rows, names))

    def _stated_ends(self, file: _File, parquet: pq.ParquetFile, group: RowGroup) -> pa.Array | None:
        """The least and greatest times by the footer's statistics, if those show that every row has a time."""
        name = self._time.column
        if self._time.names != [name] or name not in file.stored or name in file.periods:
            return None
        footer, dtype = parquet.metadata, parquet.schema_arrow.field(name).type
        # The least text is not the earliest time.
        if not (
            pa.types.is_temporal(dtype) or (pa.types.is_integer(dtype) and self._parser.format in EPOCH_MICROSECONDS)
        ):
            return None
        leaf = next(at for at in range(footer.num_columns) if footer.schema.column(at).path == name)
        statistics = [footer.row_group(at).column(leaf).statistics for at in group.indices]
        if not all(one is not None and one.has_min_max and one.null_count == 0 for one in statistics):
            return None
        try:
            return pa.array([end for one in statistics for end in (one.min, one.max)], dtype)
        except (OverflowError, ValueError):  # a placeholder beyond Python's dates
            return None

    def _decode(self, file: _File, group: RowGroup, names: list[str], shared: bool) -> Iterator[pa.RecordBatch]:
        for batch in self._decoder.batches(group, [name for name in names if name in file.stored], shared):
            yield self._complete(file, batch, names)

    def _complete(self, file: _File, batch: pa.RecordBatch, names: list[str]) -> pa.RecordBatch:
        """These columns, with the values of folders' names, null where the file lacks one, and periods as times."""
        if file.stored.issuperset(names) and not file.periods and pa.string_view() not in batch.schema.types:
            return batch.select(names)

        def column(name: str) -> pa.Array:
            if name not in file.stored:
                return pa.repeat(file.partition.get(name, pa.scalar(None, self._types[name])), len(batch))
            if pa.types.is_string_view(batch[name].type):  # Arrow cannot filter these
                return batch[name].cast(pa.large_string())
            return period_starts(batch[name], file.periods[name]) if name in file.periods else batch[name]

        return pa.record_batch({name: column(name) for name in names})

    def _conform(self, name: str, values: pa.Array) -> pa.Array:
        """One file's values as the kind that all files share. Text stays, for scoring to count what it cannot read."""
        dtype = self._types[name]
        if values.type == dtype or not kind_of(dtype) or kind_of(values.type) == kind_of(dtype) == "category":
            return values
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if pa.types.is_float32(values.type):
            return as_written(values)
        return values if is_text(values.type) else values.cast(dtype, safe=False)


def _partition_values(files: list[DataFile]) -> dict[str, pa.Array]:
    """For each column that folders name, its value for each file. Whole numbers are numbers, as in Spark."""
    columns = {}
    for name in dict.fromkeys(name for file in files for name in file.partition):
        values = pa.array([file.partition.get(name) for file in files], pa.string())
        whole = pc.all(pc.match_substring_regex(values, r"^-?\d{1,18}$")).as_py()
        columns[name] = values.cast(pa.int64()) if whole else values
    return columns


def _common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if one == other or pa.types.is_null(other):
        return one
    if pa.types.is_null(one):
        return other
    if is_instant(one) and is_instant(other):
        return UTC_TIME
    kinds = {kind_of(one), kind_of(other)}
    if None in kinds:
        return other if kind_of(one) else one
    if kinds == {"category"}:
        return pa.string()
    # Numbers in one file and text in another are numbers that one writer saved as text.
    whole = all(pa.types.is_integer(dtype) or pa.types.is_boolean(dtype) for dtype in (one, other))
    return pa.int64() if whole else pa.float64()
