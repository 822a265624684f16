"""A comparison's counts, cut down to what the charts of a feature show."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from fsops.alerts.figures import Details
from fsops.profiles.bins import MISSING, RARE, CategoryBins, FeatureBins, NumberBins
from fsops.profiles.profile import Comparison

# These bound the size of the page, however many levels and classes the data has.
_MOST_LEVELS = 20
_LONGEST_NAME = 80
MOST_CLASSES = 10


def count_data(comparison: Comparison, features: Iterable[str], quoted: Iterable[Details] = ()) -> dict[str, Any]:
    """The levels and the class that an alert has `quoted` are always shown, and that class comes first."""
    details = list(quoted)
    values = {value for each in details for value in each.get("values", ())[:_MOST_LEVELS]}
    of_class = next((each for each in details if "label" in each), Details())
    classes, names = _shown_classes(comparison, of_class), comparison.bins.classes.names
    groups = np.eye(len(names) + 1, dtype=int)  # the classes, then the unlabelled rows
    labelled = [name in of_class.get("among", names) for name in names] + [False]
    # Which groups each series adds up. The series are all rows, the labelled rows, and each class shown.
    series = np.array([groups.sum(axis=0), labelled, *groups[classes]])[: 2 + len(classes) if classes else 1]

    def table(place: slice) -> np.ndarray:
        """(side, series, bin)."""
        return np.array([series @ side.counts[:, place] for side in comparison.sides])

    bins = comparison.bins
    return {
        "classes": [short(names[at]) for at in classes],
        "features": [
            [name, _feature(bins.features[name], table(bins.places[name]), values)]
            for name in features
            if name in bins.features
        ],
    }


def class_mix(comparison: Comparison, earlier: Comparison | None = None) -> dict[str, Any]:
    """Each side's labelled rows by class. The current window of `earlier` takes the place of the reference."""
    first = (earlier.bins, earlier.current) if earlier else (comparison.bins, comparison.reference)
    sides = [
        dict(zip(bins.classes.names, side.rows[:-1].tolist(), strict=True))
        for bins, side in (first, (comparison.bins, comparison.current))
    ]
    names = list(sides[0] | sides[1])
    return {"names": list(map(short, names)), "rows": [[side.get(name, 0) for name in names] for side in sides]}


def class_position(comparison: Comparison, details: Details) -> int | None:
    classes = comparison.bins.classes
    if classes.edges and details.get("quantile", len(classes.names)) < len(classes.names):
        return details["quantile"]
    return classes.names.index(details["label"]) if details.get("label") in classes.names else None


def short(name: str) -> str:
    """Long values often share their start, so the end is kept too."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def _shown_classes(comparison: Comparison, quoted: Details) -> list[int]:
    """Led by the quoted class, the positive one, the highest numbers, or else the most frequent class."""
    sizes = comparison.class_sizes.sum(axis=0)
    by_position = comparison.bins.classes.edges or len(sizes) == 2
    order: list[int] = (np.arange(len(sizes))[::-1] if by_position else np.argsort(-sizes, kind="stable")).tolist()
    first = class_position(comparison, quoted)
    return sorted(order, key=lambda at: at != first)[: 1 if len(sizes) == 2 else MOST_CLASSES]


def _feature(bins: FeatureBins, counts: np.ndarray, quoted: Collection[str]) -> dict[str, Any]:
    names, order = bins.names(), list(range(MISSING + 1, bins.size))
    if isinstance(bins, CategoryBins):
        # By the larger of its two shares, so that a level which came or went is among those shown.
        shares = (counts[:, 0] / np.maximum(counts[:, 0].sum(axis=1, keepdims=True), 1)).max(axis=0)
        levels = sorted(order[RARE:], key=lambda at: (names[at] not in quoted, -shares[at]))
        order = [*sorted(levels[:_MOST_LEVELS], key=lambda at: -shares[at]), RARE]
        if others := levels[_MOST_LEVELS:]:
            names[RARE] = "(other)"
            counts[..., RARE] += counts[..., others].sum(axis=-1)
    rows = counts[:, 0].sum(axis=0).tolist()
    shown = [at for at in [*order, MISSING] if rows[at]]
    return {
        "names": [short(names[at]) for at in shown],
        "ordered": isinstance(bins, NumberBins),
        "counts": counts[..., shown].tolist(),
    }
