"""Rows from a table or a query of any SQLAlchemy database."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
import sqlalchemy as sa

from fsops.data.columns import find_column, is_text, kind_of, match_columns
from fsops.data.spelling import Spelling
from fsops.databases import parse_url
from fsops.errors import SettingsError
from fsops.settings.source import FeatureSettings, SourceSettings
from fsops.sources.base import SkippedRows, count_by_reading
from fsops.sources.sql.dialects.standard import Expression
from fsops.sources.sql.rows import to_array
from fsops.sources.sql.schema import column, find_relation, probe_types, read_schema
from fsops.sources.sql.time_column import TimeColumn
from fsops.sources.sql.time_filter import TimeFilter
from fsops.sources.sql.warehouse import Warehouse, by_position, verbatim
from fsops.sources.times import TimeParser, is_inside, is_instant
from fsops.windows import Window

_MOST_LISTED_TIMES = 10_000


class SqlSource:
    def __init__(
        self, settings: SourceSettings, features: FeatureSettings, zone: ZoneInfo, engine: sa.Engine | None = None
    ) -> None:
        if engine is None and not settings.url:
            hint = "source.conn_id works only under Airflow" if settings.conn_id else "source names no database"
            raise SettingsError(f"{hint}. Set source.url, such as postgresql://user@host/database.")
        self._settings, self._features, self._zone = settings, features, zone
        self.name = f"table {settings.table!r}" if settings.table else "the source query"
        self.warehouse = Warehouse(engine or parse_url(settings.url or "", "source.url"), self.name)
        self.notes: dict[str, str] = {}
        self.spellings: dict[str, Spelling] = {}
        self.relation = find_relation(settings, self.warehouse)

    @cached_property
    def schema(self) -> pa.Schema:
        """Decimals come as floats, or as text where they are categories, which keeps every digit."""
        declared = self._declared
        categorical = match_columns(self._features.categorical, declared.names, "features.categorical", strict=False)
        return pa.schema(
            field.with_type(pa.string() if field.name in categorical else pa.float64())
            if pa.types.is_decimal(field.type)
            else field
            for field in declared
        )

    @cached_property
    def primary_key(self) -> Sequence[str]:
        if not self.relation.table:
            return []
        names = self.schema.names
        with self.warehouse.connect() as connection:
            return [
                find_column(key, names, "key") for key in self.warehouse.dialect.primary_key(connection, self.relation)
            ]

    def read(self, window: Window, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        names = list(dict.fromkeys([self.time_column, *columns]))
        exact = self.time_filter.exact(window) is not None
        for batch in self.fetch(self.select(names, self.time_filter.covering(window)), names):
            if not exact:
                batch = batch.filter(is_inside(batch.column(0), window))
            if batch.num_rows:
                yield batch.select(columns)

    def absent(self, window: Window) -> set[str]:
        return set()  # every row of a table has every column

    def count(self, window: Window) -> tuple[int, int]:
        return self.counts([window])[0]

    def counts(self, windows: Sequence[Window]) -> list[tuple[int, int]]:
        labels = [find_column(self._settings.label, self.schema.names, "label")] if self._settings.label else []
        tests = [test for window in windows if (test := self.time_filter.exact(window)) is not None]
        if not tests:
            return [count_by_reading(self, window, self.time_column, *labels) for window in windows]
        position = sa.case(*((test, at) for at, test in enumerate(tests)))
        values = by_position([position, *map(self.label_or_null, labels)])
        within = [self.time_filter.covering(span) for span in _spans(windows)]
        rows = self.rows_where(sa.or_(*within)).add_columns(*values).subquery("fsops_windows")
        counts = [sa.func.count(), *(sa.func.count(label) for label in list(rows.c)[1:])]
        statement = sa.select(*by_position([rows.c[0], *counts])).group_by(rows.c[0])
        found = {row[0]: (row[1], sum(row[2:])) for row in self.warehouse.rows(statement)}
        return [found.get(at, (0, 0)) for at in range(len(windows))]

    def has_rows(self, window: Window) -> bool:
        if (within := self.time_filter.exact(window)) is None:
            return any(self.read(window, [self.time_column]))
        return bool(self.warehouse.rows(self.select([self.time_column], within).limit(1)))

    def time_range(self) -> tuple[datetime, datetime] | None:
        return self._times.summary().time_range()

    def skipped_rows(self) -> Sequence[SkippedRows]:
        return self._times.skipped_rows()

    def head(self, rows: int) -> pa.Table:
        readable = [field.name for field in self.schema if kind_of(field.type) or pa.types.is_temporal(field.type)]
        if self.warehouse.dialect.bills_by_column:
            readable = self._likely_times() or readable
        # One fetch of plain rows, so that a column's values have one type however loosely it is typed.
        found = self.warehouse.rows(self.select(readable).limit(rows))
        values = {name: [row[at] for row in found] for at, name in enumerate(readable)}
        columns = [to_array(values.get(field.name, [None] * len(found)), field.type) for field in self.schema]
        return pa.table(columns, self.schema.names)

    def close(self) -> None:
        self.warehouse.close()

    # The parts below also serve the engines that count outside this process.

    @cached_property
    def time_column(self) -> str:
        return find_column(self._settings.time, self.schema.names, "time")

    @property
    def time_filter(self) -> TimeFilter:
        return self._times.filter

    def within(self, windows: Sequence[Window]) -> Expression:
        """Holds for the rows of these windows and no others."""
        return sa.or_(*map(self._exactly, windows))

    def rows_where(self, *conditions: Expression) -> sa.Select[Any]:
        """A SELECT, still without columns, of the rows that meet `source.where` and the conditions."""
        select = sa.select().select_from(verbatim(self.relation.sql)).where(*conditions)
        if where := self._settings.where:
            return select.where(verbatim(f"({self.warehouse.dialect.strict(where)}\n)"))
        return select

    def value(self, name: str) -> Expression:
        """The column as `schema` types it."""
        dialect, declared, dtype = self.warehouse.dialect, self._declared.field(name).type, self.schema.field(name).type
        value = dialect.plain(column(name), declared)
        if declared == dtype:
            return value
        return dialect.as_text(value) if is_text(dtype) else dialect.decimal_as_double(value)

    def label_or_null(self, name: str) -> Expression:
        """As scoring sees it: NaN and blank text are no label."""
        dialect, dtype, label = self.warehouse.dialect, self.schema.field(name).type, self.value(name)
        if is_text(dtype):
            return sa.func.nullif(sa.func.trim(label), "")
        return dialect.nan_to_null(label) if pa.types.is_floating(dtype) else label

    def select(self, names: Sequence[str], *conditions: Expression) -> sa.Select[Any]:
        return self.rows_where(*conditions).add_columns(*by_position([self.value(name) for name in names]))

    def fetch(self, statement: sa.Select[Any], names: Sequence[str], *more: pa.Field) -> Iterator[pa.RecordBatch]:
        """The rows of a `select` whose first column is the time, with that turned into UTC."""
        times = self.time_filter
        schema = pa.schema([(names[0], times.dtype), *(self.schema.field(name) for name in names[1:]), *more])
        for batch in self.warehouse.batches(statement, schema):
            yield batch.set_column(0, names[0], times.parser.to_utc(batch.column(0)))

    @cached_property
    def _declared(self) -> pa.Schema:
        return read_schema(self.warehouse, self.relation)

    @cached_property
    def _times(self) -> TimeColumn:
        name = self.time_column
        dtype = self.schema.field(name).type
        if not self.warehouse.dialect.enforces_types:
            dtype = probe_types(self.warehouse, self.relation, [name]).get(name, pa.string())
        parser = TimeParser(name, self._zone, self._settings.time_format)
        return TimeColumn(self.warehouse, self.rows_where(), self.value(name), dtype, parser)

    def _likely_times(self) -> list[str]:
        if self._settings.time:
            return [self.time_column]
        return [field.name for field in self.schema if is_instant(field.type)]

    def _exactly(self, window: Window) -> Expression:
        times = self.time_filter
        if (exact := times.exact(window)) is not None:
            return exact
        # The database cannot read these times, but it can look them up in a list.
        nearby = self.select([self.time_column], times.covering(window)).distinct().limit(_MOST_LISTED_TIMES + 1)
        values = to_array([row[0] for row in self.warehouse.rows(nearby)], times.dtype)
        if len(values) > _MOST_LISTED_TIMES:
            raise SettingsError(
                f"The database cannot tell windows apart by {self.time_column!r}, which is of type {times.dtype}. "
                "Cast it to a timestamp in source.query, or set `engine: local`."
            )
        inside = values.filter(is_inside(times.parser.to_utc(values), window)).to_pylist()
        return times.column.in_(inside) if inside else sa.literal_column("1") == 0


def _spans(windows: Sequence[Window]) -> list[Window]:
    """With those that touch joined, so that an index is searched for few ranges."""
    spans: list[Window] = []
    for window in sorted(windows):
        spans.append(Window(spans.pop().start, window.end) if spans and spans[-1].end == window.start else window)
    return spans
