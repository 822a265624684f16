"""The engine that counts inside the warehouse, so that only counts and a bounded sample leave it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from fsops.engines.base import Segment
from fsops.engines.sql.counting import counting_statements
from fsops.engines.sql.remote import Part, Parts, RemoteEngine, RowsChangedError, has_new_class
from fsops.engines.sql.tallies import Counted, Tally
from fsops.engines.sql.values import category_type
from fsops.profiles.bins import Bins
from fsops.profiles.profile import Profile
from fsops.sources.sql.dialects.standard import Expression
from fsops.sources.sql.rows import execute, to_array
from fsops.stats.moments import Moments
from fsops.windows import Window

# One page of one statement: the rows of each class, and its features by name.
_Piece = tuple[np.ndarray, dict[str, Counted]]


class PushdownEngine(RemoteEngine):
    def count(self, where: Expression, parts: Parts) -> dict[Segment | None, Profile]:
        warehouse = self._source.warehouse
        decoded: dict[Segment | None, list[_Piece]] = {segment: [] for segment in parts}
        with warehouse.connect() as connection:
            for statement, tallies in counting_statements(self._source, where, parts, self._columns.label):
                results = defaultdict(list)
                for position, *row in execute(connection, warehouse.render(statement)).all():
                    results[position].append(row)
                for line, (page, segment) in enumerate(product(range(len(tallies[0].names)), parts)):
                    decoded[segment].append(self._decode(results[line], tallies, page, line, parts[segment].bins))
        return {segment: self._profile(pieces, parts[segment].bins) for segment, pieces in decoded.items()}

    def statements(self, window: Window) -> list[str]:
        """The SQL that counts all of a window's rows, under bins fitted on that window alone. None, if it has none."""
        if not (reading := self._reading((window,))):
            return []
        label = self._columns.label
        side = reading.side(None, label)
        whole = Part.of(self._fit_bins(side, side, self._columns), side)
        found = counting_statements(self._source, reading.where, {None: whole}, label)
        return [self._source.warehouse.render(statement) for statement, _ in found]

    def _profile(self, pieces: Sequence[_Piece], bins: Bins) -> Profile:
        sizes = [rows for rows, _ in pieces]
        if not np.equal(sizes, sizes[0]).all():  # where a transaction gives no snapshot
            raise RowsChangedError(self._source)
        by_name = {name: counted for _, features in pieces for name, counted in features.items()}
        counts, moments, unreadable, outside = zip(*(by_name[name] for name in bins.features), strict=True)
        return Profile(
            rows=sizes[0],
            counts=np.hstack(counts),
            moments=Moments(*np.stack(moments, axis=-1)),
            unreadable=np.array(unreadable, np.int64),
            outside=np.array(outside, np.int64),
        )

    def _decode(
        self, result: Sequence[Sequence[Any]], tallies: list[Tally], page: int, line: int, bins: Bins
    ) -> _Piece:
        """One line's result has a row for each spelling of the label."""
        label, keys, classes = self._columns.label, [row[0] for row in result], bins.classes
        if classes.edges is None:
            dtype = category_type(self._source.schema.field(label).type) if label else None
            if has_new_class(labels := to_array(keys, dtype), classes):
                raise RowsChangedError(self._source)
            keys = classes.codes(labels).tolist()
        else:
            keys = [len(classes.names) if key is None else min(key, len(classes.edges)) for key in keys]
        member = np.equal.outer(np.arange(len(bins.classes.names) + 1), np.array(keys, np.intp))
        table = np.array([row[1:] for row in result], float).reshape(len(keys), 1 + sum(t.width for t in tallies))
        rows, *results = np.hsplit(table, np.cumsum([1, *(tally.width for tally in tallies[:-1])]))
        features = {}
        for tally, aggregates in zip(tallies, results, strict=True):
            if (name := tally.names[page]) not in bins.features:  # a segment's own column
                continue
            counts, moments, unreadable, outside = tally.decode(line, rows[:, 0], aggregates)
            parts = Moments(*np.where(member.T, np.array(moments)[..., None], np.array(Moments.none(1, 1))))
            pooled = parts.pooled() if keys else Moments.none(len(member))
            features[name] = Counted(member @ counts.astype(np.int64), pooled, unreadable.sum(), outside.sum())
        return member @ rows[:, 0].astype(np.int64), features
