"""Parquet files as one table. A window decodes only the row groups whose times overlap it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fsops.errors import InputError
from fsops.scoring.columns import find_column, is_text, kind_of
from fsops.settings.source import SourceSettings
from fsops.sources.file_listing import DataFile
from fsops.sources.file_table import Span, rows_in
from fsops.sources.times import EPOCH_MICROSECONDS, UTC_TIME, TimeParser, is_instant
from fsops.windows import Window

_BATCH_CELLS = 4_000_000
_MOST_BATCH_ROWS = 1 << 17
# With a buffer, Arrow reads a column page by page. Without, it holds a whole row group, which may be gigabytes.
_READ_BUFFER = 1 << 16
_PANDAS_INDEX = "__index_level_0__"


@dataclass(frozen=True)
class _RowGroup:
    index: int
    span: Span


class ParquetTable:
    def __init__(self, files: list[DataFile], settings: SourceSettings, zone: ZoneInfo) -> None:
        self._files = files
        self._settings = settings
        self._zone = zone
        self._partitions = _partition_values(files)
        self._types = _merged_types(files) | {name: values.type for name, values in self._partitions.items()}
        self.schema = pa.schema(self._types)
        self.primary_key = [_PANDAS_INDEX] if _PANDAS_INDEX in self._types else []
        self.notes = dict.fromkeys(self._partitions, "from the names of folders")

    def spans(self) -> list[Span]:
        return [group.span for groups in self._row_groups for group in groups]

    def scan(self, window: Window, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        names = list(dict.fromkeys([self._time, *columns]))
        for number, groups in enumerate(self._row_groups):
            if wanted := [group.index for group in groups if group.span.overlaps(window)]:
                for batch in self._decode(number, wanted, names):
                    times, rows = rows_in(window, self._parser.to_utc(batch.column(0)), batch)
                    if len(times):
                        arrays = [times if name == self._time else self._conform(name, rows[name]) for name in columns]
                        yield pa.record_batch(arrays, names=list(columns))

    def close(self) -> None:
        """No file stays open between reads."""

    @cached_property
    def _time(self) -> str:
        return find_column(self._settings.time, self._types, "source.time")

    @cached_property
    def _parser(self) -> TimeParser:
        files = () if is_instant(self._types[self._time]) else range(len(self._files))
        values = (batch.column(0) for number in files for batch in self._decode(number, None, [self._time]))
        return TimeParser.settle(self._time, self._zone, self._settings.time_format, values)

    @cached_property
    def _row_groups(self) -> list[list[_RowGroup]]:
        """Of each file, those that hold a time."""
        return [list(self._find_row_groups(number)) for number in range(len(self._files))]

    def _find_row_groups(self, number: int) -> Iterator[_RowGroup]:
        with _opened(self._files[number]) as parquet:
            leaves = [parquet.schema.column(index).path for index in range(parquet.metadata.num_columns)]
            leaf = leaves.index(self._time) if self._time in leaves and self._time not in self._partitions else None
            if leaf is None and self._time not in self._partitions and parquet.metadata.num_rows:
                raise InputError(f"{self._files[number].path} lacks the time column {self._time!r}. Add it there.")
            for index in range(parquet.num_row_groups):
                if parquet.metadata.row_group(index).num_rows and (span := self._span(number, parquet, index, leaf)):
                    yield _RowGroup(index, span)

    def _span(self, number: int, parquet: pq.ParquetFile, index: int, leaf: int | None) -> Span | None:
        if leaf is None:
            return Span.of(self._parser.to_utc(self._partitions[self._time].slice(number, 1)))
        dtype = parquet.schema_arrow.field(self._time).type
        statistics = parquet.metadata.row_group(index).column(leaf).statistics
        # The least text is not the earliest time.
        ordered = is_instant(dtype) or (pa.types.is_integer(dtype) and self._parser.format in EPOCH_MICROSECONDS)
        if ordered and statistics is not None and statistics.has_min_max:
            values = pa.array([statistics.min, statistics.max], dtype)
        else:
            values = parquet.read_row_group(index, [self._time]).column(0)
        return Span.of(self._parser.to_utc(values))

    def _decode(self, number: int, groups: list[int] | None, names: list[str]) -> Iterator[pa.RecordBatch]:
        """A file's rows as it stores them. A column that it lacks is null."""
        with _opened(self._files[number]) as parquet:
            stored = set(parquet.schema_arrow.names) - set(self._partitions)
            rows = min(_MOST_BATCH_ROWS, _BATCH_CELLS // len(names))
            for batch in parquet.iter_batches(rows, groups, [name for name in names if name in stored]):
                arrays = [batch[name] if name in stored else self._fill(number, name, len(batch)) for name in names]
                yield pa.record_batch(arrays, names=names)

    def _fill(self, number: int, name: str, rows: int) -> pa.Array:
        if name in self._partitions:
            return pa.repeat(self._partitions[name][number], rows)
        return pa.nulls(rows, self._types[name])

    def _conform(self, name: str, values: pa.Array) -> pa.Array:
        """One file's values under the type of all files. Text stays text, for scoring to count what it cannot read."""
        dtype = self._types[name]
        if values.type == dtype:
            return values
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if not kind_of(dtype) or is_text(values.type):
            return values
        return values.cast(dtype, safe=False)


@contextmanager
def _opened(file: DataFile) -> Iterator[pq.ParquetFile]:
    try:
        # Spark's INT96 times overflow nanoseconds at 9999-12-31, which tables often hold for "no end".
        with pq.ParquetFile(
            file.path, buffer_size=_READ_BUFFER, pre_buffer=False, coerce_int96_timestamp_unit="us"
        ) as parquet:
            yield parquet
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"Cannot read {file.path} as Parquet: {str(error).strip().rstrip('.')}. "
            "If it is still being written, write it under a name that starts with _ and rename it when done."
        ) from None


def _partition_values(files: list[DataFile]) -> dict[str, pa.Array]:
    """For each column that folders name, its value for each file. Whole numbers are numbers, as in Spark."""
    columns = {}
    for name in dict.fromkeys(name for file in files for name in file.partition):
        values = pa.array([file.partition.get(name) for file in files], pa.string())
        whole = pc.all(pc.match_substring_regex(values, r"^-?\d{1,18}$")).as_py()
        columns[name] = values.cast(pa.int64()) if whole else values
    return columns


def _merged_types(files: list[DataFile]) -> dict[str, pa.DataType]:
    types: dict[str, pa.DataType] = {}
    previous = pa.schema([])
    for file in files:
        with _opened(file) as parquet:
            schema = parquet.schema_arrow
        if len(set(schema.names)) < len(schema):
            repeated = next(name for name in schema.names if len(schema.get_all_field_indices(name)) > 1)
            raise InputError(f"{file.path} has more than one column named {repeated!r}. Rename one of them.")
        for field in () if schema.equals(previous) else schema:
            types[field.name] = _common_type(types.get(field.name, field.type), field.type)
        previous = schema
    return types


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
