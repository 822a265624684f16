"""What is asked of a warehouse before counting: how many rows hold each value, and a repeatable sample of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from fsops.data.values import as_text
from fsops.engines.sql.values import as_category, category_type, is_level
from fsops.sources.sql.dialects.standard import Dialect, Expression
from fsops.sources.sql.source import SqlSource
from fsops.sources.sql.warehouse import by_position

# Rows for each combination of values, spelt as scoring spells them.
Census = dict[tuple[str | None, ...], int]

_RANGE = 2**31 - 1
# Steps of the golden ratio spread over the range as evenly as any can.
_STEP = round(_RANGE * (math.sqrt(5) - 1) / 2)
_HASH_ARGUMENTS = 50  # PostgreSQL allows a function 100, and SQLite and Trino 127


def take_census(source: SqlSource, within: Expression, names: Sequence[str], limit: int | None = None) -> Census:
    """With no names, that is the number of rows. With a limit, it holds that many combinations at most."""
    dialect, types = source.warehouse.dialect, [source.schema.field(name).type for name in names]
    keys = [as_category(dialect, source.value(name), dtype) for name, dtype in zip(names, types, strict=True)]
    rows = source.rows_where(within).add_columns(*by_position([*keys, sa.literal_column("1")])).subquery("fsops_keys")
    groups = list(rows.c)[:-1]
    statement = sa.select(*by_position([*groups, sa.func.count()])).select_from(rows).group_by(*groups).limit(limit)
    schema = pa.schema([(f"c{at}", dtype) for at, dtype in enumerate([*map(category_type, types), pa.int64()])])
    census: Census = {}
    for batch in source.warehouse.batches(statement, schema):
        values = [as_text(column).to_pylist() for column in batch.columns[:-1]]
        for count, *key in zip(batch.columns[-1].to_pylist(), *values, strict=True):
            census[tuple(key)] = census.get(tuple(key), 0) + count
    return census


def draw(
    source: SqlSource,
    within: Expression,
    names: Sequence[str],
    share: float,
    stratum: str | None = None,
    shares: Mapping[str | None, float] | None = None,
) -> Iterator[pa.RecordBatch]:
    """About `share` of the rows, or of those with some value in `stratum`, its own share. `names` starts with time."""
    return source.fetch(sample_statement(source, within, names, share, stratum, shares or {}), names)


def sample_statement(
    source: SqlSource,
    within: Expression,
    names: Sequence[str],
    share: float,
    stratum: str | None,
    shares: Mapping[str | None, float],
) -> sa.Select[Any]:
    """Each row's fate follows from its contents, so no order of rows or plan of the query changes the sample."""
    select, dialect = source.select(names, within), source.warehouse.dialect
    if min(share, *shares.values(), 1) >= 1:
        return select
    digest = sa.func.abs(_hash_all(dialect, [source.value(name) for name in names]) % _RANGE)
    hashed = select.add_columns(sa.cast(digest, sa.BigInteger).label("digest")).subquery("fsops_hashed")
    values = list(hashed.c)[:-1]
    # Rows that are alike hash alike. Numbering them gives each its own lot, or a few of them would be the whole sample.
    copy = sa.func.row_number().over(partition_by=hashed.c.digest, order_by=hashed.c.digest)
    lot = (hashed.c.digest + sa.cast(copy, sa.BigInteger) * _STEP) % _RANGE
    lots = sa.select(*values, lot.label("lot")).subquery("fsops_lots")
    limit: Expression = sa.literal(_limit(share))
    if stratum and shares:
        dtype = source.schema.field(stratum).type
        category = as_category(dialect, lots.c[names.index(stratum)], dtype)
        cases = [(is_level(dialect, category, dtype, level), _limit(part)) for level, part in shares.items()]
        limit = sa.case(*cases, else_=limit)
    return sa.select(*list(lots.c)[:-1]).where(lots.c.lot < limit)


def _limit(share: float) -> int:
    return math.ceil(min(share, 1) * _RANGE)


def _hash_all(dialect: Dialect, values: Sequence[Expression]) -> Expression:
    if len(values) <= _HASH_ARGUMENTS:
        return dialect.hash(values)
    starts = range(0, len(values), _HASH_ARGUMENTS)
    return _hash_all(dialect, [dialect.hash(values[start : start + _HASH_ARGUMENTS]) for start in starts])
