"""The engine that runs the local counting on each partition of a Spark table, and adds the profiles up."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa

from fsops.engines.sql.remote import RemoteEngine, RowsChangedError, has_new_class
from fsops.engines.sql.table import SparkTable
from fsops.profiles.bins import Bins
from fsops.profiles.counting import profile
from fsops.profiles.profile import Profile
from fsops.sources.sql.dialects.standard import Expression


class SparkEngine(RemoteEngine):
    _source: SparkTable

    def count(self, where: Expression, bins: Bins, sample: Sequence[pa.RecordBatch]) -> Profile:
        source, label = self._source, self._columns.label
        names = [*filter(None, [label]), *bins.features]
        count = partial(_count_partition, pa.schema(map(source.schema.field, names)), bins, label)
        with source.warehouse.explained("Check that the same version of fsops is installed on Spark's workers."):
            rows = source.session.sql(source.warehouse.render(source.select(names, where)))
            profiles = rows.mapInArrow(count, "profile binary, has_new_class boolean").collect()
        if any(row.has_new_class for row in profiles):
            raise RowsChangedError(source)
        return sum((pickle.loads(row.profile) for row in profiles), Profile.empty(bins))


def _count_partition(
    schema: pa.Schema, bins: Bins, label: str | None, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    total, new_class = Profile.empty(bins), False
    for batch in batches:
        rows = batch.rename_columns(schema.names).cast(schema)
        total += profile([rows], bins, label)
        new_class |= label is not None and has_new_class(rows.column(label), bins.classes)
    yield pa.record_batch({"profile": pa.array([pickle.dumps(total)], pa.binary()), "has_new_class": [new_class]})
