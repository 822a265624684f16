"""The counting loop for categories: hash each value once, and match levels by value."""

from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.spill import SpilledArrays
from fsops.data.values import encode
from fsops.profiles.bins import MISSING, RARE, CategoryBins
from fsops.profiles.rows import GroupedRows

MAX_LEVELS = 1000
_FEWEST_ROWS_PER_LEVEL = 10
# Past this many distinct values a column is an identifier, and they are no longer told apart.
_MOST_DISTINCT = 2**20
_IDENTIFIER_SHARE = 0.9
_IDENTIFIER_ROWS = 30


def frequent_levels(totals: np.ndarray, levels: pa.Array) -> np.ndarray:
    """The positions of the levels that get a bin of their own: the most frequent first, and ties by name."""
    fewest = _FEWEST_ROWS_PER_LEVEL
    if len(totals) > MAX_LEVELS:  # levels tied at the limit all go, so that names decide nothing
        fewest = max(fewest, np.partition(totals, -MAX_LEVELS - 1)[-MAX_LEVELS - 1] + 1)
    (kept,) = (totals >= fewest).nonzero()
    by_count = sorted(zip((-totals[kept]).tolist(), levels.take(kept).to_pylist(), kept, strict=True))
    return np.array([position for *_, position in by_count], np.intp)


class CountedLevels:
    """One feature's rows per level, for each class of each chunk."""

    def __init__(self, rows: GroupedRows, name: str) -> None:
        self._rows = rows
        self._tallies = SpilledArrays(rows.total)
        self._levels = pa.nulls(1, pa.large_string())
        for chunk, order, runs in rows:
            codes, levels = encode(chunk.column(name))
            known = self._learn(levels)
            codes = codes.take(order, mode="wrap")
            for run in runs:
                counts = np.bincount(codes[run.rows])
                (seen,) = counts.nonzero()
                self._tallies.append(np.array([known[seen], counts[seen]]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._tallies.__exit__()

    def _learn(self, levels: pa.Array) -> np.ndarray:
        """The position of each level among all those seen so far, where missing comes first."""
        if len(self._levels) > _MOST_DISTINCT:
            return levels.is_valid().to_numpy(zero_copy_only=False).astype(np.intp)
        merged = pa.concat_arrays([self._levels, levels]).dictionary_encode(null_encoding="encode")
        self._levels = merged.dictionary
        return merged.indices.to_numpy()[len(merged) - len(levels) :]

    def fit(self) -> CategoryBins:
        if len(self._levels) > _MOST_DISTINCT:
            return CategoryBins((), identifier=True)
        per_window = np.zeros((len(self._rows.sizes), len(self._levels)), np.int64)
        for run, (levels, counts) in zip(self._rows.runs, self._tallies, strict=True):
            np.add.at(per_window[run.window], levels, counts)
        per_window[:, MISSING] = 0
        totals = per_window.sum(axis=0)
        present = totals.sum()
        if present >= _IDENTIFIER_ROWS and np.count_nonzero(per_window) > _IDENTIFIER_SHARE * present:
            return CategoryBins((), identifier=True)
        return CategoryBins(tuple(self._levels.take(frequent_levels(totals, self._levels)).to_pylist()))

    def count(self, bins: CategoryBins) -> np.ndarray:
        """(windows, groups, bins)."""
        position = pc.index_in(self._levels, pa.array(bins.levels, self._levels.type))
        bin_of = np.fmax(position.to_numpy(zero_copy_only=False) + RARE + 1, RARE).astype(np.intp)
        bin_of[0] = MISSING
        table = np.zeros((*self._rows.sizes.shape, bins.size), np.int64)
        for run, (levels, counts) in zip(self._rows.runs, self._tallies, strict=True):
            np.add.at(table[run.window, run.group], bin_of[levels], counts)
        return table
