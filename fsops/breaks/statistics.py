"""Describes each feature of a window's rows: where its values lie, and which of them are common."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pandas.util import hash_array

from fsops.data.values import Column, as_text, encode

# All but the first five are for numbers only. `low` and `high` are the sample's extremes.
STATISTICS = np.dtype(
    [
        ("missing", "f4"),  # a share of all rows. The other shares are of the values that are present
        ("present", "f4"),
        ("distinct", "f4"),
        ("stretches", "f4"),  # of consecutive rows with one value
        ("unlisted", "f4"),  # the share of the commonest value that is not listed
        ("level", "f8"),
        ("spread", "f8"),
        *((name, "f8") for name in ("least", "low", "next_low", "tail_low")),
        *((name, "f8") for name in ("greatest", "high", "next_high", "tail_high")),
        ("low_share", "f4"),
        ("high_share", "f4"),
    ]
)
# A key is a hash of the feature's name and the value, by which windows are matched.
VALUES = np.dtype([("feature", "i4"), ("key", "u8"), ("share", "f4")])
TERMS = np.dtype([("feature", "i4"), ("key", "u8")])

# Stands for infinity, so that differences stay defined.
HUGE = 1e100
TAIL_ROWS = 5
_LISTED_NUMBERS, _LISTED_LEVELS, _LEVELS_WITH_TERMS = 8, 200, 6
_GRID = np.linspace(0.05, 0.95, 13)


class Description(NamedTuple):
    statistics: np.ndarray
    values: np.ndarray
    value_texts: list[str]
    terms: np.ndarray
    term_rows: np.ndarray  # (terms, rows), NaN where the value is missing


def describe_numbers(names: list[str], matrix: np.ndarray) -> Description:
    """Of (features, rows), all at once."""
    features, rows = matrix.shape
    matrix = matrix.clip(-HUGE, HUGE) + 0.0  # adding 0.0 turns -0.0 into 0.0
    is_missing = np.isnan(matrix)
    present = rows - is_missing.sum(axis=1)
    ordered = np.sort(np.pad(matrix, [(0, 0), (0, 1)], constant_values=np.nan))

    def at(ranks: np.ndarray | int) -> np.ndarray:
        return ordered[np.arange(features), np.clip(ranks, 0, (present - 1).clip(0))]

    owner, start = np.nonzero(np.diff(ordered, prepend=-np.inf) > 0)
    is_last = np.diff(owner, append=features) > 0
    counts = np.where(is_last, present[owner], np.roll(start, -1)) - start
    low_count, high_count = (
        np.bincount(owner[end], counts[end], features).astype(int) for end in (start == 0, is_last)
    )
    grid = np.array([at((share * present).astype(int)) for share in _GRID])
    distance = np.nan_to_num(np.abs(matrix - grid[len(grid) // 2][:, None]))

    statistics = np.zeros(features, STATISTICS)
    statistics["missing"], statistics["present"] = 1 - present / max(rows, 1), present
    statistics["distinct"] = np.bincount(owner, minlength=features)
    statistics["stretches"] = 1 + (np.abs(np.diff(matrix)) > 0).sum(axis=1)
    statistics["level"] = grid.mean(axis=0)
    # Square roots damp outliers. Leaving out the median gives a sparse feature the spread of its events.
    statistics["spread"] = (np.sqrt(distance).sum(axis=1) / (distance > 0).sum(axis=1).clip(1)) ** 2
    statistics["least"] = statistics["low"] = at(0)
    statistics["greatest"] = statistics["high"] = at(present)
    statistics["next_low"], statistics["next_high"] = at(low_count), at(present - high_count - 1)
    statistics["tail_low"], statistics["tail_high"] = at(TAIL_ROWS - 1), at(present - TAIL_ROWS)
    statistics["low_share"], statistics["high_share"] = low_count / present.clip(1), high_count / present.clip(1)

    repeated = np.flatnonzero(counts > 1)
    repeated = repeated[np.lexsort((-counts[repeated], owner[repeated]))]
    place = np.arange(len(repeated)) - np.searchsorted(owner[repeated], owner[repeated])
    listed, next_best = repeated[place < _LISTED_NUMBERS], repeated[place == _LISTED_NUMBERS]
    statistics["unlisted"] = np.bincount(owner[next_best], counts[next_best], features) / present.clip(1)

    name_keys = hash_array(np.array(names, object))
    numbers, owners = ordered[owner[listed], start[listed]], owner[listed]
    values = _records(VALUES, owners, name_keys[owners] ^ hash_array(numbers), counts[listed] / present[owners])
    texts = as_text(pa.array(np.where(np.abs(numbers) < HUGE, numbers, np.copysign(np.inf, numbers)))).to_pylist()

    # Counting the quantiles below a value gives a coarse rank, at a fraction of the cost of a second sort.
    ranks = np.zeros(matrix.shape, np.int8)
    for quantile in grid[:, :, None]:
        ranks += matrix > quantile
        ranks += matrix >= quantile
    terms = _records(TERMS, np.arange(features), name_keys)
    return Description(statistics, values, texts, terms, np.where(is_missing, np.float32("nan"), ranks))


def describe_categories(name: str, position: int, column: Column) -> Description:
    """Of one feature, which has that position in the summary."""
    codes, spelled = encode(column)
    merged, levels = encode(spelled)
    codes, texts = merged[codes], levels.to_numpy(zero_copy_only=False)
    is_level = levels.is_valid().to_numpy(zero_copy_only=False)
    counts = np.bincount(codes, minlength=len(levels)) * is_level
    present = counts.sum()
    keys = hash_array(np.where(is_level, texts, ""), categorize=False) ^ hash_array(np.array([name, "="], object)).sum()
    by_count = np.lexsort((keys, -counts))[: np.count_nonzero(counts)]
    listed, rest = np.split(by_count, [min(_LISTED_LEVELS, int((counts > 1).sum()))])

    statistics = np.full(1, np.nan, STATISTICS)
    statistics["missing"], statistics["present"] = 1 - present / max(len(codes), 1), present
    statistics["distinct"], statistics["stretches"] = (
        len(by_count),
        1 + np.count_nonzero(np.diff(codes[is_level[codes]])),
    )
    statistics["unlisted"] = counts[rest].max(initial=0) / max(present, 1)
    values = _records(VALUES, np.full(len(listed), position), keys[listed], counts[listed] / max(present, 1))
    common = listed[:_LEVELS_WITH_TERMS]
    indicators = np.where(is_level[codes], codes == common[:, None], np.float32("nan"))
    terms = _records(TERMS, np.full(len(common), position), keys[common])
    return Description(statistics, values, texts[listed].tolist(), terms, indicators)


def _records(dtype: np.dtype, *fields: np.ndarray) -> np.ndarray:
    return np.asarray(np.rec.fromarrays(list(fields), dtype=dtype)).view(dtype)
