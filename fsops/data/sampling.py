"""The one sampler: a bounded, stratified sample with weights, which no order of rows or size of batches changes.

The strata are the label's classes and the unlabelled rows. Each gives its rows with the lowest random keys, and a
row's weight is its stratum's rows divided by those drawn. Weighted, a sample thus has the table's exact class shares.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import Columns, Kind, kind_of
from fsops.data.label import MAX_CLASSES, class_names
from fsops.data.row_keys import hash_rows, rank_among_equals, row_keys
from fsops.data.spill import Chunk, Rows, chunks
from fsops.data.values import Column, as_numbers, as_text, encode

# A rare class keeps this many rows whatever its share, as far as half of the sample has room for all classes.
_CLASS_FLOOR = 200
# The strata. The classes lie between these two. Once the last has rows, the label counts as a quantity.
UNLABELLED, TOO_MANY_CLASSES = 0, MAX_CLASSES + 1


@dataclass(frozen=True, eq=False)
class Sample:
    rows: pa.Table
    """In time order."""
    weights: np.ndarray
    """How many of the source's rows each row stands for."""

    def __len__(self) -> int:
        return len(self.weights)

    def filter(self, mask: np.ndarray) -> Self:
        return self if mask.all() else type(self)(self.rows.filter(mask), self.weights[mask])

    def labelled(self, label: str) -> Self:
        return self.filter(Strata().of(self.rows.column(label)) != UNLABELLED)

    @classmethod
    def merge(cls, samples: Sequence[Self], time: str | None) -> Self:
        """Samples of different windows as one. The weights keep each window's share, however many rows it gave."""
        filled = [sample for sample in samples if len(sample)] or samples[:1]
        rows = _concatenate([sample.rows for sample in filled], {})
        weights, times = np.concatenate([sample.weights for sample in filled]), _times(rows, time)
        if (times[:-1] <= times[1:]).all():  # windows that come in order need no copy
            return cls(rows, weights)
        order = np.argsort(times, kind="stable")
        return cls(rows.take(order), weights[order])


class Strata:
    """Numbers the classes in the order in which they are met."""

    def __init__(self) -> None:
        self._names = pa.nulls(1, pa.large_string())

    def of(self, labels: Column) -> np.ndarray:
        codes, levels = encode(labels)
        names = class_names(levels)
        self._names = pa.concat_arrays([self._names, names]).unique()[:TOO_MANY_CLASSES]
        return pc.index_in(names, self._names).fill_null(TOO_MANY_CLASSES).to_numpy()[codes]


def stratum_sizes(strata: np.ndarray, rows: Sequence[int] | None = None) -> np.ndarray:
    return np.bincount(strata, rows, TOO_MANY_CLASSES + 1).astype(np.int64)


def least_rows(sizes: np.ndarray, max_rows: int) -> np.ndarray:
    """The rows that each stratum keeps if it has them. Unlabelled rows also keep their share, up to half."""
    strata = max(int(np.count_nonzero(sizes)), 1)
    floor = min(max(max_rows // (2 * strata), 1), _CLASS_FLOOR)
    least = np.full(len(sizes), floor if _has_classes(sizes, max_rows) else 0)
    least[UNLABELLED] = max(floor, min(max_rows * sizes[UNLABELLED] // max(sizes.sum(), 1), max_rows // 2))
    return least


def draw_sample(
    rows: Rows,
    columns: Columns,
    max_rows: int,
    *,
    labelled_only: bool = False,
    known: tuple[Strata, np.ndarray] | None = None,
) -> Sample:
    """Where the rows are already a random part of each stratum, `known` gives the strata and their true sizes."""
    strata, known_sizes = known or (Strata(), 0)
    sizes = np.zeros(TOO_MANY_CLASSES + 1, np.int64)
    # Only some tasks read the model's columns, and all must draw the same rows.
    hashed_names = (name for name in replace(columns, model_inputs=()).needed if name != columns.time)
    kinds: dict[str, Kind] = {name: columns.features.get(name, "category") for name in hashed_names}

    def hashed(chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        own = strata.of(chunk.column(columns.label)) if columns.label else np.full(chunk.num_rows, UNLABELLED)
        sizes[:] += stratum_sizes(own)
        return hash_rows(chunk, kinds, _times(chunk, columns.time)), own

    entries = np.zeros((3, 0), np.uint64)  # key, stratum and position
    for new in row_keys(map(hashed, rows), sum(chunk.num_rows for chunk in rows)):
        entries = _candidates(np.hstack([entries, new]), max_rows, labelled_only)
    if not entries.size:
        return Sample(pa.table({name: pa.nulls(0) for name in columns.needed}), np.zeros(0))
    sizes = np.maximum(sizes, known_sizes)
    if labelled_only:
        sizes[UNLABELLED] = 0
    positions, weights = _draw(entries, sizes, max_rows)
    table, places = _take(rows, np.sort(positions), columns), positions.argsort().argsort()
    order = np.argsort(_times(table, columns.time)[places], kind="stable")
    return Sample(table.take(places[order]), weights[order])


def _take(rows: Rows, positions: np.ndarray, columns: Columns) -> pa.Table:
    """The rows at these ascending positions among all chunks."""
    start, tables, names = 0, [], columns.needed
    for chunk in rows:
        if own := pa.array(positions[(start <= positions) & (positions < start + chunk.num_rows)] - start):
            whole = map(chunk.column, names)
            tables.append(pa.table([each if len(own) == len(each) else each.take(own) for each in whole], names))
        start += chunk.num_rows
    return _concatenate(tables, columns.features)


def sample_table(table: pa.Table, columns: Columns, max_rows: int, *, labelled_only: bool = False) -> Sample:
    return draw_sample(chunks(table), columns, max_rows, labelled_only=labelled_only)


def sample_positions(
    rows: pa.Table,
    kinds: Mapping[str, Kind],
    max_rows: int,
    *,
    classes: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The positions and weights of a sample, in time order. `classes` are codes from 0, and -1 for no label."""
    times = np.zeros(len(rows)) if times is None else times
    codes = np.full(len(rows), UNLABELLED) if classes is None else classes.astype(np.intp) + 1
    strata = np.minimum(codes, TOO_MANY_CLASSES)
    parts = row_keys([(hash_rows(rows, kinds, times) + codes.astype(np.uint64), strata)], len(rows))
    positions, weights = _draw(np.hstack([np.zeros((3, 0), np.uint64), *parts]), stratum_sizes(strata), max_rows)
    order = np.argsort(times[positions], kind="stable")
    return positions[order], weights[order]


def thin(sample: Sample, label: str, max_rows: int) -> Sample:
    """At most `max_rows` rows of a sample whose weights may differ, as those of merged windows do.

    This is priority sampling within each stratum: a row is drawn with a chance that grows with its weight.
    """
    if len(sample) <= max_rows:
        return sample
    strata, keys = Strata().of(sample.rows.column(label)), np.random.default_rng(0).random(len(sample)) / sample.weights
    sizes = np.bincount(strata, sample.weights, TOO_MANY_CLASSES + 1)
    if not _has_classes(sizes, max_rows):
        strata = np.minimum(strata, 1)
    entries = np.array([keys.argsort().argsort(), strata, np.arange(len(sample))])
    drawn = np.sort(_draw(entries, np.ceil(sizes).astype(int), max_rows)[0])
    thresholds = np.full(len(sizes), np.inf)
    np.minimum.at(thresholds, np.delete(strata, drawn), np.delete(keys, drawn))
    weights, own = np.maximum(sample.weights[drawn], 1 / thresholds[strata[drawn]]), strata[drawn]
    return Sample(
        sample.rows.take(drawn), weights * np.bincount(strata, sample.weights)[own] / np.bincount(own, weights)[own]
    )


def _has_classes(sizes: np.ndarray, max_rows: int) -> bool:
    """Otherwise all labelled rows are one stratum."""
    return not sizes[TOO_MANY_CLASSES] and int(np.count_nonzero(sizes)) <= max_rows


def _candidates(entries: np.ndarray, max_rows: int, labelled_only: bool) -> np.ndarray:
    """The entries that `_draw` may still choose, whatever other rows come."""
    # To save sorting them all: a stratum that has enough rows among the lowest keys needs none of its others.
    strata = entries[1].astype(np.uint8)
    is_low = entries[0] <= np.uint64((2**64 - 1) * min(4 * max_rows, len(strata)) // len(strata))
    low = stratum_sizes(strata[is_low])
    has_enough = (low >= _CLASS_FLOOR) & (low[1:].sum() >= max_rows)
    has_enough[UNLABELLED] = labelled_only or low[UNLABELLED] >= max(max_rows, _CLASS_FLOOR)
    entries = entries.compress(is_low | ~has_enough[strata], axis=1)

    entries = entries.take(np.argsort(entries[0]), axis=1)
    strata = entries[1].astype(np.uint8)
    labelled = strata != UNLABELLED
    wanted = (rank_among_equals(labelled) < max_rows) | (rank_among_equals(strata) < _CLASS_FLOOR)
    return entries[:, wanted & labelled if labelled_only else wanted]


def _draw(entries: np.ndarray, sizes: np.ndarray, max_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions and weights, by key. After each stratum's least rows come the labelled ones, and then the rest."""
    strata, positions = entries[1:, np.argsort(entries[0])].astype(np.intp)
    least = least_rows(sizes, max_rows)
    if not _has_classes(sizes, max_rows):
        strata, sizes = np.minimum(strata, 1), np.array([sizes[UNLABELLED], sizes[1:].sum()])
    ranks = rank_among_equals(strata)
    priority = np.select([ranks == 0, ranks < least[strata], strata != UNLABELLED], [0, 1, 2], 3)
    drawn = np.sort(np.argsort(priority, kind="stable")[:max_rows])
    return positions[drawn], sizes[strata[drawn]] / np.bincount(strata[drawn])[strata[drawn]]


def _times(rows: Chunk, time: str | None) -> np.ndarray:
    return rows.column(time).cast(pa.int64()).to_numpy() if time else np.zeros(rows.num_rows, np.int64)


def _concatenate(tables: list[pa.Table], kinds: Mapping[str, Kind]) -> pa.Table:
    """One table, although a loosely typed source may give a column another type from batch to batch."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    joined = {}
    for name in tables[0].column_names:
        parts = [table.column(name) for table in tables]
        if len(types := {part.type for part in parts}) > 1:
            numeric = kinds[name] == "number" if name in kinds else set(map(kind_of, types)) == {"number"}
            parts = [pa.array(as_numbers(part)[0], from_pandas=True) if numeric else as_text(part) for part in parts]
        pieces = [piece for part in parts for piece in (part.chunks if isinstance(part, pa.ChunkedArray) else [part])]
        joined[name] = pa.chunked_array(pieces, parts[0].type)
    return pa.table(joined)
