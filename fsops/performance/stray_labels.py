"""Labels that are none of the model's classes, such as one -1 among 0 and 1. A few must not change the metric."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fsops.data.values import as_numbers
from fsops.models.label import Label
from fsops.performance.reading import holds_classes, names_of

_MOST_STRAYS = 0.02  # of the labelled rows
_FEWEST_OF_A_CLASS = 5


def stray_classes(label: Label, output: pa.Table | None, classes: Sequence[object] | None) -> list[str]:
    """`output` holds the predictions, and `classes` are those of its columns, if known. The own model has neither."""
    if label.numeric or len(label.names) <= 2:
        return []
    sizes = dict(zip(label.names, label.sizes.tolist(), strict=False))
    commonest = sorted(sizes, key=lambda name: (-sizes[name], name))
    if output is not None and output.num_columns > 1:
        given = names_of(pa.array(list(classes))) if classes else []
        known = given if len(sizes.keys() & given) > 1 else commonest[: output.num_columns]
    elif output is not None and are_chances(output, label):
        known = _pair(label)
    elif output is None or holds_classes(output.column(0), label.names):
        known = [name for name in sizes if sizes[name] >= _FEWEST_OF_A_CLASS]
        known = list({*known, *([] if output is None else names_of(output.column(0).unique()))})
        known = known if len(known) == 2 else commonest
    else:
        return []
    strays = [name for name in sizes if name not in known]
    return strays if sum(sizes[name] for name in strays) <= _MOST_STRAYS * sum(sizes.values()) else []


def are_chances(output: pa.Table, label: Label) -> bool:
    """Whether one column gives the chance of a class. Expected counts and shares may lie between 0 and 1 too."""
    numbers, unreadable = as_numbers(output.column(0))
    numbers = numbers[np.isfinite(numbers)]
    if unreadable or not (numbers % 1).any() or np.mean((numbers < 0) | (numbers > 1)) > _MOST_STRAYS:
        return False
    values, is_other = as_numbers(pa.array(label.names))[0], ~np.isin(label.names, _pair(label))
    return bool(label.sizes[: len(values)][is_other & (values >= 0) & (values <= 2)].sum() < _FEWEST_OF_A_CLASS)


def _pair(label: Label) -> list[str]:
    if {"0", "1"} <= set(label.names):
        return ["0", "1"]
    return [label.names[at] for at in np.argsort(-label.sizes[: len(label.names)], kind="stable")[:2]]
