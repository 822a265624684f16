"""The rows of `source.query` on files. DuckDB runs it, and asks the files only for the columns and times it needs."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import Any
from zoneinfo import ZoneInfo

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyarrow.fs import LocalFileSystem

from fsops.data.columns import find_column, is_text, kind_of
from fsops.data.values import as_numbers, as_text
from fsops.errors import SettingsError
from fsops.settings.source import MAIN_TABLE, SourceSettings
from fsops.sources.files.sandbox import connect, cursor_on, only_passed_on, quoted
from fsops.sources.files.table import STORED_TIME, Block, FileTable, named_time, rows_in
from fsops.sources.times import UTC_TIME, TimeParser, is_instant
from fsops.windows import Window

_BATCH_CELLS = 3_000_000
_MOST_BATCH_ROWS = 1 << 17
_MEMORY = "400MB"
# DuckDB cannot tell the files' sizes, so it would guess which side of a join to hold. Without these it holds the right.
_JOINS_AS_WRITTEN = "join_order,build_side_probe_side"


class _Input(ds.Dataset):
    """Files as a table of the query. DuckDB tells an Arrow dataset which columns it needs, and which rows."""

    def __init__(
        self,
        table: FileTable,
        types: Mapping[str, pa.DataType],
        time: str,
        window: Window | None,
        errors: list[Exception],
    ) -> None:
        self._table, self._types, self._time, self._window, self._errors = table, types, time, window, errors

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({each.name: self._types.get(each.name, _plain(each.type)) for each in self._table.schema})

    def scanner(self, columns: Sequence[str] | None = None, filter: pc.Expression | None = None, **_: Any) -> Any:
        whole = self.schema
        schema = pa.schema(map(whole.field, columns or whole.names))
        return SimpleNamespace(to_reader=lambda: pa.RecordBatchReader.from_batches(schema, self._read(schema, filter)))

    def _read(self, schema: pa.Schema, condition: pc.Expression | None) -> Iterator[pa.RecordBatch]:
        # The condition may name other columns. One too many only costs time.
        text = "" if condition is None else str(condition)
        needed = pa.schema([*schema, *(each for each in self.schema if each.name in text and each not in schema)])
        try:
            for batch in self._table.scan(self._window if self._is_in_window(condition) else None, needed.names):
                rows = pa.table(list(map(_as_type, batch.columns, needed.types)), schema=needed)
                yield from (rows if condition is None else rows.filter(condition)).select(schema.names).to_batches()
        except Exception as error:
            self._errors.append(error)  # DuckDB passes on only its text
            raise

    def _is_in_window(self, condition: pc.Expression | None) -> bool:
        """Whether the condition rules out all rows outside the window. It does not where the query looks back."""
        if condition is None or not (self._window and self._time):
            return False
        time, (start, end) = (
            pc.field(self._time),
            (pa.scalar(at, UTC_TIME) for at in (self._window.start, self._window.end)),
        )
        outside = [time < start, time >= end, time.is_null()]
        # Arrow tests a condition against what is known of a file's rows. These files are only names.
        files = ds.FileSystemDataset.from_paths(
            ["/"] * len(outside), self.schema, ds.ParquetFileFormat(), LocalFileSystem(), outside
        )
        return not list(files.get_fragments(condition))


class QueryTable:
    blocks: Sequence[Block] = ()
    """None, as only running the query shows its times."""

    def __init__(
        self, main: FileTable, others: Mapping[str, FileTable], settings: SourceSettings, zone: ZoneInfo
    ) -> None:
        self._tables = {MAIN_TABLE: main, **others}
        self._settings = settings
        self._zone = zone
        self._folder = tempfile.TemporaryDirectory(prefix="fsops-")
        self._database = connect(
            memory_limit=_MEMORY, temp_directory=self._folder.name, disabled_optimizers=_JOINS_AS_WRITTEN
        )
        tables = list(self._tables.values())
        # Such a column goes through as text, so that its words are counted as they are without a query.
        with_text = {name: table.schema.field(name).type for table in tables for name in table.numbers_with_text}
        self.numbers_with_text = only_passed_on(self._database, str(settings.query), with_text)
        with self._query() as query:
            fields = query.limit(0).to_arrow_table().schema
            self.schema = pa.schema(
                each.with_type(with_text[each.name]) if each.name in self.numbers_with_text else each for each in fields
            )
            names = [name.casefold() for name in query.columns]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise SettingsError(f"source.query gives more than one column named {repeated[0]!r}. Name each once.")
        self.primary_key = [name for name in main.primary_key if name in self.schema.names]
        self.skipped = [rows for table in tables for rows in table.skipped]
        self.spellings = {name: how for table in reversed(tables) for name, how in table.spellings.items()}

    @property
    def notes(self) -> dict[str, str]:
        return {name: note for table in reversed(self._tables.values()) for name, note in table.notes.items()}

    def head(self, rows: int) -> pa.Table:
        with self._query() as query:
            return query.limit(rows).to_arrow_table()

    def scan(self, window: Window | None, columns: Sequence[str], only: None = None) -> Iterator[pa.RecordBatch]:
        time = self._parser.column
        names = list(dict.fromkeys([time, *(name for name in columns if name != STORED_TIME)]))
        with self._query(window) as query:
            if window and getattr(self.schema.field(time).type, "tz", None):
                start, end = (f"TIMESTAMPTZ '{at.isoformat()}'" for at in (window.start, window.end))
                query = query.filter(f"{quoted(time)} >= {start} AND {quoted(time)} < {end}")
            size = min(_MOST_BATCH_ROWS, _BATCH_CELLS // len(names))
            for rows in query.project(", ".join(map(quoted, names))).to_arrow_reader(size):
                times = self._parser.to_utc(stored := rows[time])
                if window:
                    times, rows = rows_in(window, times, rows)
                made = {time: times, STORED_TIME: stored}
                yield pa.record_batch([made[name] if name in made else rows[name] for name in columns], list(columns))

    def close(self) -> None:
        self._database.close()
        self._folder.cleanup()
        for table in self._tables.values():
            table.close()

    @cached_property
    def _parser(self) -> TimeParser:
        time = find_column(self._settings.time, self.schema.names, "source.time")

        def values() -> Iterator[pa.Array]:
            with self._query() as query:
                yield from (rows[0] for rows in query.project(quoted(time)).distinct().to_arrow_reader())

        needs_format = not is_instant(self.schema.field(time).type)
        return TimeParser.settle(time, self._zone, self._settings.time_format, values() if needs_format else ())

    @contextmanager
    def _query(self, window: Window | None = None) -> Iterator[duckdb.DuckDBPyRelation]:
        errors: list[Exception] = []
        mend = f"Write one SELECT on {', '.join(self._tables)} (name other files under source.files)"
        try:
            with cursor_on(self._database, self._zone, "source.query", mend) as cursor:
                statements = cursor.extract_statements(str(self._settings.query))
                if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                    raise SettingsError("source.query must be one SELECT statement. Remove the rest.")
                for name, table in self._tables.items():
                    time = named_time(self._settings.time, table.schema.names) if name == MAIN_TABLE else ""
                    types = dict.fromkeys(self.numbers_with_text & table.numbers_with_text, pa.string())
                    cursor.register(name, _Input(table, types | {time: UTC_TIME}, time, window, errors))
                yield cursor.sql(statements[0].query)
        except Exception as error:
            raise (errors[0] if errors else error) from None


def _plain(dtype: pa.DataType) -> pa.DataType:
    """One type for a column's batches, which may hold its text as codes, and in strings of either size."""
    if pa.types.is_dictionary(dtype):
        return _plain(dtype.value_type)
    return pa.string() if is_text(dtype) else pa.float32() if pa.types.is_float16(dtype) else dtype


def _as_type(values: pa.Array, dtype: pa.DataType) -> pa.Array:
    if kind_of(dtype) == "number" and kind_of(values.type) == "category":
        # A stray word turns a batch of numbers into text. To a query that computes with it, that word is null.
        values = pc.if_else(pa.array(as_numbers(values)[0], from_pandas=True).is_valid(), as_text(values), None)
        values = pc.utf8_trim_whitespace(values)
    return values.cast(dtype, safe=False)
