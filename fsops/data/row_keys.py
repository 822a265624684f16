"""A random key for each row that depends on the rows' contents alone. Those with the lowest keys are a sample."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from pandas.util import hash_array

from fsops.data.columns import Kind
from fsops.data.spill import MEMORY_ROWS, Chunk, SpilledArrays
from fsops.data.values import Column, as_numbers, encode

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_rows(rows: Chunk, kinds: Mapping[str, Kind], times: np.ndarray) -> np.ndarray:
    """Rows share a hash only if they agree in their time and in all these columns, however a source types them."""
    hashes = hash_array(times)
    for name, kind in kinds.items():
        hashes ^= _bits(rows.column(name), kind)
        hashes *= _ODD_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
    return hash_array(hashes)


def row_keys(parts: Iterable[tuple[np.ndarray, np.ndarray]], rows: int) -> Iterator[np.ndarray]:
    """From the hashes and strata of `rows` rows in all: arrays of (key, stratum, position), of bounded length.

    Duplicate rows are numbered, so that each is sampled by itself. To meet each other without all hashes being in
    memory, they are gathered one range of hashes at a time.
    """
    ranges = rows // MEMORY_ROWS + 1
    bounds = np.array([2**64 * at // ranges for at in range(1, ranges)], np.uint64)
    with SpilledArrays(rows) as stored:
        first = 0
        for hashes, strata in parts:
            order = np.argsort(hashes)
            stored.append(np.array([hashes[order], strata[order], first + order], np.uint64))
            first += len(order)
        for at in range(ranges if rows else 0):
            entries = np.hstack([np.hsplit(part, part[0].searchsorted(bounds))[at].copy() for part in stored])
            entries = entries.take(np.argsort(entries[0], kind="stable"), axis=1)
            entries[0] = hash_array(entries[0] + rank_among_equals(entries[0]).astype(np.uint64) * _ODD_MULTIPLIER)
            if entries.size:
                yield entries


def rank_among_equals(values: np.ndarray) -> np.ndarray:
    """How many times each value has come before."""
    order = np.argsort(values, kind="stable")
    positions, ordered = np.arange(len(values)), values[order]
    starts = np.where(ordered != np.roll(ordered, 1), positions, 0)
    ranks = np.empty_like(positions)
    ranks[order] = positions - np.maximum.accumulate(starts)
    return ranks


def _bits(column: Column, kind: Kind) -> np.ndarray:
    if kind == "number":
        numbers = as_numbers(column)[0] + 0.0  # turns -0.0 into 0.0
        numbers[np.flatnonzero(np.isnan(numbers))] = np.nan  # NaN has many bit patterns
        return numbers.view(np.uint64)
    codes, levels = encode(column)
    hashes = hash_array(levels.fill_null("").to_numpy(zero_copy_only=False), categorize=False)
    return (hashes * levels.is_valid().to_numpy(zero_copy_only=False))[codes]
