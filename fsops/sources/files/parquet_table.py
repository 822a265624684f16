"""Parquet files as one table. A window decodes only the row groups whose times overlap it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fsops.data.columns import find_column, is_text, kind_of
from fsops.data.spelling import Spelling
from fsops.data.values import as_written
from fsops.errors import InputError
from fsops.settings.source import SourceSettings
from fsops.sources.base import SkippedRows
from fsops.sources.date_formats import EPOCH_MICROSECONDS
from fsops.sources.files.listing import DataFile
from fsops.sources.files.parquet_file import Decoder, RowGroup, opened, row_groups
from fsops.sources.files.table import rows_in
from fsops.sources.time_summary import POSSIBLE_TIMES, TimeSummary
from fsops.sources.times import UTC_TIME, TimeParser, is_instant
from fsops.windows import Window


@dataclass(frozen=True)
class _File:
    path: Path
    stored: frozenset[str]
    """The columns to take from the file itself. A folder's name wins over a column of that name."""
    partition: dict[str, pa.Scalar]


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
            if not schema.equals(previous):
                self._merge_types(file.path, schema)
                previous, stored = schema, frozenset(schema.names).difference(partitions)
            self._files.append(_File(file.path, stored, {name: values[number] for name, values in partitions.items()}))
        self._types |= {name: values.type for name, values in partitions.items()}
        self.schema = pa.schema(self._types)
        self.primary_key: list[str] = []
        self.skipped: list[SkippedRows] = []
        self.spellings: dict[str, Spelling] = {}
        self.notes = dict.fromkeys(partitions, "from the names of folders")

    def head(self, rows: int) -> pa.Table:
        for file in self._files:
            with opened(file.path) as parquet:
                groups = row_groups(file.path, parquet.metadata)
            for group in groups:
                return pa.table(next(self._decode(file, group, self.schema.names, shared=False))[:rows])
        return self.schema.empty_table()

    def scan(self, window: Window, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        names = list(dict.fromkeys([self._time, *columns]))
        blocks = [block for block in self.blocks if block.times.overlaps(window)]
        self._decoder.keep_only([block.group for block in blocks])
        for block in blocks:
            shared = not block.times.is_within(window)
            for rows in self._decode(block.file, block.group, names, shared):
                times = self._parser.to_utc(rows.column(0))
                if shared:
                    times, rows = rows_in(window, times, rows)
                if len(times):
                    arrays = [times if name == self._time else self._conform(name, rows[name]) for name in columns]
                    yield pa.record_batch(arrays, names=list(columns))

    def close(self) -> None:
        self._decoder.close()

    def _merge_types(self, path: Path, schema: pa.Schema) -> None:
        if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
            raise InputError(f"{path} has more than one column named {repeated[0]!r}. Rename one of them.")
        for field in schema:
            self._types[field.name] = _common_type(self._types.get(field.name, field.type), field.type)

    @cached_property
    def _time(self) -> str:
        return find_column(self._settings.time, self._types, "source.time")

    @cached_property
    def _parser(self) -> TimeParser:
        values = () if is_instant(self._types[self._time]) else self._all_times()
        return TimeParser.settle(self._time, self._zone, self._settings.time_format, values)

    def _all_times(self) -> Iterator[pa.Array]:
        for file in self._files:
            if self._time in file.partition:
                yield pa.repeat(file.partition[self._time], 1)
            elif self._time in file.stored:
                with opened(file.path) as parquet:
                    yield from (batch.column(0) for batch in parquet.iter_batches(columns=[self._time]))

    @cached_property
    def blocks(self) -> list[_Block]:
        blocks = []
        for file in self._files:
            with opened(file.path) as parquet:
                groups = row_groups(file.path, parquet.metadata)
                blocks += [_Block(file, group, self._summarise(file, parquet, group)) for group in groups]
        return blocks

    def _summarise(self, file: _File, parquet: pq.ParquetFile, group: RowGroup) -> TimeSummary:
        if self._time in file.partition:
            value = pa.repeat(file.partition[self._time], 1)
            return TimeSummary.of(self._parser.to_utc(value), value, np.array([group.rows]))
        if self._time not in file.stored:
            raise InputError(f"{file.path} lacks the time column {self._time!r}. Add it there, or move the file away.")
        if (ends := self._stated_ends(parquet, group)) is not None:
            summary = TimeSummary.of(self._parser.to_utc(ends), ends)
            if summary.is_within(POSSIBLE_TIMES):  # or else there are placeholders to count
                return summary
        values = parquet.read_row_groups(group.indices, [self._time]).column(0).combine_chunks()
        return TimeSummary.of(self._parser.to_utc(values), values)

    def _stated_ends(self, parquet: pq.ParquetFile, group: RowGroup) -> pa.Array | None:
        """The least and greatest times by the footer's statistics, if those show that every row has a time."""
        footer, dtype = parquet.metadata, parquet.schema_arrow.field(self._time).type
        # The least text is not the earliest time.
        if not (is_instant(dtype) or (pa.types.is_integer(dtype) and self._parser.format in EPOCH_MICROSECONDS)):
            return None
        leaf = next(at for at in range(footer.num_columns) if footer.schema.column(at).path == self._time)
        statistics = [footer.row_group(at).column(leaf).statistics for at in group.indices]
        if not all(one is not None and one.has_min_max and one.null_count == 0 for one in statistics):
            return None
        try:
            return pa.array([end for one in statistics for end in (one.min, one.max)], dtype)
        except (OverflowError, ValueError):  # a placeholder beyond Python's dates
            return None

    def _decode(self, file: _File, group: RowGroup, names: list[str], shared: bool) -> Iterator[pa.RecordBatch]:
        """A row group as its file stores it. A column that the file lacks is null."""
        stored = [name for name in names if name in file.stored]
        for batch in self._decoder.batches(group, stored, shared):
            if len(stored) == len(names):
                yield batch.select(names)
                continue
            constants = {
                name: file.partition.get(name, pa.scalar(None, self._types[name])) for name in {*names} - file.stored
            }
            yield pa.record_batch(
                {name: pa.repeat(constants[name], len(batch)) if name in constants else batch[name] for name in names}
            )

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
