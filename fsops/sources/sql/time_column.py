"""A database's time column: how it is read and filtered, its first and last time, and the rows that have none."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from fsops.data.columns import is_text
from fsops.sources.base import SkippedRows
from fsops.sources.date_formats import EPOCH_MICROSECONDS
from fsops.sources.sql.dialects.standard import Expression
from fsops.sources.sql.schema import column
from fsops.sources.sql.time_filter import TimeFilter, sortable_format
from fsops.sources.sql.warehouse import Warehouse, by_position
from fsops.sources.time_summary import POSSIBLE_TIMES, TimeSummary
from fsops.sources.times import NO_DATE_NUMBERS, TimeParser, is_instant, is_placeholder


class TimeColumn:
    def __init__(
        self, warehouse: Warehouse, rows: sa.Select[Any], value: Expression, dtype: pa.DataType, given: TimeParser
    ) -> None:
        """`rows` selects the source's rows, still without columns. `given` has the format of the settings, if any."""
        self._warehouse, self._rows, self._value, self._dtype = warehouse, rows, value, dtype
        self._column = column(given.column)
        self._unusual: TimeSummary | None = None
        self.filter = self._sorting_filter(given) or self._plain_filter(given)

    def skipped_rows(self) -> Sequence[SkippedRows]:
        # Only the other rows can tell whether a date such as 1970-01-01 is real.
        return (self.summary() if self._unusual_times.suspects else self._unusual_times).skipped_rows()

    def summary(self) -> TimeSummary:
        if (unusual := self.filter.unusual()) is None:
            return self._unusual_times
        if is_text(self._dtype):  # text with offsets does not sort by instant
            chunks: Any = self._distinct(~unusual)
        else:
            chunks = [pa.array(self._extremes(~unusual))]
        usual = [TimeSummary.of(self.filter.parser.to_utc(chunk), chunk) for chunk in chunks]
        return TimeSummary.merge([self._unusual_times, *usual])

    def _sorting_filter(self, given: TimeParser) -> TimeFilter | None:
        """For text or numbers that all sort by date, which the database can then filter."""
        if given.format in EPOCH_MICROSECONDS or not (is_text(self._dtype) or pa.types.is_integer(self._dtype)):
            return None
        # The two ends, which an index gives at once, suggest the format. Placeholders lie beyond these bounds.
        # Without the dash, SQLite would compare a TIMESTAMP column with them as numbers.
        bounds = ("1000-", "3000-") if is_text(self._dtype) else (1, 30_000_000)
        form = sortable_format(self._extremes(self._column.between(*bounds)))
        if not form or not (given.format or form).startswith(form):
            return None
        parser = TimeParser.settle(given.column, given.zone, given.format or form, ())
        times, parts = TimeFilter(self._column, self._dtype, parser, self._warehouse.dialect, form), []
        for values, texts, counts in self._count_unusual(times):
            dates = list({*texts.filter(pc.invert(is_placeholder(texts))).to_pylist()} - {*NO_DATE_NUMBERS})
            if dates and sortable_format(dates) != form:
                return None
            parts.append(TimeSummary.of(parser.to_utc(values), texts, counts.to_numpy()))
        self._unusual = TimeSummary.merge(parts)
        return times

    def _plain_filter(self, given: TimeParser) -> TimeFilter:
        values = () if is_instant(self._dtype) else self._distinct()
        parser = TimeParser.settle(given.column, given.zone, given.format, values)
        return TimeFilter(self._column, self._dtype, parser, self._warehouse.dialect)

    @cached_property
    def _unusual_times(self) -> TimeSummary:
        return self._unusual or TimeSummary.merge(
            TimeSummary.of(self.filter.parser.to_utc(values), texts, counts.to_numpy())
            for values, texts, counts in self._count_unusual(self.filter)
        )

    def _count_unusual(self, times: TimeFilter) -> Iterator[list[pa.Array]]:
        """Each unusual value, its text and its number of rows."""
        value, unusual = self._value, times.unusual()
        if is_instant(self._dtype):  # drivers cannot return `infinity` or 0000-00-00 as a time
            value = sa.case((times.covering(POSSIBLE_TIMES), value))
        selected = by_position([value, self._warehouse.dialect.as_text(self._column), sa.func.count()])
        rows = self._rows if unusual is None else self._rows.where(unusual)
        schema = pa.schema({"time": self._dtype, "text": pa.string(), "rows": pa.int64()})
        for batch in self._warehouse.batches(rows.add_columns(*selected).group_by(self._column), schema):
            yield batch.columns

    def _extremes(self, condition: Expression) -> list[Any]:
        ends = by_position([sa.func.min(self._column), sa.func.max(self._column)])
        asked = [ends] if self._warehouse.dialect.finds_both_ends_at_once else [ends[:1], ends[1:]]
        found = (self._warehouse.rows(self._rows.where(condition).add_columns(*each))[0] for each in asked)
        return [end for row in found for end in row if end is not None]

    def _distinct(self, *conditions: Expression) -> Iterator[pa.Array]:
        select = self._rows.where(*conditions).add_columns(*by_position([self._value])).distinct()
        for batch in self._warehouse.batches(select, pa.schema({"time": self._dtype})):
            yield batch.column(0)
