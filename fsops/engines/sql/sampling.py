"""A repeatable sample of a warehouse's rows. One statement serves the whole, each class and each segment."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from fsops.data.sampling import TOO_MANY_CLASSES, UNLABELLED, Strata, least_rows, stratum_sizes
from fsops.data.values import encode
from fsops.engines.sql.census import Size
from fsops.engines.sql.table import SqlTable
from fsops.engines.sql.values import as_category, is_level
from fsops.sources.sql.dialects.standard import Dialect, Expression
from fsops.sources.sql.warehouse import by_position

_RANGE = 2**31 - 1
# Steps of the golden ratio spread over the range as evenly as any can.
_STEP = round(_RANGE * (math.sqrt(5) - 1) / 2)
_HASH_ARGUMENTS = 50  # PostgreSQL allows a function 100, and SQLite and Trino 127


@dataclass(frozen=True)
class Shares:
    """The share of rows to draw. Those that hold one of some values in `column` have a share of their own."""

    default: float
    column: str | None = None
    by_value: Mapping[str | None, float] = field(default_factory=dict)

    def keeps(self, batch: pa.RecordBatch, keys: np.ndarray) -> np.ndarray:
        """Which of the rows of a larger draw belong to this one."""
        if self.column is None:
            return keys < _limit(self.default)
        codes, values = encode(batch.column(self.column))
        return keys < np.array([_limit(self.by_value.get(value, self.default)) for value in values.to_pylist()])[codes]


def strata_of(size: Size, *, labelled_only: bool = False) -> tuple[Strata, np.ndarray]:
    """The sampler's strata, and the rows of each."""
    strata = Strata()
    sizes = stratum_sizes(strata.of(pa.array(list(size.labels), pa.large_string())), list(size.labels.values()))
    sizes[TOO_MANY_CLASSES] += size.rows - size.labels.total()
    if labelled_only:
        sizes[UNLABELLED] = 0
    return strata, sizes


def sampler_shares(size: Size, label: str | None, max_rows: int, *, labelled_only: bool = False) -> Shares:
    """Those that thin each stratum to a little more than the sampler needs. The default is that of labelled rows."""
    strata, sizes = strata_of(size, labelled_only=labelled_only)
    common, shares = _shares_to_fetch(sizes, max_rows)
    if label is None:
        return Shares(shares[UNLABELLED])
    codes = strata.of(pa.array(list(size.labels), pa.large_string()))
    own = {value: shares[code] for value, code in zip(size.labels, codes, strict=True) if shares[code] != common}
    return Shares(common, label, {value: share for value, share in own.items() if size.labels[value]})


def _shares_to_fetch(sizes: np.ndarray, max_rows: int) -> tuple[float, list[float]]:
    """The share of the labelled rows, and of each stratum's, that leaves the sampler enough to choose from."""
    labelled, needed = sizes[1:].sum(), least_rows(sizes, max_rows)
    needed[UNLABELLED] = max(needed[UNLABELLED], max_rows - labelled)
    # Five standard deviations more than is needed, so that chance all but never leaves too few.
    wanted, rows = np.append(needed, max_rows), np.append(sizes, labelled)
    *shares, common = np.minimum((wanted + 5 * np.sqrt(wanted) + 25) / rows.clip(1), 1).tolist()
    unlabelled = shares[UNLABELLED] if sizes[UNLABELLED] else 0
    return common, [
        unlabelled,
        *(max(share, common) if least else common for share, least in zip(shares[1:], needed[1:], strict=True)),
    ]


def draw(
    source: SqlTable, within: Expression, names: Sequence[str], wanted: Sequence[Shares]
) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
    """The rows that any of `wanted` keeps, with the keys by which it does. `names` starts with the time."""
    if all(share >= 1 for shares in wanted for share in (shares.default, *shares.by_value.values())):
        for batch in source.fetch(source.select(names, within), names):
            yield batch, np.zeros(len(batch))
        return
    for batch in source.fetch(_statement(source, within, names, wanted), names, pa.field("key", pa.int64())):
        yield batch.remove_column(len(names)), batch.column(len(names)).to_numpy()


def _statement(source: SqlTable, within: Expression, names: Sequence[str], wanted: Sequence[Shares]) -> sa.Select[Any]:
    """Whether a row is drawn depends on its contents, so no order of rows or plan of the query changes the sample."""
    select, dialect = source.select(names, within), source.warehouse.dialect
    digest = sa.func.abs(_hash_all(dialect, [source.value(name) for name in names]) % _RANGE)
    hashed = select.add_columns(sa.cast(digest, sa.BigInteger).label("digest")).subquery("fsops_hashed")
    values = list(hashed.c)[:-1]
    # Number duplicate rows, so that each is sampled by itself.
    copy = sa.func.row_number().over(partition_by=hashed.c.digest, order_by=hashed.c.digest)
    key = (hashed.c.digest + sa.cast(copy, sa.BigInteger) * _STEP) % _RANGE
    keyed = sa.select(*by_position([*values, key])).subquery("fsops_keyed")

    def limit(shares: Shares) -> Expression:
        if not (shares.column and shares.by_value):
            return sa.literal(_limit(shares.default))
        dtype = source.schema.field(shares.column).type
        category = as_category(dialect, keyed.c[names.index(shares.column)], dtype)
        cases = [(is_level(dialect, category, dtype, value), _limit(own)) for value, own in shares.by_value.items()]
        return sa.case(*cases, else_=_limit(shares.default))

    return sa.select(*keyed.c).where(sa.or_(*(keyed.c[len(names)] < limit(shares) for shares in wanted)))


def _limit(share: float) -> int:
    return math.ceil(min(share, 1) * _RANGE)


def _hash_all(dialect: Dialect, values: Sequence[Expression]) -> Expression:
    if len(values) <= _HASH_ARGUMENTS:
        return dialect.hash(values)
    starts = range(0, len(values), _HASH_ARGUMENTS)
    return _hash_all(dialect, [dialect.hash(values[start : start + _HASH_ARGUMENTS]) for start in starts])
