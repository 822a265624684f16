"""Parquet files as one table. A window decodes only the row groups whose times overlap it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from typing import TypeVar
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import is_text, kind_of
from fsops.data.spelling import Spelling
from fsops.data.values import as_written
from fsops.errors import InputError
from fsops.settings.source import SourceSettings
from fsops.sources.base import SkippedRows
from fsops.sources.date_formats import EPOCH_MICROSECONDS
from fsops.sources.files.parquet_file import Decoder, RowGroup
from fsops.sources.files.parquet_footer import Footer, FooterReader
from fsops.sources.files.periods import PERIOD_START, period_starts
from fsops.sources.files.table import STORED_TIME, DataFile, Listing, named_time, rows_in
from fsops.sources.files.time_parts import TimeParts
from fsops.sources.time_summary import POSSIBLE_TIMES, TimeSummary
from fsops.sources.times import UTC_TIME, TimeParser, is_instant
from fsops.windows import Window

_Result = TypeVar("_Result")
_REQUESTS_AT_ONCE = 16
_SMALL_CELLS = 500_000


@dataclass(frozen=True)
class _Block:
    file: DataFile
    group: RowGroup | None
    """None for a whole file, whose times are known without opening it."""
    columns: frozenset[str]
    times: TimeSummary


class ParquetTable:
    def __init__(self, listing: Listing, settings: SourceSettings, zone: ZoneInfo) -> None:
        self._settings = settings
        self._zone = zone
        self._decoder = Decoder()
        self._files = listing.files
        self._defaults = listing.defaults
        self._is_logged = listing.schema is not None
        self._footers: dict[DataFile, Footer] = {}
        self._group_blocks: dict[DataFile, list[_Block]] = {}
        partitions = {} if self._is_logged else _partition_values(self._files)
        self._partitions = {
            file: file.partition if self._is_logged else {name: values[at] for name, values in partitions.items()}
            for at, file in enumerate(self._files)
        }
        self._reader = FooterReader(listing, frozenset(partitions), settings.time)
        self._stored_as_text: set[str] = set()
        types = {field.name: field.type for field in listing.schema} if listing.schema else self._merged_types()
        self.numbers_with_text = {name for name in self._stored_as_text if kind_of(types[name]) == "number"}
        self._types = types | {name: values.type for name, values in partitions.items()}
        self._names = frozenset(self._types)
        self.schema = pa.schema(self._types)
        self.primary_key: list[str] = []
        self.skipped: list[SkippedRows] = []
        self.spellings: dict[str, Spelling] = {}
        self.notes = dict.fromkeys(partitions, "from the names of folders")

    def head(self, rows: int) -> pa.Table:
        batches = (batch for file, group in self._groups() for batch in self._decode(file, group, self.schema.names))
        return next((pa.table(batch[:rows]) for batch in batches if len(batch)), self.schema.empty_table())

    def scan(
        self, window: Window | None, columns: Sequence[str], only: _Block | None = None
    ) -> Iterator[pa.RecordBatch]:
        time = named_time(self._settings.time, self._types)
        is_timed = bool(window or (time and time in columns))
        names = [*(self._time.names if is_timed else ()), *(name for name in columns if name != STORED_TIME)]
        groups = self._groups_in(window) if window else ((*each, False) for each in self._groups(only))
        for shared, batches in self._decode_all(groups, list(dict.fromkeys(names))):
            for rows in batches:
                made = {}
                if is_timed:
                    made[STORED_TIME] = self._time.join(rows)
                    made[time] = self._parser.to_utc(made[STORED_TIME])
                if window and shared:
                    made[time], rows = rows_in(window, made[time], rows)
                if len(rows):
                    arrays = [made[name] if name in made else self._conform(name, rows[name]) for name in columns]
                    yield pa.record_batch(arrays, names=list(columns))

    def close(self) -> None:
        self._decoder.close()

    @cached_property
    def blocks(self) -> list[_Block]:
        self._parser  # noqa: B018 (settled once, before any thread needs it)
        return [block for blocks in _for_each(self._file_blocks, self._files) for block in blocks]

    def _footer(self, file: DataFile) -> Footer:
        if file not in self._footers:
            self._footers[file] = self._reader.read(file.location)
        return self._footers[file]

    def _merged_types(self) -> dict[str, pa.DataType]:
        types: dict[str, pa.DataType] = {}
        for layout in {id(footer.layout): footer.layout for footer in _for_each(self._footer, self._files)}.values():
            for field in layout.schema:
                dtype = PERIOD_START if field.name in layout.periods else field.type
                types[field.name] = _common_type(types.get(field.name, dtype), dtype)
                if kind_of(dtype) == "category":
                    self._stored_as_text.add(field.name)
        return types

    @cached_property
    def _time(self) -> TimeParts:
        return TimeParts(self._settings, self._types)

    @cached_property
    def _parser(self) -> TimeParser:
        def values() -> Iterator[pa.Array]:
            for file in self._files:
                if (time := self._partition_time(file)) is not None:
                    yield time
                else:
                    yield from (self._stored_times(file, group) for group in self._footer(file).groups)

        needs_format = len(self._time.names) > 1 or not is_instant(self._types[self._time.column])
        return TimeParser.settle(
            self._time.column, self._zone, self._settings.time_format, values() if needs_format else ()
        )

    def _groups(self, block: _Block | None = None) -> Iterator[tuple[DataFile, RowGroup]]:
        """Of a block, or else of all files."""
        for file in [block.file] if block else self._files:
            for group in [block.group] if block and block.group else self._footer(file).groups:
                yield file, group

    def _groups_in(self, window: Window) -> list[tuple[DataFile, RowGroup, bool]]:
        """Each with whether it also holds rows outside the window."""
        blocks = [block for block in self.blocks if block.times.overlaps(window)]
        _for_each(self._footer, [block.file for block in blocks if not block.group])
        groups = [
            (file, group, not part.times.is_within(window))
            for block in blocks
            for part in ([block] if block.group or block.times.is_within(window) else self._blocks_by_group(block.file))
            if part.times.overlaps(window)
            for file, group in self._groups(part)
        ]
        self._decoder.keep_only([group for _, group, _ in groups])
        return groups

    def _file_blocks(self, file: DataFile) -> list[_Block]:
        rows = file.rows if self._is_logged else sum(group.rows for group in self._footer(file).groups)
        if rows and not file.deleted and (time := self._partition_time(file)) is not None:
            times: TimeSummary | None = TimeSummary.of(self._parser.to_utc(time), time, np.array([rows]))
        else:
            times = self._stated_times(file, file.time_ends)
        return [_Block(file, None, self._columns(file), times)] if times else self._blocks_by_group(file)

    def _blocks_by_group(self, file: DataFile) -> list[_Block]:
        if file not in self._group_blocks:
            self._group_blocks[file] = [
                _Block(file, group, self._columns(file), self._stated_times(file, ends) or self._summary(file, group))
                for group, ends in self._footer(file).groups.items()
            ]
        return self._group_blocks[file]

    def _columns(self, file: DataFile) -> frozenset[str]:
        """In a Delta or Iceberg table, as in a database, a column that was added is null in the older rows."""
        if self._is_logged:
            return self._names
        stored, partition = self._footer(file).layout.stored, self._partitions[file]
        return self._names if len(stored) + len(partition) == len(self._names) else frozenset([*stored, *partition])

    def _partition_time(self, file: DataFile) -> pa.Array | None:
        """The one time of all rows, where the partition gives it."""
        partition = self._partitions[file]
        if not all(name in partition for name in self._time.names):
            return None
        return self._time.join({name: pa.repeat(partition[name], 1) for name in self._time.names})

    def _stated_times(self, file: DataFile, ends: pa.Array | None) -> TimeSummary | None:
        """From the least and greatest values, unless those may be of deleted rows, or are no first and last times."""
        if ends is None or file.deleted or len(self._time.names) > 1 or self._time.column not in self._columns(file):
            return None
        if not (
            is_instant(ends.type) or (pa.types.is_integer(ends.type) and self._parser.format in EPOCH_MICROSECONDS)
        ):
            return None
        summary = TimeSummary.of(self._parser.to_utc(ends), ends)
        return summary if summary.is_within(POSSIBLE_TIMES) else None  # or else there are placeholders to count

    def _summary(self, file: DataFile, group: RowGroup) -> TimeSummary:
        values = self._stored_times(file, group)
        return TimeSummary.of(self._parser.to_utc(values), values)

    def _stored_times(self, file: DataFile, group: RowGroup) -> pa.Array:
        for lacking in set(self._time.names) - self._columns(file):
            raise InputError(f"{file.location} lacks the time column {lacking!r}. Add it there, or move the file away.")
        return self._time.join(pa.concat_batches(list(self._decode(file, group, self._time.names))))

    def _decode_all(
        self, groups: Iterable[tuple[DataFile, RowGroup, bool]], names: list[str]
    ) -> Iterator[tuple[bool, Iterable[pa.RecordBatch]]]:
        """In an object store, small row groups are fetched side by side."""

        def is_small(part: tuple[DataFile, RowGroup, bool]) -> bool:
            return bool(part[0].location.bucket) and part[1].rows * len(names) <= _SMALL_CELLS

        for are_small, run in groupby(groups, is_small):
            parts = ((shared, self._decode(file, group, names, shared)) for file, group, shared in run)
            while are_small and (some := list(islice(parts, _REQUESTS_AT_ONCE))):
                with ThreadPoolExecutor(len(some)) as pool:
                    fetched = list(pool.map(lambda part: (part[0], list(part[1])), some))
                yield from fetched
            yield from parts

    def _decode(
        self, file: DataFile, group: RowGroup, names: list[str], shared: bool = False
    ) -> Iterator[pa.RecordBatch]:
        stored = self._footer(file).layout.stored
        start = group.rows_before
        for batch in self._decoder.batches(group, [stored[name] for name in names if name in stored], shared):
            rows = self._complete(file, batch, names)
            yield _without_rows(rows, file.deleted(), start) if file.deleted else rows
            start += len(batch)

    def _complete(self, file: DataFile, batch: pa.RecordBatch, names: list[str]) -> pa.RecordBatch:
        """These columns, with the partition's values, null where the file lacks one, and periods as times."""
        layout, partition = self._footer(file).layout, self._partitions[file]
        if layout.is_plain and layout.stored.keys() >= set(names):
            return batch.select(names)

        def column(name: str) -> pa.Array:
            if name not in layout.stored:
                default = self._defaults.get(name, pa.scalar(None, self._types[name]))
                return pa.repeat(partition.get(name, default), len(batch))
            values = batch[own := layout.stored[name]]
            if own in layout.casts:
                return values.cast(layout.casts[own], safe=False)
            if pa.types.is_string_view(values.type):  # Arrow cannot filter these
                return values.cast(pa.large_string())
            return period_starts(values, layout.periods[own]) if own in layout.periods else values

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


def _for_each(function: Callable[[DataFile], _Result], files: Sequence[DataFile]) -> Iterable[_Result]:
    """Side by side in an object store, where the time goes on waiting for answers."""
    if not (files and files[0].location.bucket):
        return list(map(function, files))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(function, files))


def _without_rows(batch: pa.RecordBatch, positions: np.ndarray, start: int) -> pa.RecordBatch:
    """`positions` are in the file, where the batch begins at `start`."""
    first, last = np.searchsorted(positions, [start, start + len(batch)])
    kept = np.ones(len(batch), bool)
    kept[positions[first:last] - start] = False
    return batch.filter(kept)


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
