"""Lets one statement count all rows and each segment, each under bins of its own.

Each row is joined to a small table with a line for each part that it belongs to. That line holds the part's edges and
levels. Where features are dealt out to pages, each page has its own lines.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest
from typing import TypeVar

import sqlalchemy as sa

from fsops.engines.base import Segment
from fsops.engines.sql.table import SqlTable
from fsops.engines.sql.values import category_of, is_level
from fsops.sources.sql.dialects.standard import Expression
from fsops.sources.sql.warehouse import by_position

_Value = TypeVar("_Value", bound=Hashable)
_NAME = "fsops_parts"
_MOST_UNITED = 250  # SQLite allows a UNION 500 terms


class PartsTable:
    def __init__(self, size: int) -> None:
        self._columns: list[list[Expression]] = []
        self.position = self.constant(range(size), lambda at: sa.literal_column(str(at)))

    def constant(self, values: Sequence[_Value], spell: Callable[[_Value], Expression]) -> Expression:
        """Given a value for each part, the one of the part that a row is counted in."""
        if len(set(values)) == 1:
            return spell(values[0])
        self._columns.append(list(map(spell, values)))
        return sa.literal_column(f"{_NAME}.c{len(self._columns) - 1}")

    def constants(
        self, lists: Sequence[Sequence[_Value]], padding: _Value, spell: Callable[[_Value], Expression]
    ) -> list[Expression]:
        """The same for a list of values, of which the shorter ones are padded."""
        return [self.constant(values, spell) for values in zip_longest(*lists, fillvalue=padding)]

    def join(self, rows: sa.Subquery, positions: Sequence[Expression], *, in_this_order: bool) -> sa.FromClause:
        """Call it once all constants are known. `positions` are the columns of `rows` that name its lines."""
        table = union_of(list(zip(*self._columns, strict=True)), _NAME)
        return rows.join(table, self.position.in_(positions), isouter=in_this_order)


def union_of(lines: Sequence[Sequence[Expression]], name: str) -> sa.Subquery:
    """A table of constants. Databases do not agree on how to write VALUES."""
    selects = [sa.select(*by_position(line)) for line in lines]
    groups = (sa.union_all(*selects[at : at + _MOST_UNITED]) for at in range(0, len(lines), _MOST_UNITED))
    return sa.union_all(*(sa.select(group.subquery()) for group in groups)).subquery(name)


def part_positions(source: SqlTable, parts: Sequence[Segment | None]) -> list[Expression]:
    """For each segment column, the position of the row's segment among the parts. It is 0 for one that is not there."""
    cases: dict[str, list[tuple[Expression, int]]] = {}
    for at, part in enumerate(parts):
        if part:
            category, dtype = category_of(source, part.column), source.schema.field(part.column).type
            test = is_level(source.warehouse.dialect, category, dtype, part.value)
            cases.setdefault(part.column, []).append((test, at))
    return [sa.case(*each, else_=0) for each in cases.values()]
