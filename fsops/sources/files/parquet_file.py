"""Decodes the row groups of Parquet files in bounded memory, and keeps those that many windows share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from fsops import stores
from fsops.data.spill import Loader, SpillStore
from fsops.errors import InputError
from fsops.stores import Location

_BATCH_CELLS = 3_000_000
_MOST_BATCH_ROWS = 1 << 17
_CELLS_WORTH_THREADS = 100_000
# With a buffer, Arrow reads a column page by page. Without, it holds a whole row group, which may be gigabytes.
_READ_BUFFER = 1 << 16
# But in an object store each read is a request. So Arrow fetches up to this much at once, and more in larger pieces.
_FETCHED_BYTES = 128 << 20
_STORE_READ_BUFFER = 1 << 20
# While it decodes a column, Arrow holds its dictionary and a page, packed and unpacked, each of up to 1 MB.
_PAGES_HELD = 3
_PAGE_BYTES = 1 << 20
_DECODER_BYTES = 360 << 20
_KEPT_BYTES = 2 << 30
_KEPT_GROUPS = 200  # each is an open file
# Two windows are a comparison, which gains nothing by a copy. Three are a lookback or a backfill.
_READS_BEFORE_KEEPING = 2
# Arrow cannot turn the delta encodings into codes.
_READ_AS_CODES = {"PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE", "BIT_PACKED"}


@dataclass(frozen=True)
class RowGroup:
    """One row group of a file, or a run of small ones, which are quicker to decode together."""

    location: Location
    indices: range
    rows: int
    rows_before: int


def row_groups(location: Location, footer: pq.FileMetaData) -> list[RowGroup]:
    groups: list[RowGroup] = []
    rows_before = 0
    for at in range(footer.num_row_groups):
        group = RowGroup(location, range(at, at + 1), footer.row_group(at).num_rows, rows_before)
        rows_before += group.rows
        if groups and (rows := groups[-1].rows + group.rows) * footer.num_columns <= _BATCH_CELLS:
            group = RowGroup(location, range(groups.pop().indices.start, at + 1), rows, rows_before - rows)
        groups.append(group)
    return [group for group in groups if group.rows]


@contextmanager
def opened(location: Location) -> Iterator[pa.NativeFile]:
    try:
        with stores.explained(location), location.filesystem.open_input_file(location.path) as file:
            yield file
    except FileNotFoundError:
        raise InputError(f"{location} is gone, although its folder or its table's log lists it. Restore it.") from None
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"Cannot read {location} as Parquet: {str(error).strip().rstrip('.')}. "
            "If it is still being written, write it under a name that starts with _ and rename it when done."
        ) from None


def as_parquet(file: pa.NativeFile, **options: object) -> pq.ParquetFile:
    # Spark's INT96 times overflow nanoseconds at 9999-12-31, which tables often hold for "no end".
    usual = {"buffer_size": _READ_BUFFER, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    return pq.ParquetFile(file, **usual | options)


class _Copy:
    """A row group on disk, decoded a band of columns at a time."""

    def __init__(self, parquet: pq.ParquetFile, group: RowGroup, names: Sequence[str]) -> None:
        self.store = SpillStore()
        self.names = set(names)
        width = _widest_band(group)
        bands = (names[start : start + width] for start in range(0, len(names), width))
        self._bands: list[list[Loader]] = [
            list(map(self.store.keep, parquet.iter_batches(_batch_rows(names), group.indices, band))) for band in bands
        ]

    def batches(self) -> Iterator[pa.RecordBatch]:
        for loaders in zip(*self._bands, strict=True):
            parts = [load() for load in loaders]
            fields = [field for part in parts for field in part.schema]
            yield pa.record_batch([column for part in parts for column in part.columns], pa.schema(fields))

    def close(self) -> None:
        self.store.close()


class Decoder:
    def __init__(self) -> None:
        self._footers: dict[Location, pq.FileMetaData] = {}
        self._reads: Counter[RowGroup] = Counter()
        self._copies: dict[RowGroup, _Copy] = {}

    def batches(self, group: RowGroup, names: Sequence[str], shared: bool) -> Iterator[pa.RecordBatch]:
        """At least these columns. The batches of a `shared` group may be mapped from disk: copy what you keep."""
        if (copy := self._copies.get(group)) and copy.names.issuperset(names):
            yield from copy.batches()
            return
        self._reads[group] += shared
        with self._opened(group, names) as parquet:
            if self._reads[group] > _READS_BEFORE_KEEPING and shared and self._has_room(group, names):
                if copy:
                    copy.close()
                self._copies[group] = _Copy(parquet, group, names)
                yield from self._copies[group].batches()
            elif len(names) > _widest_band(group):
                with closing(_Copy(parquet, group, names)) as copy:
                    yield from (pa.concat_batches([batch]) for batch in copy.batches())
            else:
                is_large = group.rows * len(names) > _CELLS_WORTH_THREADS
                yield from parquet.iter_batches(_batch_rows(names), group.indices, names, use_threads=is_large)

    def keep_only(self, groups: Sequence[RowGroup]) -> None:
        """Let go of other groups' copies, if they take up much of the room."""
        if self._kept_bytes > _KEPT_BYTES / 2 or len(self._copies) > _KEPT_GROUPS / 2:
            for group in self._copies.keys() - set(groups):
                self._copies.pop(group).close()

    def close(self) -> None:
        while self._copies:
            self._copies.popitem()[1].close()

    @property
    def _kept_bytes(self) -> int:
        return sum(copy.store.size for copy in self._copies.values())

    def _has_room(self, group: RowGroup, names: Sequence[str]) -> bool:
        return self._kept_bytes + 8 * group.rows * len(names) < _KEPT_BYTES and len(self._copies) < _KEPT_GROUPS

    @contextmanager
    def _opened(self, group: RowGroup, names: Sequence[str]) -> Iterator[pq.ParquetFile]:
        with opened(group.location) as file:
            parquet = as_parquet(file, metadata=self._footers.get(group.location))
            footer = parquet.metadata
            self._footers = {group.location: footer}  # only the last, as thousands of them would fill memory
            options = _fetch_options(footer, group, names) if group.location.bucket else {}
            if coded := _of_few_values(footer, group).intersection(names):
                options["read_dictionary"] = list(coded)
            yield as_parquet(file, metadata=footer, **options) if options else parquet


def _of_few_values(footer: pq.FileMetaData, group: RowGroup) -> set[str]:
    """The columns of text that are better left as codes, which are quicker to decode and to count."""
    if len(group.indices) > 1:  # Arrow ends a batch of codes at each row group
        return set()
    return {
        chunk.path_in_schema
        for chunk in map(footer.row_group(group.indices.start).column, range(footer.num_columns))
        if chunk.physical_type == "BYTE_ARRAY"
        and chunk.total_uncompressed_size < 2 * group.rows
        and _READ_AS_CODES.issuperset(chunk.encodings)
    }


def _fetch_options(footer: pq.FileMetaData, group: RowGroup, names: Sequence[str]) -> dict[str, object]:
    wanted = set(names)
    chunks = (footer.row_group(at).column(leaf) for at in group.indices for leaf in range(footer.num_columns))
    size = sum(chunk.total_compressed_size for chunk in chunks if chunk.path_in_schema in wanted)
    return {"pre_buffer": True} if size <= _FETCHED_BYTES else {"buffer_size": _STORE_READ_BUFFER}


def _batch_rows(names: Sequence[str]) -> int:
    return min(_MOST_BATCH_ROWS, _BATCH_CELLS // max(len(names), 1))


def _widest_band(group: RowGroup) -> int:
    return _DECODER_BYTES // (_PAGES_HELD * min(_PAGE_BYTES, 8 * group.rows))
