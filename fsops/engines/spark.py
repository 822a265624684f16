"""The engine that runs the local counting on each partition of a Spark table, and adds the profiles up."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import pyarrow as pa

from fsops.engines.base import Segment
from fsops.engines.sql.remote import Parts, RemoteEngine, RowsChangedError, has_new_class
from fsops.engines.sql.table import SparkTable
from fsops.profiles.bins import Bins
from fsops.profiles.counting import profile
from fsops.profiles.profile import Profile
from fsops.sources.sql.dialects.standard import Expression


class SparkEngine(RemoteEngine):
    _source: SparkTable

    def count(self, where: Expression, parts: Parts) -> dict[Segment | None, Profile]:
        source, label = self._source, self._columns.label
        bins = {segment: part.bins for segment, part in parts.items()}
        segments = [segment.column for segment in parts if segment]
        names = list(dict.fromkeys([*filter(None, [label]), *bins[None].features, *segments]))
        count = partial(_count_partition, pa.schema(map(source.schema.field, names)), bins, label)
        with source.warehouse.explained("Check that the same version of fsops is installed on Spark's workers."):
            rows = source.session.sql(source.warehouse.render(source.select(names, where)))
            profiles = rows.mapInArrow(count, "profile binary, has_new_class boolean").collect()
        if any(row.has_new_class for row in profiles):
            raise RowsChangedError(source)
        found = [pickle.loads(row.profile) for row in profiles]
        return {key: sum((each[key] for each in found), Profile.empty(own)) for key, own in bins.items()}


def _count_partition(
    schema: pa.Schema, bins: Mapping[Segment | None, Bins], label: str | None, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    totals, new_class = {segment: Profile.empty(own) for segment, own in bins.items()}, False
    for batch in batches:
        typed = batch.rename_columns(schema.names).cast(schema)
        for segment, own in bins.items():
            rows = typed.filter(segment.holds(typed)) if segment else typed
            totals[segment] += profile([rows], own, label)
            new_class |= label is not None and has_new_class(rows.column(label), own.classes)
    yield pa.record_batch({"profile": pa.array([pickle.dumps(totals)], pa.binary()), "has_new_class": [new_class]})
