"""The conditional sums that count a feature, and the way back from their results."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from fsops.engines.sql.centres import HUGE, TINY, Centres
from fsops.engines.sql.parts import PartsTable
from fsops.engines.sql.values import as_category, as_level, as_number
from fsops.profiles.bins import CategoryBins, NumberBins
from fsops.sources.sql.dialects.standard import Dialect, Expression
from fsops.stats.moments import Moments

LARGEST = sys.float_info.max
_ONE, _ZERO = sa.literal_column("1", sa.Integer), sa.literal_column("0", sa.Integer)
_SUMS = 7  # the results of a number that come before its counts

# Given how to compute something from a feature's value and type: that, for the feature of the row's page.
Pick = Callable[[Callable[[Expression, pa.DataType], Expression]], Expression]
# Whether a row is in the class at that position, or for `NO_LABEL` in none.
InGroup = Callable[[int], Expression]


class Counted(NamedTuple):
    """One feature. Each array starts with an axis for the rows of the result."""

    counts: np.ndarray
    moments: Moments
    unreadable: np.ndarray
    outside: np.ndarray


class Tally(NamedTuple):
    """How to count one feature on each page. Its bins and centres are given for each line of the `PartsTable`."""

    names: Sequence[str]  # by page
    width: int  # of its results
    size: int  # of its results or its constants, whichever are more
    values: Callable[[Pick], list[Expression]]  # computed once for each row
    aggregates: Callable[..., list[Expression]]  # from a PartsTable, an InGroup and those values
    decode: Callable[[int, np.ndarray, np.ndarray], Counted]  # from a line's position, rows and (rows, width) results


def finite(dialect: Dialect, number: Expression) -> Expression:
    return sa.case((sa.func.abs(number) <= dialect.double(LARGEST), number))


def _rows(condition: Expression) -> Expression:
    """FILTER would read better, but MariaDB, Snowflake and BigQuery lack it, and DuckDB runs it 25 times slower."""
    return sa.func.sum(sa.case((condition, _ONE), else_=_ZERO))


def number_tally(
    names: Sequence[str], dialect: Dialect, bins: Sequence[NumberBins], centres: Sequence[Centres]
) -> Tally:
    double, func = dialect.double, sa.func
    spans = np.clip([each.span for each in bins], -LARGEST, LARGEST).tolist()
    far_groups = sorted({group for each in centres for group in each.by_group})

    def values(pick: Pick) -> list[Expression]:
        number = pick(partial(as_number, dialect))
        found = [number, finite(dialect, number), sa.case((func.abs(number) <= double(HUGE), number))]
        is_number = dialect.is_number(value := pick(lambda value, _: value))
        return found if is_number is None else [*found, sa.case((is_number, None), else_=value)]

    def aggregates(
        table: PartsTable,
        in_group: InGroup,
        number: Expression,
        finite: Expression,
        tame: Expression,
        *text: Expression,
    ) -> list[Expression]:
        common = table.constant([each.common for each in centres], double)
        own = [
            (in_group(group), table.constant([each.by_group.get(group, each.common) for each in centres], double))
            for group in far_groups
        ]
        centre = sa.case(*own, else_=common) if own else common
        distance = tame - centre
        square = sa.case((func.abs(distance) > double(TINY), distance * distance))
        low, high = table.constants(spans, 0.0, double)
        edges = table.constants([each.edges for each in bins], LARGEST, double)
        return [
            *(func.min(centre), func.sum(distance), func.sum(square), func.min(finite), func.max(finite)),
            _rows((finite < low) | (finite > high)),
            func.count(*text) if text else func.min(_ZERO),
            *(_rows(number < edge) for edge in (double(-LARGEST), *edges)),
            _rows(number <= double(LARGEST)),
            func.count(number),
        ]

    def decode(at: int, rows: np.ndarray, results: np.ndarray) -> Counted:
        centre, total, squares, least, most, outside, unreadable = results[:, :_SUMS].T
        below = np.hstack([results[:, _SUMS : _SUMS + 1 + len(bins[at].edges)], results[:, -2:]])
        n = below[:, -2] - below[:, 0]
        least, most = np.where(n > 0, least, np.inf), np.where(n > 0, most, -np.inf)
        offset = np.nan_to_num(total) / np.maximum(n, 1)
        m2 = np.maximum(np.nan_to_num(squares) - n * offset**2, 0)
        too_large = np.maximum(-least, most) > HUGE
        centre = np.select([n == 0, least == most, too_large], [0, least, np.nan], centre)
        m2 = np.select([least >= most, too_large], [0, np.inf], m2)
        counts = np.column_stack([rows - below[:, -1], np.diff(below, prepend=0)])
        return Counted(counts, Moments.around(n, centre, offset * (least < most), m2, least, most), unreadable, outside)

    width = max(len(each.edges) for each in bins) + _SUMS + 3
    return Tally(names, width, width + len(far_groups), values, aggregates, decode)


def category_tally(names: Sequence[str], dialect: Dialect, dtype: pa.DataType, bins: Sequence[CategoryBins]) -> Tally:
    def aggregates(table: PartsTable, _: InGroup, category: Expression) -> list[Expression]:
        levels = table.constants([each.levels for each in bins], "0", partial(as_level, dialect, dtype))
        return [_rows(category.is_(None)), *(_rows(category == level) for level in levels)]

    def decode(at: int, rows: np.ndarray, results: np.ndarray) -> Counted:
        listed = results[:, : len(bins[at].levels) + 1]
        counts = np.insert(listed, 1, rows - listed.sum(axis=1), axis=1)
        return Counted(counts, Moments.none(len(rows)), np.zeros(len(rows)), np.zeros(len(rows)))

    width = max(len(each.levels) for each in bins) + 1
    return Tally(names, width, width, lambda pick: [pick(partial(as_category, dialect))], aggregates, decode)
