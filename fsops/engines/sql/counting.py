"""Profiles as SQL: conditional sums for each feature, grouped by part and label, and the way back from them."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from fsops.data.values import as_numbers
from fsops.engines.sql.parts import PartsTable, part_positions
from fsops.engines.sql.remote import Part, Parts
from fsops.engines.sql.table import SqlTable
from fsops.engines.sql.values import as_category, as_level, as_number, category_of
from fsops.profiles.bins import CategoryBins, NumberBins
from fsops.sources.sql.dialects.standard import Dialect, Expression
from fsops.sources.sql.warehouse import by_position
from fsops.stats.moments import Moments

# Under PostgreSQL's 1,664 entries in a select list and SQLite's 2,000, and enough for a category with all its levels.
_MOST_AGGREGATES = 1200
# Each further statement is one more scan of a database that keeps rows together. The others scan only its columns,
# but take about 1 MB of SQL at most.
_MOST_CONSTANTS_BY_ROW, _MOST_CONSTANTS_BY_COLUMN = 200_000, 15_000
_LARGEST = sys.float_info.max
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

    name: str
    width: int
    values: list[Expression]  # computed once for each row
    aggregates: Callable[..., list[Expression]]  # from a PartsTable and those values
    decode: Callable[[int, np.ndarray, np.ndarray], Counted]  # from a part's position, rows and (rows, width) results


def counting_statements(
    source: SqlTable, where: Expression, parts: Parts, label: str | None
) -> Iterator[tuple[sa.Select[Any], list[Tally]]]:
    """Statements for all features in order. Each gives the part's position, the label, the rows, and its aggregates."""
    dialect = source.warehouse.dialect
    most_constants = _MOST_CONSTANTS_BY_ROW if dialect.stores_rows else _MOST_CONSTANTS_BY_COLUMN
    most_aggregates = min(_MOST_AGGREGATES, most_constants // len(parts))
    chunk: list[Tally] = []
    for name, of_whole in parts[None].bins.features.items():
        value, dtype = source.value(name), source.schema.field(name).type
        bins: list[Any] = [part.bins.features.get(name, of_whole) for part in parts.values()]
        if isinstance(of_whole, NumberBins):
            tally = _number_tally(name, dialect, value, dtype, bins, [_centre(part, name) for part in parts.values()])
        else:
            tally = _category_tally(name, dialect, value, dtype, bins)
        if chunk and sum(other.width for other in (*chunk, tally)) > most_aggregates:
            yield _statement(source, where, parts, label, chunk), chunk
            chunk = []
        chunk.append(tally)
    yield _statement(source, where, parts, label, chunk), chunk


def _statement(
    source: SqlTable, where: Expression, parts: Parts, label: str | None, tallies: list[Tally]
) -> sa.Select[Any]:
    dialect, table = source.warehouse.dialect, PartsTable(len(parts))
    is_numeric, positions = parts[None].bins.classes.edges is not None, part_positions(source, list(parts))
    values = [_label(source, label, is_numeric), *(value for tally in tallies for value in tally.values), *positions]
    rows = dialect.computed_once(source.rows_where(where).add_columns(*by_position(values))).subquery("fsops_values")
    columns = iter(rows.c)
    group: Expression = next(columns)
    if is_numeric:
        edges = table.constants([part.bins.classes.edges or () for part in parts.values()], _LARGEST, dialect.double)
        group = sa.case(*((group < edge, at) for at, edge in enumerate(edges)), (group.is_not(None), len(edges)))
    aggregates = [each for tally in tallies for each in tally.aggregates(table, *(next(columns) for _ in tally.values))]
    selected = [table.position, group, sa.func.count(), *aggregates]
    select = sa.select(*(each.label(f"a{at}") for at, each in enumerate(selected)))
    if len(parts) == 1:
        return select.group_by(group)
    # Free to choose, the planner of a row store might scan the rows once for each part.
    joined = table.join(rows, list(columns), in_this_order=dialect.stores_rows)
    return select.select_from(joined).group_by(table.position, group)


def _label(source: SqlTable, label: str | None, is_numeric: bool) -> Expression:
    """As a number, or as a category whose spellings are matched with classes afterwards."""
    if label is None:
        return sa.cast(sa.null(), sa.Integer)
    dialect, dtype = source.warehouse.dialect, source.schema.field(label).type
    return (
        _finite(dialect, as_number(dialect, source.value(label), dtype)) if is_numeric else category_of(source, label)
    )


def _centre(part: Part, name: str) -> float:
    """The sample's median. Sums are taken around it, since plain sums of squares lose every digit."""
    values = np.concatenate([np.empty(0), *(as_numbers(batch.column(name))[0] for batch in part.sample)])
    tame = np.sort(values[np.abs(values) < _HUGE])
    return float(tame[len(tame) // 2]) if len(tame) else 0.0


def _finite(dialect: Dialect, number: Expression) -> Expression:
    return sa.case((sa.func.abs(number) <= dialect.double(_LARGEST), number))


def _rows(condition: Expression) -> Expression:
    """FILTER would read better, but MariaDB, Snowflake and BigQuery lack it, and DuckDB runs it 25 times slower."""
    return sa.func.sum(sa.case((condition, _ONE), else_=_ZERO))


def _number_tally(
    name: str,
    dialect: Dialect,
    value: Expression,
    dtype: pa.DataType,
    bins: Sequence[NumberBins],
    centres: Sequence[float],
) -> Tally:
    double, func, number = dialect.double, sa.func, as_number(dialect, value, dtype)
    finite, tame = _finite(dialect, number), sa.case((func.abs(number) <= double(_HUGE), number))
    is_number = dialect.is_number(value)
    stray = [] if is_number is None else [sa.case((is_number, None), else_=value)]
    spans = np.clip([each.span for each in bins], -_LARGEST, _LARGEST).tolist()

    def aggregates(
        table: PartsTable, number: Expression, finite: Expression, tame: Expression, *stray: Expression
    ) -> list[Expression]:
        distance = tame - table.constant(centres, double)
        square = sa.case((func.abs(distance) > double(_TINY), distance * distance))
        low, high = table.constants(spans, 0.0, double)
        edges = table.constants([each.edges for each in bins], _LARGEST, double)
        return [
            *(func.sum(distance), func.sum(square), func.min(finite), func.max(finite)),
            _rows((finite < low) | (finite > high)),
            func.count(*stray) if stray else func.min(_ZERO),
            *(_rows(number < edge) for edge in (double(-_LARGEST), *edges)),
            _rows(number <= double(_LARGEST)),
            func.count(number),
        ]

    def decode(at: int, rows: np.ndarray, results: np.ndarray) -> Counted:
        total, squares, least, most, outside, unreadable = results[:, :6].T
        below = np.hstack([results[:, 6 : 7 + len(bins[at].edges)], results[:, -2:]])
        n = below[:, -2] - below[:, 0]
        least, most = np.where(n > 0, least, np.inf), np.where(n > 0, most, -np.inf)
        offset = np.nan_to_num(total) / np.maximum(n, 1)
        m2 = np.maximum(np.nan_to_num(squares) - n * offset**2, 0)
        too_large = np.maximum(-least, most) > _HUGE
        centre = np.select([n == 0, least == most, too_large], [0, least, np.nan], centres[at])
        m2 = np.select([least >= most, too_large], [0, np.inf], m2)
        counts = np.column_stack([rows - below[:, -1], np.diff(below, prepend=0)])
        return Counted(counts, Moments.around(n, centre, offset * (least < most), m2, least, most), unreadable, outside)

    width = max(len(each.edges) for each in bins) + 9
    return Tally(name, width, [number, finite, tame, *stray], aggregates, decode)


def _category_tally(
    name: str, dialect: Dialect, value: Expression, dtype: pa.DataType, bins: Sequence[CategoryBins]
) -> Tally:
    def aggregates(table: PartsTable, category: Expression) -> list[Expression]:
        levels = table.constants([each.levels for each in bins], "0", partial(as_level, dialect, dtype))
        return [_rows(category.is_(None)), *(_rows(category == level) for level in levels)]

    def decode(at: int, rows: np.ndarray, results: np.ndarray) -> Counted:
        listed = results[:, : len(bins[at].levels) + 1]
        counts = np.insert(listed, 1, rows - listed.sum(axis=1), axis=1)
        return Counted(counts, Moments.none(len(rows)), np.zeros(len(rows)), np.zeros(len(rows)))

    width = max(len(each.levels) for each in bins) + 1
    return Tally(name, width, [as_category(dialect, value, dtype)], aggregates, decode)
