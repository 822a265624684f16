"""What is asked of a warehouse before counting: how many rows hold each value, and a repeatable sample of them."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from fsops.data.columns import Columns
from fsops.data.sampling import TOO_MANY_CLASSES, UNLABELLED, Sample, Sampler, Strata, least_rows, stratum_sizes
from fsops.data.spill import MemoryBudget, SpilledRows
from fsops.data.values import as_text
from fsops.engines.sql.table import SqlTable
from fsops.engines.sql.values import as_category, category_type, is_level
from fsops.sources.sql.dialects.standard import Dialect, Expression
from fsops.sources.sql.warehouse import by_position
from fsops.windows import Window

# More than there may be classes, even if each has several spellings.
_MOST_LABELS = 2000

# Rows for each combination of values, spelt as scoring spells them.
ValueCounts = dict[tuple[str | None, ...], int]

_RANGE = 2**31 - 1
# Steps of the golden ratio spread over the range as evenly as any can.
_STEP = round(_RANGE * (math.sqrt(5) - 1) / 2)
_HASH_ARGUMENTS = 50  # PostgreSQL allows a function 100, and SQLite and Trino 127


def count_values(source: SqlTable, within: Expression, names: Sequence[str], limit: int | None = None) -> ValueCounts:
    """With no names, that is the number of rows. With a limit, it holds that many combinations at most."""
    dialect, types = source.warehouse.dialect, [source.schema.field(name).type for name in names]
    keys = [as_category(dialect, source.value(name), dtype) for name, dtype in zip(names, types, strict=True)]
    rows = source.rows_where(within).add_columns(*by_position([*keys, sa.literal_column("1")])).subquery("fsops_keys")
    groups = list(rows.c)[:-1]
    statement = sa.select(*by_position([*groups, sa.func.count()])).select_from(rows).group_by(*groups).limit(limit)
    schema = pa.schema([(f"c{at}", dtype) for at, dtype in enumerate([*map(category_type, types), pa.int64()])])
    counts: ValueCounts = {}
    for batch in source.warehouse.batches(statement, schema):
        values = [as_text(column).to_pylist() for column in batch.columns[:-1]]
        for count, *key in zip(batch.columns[-1].to_pylist(), *values, strict=True):
            counts[tuple(key)] = counts.get(tuple(key), 0) + count
    return counts


def count_labels(source: SqlTable, where: Expression, label: str | None) -> tuple[Counter[str | None], int]:
    """The rows for each value of the label, and the rows in all. Of too many values, only some are listed."""
    counts = count_values(source, where, [label] if label else [], _MOST_LABELS)
    labels = Counter({key[0] if key else None: rows for key, rows in counts.items()})
    if label is None or len(labels) < _MOST_LABELS:
        return labels, labels.total()
    totals = by_position([sa.func.count(), sa.func.count(source.label_or_null(label))])
    rows, labelled = map(int, source.warehouse.rows(source.rows_where(where).add_columns(*totals))[0])
    labels[None] = rows - labelled
    return labels, rows


def sample_windows(
    source: SqlTable,
    columns: Columns,
    windows: Sequence[Window],
    max_rows: int,
    names: Sequence[str] | None,
    *,
    labelled_only: bool,
) -> Sample:
    """The database thins each stratum to a little more than is needed, and the sampler draws from that."""
    if not windows:
        return Sampler(columns, max_rows, names).finish()
    labels, rows = count_labels(source, within := source.within(windows), columns.label)
    strata = Strata()
    codes = strata.of(pa.array(list(labels), pa.large_string()))
    sizes = stratum_sizes(codes, list(labels.values()))
    sizes[TOO_MANY_CLASSES] += rows - labels.total()
    if labelled_only:
        sizes[UNLABELLED] = 0
    sampler = Sampler(columns, max_rows, names, labelled_only=labelled_only, known=(strata, sizes))
    if sizes.any():
        common, shares = _shares_to_fetch(sizes, max_rows)
        by_label = {value: shares[code] for value, code in zip(labels, codes, strict=True) if shares[code] != common}
        share = common if columns.label else shares[UNLABELLED]
        with SpilledRows(MemoryBudget()) as fetched:
            for batch in draw(source, within, columns.needed, share, columns.label, by_label):
                fetched.append(batch)
            sampler.add(fetched.chunks)
    return sampler.finish()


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
    source: SqlTable,
    within: Expression,
    names: Sequence[str],
    share: float,
    stratum: str | None = None,
    shares: Mapping[str | None, float] | None = None,
) -> Iterator[pa.RecordBatch]:
    """About `share` of the rows, or of those with some value in `stratum`, its own share. `names` starts with time."""
    return source.fetch(sample_statement(source, within, names, share, stratum, shares or {}), names)


def sample_statement(
    source: SqlTable,
    within: Expression,
    names: Sequence[str],
    share: float,
    stratum: str | None,
    shares: Mapping[str | None, float],
) -> sa.Select[Any]:
    """Whether a row is drawn depends on its contents, so no order of rows or plan of the query changes the sample."""
    select, dialect = source.select(names, within), source.warehouse.dialect
    if min(share, *shares.values(), 1) >= 1:
        return select
    digest = sa.func.abs(_hash_all(dialect, [source.value(name) for name in names]) % _RANGE)
    hashed = select.add_columns(sa.cast(digest, sa.BigInteger).label("digest")).subquery("fsops_hashed")
    values = list(hashed.c)[:-1]
    # Number duplicate rows, so that each is sampled by itself.
    copy = sa.func.row_number().over(partition_by=hashed.c.digest, order_by=hashed.c.digest)
    key = (hashed.c.digest + sa.cast(copy, sa.BigInteger) * _STEP) % _RANGE
    keyed = sa.select(*values, key.label("row_key")).subquery("fsops_keyed")
    limit: Expression = sa.literal(_limit(share))
    if stratum and shares:
        dtype = source.schema.field(stratum).type
        category = as_category(dialect, keyed.c[names.index(stratum)], dtype)
        cases = [(is_level(dialect, category, dtype, level), _limit(part)) for level, part in shares.items()]
        limit = sa.case(*cases, else_=limit)
    return sa.select(*list(keyed.c)[:-1]).where(keyed.c.row_key < limit)


def _limit(share: float) -> int:
    return math.ceil(min(share, 1) * _RANGE)


def _hash_all(dialect: Dialect, values: Sequence[Expression]) -> Expression:
    if len(values) <= _HASH_ARGUMENTS:
        return dialect.hash(values)
    starts = range(0, len(values), _HASH_ARGUMENTS)
    return _hash_all(dialect, [dialect.hash(values[start : start + _HASH_ARGUMENTS]) for start in starts])
