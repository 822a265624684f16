"""Rows in memory as one matrix of (features, rows), and each row's bin as a small code that is quick to count."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from fsops.data.columns import Kind
from fsops.data.values import Column, as_numbers, encode
from fsops.profiles.bins import MISSING
from fsops.profiles.edges import edge_matrix
from fsops.profiles.levels import frequent_levels
from fsops.profiles.runs import SortedRuns
from fsops.threads import thread_map

# Enough to spread the cost of a NumPy call, and little enough to stay in the cache.
_BLOCK_CELLS = 2**17


@dataclass(frozen=True, eq=False)
class Matrix:
    """NaN is a missing value. A category is 1 for its commonest level, 2 for the next, and 0 for rare ones."""

    values: np.ndarray
    is_category: np.ndarray

    @classmethod
    def of_table(cls, rows: pa.Table, kinds: Mapping[str, Kind]) -> Self:
        values = np.empty((len(kinds), rows.num_rows))
        for target, (name, kind) in zip(values, kinds.items(), strict=True):
            target[:] = _level_ranks(rows[name]) if kind == "category" else as_numbers(rows[name])[0]
        return cls(values, np.array([kind == "category" for kind in kinds.values()], bool))

    def take(self, features: Sequence[int]) -> Self:
        return type(self)(self.values[features], self.is_category[features])

    def codes(self, bins: int, levels: int) -> np.ndarray:
        """0 for missing, then from 1 a number's bins, or 1 to `levels` with the rarer levels together."""
        codes, numbers = np.empty(self.values.shape, np.uint8), np.flatnonzero(~self.is_category)

        def fill(block: slice) -> None:
            values = np.ascontiguousarray(self.values[numbers[block]], float)
            found = (~np.isnan(values)).view(np.uint8)
            for edge in edge_matrix(SortedRuns(np.sort(values)), bins).T:
                found += (values >= edge[:, None]).view(np.uint8)
            codes[numbers[block]] = found

        thread_map(fill, list(blocks(len(numbers), self.values.shape[-1])), worthwhile=codes.size > 8 * _BLOCK_CELLS)
        for at in np.flatnonzero(self.is_category):
            codes[at] = np.fmax(1 + self.values[at] * (self.values[at] < levels), MISSING)
        return codes


def blocks(features: int, rows: int) -> Iterator[slice]:
    width = max(_BLOCK_CELLS // max(rows, 1), 1)
    return (slice(start, start + width) for start in range(0, features, width))


def _level_ranks(column: Column) -> np.ndarray:
    codes, listed = encode(column)
    distinct, levels = encode(listed)
    codes, present = distinct[codes], levels.is_valid().to_numpy(zero_copy_only=False)
    frequent = frequent_levels(np.bincount(codes, minlength=len(levels)) * present, levels)
    ranks = np.where(present, 0, np.nan)
    ranks[frequent] = np.arange(1, len(frequent) + 1)
    return ranks[codes]
