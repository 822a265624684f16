"""Features as one matrix of (features, rows), and as small codes that are quick to count."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from fsops.data.columns import Kind
from fsops.data.values import Column, as_numbers, encode
from fsops.profiles.bins import MISSING
from fsops.threads import thread_map

# Enough to spread the cost of a NumPy call, and little enough to stay in the cache.
_BLOCK_CELLS = 2**17
_FEWEST_ROWS_PER_LEVEL = 5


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
        """0 for missing, then 1 to `bins` for a number's quantiles, or 1 to `levels` with the rarer ones together."""
        codes = np.empty(self.values.shape, np.uint8)

        def fill(block: slice) -> None:
            codes[block] = _quantile_codes(np.ascontiguousarray(self.values[block], float), bins)

        thread_map(fill, list(blocks(*self.values.shape)), worthwhile=codes.size > 8 * _BLOCK_CELLS)
        ranks = self.values[self.is_category]
        codes[self.is_category] = np.nan_to_num(1 + ranks * (ranks < levels), nan=MISSING)
        return codes


def blocks(features: int, rows: int) -> Iterator[slice]:
    width = max(_BLOCK_CELLS // max(rows, 1), 1)
    return (slice(start, start + width) for start in range(0, features, width))


def contingency(codes: np.ndarray, groups: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(features, rows) codes and (rows,) groups -> counts as (features, groups, codes), the last two of `shape`."""
    cells = shape[0] * shape[1]
    slots = np.arange(len(codes))[:, None] * cells + groups.astype(np.intp) * shape[1]
    slots += codes
    return np.bincount(slots.ravel(), minlength=len(codes) * cells).reshape(-1, *shape)


def _level_ranks(column: Column) -> np.ndarray:
    codes, listed = encode(column)
    distinct, levels = encode(listed)
    codes, names = distinct[codes], levels.to_pylist()
    counts = np.bincount(codes, minlength=len(names)).tolist()
    frequent = (at for at, name in enumerate(names) if name is not None and counts[at] >= _FEWEST_ROWS_PER_LEVEL)
    ranks = np.where(levels.is_valid().to_numpy(zero_copy_only=False), 0, np.nan)
    order = sorted(frequent, key=lambda at: (-counts[at], names[at]))
    ranks[order] = np.arange(1, len(order) + 1)
    return ranks[codes]


def _quantile_codes(values: np.ndarray, bins: int) -> np.ndarray:
    """Equal values go where their middle rank falls, so that negating a feature only mirrors its bins."""
    ordered, present = np.sort(values), ~np.isnan(values)
    rows = present.sum(axis=1, keepdims=True)
    codes = present.astype(np.uint8)
    for cut in range(1, bins):
        value = np.take_along_axis(ordered, rows * cut // bins, axis=1)
        at_least, above = values >= value, values > value
        lean = (2 * rows - _count(at_least) - _count(above)) * bins - 2 * rows * cut
        goes_up = (lean > 0) | ((lean == 0) & (2 * cut < bins))
        codes += above | (at_least & goes_up)
    return codes


def _count(mask: np.ndarray) -> np.ndarray:
    """Per row. Through packed bits it is several times as fast as a sum."""
    return np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1, keepdims=True, dtype=np.int64)
