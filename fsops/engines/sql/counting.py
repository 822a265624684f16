"""Profiles as SQL: conditional sums for each feature, grouped by part and label.

A result has room for the sums of about 40 features, and a database that keeps rows together would read them all again
for a second statement. There the features are dealt out to pages: each row is repeated once for each page, with that
page's features, and all pages share the same sums.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from fsops.engines.sql.centres import NO_LABEL, Centres, find_centres
from fsops.engines.sql.parts import PartsTable, part_positions, union_of
from fsops.engines.sql.remote import Part, Parts
from fsops.engines.sql.table import SqlTable
from fsops.engines.sql.tallies import LARGEST, Tally, category_tally, finite, number_tally
from fsops.engines.sql.values import as_number, category_of, category_type, is_level
from fsops.profiles.bins import NumberBins
from fsops.sources.sql.dialects.standard import Expression
from fsops.sources.sql.warehouse import by_position

# Under PostgreSQL's 1,664 entries in a select list and SQLite's 2,000, and enough for a category with all its levels.
_MOST_AGGREGATES = 1200
# MariaDB takes 16 MB of SQL. Column stores take about 1 MB, but a further statement scans only its own columns there.
_MOST_CONSTANTS_BY_ROW, _MOST_CONSTANTS_BY_COLUMN = 300_000, 15_000


def counting_statements(
    source: SqlTable, where: Expression, parts: Parts, label: str | None
) -> Iterator[tuple[sa.Select[Any], list[Tally]]]:
    """Each gives the position of the page and part, the label, the rows, and then its tallies' aggregates."""
    stores_rows = source.warehouse.dialect.stores_rows
    centres, pages = find_centres(parts, label), 1
    tallies, most_pages = _tallies(source, parts, centres, pages), len(parts[None].bins.features) if stores_rows else 1
    while pages < most_pages and sum(tally.size for tally in tallies) > _MOST_AGGREGATES:
        pages += 1 + pages // 4
        tallies = _tallies(source, parts, centres, pages)
    most_constants = _MOST_CONSTANTS_BY_ROW if stores_rows else _MOST_CONSTANTS_BY_COLUMN
    most = min(_MOST_AGGREGATES, most_constants // (pages * len(parts)))
    chunk: list[Tally] = []
    for tally in tallies:
        if chunk and sum(other.size for other in (*chunk, tally)) > most:
            yield _statement(source, where, parts, label, chunk), chunk
            chunk = []
        chunk.append(tally)
    yield _statement(source, where, parts, label, chunk), chunk


def _tallies(source: SqlTable, parts: Parts, centres: Sequence[dict[str, Centres]], pages: int) -> list[Tally]:
    """Features share a tally if they are of one type, and about one size. The last of a type may be there twice."""
    dialect, of_whole = source.warehouse.dialect, parts[None].bins.features
    by_type: dict[pa.DataType | None, list[str]] = defaultdict(list)
    for name in sorted(of_whole, key=lambda name: -of_whole[name].size) if pages > 1 else of_whole:
        is_number = isinstance(of_whole[name], NumberBins)
        by_type[None if is_number else category_type(source.schema.field(name).type)].append(name)
    tallies = []
    for dtype, alike in by_type.items():
        for start in range(0, len(alike), pages):
            names = [alike[min(start + page, len(alike) - 1)] for page in range(pages)]
            bins: Any = [part.bins.features.get(name, of_whole[name]) for name in names for part in parts.values()]
            if dtype is None:
                own = [of_part.get(name, Centres()) for name in names for of_part in centres]
                tallies.append(number_tally(names, dialect, bins, own))
            else:
                tallies.append(category_tally(names, dialect, dtype, bins))
    return tallies


def _statement(
    source: SqlTable, where: Expression, parts: Parts, label: str | None, tallies: list[Tally]
) -> sa.Select[Any]:
    dialect, pages = source.warehouse.dialect, len(tallies[0].names)
    is_numeric, table = parts[None].bins.classes.edges is not None, PartsTable(pages * len(parts))
    rows, sizes = _rows(source, where, parts, _label(source, label, is_numeric), tallies)
    columns = iter(rows.c)
    group: Expression = next(columns)
    if is_numeric:
        of_parts = [part.bins.classes.edges or () for part in parts.values()]
        edges = table.constants(of_parts * pages, LARGEST, dialect.double)
        group = sa.case(*((group < edge, at) for at, edge in enumerate(edges)), (group.is_not(None), len(edges)))
    in_group = partial(_in_group, source, label, parts[None], group)
    aggregates = [
        aggregate
        for tally, size in zip(tallies, sizes, strict=True)
        for aggregate in tally.aggregates(table, in_group, *(next(columns) for _ in range(size)))
    ]
    selected = [table.position, group, sa.func.count(), *aggregates]
    select = sa.select(*(each.label(f"a{at}") for at, each in enumerate(selected)))
    if pages == len(parts) == 1:
        return select.group_by(group)
    # Free to choose, the planner of a row store might scan the rows once for each part.
    joined = table.join(rows, list(columns), in_this_order=dialect.stores_rows)
    return select.select_from(joined).group_by(table.position, group)


def _rows(
    source: SqlTable, where: Expression, parts: Parts, label: Expression, tallies: list[Tally]
) -> tuple[sa.Subquery, list[int]]:
    """The label, the tallies' values, and the lines that each row is counted in. Then how many values each has."""
    select, pages = source.rows_where(where), len(tallies[0].names)
    stored = {name: source.value(name) for tally in tallies for name in tally.names}
    lines = [sa.literal_column("0"), *part_positions(source, list(parts))]
    page: Expression = sa.literal_column("0")
    if pages > 1:
        plain = select.add_columns(*by_position([label, *stored.values(), *lines])).subquery("fsops_rows")
        numbers = union_of([[sa.literal_column(str(at))] for at in range(pages)], "fsops_pages")
        select, page = sa.select().select_from(plain.outerjoin(numbers, sa.literal_column("1") == 1)), numbers.c[0]
        label, *rest = plain.c
        stored, lines = dict(zip(stored, rest, strict=False)), [page * len(parts) + at for at in rest[len(stored) :]]

    def pick(names: Sequence[str], compute: Callable[[Expression, pa.DataType], Expression]) -> Expression:
        choices = {at: compute(stored[name], source.schema.field(name).type) for at, name in enumerate(names)}
        return sa.case(choices, value=page) if pages > 1 else choices[0]

    values = [tally.values(partial(pick, tally.names)) for tally in tallies]
    select = select.add_columns(*by_position([label, *(value for own in values for value in own), *lines]))
    return source.warehouse.dialect.computed_once(select).subquery("fsops_values"), list(map(len, values))


def _label(source: SqlTable, label: str | None, is_numeric: bool) -> Expression:
    """As a number, or as a category whose spellings are matched with classes afterwards."""
    if label is None:
        return sa.cast(sa.null(), sa.Integer)
    dialect, dtype = source.warehouse.dialect, source.schema.field(label).type
    return finite(dialect, as_number(dialect, source.value(label), dtype)) if is_numeric else category_of(source, label)


def _in_group(source: SqlTable, label: str | None, whole: Part, group: Expression, at: int) -> Expression:
    classes = whole.bins.classes
    if label is None or classes.edges is not None:
        return group.is_(None) if at == NO_LABEL else group == at
    dialect, dtype = source.warehouse.dialect, source.schema.field(label).type
    own = np.flatnonzero(classes.codes(pa.array(whole.labels, pa.string())) == at % (len(classes.names) + 1))
    return sa.or_(sa.false(), *(is_level(dialect, group, dtype, whole.labels[each]) for each in own.tolist()))
