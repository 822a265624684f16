"""The engine that counts inside the warehouse, so that only counts and a bounded sample leave it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from fsops.data.values import as_numbers
from fsops.engines.sql.counting import Counted, Tally, counting_statements
from fsops.engines.sql.remote import RemoteEngine, RowsChangedError, has_new_class
from fsops.engines.sql.values import category_type
from fsops.profiles.bins import Bins
from fsops.profiles.profile import Profile
from fsops.sources.sql.dialects.standard import Expression
from fsops.sources.sql.rows import execute, to_array
from fsops.stats.moments import Moments
from fsops.windows import Window


class PushdownEngine(RemoteEngine):
    def count(self, where: Expression, bins: Bins, sample: Sequence[pa.RecordBatch]) -> Profile:
        warehouse, counted, sizes = self._source.warehouse, [], []
        statements = counting_statements(self._source, where, bins, self._columns.label, _medians(sample, bins))
        with warehouse.connect() as connection:
            for statement, tallies in statements:
                rows, features = self._decode(execute(connection, warehouse.render(statement)).all(), tallies, bins)
                sizes.append(rows)
                counted += features
        if not np.equal(sizes, sizes[0]).all():  # where a transaction gives no snapshot
            raise RowsChangedError(self._source)
        counts, moments, unreadable, outside = zip(*counted, strict=True)
        return Profile(
            rows=sizes[0],
            counts=np.hstack(counts),
            moments=Moments(*np.stack(moments, axis=-1)),
            unreadable=np.array(unreadable, np.int64),
            outside=np.array(outside, np.int64),
        )

    def statements(self, window: Window) -> list[str]:
        """The SQL that counts a window, under bins fitted on that window alone. None, if it has no rows."""
        part = self._whole((window,))
        if part.where is None:
            return []
        bins = self._fit_bins(part, part, self._columns)
        found = counting_statements(self._source, part.where, bins, self._columns.label, _medians(part.sample, bins))
        return [self._source.warehouse.render(statement) for statement, _ in found]

    def _decode(
        self, result: Sequence[sa.Row[Any]], tallies: list[Tally], bins: Bins
    ) -> tuple[np.ndarray, list[Counted]]:
        """Rows and counts for each class. The result has a row for each spelling of the label."""
        label, keys = self._columns.label, [row[0] for row in result]
        if bins.classes.edges is None:
            dtype = category_type(self._source.schema.field(label).type) if label else None
            if has_new_class(labels := to_array(keys, dtype), bins.classes):
                raise RowsChangedError(self._source)
            keys = bins.classes.codes(labels).tolist()
        member = np.equal.outer(np.arange(len(bins.classes.names) + 1), np.array(keys, np.intp))
        table = np.array([row[1:] for row in result], float).reshape(len(keys), 1 + sum(t.width for t in tallies))
        rows, *results = np.hsplit(table, np.cumsum([1, *(tally.width for tally in tallies[:-1])]))
        features = []
        for tally, aggregates in zip(tallies, results, strict=True):
            counts, moments, unreadable, outside = tally.decode(rows[:, 0], aggregates)
            parts = Moments(*np.where(member.T, np.array(moments)[..., None], np.array(Moments.none(1, 1))))
            pooled = parts.pooled() if keys else Moments.none(len(member))
            features.append(Counted(member @ counts.astype(np.int64), pooled, unreadable.sum(), outside.sum()))
        return member @ rows[:, 0].astype(np.int64), features


def _medians(sample: Sequence[pa.RecordBatch], bins: Bins) -> dict[str, float]:
    medians = {}
    for name, is_number in zip(bins.features, bins.is_number, strict=True):
        if is_number and sample:
            values = np.concatenate([as_numbers(batch.column(name))[0] for batch in sample])
            if len(finite := np.sort(values[np.isfinite(values)])):
                medians[name] = float(finite[len(finite) // 2])
    return medians
