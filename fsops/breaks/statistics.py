"""Describes each feature of a window's rows: where its values lie, and which of them are common."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pandas.util import hash_array

from fsops.data.values import Column, as_text, encode

# All but the first eight are for numbers only. `low` and `high` are the sample's extremes.
STATISTICS = np.dtype(
    [
        ("missing", "f4"),  # a share of all rows. The other shares are of the values that are present
        ("present", "f4"),
        ("distinct", "f4"),
        ("stretches", "f4"),  # of consecutive rows with one value
        ("unlisted", "f4"),  # the share of the commonest value that is not listed
        ("run", "f4"),  # the share of all rows that lie in the longest stretch
        ("run_share", "f4"),  # the share of that stretch's value
        ("checksum", "f8"),  # equal for features that are equal in every row
        ("level", "f8"),
        ("spread", "f8"),
        ("mean", "f8"),  # this and `deviation` are of all rows, where those were counted
        ("deviation", "f8"),
        ("lower", "f8"),  # the 12.5% quantile
        ("upper", "f8"),  # the 87.5% quantile
        ("bottom", "f8"),  # the 5% quantile
        ("top", "f8"),  # the 95% quantile
        *((name, "f8") for name in ("least", "low", "next_low", "tail_low")),
        *((name, "f8") for name in ("greatest", "high", "next_high", "tail_high")),
        ("low_share", "f4"),
        ("high_share", "f4"),
        ("decimals", "f4"),  # that a sixth of its distinct values need
        ("most_decimals", "f4"),
        ("fractions", "f4"),  # the share of values that are not whole
        ("spacing", "f8"),  # the usual distance between neighbouring values, if enough of them are repeated
    ]
)
# These are in the feature's own unit, and together tell where its values lie.
POSITIONS = ("level", "spread", "lower", "upper")
# A key is a hash of the feature's name and the value, by which windows are matched.
VALUES = np.dtype([("feature", "i4"), ("key", "u8"), ("share", "f4")])
TERMS = np.dtype([("feature", "i4"), ("key", "u8")])

# Stands for infinity, so that differences stay defined.
HUGE = 1e100
TAIL_ROWS = 5
MOST_DECIMALS = 4  # stands for any more as well
_LISTED_NUMBERS, _LISTED_LEVELS, _LEVELS_WITH_TERMS = 8, 200, 6
_SPACED_ROWS = 12
_GRID = np.linspace(0.05, 0.95, 13)


class Description(NamedTuple):
    statistics: np.ndarray
    values: np.ndarray
    value_texts: list[str]
    terms: np.ndarray
    term_rows: np.ndarray  # (terms, rows), NaN where the value is missing
    groupings: Mapping[int, np.ndarray] = {}  # by position, the terms that stand for all levels: each row's level
    level_keys: np.ndarray = np.zeros(0, np.uint64)  # of those levels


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
    # An infinity is one of the common values, but says nothing of where the others lie.
    below, above = low_count * (at(0) == -HUGE), high_count * (at(present) == HUGE)
    grid = np.array([at(below + (share * (present - below - above)).astype(int)) for share in _GRID])
    distance = np.where(np.abs(matrix) < HUGE, np.abs(matrix - grid[len(grid) // 2][:, None]), 0)

    statistics = np.zeros(features, STATISTICS)
    statistics["missing"], statistics["present"] = 1 - present / max(rows, 1), present
    statistics["distinct"] = np.bincount(owner, minlength=features)
    statistics["stretches"] = 1 + (np.abs(np.diff(matrix)) > 0).sum(axis=1)
    statistics["run"], statistics["run_share"] = _longest_run(matrix, ~is_missing)
    statistics["checksum"] = _checksums(np.where(is_missing, np.pi, matrix))
    statistics["mean"] = statistics["deviation"] = np.nan
    statistics["level"], statistics["lower"], statistics["upper"] = grid.mean(axis=0), grid[1], grid[-2]
    statistics["bottom"], statistics["top"] = grid[0], grid[-1]
    # Square roots damp outliers. Leaving out the median gives a sparse feature the spread of its events.
    statistics["spread"] = (np.sqrt(distance).sum(axis=1) / (distance > 0).sum(axis=1).clip(1)) ** 2
    statistics["least"] = statistics["low"] = at(0)
    statistics["greatest"] = statistics["high"] = at(present)
    statistics["next_low"], statistics["next_high"] = at(low_count), at(present - high_count - 1)
    statistics["tail_low"], statistics["tail_high"] = at(TAIL_ROWS - 1), at(present - TAIL_ROWS)
    statistics["low_share"], statistics["high_share"] = low_count / present.clip(1), high_count / present.clip(1)

    first = np.searchsorted(owner, np.arange(features))
    some = (first + _GRID[:, None] * statistics["distinct"]).astype(int)
    decimals = np.sort(decimals_of(ordered[np.arange(features), np.append(start, 0)[some]]), axis=0)
    statistics["decimals"], statistics["most_decimals"] = decimals[-2], decimals[-1]

    statistics["fractions"] = np.count_nonzero(np.abs(matrix - np.rint(matrix)) > 0, axis=1) / present.clip(1)

    # Two neighbours that are both common show that no value lies between them.
    weights = np.where(is_last, 0, np.minimum(counts, np.roll(counts, -1)) - 1)
    gaps = np.log(np.diff(ordered[owner, start], append=0), where=weights > 0, out=np.zeros(len(owner)))
    total = np.bincount(owner, weights, features)
    statistics["spacing"] = np.exp(np.bincount(owner, weights * gaps, features) / total.clip(1))
    statistics["spacing"][total < _SPACED_ROWS] = np.nan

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


def describe_categories(names: list[str], first: int, columns: Sequence[Column], rows: int) -> Description:
    """Of all the columns at once. `first` is the position of the first one among the summary's features."""
    encoded = [encode(column) for column in columns]
    sizes = np.array([len(own) for _, own in encoded], np.intp)
    text_codes, spelled = encode(pa.concat_arrays([pa.nulls(0, pa.large_string()), *(own for _, own in encoded)]))
    # A level is a pair of a feature and a text. Levels are numbered in the order of their features.
    pairs, merged = np.unique(np.arange(len(names)).repeat(sizes) * len(spelled) + text_codes, return_inverse=True)
    owner, text_codes = np.divmod(pairs, max(len(spelled), 1))
    codes = np.array([own for own, _ in encoded], np.intp).reshape(len(names), rows)
    codes = merged[codes + (sizes.cumsum() - sizes)[:, None]]
    is_level = spelled.is_valid().to_numpy(zero_copy_only=False)[text_codes]
    is_present, counts = is_level[codes], np.bincount(codes.ravel(), minlength=len(pairs)) * is_level
    present = is_present.sum(axis=1)

    texts = spelled.fill_null("").to_numpy(zero_copy_only=False)
    name_keys = hash_array(np.array(names, object)) + hash_array(np.array(["="], object))
    keys, shares = hash_array(texts, categorize=False)[text_codes] ^ name_keys[owner], counts / present[owner].clip(1)
    by_count = np.lexsort((keys, -counts, owner))
    place = np.arange(len(owner)) - np.searchsorted(owner, owner)
    is_listed = (place < _LISTED_LEVELS) & (counts[by_count] > 1)
    listed, rest, common = by_count[is_listed], by_count[~is_listed], by_count[is_listed & (place < _LEVELS_WITH_TERMS)]

    statistics = np.full(len(names), np.nan, STATISTICS)
    statistics["missing"], statistics["present"] = 1 - present / max(rows, 1), present
    statistics["distinct"], statistics["unlisted"] = np.bincount(owner, counts > 0, len(names)), 0
    np.maximum.at(statistics["unlisted"], owner[rest], shares[rest])
    statistics["stretches"] = [
        1 + np.count_nonzero(np.diff(own[holds])) for own, holds in zip(codes, is_present, strict=True)
    ]
    statistics["run"], statistics["run_share"] = _longest_run(codes, is_present)
    statistics["checksum"] = _checksums(text_codes[codes].astype(float))
    values = _records(VALUES, first + owner[listed], keys[listed], shares[listed])
    indicators = np.where(is_present[owner[common]], codes[owner[common]] == common[:, None], np.float32("nan"))
    # No one of many levels goes closely with anything, though together they may.
    (many,) = np.nonzero((statistics["distinct"] > _LEVELS_WITH_TERMS) & (statistics["missing"] < 0.5))
    owners = np.concatenate([owner[common], many])
    order = np.argsort(owners, kind="stable")
    terms = _records(TERMS, first + owners, np.concatenate([keys[common], name_keys[many]]))[order]
    term_rows = np.vstack([indicators, np.full((len(many), rows), np.nan, np.float32)])[order]
    groupings = {at: codes[owners[old]] for at, old in enumerate(order.tolist()) if old >= len(common)}
    return Description(statistics, values, texts[text_codes[listed]].tolist(), terms, term_rows, groupings, keys)


def _longest_run(values: np.ndarray, is_present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of (features, rows): the share of rows in its longest stretch of one value, and that value's share."""
    features, rows = values.shape
    if not rows:
        return np.zeros(features), np.zeros(features)
    starts = np.ones(values.shape, bool)
    starts[:, 1:] = (values[:, 1:] != values[:, :-1]) | ~is_present[:, 1:]
    position = np.arange(rows, dtype=np.int32)
    lengths = position - np.maximum.accumulate(starts * position, axis=1)
    value = np.take_along_axis(values, lengths.argmax(axis=1, keepdims=True), axis=1)
    return (lengths.max(axis=1) + 1) / rows, (values == value).sum(axis=1) / is_present.sum(axis=1).clip(1)


def _checksums(values: np.ndarray) -> np.ndarray:
    """Of each row of floats. They are summed as integers, in which no huge value hides the others."""
    bits = values.view(np.uint64)
    factors = np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64)
    return ((bits ^ (bits >> np.uint64(32))) * factors).sum(axis=1) >> np.uint64(12)


def decimals_of(values: np.ndarray) -> np.ndarray:
    """How many each value needs, also if it was stored as float32."""
    needed = np.zeros(values.shape)
    with np.errstate(over="ignore"):
        for decimals in range(MOST_DECIMALS):
            rounded = values.round(decimals)
            single = rounded.astype(np.float32).astype(float)
            # An export may have cut the float32 short, which turns 1090.06 into 1090.0601.
            is_single = (single == values) | (single.round(MOST_DECIMALS) == values)
            needed += ~(np.isclose(rounded, values, rtol=1e-12, atol=0) | is_single)
    return needed


def _records(dtype: np.dtype, *fields: np.ndarray) -> np.ndarray:
    return np.asarray(np.rec.fromarrays(list(fields), dtype=dtype)).view(dtype)
