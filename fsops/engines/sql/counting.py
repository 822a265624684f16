"""A profile as SQL: conditional sums for each feature, grouped by label, and the way back from their results."""

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from fsops.engines.sql.table import SqlTable
from fsops.engines.sql.values import as_category, as_number, is_level
from fsops.profiles.bins import Bins, CategoryBins, NumberBins
from fsops.sources.sql.dialects.standard import Dialect, Expression
from fsops.sources.sql.warehouse import by_position
from fsops.stats.moments import Moments

# Under PostgreSQL's 1,664 entries in a select list and SQLite's 2,000, and enough for a category with all its levels.
_MOST_AGGREGATES = 1200
# Some databases fail a whole statement where a square overflows or underflows.
_HUGE, _TINY = 1e140, 1e-140
_ONE, _ZERO = sa.literal_column("1", sa.Integer), sa.literal_column("0", sa.Integer)


class Counted(NamedTuple):
    """One feature. Each array starts with an axis for the rows of the result."""

    counts: np.ndarray
    moments: Moments
    unreadable: np.ndarray
    outside: np.ndarray


class Tally(NamedTuple):
    """How to count one feature."""

    width: int
    values: list[Expression]  # computed once for each row
    aggregates: Callable[..., list[Expression]]  # of those values
    decode: Callable[[np.ndarray, np.ndarray], Counted]  # from (groups,) rows and (groups, width) aggregates


def counting_statements(
    source: SqlTable, where: Expression, bins: Bins, label: str | None, centres: Mapping[str, float]
) -> Iterator[tuple[sa.Select[Any], list[Tally]]]:
    """Statements for all features in order. Each gives the label, the number of rows, then its tallies' aggregates."""
    dialect, group = source.warehouse.dialect, _group(source, label, bins)
    chunk: list[Tally] = []
    for name, feature in bins.features.items():
        value, dtype = source.value(name), source.schema.field(name).type
        if isinstance(feature, NumberBins):
            tally = _number_tally(dialect, value, dtype, feature, centres.get(name, 0.0))
        else:
            tally = _category_tally(dialect, value, dtype, feature)
        if chunk and sum(other.width for other in (*chunk, tally)) > _MOST_AGGREGATES:
            yield _statement(source, where, group, chunk), chunk
            chunk = []
        chunk.append(tally)
    yield _statement(source, where, group, chunk), chunk


def _statement(source: SqlTable, where: Expression, group: Expression, tallies: list[Tally]) -> sa.Select[Any]:
    values = by_position([group, *(value for tally in tallies for value in tally.values)])
    rows = source.warehouse.dialect.computed_once(source.rows_where(where).add_columns(*values)).subquery(
        "fsops_values"
    )
    key, columns = rows.c[0], iter(list(rows.c)[1:])
    aggregates = [each for tally in tallies for each in tally.aggregates(*(next(columns) for _ in tally.values))]
    labelled = [each.label(f"a{at}") for at, each in enumerate([key, sa.func.count(), *aggregates])]
    return sa.select(*labelled).group_by(key)


def _group(source: SqlTable, label: str | None, bins: Bins) -> Expression:
    """The label itself, whose spellings are matched with classes afterwards. For a numeric one, its class."""
    dialect, edges = source.warehouse.dialect, bins.classes.edges
    if label is None:
        return sa.cast(sa.null(), sa.Integer)
    value, dtype = source.value(label), source.schema.field(label).type
    if edges is None:
        return as_category(dialect, value, dtype)
    number = _finite(dialect, as_number(dialect, value, dtype))
    cases = [(number < dialect.double(edge), at) for at, edge in enumerate(edges)]
    return sa.case(*cases, (number.is_not(None), len(edges)), else_=len(edges) + 1)


def _finite(dialect: Dialect, number: Expression) -> Expression:
    return sa.case((sa.func.abs(number) <= dialect.double(sys.float_info.max), number))


def _rows(condition: Expression) -> Expression:
    """FILTER would read better, but MariaDB, Snowflake and BigQuery lack it, and DuckDB runs it 25 times slower."""
    return sa.func.sum(sa.case((condition, _ONE), else_=_ZERO))


def _number_tally(dialect: Dialect, value: Expression, dtype: pa.DataType, bins: NumberBins, centre: float) -> Tally:
    """Sums are taken around `centre`, a value amid the rest, since plain sums of squares lose every digit."""
    double, func, largest = dialect.double, sa.func, sys.float_info.max
    number, centre = as_number(dialect, value, dtype), centre if abs(centre) < _HUGE else 0.0
    finite, distance = _finite(dialect, number), number - double(centre)
    tame = sa.case((func.abs(number) > double(_HUGE), None), (func.abs(distance) > double(_TINY), distance))
    is_number = dialect.is_number(value)
    stray = [] if is_number is None else [sa.case((is_number, None), else_=value)]
    low, high = np.clip(bins.span, -largest, largest).tolist()

    def aggregates(number: Expression, finite: Expression, tame: Expression, *stray: Expression) -> list[Expression]:
        return [
            *(func.sum(tame), func.sum(tame * tame), func.min(finite), func.max(finite)),
            _rows((finite < double(low)) | (finite > double(high))),
            func.count(*stray) if stray else func.min(_ZERO),
            *(_rows(number < double(edge)) for edge in (-largest, *bins.edges)),
            _rows(number <= double(largest)),
            func.count(number),
        ]

    def decode(rows: np.ndarray, results: np.ndarray) -> Counted:
        total, squares, least, most, outside, unreadable = results[:, :6].T
        below = results[:, 6:]
        n = below[:, -2] - below[:, 0]
        least, most = np.where(n > 0, least, np.inf), np.where(n > 0, most, -np.inf)
        offset = np.nan_to_num(total) / np.maximum(n, 1)
        m2 = np.maximum(np.nan_to_num(squares) - n * offset**2, 0)
        too_large = np.maximum(-least, most) > _HUGE
        centres = np.select([n == 0, least == most, too_large], [0, least, np.nan], centre)
        m2 = np.select([least >= most, too_large], [0, np.inf], m2)
        counts = np.column_stack([rows - below[:, -1], np.diff(below, prepend=0)])
        return Counted(
            counts, Moments.around(n, centres, offset * (least < most), m2, least, most), unreadable, outside
        )

    return Tally(len(bins.edges) + 9, [number, finite, tame, *stray], aggregates, decode)


def _category_tally(dialect: Dialect, value: Expression, dtype: pa.DataType, bins: CategoryBins) -> Tally:
    def aggregates(category: Expression) -> list[Expression]:
        return [_rows(is_level(dialect, category, dtype, level)) for level in (None, *bins.levels)]

    def decode(rows: np.ndarray, results: np.ndarray) -> Counted:
        counts = np.insert(results, 1, rows - results.sum(axis=1), axis=1)
        return Counted(counts, Moments.none(len(rows)), np.zeros(len(rows)), np.zeros(len(rows)))

    return Tally(len(bins.levels) + 1, [as_category(dialect, value, dtype)], aggregates, decode)
