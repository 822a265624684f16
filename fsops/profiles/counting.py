"""Rows in, profiles out. A feature's bins and counts depend on its own column alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from fsops.data.columns import Columns, Kind
from fsops.data.spill import Rows
from fsops.profiles.bins import Bins, CategoryBins, FeatureBins, NumberBins
from fsops.profiles.classes import Classes, fit_classes, group_rows
from fsops.profiles.edges import fit_edges
from fsops.profiles.levels import CountedLevels
from fsops.profiles.profile import Comparison, Profile
from fsops.profiles.rows import GroupedRows
from fsops.profiles.runs import LIMITS
from fsops.profiles.sorting import SortedNumbers
from fsops.settings.scoring import ScoringSettings
from fsops.stats.moments import Moments
from fsops.threads import thread_map

# Enough to spread the cost of each NumPy call over many columns, in 8 to 32 MB a thread.
_BLOCK_CELLS = 2**20
_FEWEST_FEATURES, _MOST_FEATURES = 2, 512
_THREADED_CELLS = 2**19


class _Counted(NamedTuple):
    """A block of features. Each array starts with the window axis, and ends with bins or features."""

    bins: Sequence[FeatureBins]
    counts: np.ndarray
    moments: Moments
    unreadable: np.ndarray
    outside: np.ndarray


def profile_pair(reference: Rows, current: Rows, columns: Columns, settings: ScoringSettings) -> Comparison:
    """Fit bins on both windows together, and count each under them. The reference may be empty."""
    windows = [reference, current]
    classes = fit_classes(windows, columns.label, settings)
    bins, (before, after) = _profile(windows, columns.features, columns.label, classes, settings.bins, {})
    return Comparison(bins, before, after)


def profile(rows: Rows, bins: Bins, label: str | None) -> Profile:
    """Count under bins that were fitted before."""
    if not any(chunk.num_rows for chunk in rows):
        return Profile.empty(bins)
    kinds: dict[str, Kind] = {
        name: "number" if number else "category" for name, number in zip(bins.features, bins.is_number, strict=True)
    }
    return _profile([rows], kinds, label, bins.classes, None, bins.features)[1][0]


def _profile(
    windows: Sequence[Rows],
    kinds: Mapping[str, Kind],
    label: str | None,
    classes: Classes,
    most_bins: int | None,
    given: Mapping[str, FeatureBins],
) -> tuple[Bins, list[Profile]]:
    rows = group_rows([[chunk for chunk in window if chunk.num_rows] for window in windows], label, classes)
    if not kinds:
        nothing = Bins({}, classes)
        return nothing, [replace(Profile.empty(nothing), rows=sizes) for sizes in rows.sizes]

    def count(names: list[str]) -> _Counted:
        fitted = [given[name] for name in names] if given else None
        if kinds[names[0]] == "number":
            return _count_numbers(rows, names, cast("list[NumberBins] | None", fitted), most_bins)
        return _count_categories(rows, names, cast("list[CategoryBins] | None", fitted))

    blocks = _blocks(kinds, rows.total)
    with rows.orders:
        parts = thread_map(count, blocks, worthwhile=rows.total * len(kinds) >= _THREADED_CELLS)

    names = [name for block in blocks for name in block]
    counted = Bins(dict(zip(names, (bins for part in parts for bins in part.bins), strict=True)), classes)
    bins = Bins({name: counted.features[name] for name in kinds}, classes)
    position = {name: at for at, name in enumerate(names)}
    features = np.array([position[name] for name in kinds])
    slots = bins.spread(counted.starts[features] - bins.starts) + np.arange(bins.sizes.sum())

    def join(pick: Callable[[_Counted], np.ndarray | Moments], order: np.ndarray) -> np.ndarray:
        return np.concatenate([pick(part) for part in parts], axis=-1).take(order, axis=-1)

    counts, moments = join(lambda part: part.counts, slots), Moments(*join(lambda part: part.moments, features))
    unreadable, outside = join(lambda part: part.unreadable, features), join(lambda part: part.outside, features)
    return bins, [
        Profile(rows.sizes[at], counts[at], moments.at(at), unreadable[at], outside[at]) for at in range(len(windows))
    ]


def _blocks(kinds: Mapping[str, Kind], rows: int) -> list[list[str]]:
    """Features of one kind together. Categories come first, as they are slower and so should not finish last."""
    width = min(max(_BLOCK_CELLS // rows, _FEWEST_FEATURES), _MOST_FEATURES)
    by_kind = ([name for name in kinds if kinds[name] == kind] for kind in ("category", "number"))
    return [names[start : start + width] for names in by_kind for start in range(0, len(names), width)]


def _count_numbers(
    rows: GroupedRows, names: list[str], bins: list[NumberBins] | None, most_bins: int | None
) -> _Counted:
    with SortedNumbers(rows, names) as numbers:
        moments = numbers.moments
        if bins is None:
            spans = zip(moments.low[0].min(axis=0).tolist(), moments.high[0].max(axis=0).tolist(), strict=True)
            bins = list(map(NumberBins.within, fit_edges(numbers, most_bins), spans))
        # Short lists of edges are padded with +inf, which gives empty bins that are dropped below.
        width = max(len(feature.edges) for feature in bins)
        edges = np.array([feature.edges + (np.inf,) * (width - len(feature.edges)) for feature in bins])
        low, high = np.array([feature.span for feature in bins]).T
        with np.errstate(over="ignore"):
            below = numbers.count_below(
                np.column_stack([np.maximum(low, LIMITS[0]), np.nextafter(high, np.inf), edges])
            )

    first, end, present = np.split(numbers.limits, 3, axis=-1)
    outside = (below[..., :1] - first + end - below[..., 1:2]).sum(axis=(1, 3))
    missing = rows.sizes[:, :, None, None] - present
    counts = np.concatenate([missing, first, np.diff(np.concatenate([first, below[..., 2:], end, present], -1))], -1)
    used = np.ones(counts.shape[-2:], bool)
    used[:, 3:-1] = np.isfinite(edges)
    return _Counted(bins, counts[..., used], moments, numbers.unreadable, outside)


def _count_categories(rows: GroupedRows, names: list[str], given: list[CategoryBins] | None) -> _Counted:
    with CountedLevels(rows, names) as levels:
        bins = given or levels.fit()
        counts = levels.count(bins)
    nothing = np.zeros((len(rows.sizes), len(names)), np.int64)
    moments = Moments.none(*rows.sizes.shape, len(names))
    return _Counted(bins, counts, moments, nothing, nothing)
