"""Labels that are none of the model's classes, such as one -1 among 0 and 1. A few must not change the metric."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from fsops.data.values import as_numbers
from fsops.models.label import Label
from fsops.performance.reading import class_ending, holds_classes, names_of
from fsops.profiles.classes import Classes

_MOST_STRAYS = 0.02  # of the labelled rows
_FEWEST_OF_A_CLASS = 5


def stray_classes(
    label: Label, output: pa.Table | None, classes: Sequence[object] | None, positive: object = None
) -> list[str]:
    """`output` holds the predictions, and `classes` are those of its columns, if known. The own model has neither."""
    if label.numeric or len(label.names) <= 2:
        return []
    sizes = dict(zip(label.names, label.sizes.tolist(), strict=False))
    common = {name for name in sizes if sizes[name] >= _FEWEST_OF_A_CLASS}
    if output is None:
        known = common if len(common) == 2 else set(sizes)
    elif output.num_columns > 1:
        known = _of_columns(output.column_names, classes, sizes)
    elif are_chances(output, label):
        known = _pair(label, as_numbers(output.column(0))[0], positive)
    elif holds_classes(output.column(0), label.names):
        # A model of many classes may well never predict a rare one.
        predicted = set(names_of(output.column(0).unique()))
        known = predicted if len(predicted) == 2 else predicted | common
    else:
        return []
    strays = [name for name in sizes if name not in known]
    is_few = sum(sizes[name] for name in strays) <= _MOST_STRAYS * sum(sizes.values())
    return strays if is_few and len(sizes) - len(strays) > 1 else []


def are_chances(output: pa.Table, label: Label) -> bool:
    """Whether one column gives the chance of a class. Expected counts and shares may lie between 0 and 1 too."""
    numbers, unreadable = as_numbers(output.column(0))
    numbers = numbers[np.isfinite(numbers)]
    if unreadable or not (numbers % 1).any() or np.mean((numbers < 0) | (numbers > 1)) > _MOST_STRAYS:
        return False
    values, sizes = as_numbers(pa.array(label.names))[0], label.sizes[: len(label.names)]
    is_zero_or_one = np.isin(values, (0, 1))
    is_other = ~is_zero_or_one if is_zero_or_one.sum() == 2 else sizes < np.sort(sizes)[-2]
    return bool(sizes[is_other & (values >= 0) & (values <= 2)].sum() < _FEWEST_OF_A_CLASS)


def _of_columns(columns: Sequence[str], classes: Sequence[object] | None, sizes: Mapping[str, int]) -> set[str]:
    """By their names, by their numbers from 0 or from 1, or else the commonest."""
    given = names_of(pa.array(list(classes))) if classes else [class_ending(each, list(sizes)) for each in columns]
    from_zero, from_one = (set(map(str, range(first, first + len(columns)))) for first in (0, 1))
    if set(given) in (from_zero, {None}) and "0" not in sizes and from_one <= sizes.keys():
        return from_one
    if len(named := sizes.keys() & (from_zero if set(given) == {None} else given)) > 1:
        return named
    return set(sorted(sizes, key=lambda name: (-sizes[name], name))[: len(columns)])


def _pair(label: Label, chances: np.ndarray, positive: object) -> set[str]:
    """The commonest class, and the positive one or else the one that the chances tell from it most clearly."""
    if {"0", "1"} <= set(label.names):
        return {"0", "1"}
    rows = label.known & np.isfinite(chances)
    sizes, totals = (np.bincount(label.classes[rows], each, len(label.names)) for each in (None, chances[rows]))
    commonest, means = sizes.argmax(), totals / sizes.clip(1)
    other = Classes(label.names).find(str(positive)) if positive is not None else None
    if other is None or other == commonest:
        other = int((np.abs(means - means[commonest]) * np.sqrt(sizes)).argmax())
    return {label.names[commonest], label.names[other]}
