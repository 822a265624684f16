"""A bounded sample that depends on the rows alone: those whose contents hash lowest."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from pandas.util import hash_array

from fsops.data.columns import Columns, Kind, kind_of
from fsops.data.values import Column, as_numbers, as_text, encode
from fsops.profiles.classes import MAX_CLASSES, class_names

# A rare class keeps up to this many rows whatever its share, on at most a tenth of the sample.
_CLASS_FLOOR = 200
_FLOOR_SHARE = 0.1
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def sample_rows(
    batches: Iterable[pa.RecordBatch], columns: Columns, max_rows: int, features: Sequence[str] | None = None
) -> pa.Table:
    """At most `max_rows` labelled rows in time order, with the time, the label and `features`, by default all."""
    assert columns.time is not None
    assert columns.label is not None
    names = [columns.time, columns.label, *(columns.features if features is None else features)]
    reservoir = _Reservoir(columns.label, columns.features, max_rows)
    for batch in batches:
        codes, levels = encode(batch.column(columns.label))
        labelled = class_names(levels).is_valid().to_numpy(zero_copy_only=False)[codes]
        rows = batch if labelled.all() else batch.filter(labelled)
        if rows.num_rows:
            reservoir.add(pa.table(rows.select(names)), _hash_rows(rows, columns))
    if not reservoir.tables:
        return pa.table({name: pa.nulls(0) for name in names})
    table, hashes = reservoir.finish()
    return table.take(np.lexsort((hashes, table.column(columns.time).cast(pa.int64()).to_numpy())))


class _Reservoir:
    def __init__(self, label: str, kinds: dict[str, Kind], max_rows: int) -> None:
        self.tables: list[pa.Table] = []
        self._hashes: list[np.ndarray] = []
        self._label, self._kinds, self._max_rows = label, kinds, max_rows
        self._has_classes = True

    def add(self, table: pa.Table, hashes: np.ndarray) -> None:
        self.tables.append(table)
        self._hashes.append(hashes)
        if sum(map(len, self._hashes)) > 1.5 * self._max_rows + MAX_CLASSES * _CLASS_FLOOR:
            # Either rule may still need a row, so keep what each of them would.
            table, hashes, order, place_in_class, _ = self._by_hash()
            kept = order[(np.arange(len(order)) < self._max_rows) | (place_in_class < _CLASS_FLOOR)]
            self.tables, self._hashes = [table.take(kept)], [hashes[kept]]

    def finish(self) -> tuple[pa.Table, np.ndarray]:
        table, hashes, order, place_in_class, classes = self._by_hash()
        if len(order) <= self._max_rows:
            return table, hashes
        floor = min(_CLASS_FLOOR, _FLOOR_SHARE * self._max_rows / classes)
        kept = order[np.argsort(place_in_class >= floor, kind="stable")[: self._max_rows]]
        return table.take(kept), hashes[kept]

    def _by_hash(self) -> tuple[pa.Table, np.ndarray, np.ndarray, np.ndarray, int]:
        """All rows, their hashes, their order by hash, each one's place within its class, and the number of classes."""
        table, hashes = _concatenate(self.tables, self._kinds), np.concatenate(self._hashes)
        order = np.argsort(hashes)
        codes, levels = encode(as_text(table.column(self._label)))
        merged, names = encode(class_names(levels))
        classes = merged[codes[order]]
        self._has_classes &= len(names) <= MAX_CLASSES
        place = np.full(len(order), _CLASS_FLOOR)
        for code in range(len(names)) if self._has_classes else ():
            first = np.flatnonzero(classes == code)[:_CLASS_FLOOR]
            place[first] = np.arange(len(first))
        return table, hashes, order, place, len(names)


def _concatenate(tables: list[pa.Table], kinds: dict[str, Kind]) -> pa.Table:
    """One table, although a loosely typed source may give a column another type from batch to batch."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    joined = {}
    for name in tables[0].column_names:
        parts = [table.column(name) for table in tables]
        if len(types := {part.type for part in parts}) > 1:
            numeric = kinds[name] == "number" if name in kinds else set(map(kind_of, types)) == {"number"}
            parts = [
                pa.chunked_array([pa.array(as_numbers(part)[0], from_pandas=True)]) if numeric else as_text(part)
                for part in parts
            ]
        joined[name] = pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
    return pa.table(joined)


def _hash_rows(rows: pa.RecordBatch, columns: Columns) -> np.ndarray:
    """Over the time and all features, so that rows share a hash only if they are alike. The label has no say."""
    hashes = hash_array(rows.column(columns.time).cast(pa.int64()).to_numpy())
    for name, kind in columns.features.items():
        hashes ^= _bits(rows.column(name), kind)
        hashes *= _ODD_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
    # Rows that differ in their label alone must still have an order, so it sets the lowest bits.
    return hash_array(hashes) ^ (_bits(rows.column(columns.label), "category") >> np.uint64(48))


def _bits(column: Column, kind: Kind) -> np.ndarray:
    if kind == "number":
        numbers = as_numbers(column)[0]
        return np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(np.uint64)
    codes, levels = encode(column)
    return hash_array(levels.fill_null("").to_numpy(zero_copy_only=False), categorize=False)[codes]
