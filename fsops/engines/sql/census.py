"""How many rows there are of each class, in all and in each segment. It reads no feature."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import sqlalchemy as sa

from fsops.data.values import as_text
from fsops.engines.base import MAX_SEGMENT_VALUES, Segment, check_segment_values
from fsops.engines.sql.table import SqlTable
from fsops.engines.sql.values import category_of, category_type
from fsops.errors import InputError
from fsops.sources.sql.dialects.standard import Expression
from fsops.sources.sql.warehouse import by_position

# More than there may be classes, even if each has several spellings.
_MOST_LABELS = 2000
_MOST_GROUPS = 1_000_000

Labels = Counter[str | None]


class Size(NamedTuple):
    rows: int
    labels: Labels
    """The rows for each value of the label, as scoring spells it. Of very many values, only some are listed."""


def take_census(
    source: SqlTable, where: Expression, label: str | None, segments: Sequence[str] = ()
) -> dict[Segment | None, Size]:
    """All rows are under the key None. Where there are no rows, the result is empty."""
    value: Expression = category_of(source, label) if label else sa.cast(sa.null(), sa.Integer)
    dtype = category_type(source.schema.field(label).type) if label else pa.int64()
    listed = _count_groups(source, where, value, dtype, segments)
    if label is None or len(listed.get(None, ())) < _MOST_LABELS:
        return {part: Size(labels.total(), labels) for part, labels in listed.items()}
    has_label = sa.case((source.label_or_null(label).is_not(None), 1))
    return {
        part: Size(counts.total(), Counter({**listed.get(part, {}), None: counts[None]}))
        for part, counts in _count_groups(source, where, has_label, pa.int64(), segments).items()
    }


def _count_groups(
    source: SqlTable, where: Expression, label: Expression, label_type: pa.DataType, segments: Sequence[str]
) -> dict[Segment | None, Labels]:
    keys = by_position([label, *(category_of(source, name) for name in segments)])
    groups = list(source.rows_where(where).add_columns(*keys).subquery("fsops_keys").c)
    limit = min(_MOST_LABELS * (MAX_SEGMENT_VALUES + 1) ** len(segments), _MOST_GROUPS)
    statement = sa.select(*by_position([*groups, sa.func.count()])).group_by(*groups).limit(limit)
    types = [label_type, *(category_type(source.schema.field(name).type) for name in segments), pa.int64()]

    counts: dict[Segment | None, Labels] = defaultdict(Counter)
    fetched = 0
    for batch in source.warehouse.batches(statement, pa.schema((f"c{at}", dtype) for at, dtype in enumerate(types))):
        fetched += len(batch)
        texts = (as_text(column).to_pylist() for column in batch.columns[:-1])
        for rows, name, *values in zip(batch.columns[-1].to_pylist(), *texts, strict=True):
            for part in (None, *map(Segment, segments, values)):
                counts[part][name] += rows
        for column in segments:
            check_segment_values(column, [part for part in counts if part and part.column == column])
    if fetched == _MOST_GROUPS and len(counts[None]) < _MOST_LABELS:
        raise InputError(
            f"segments: With the label, they have over {_MOST_GROUPS:,} combinations of values in one window. "
            "Use fewer, or set `engine: local`."
        )
    return counts
