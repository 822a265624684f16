"""The label as classes. Unlabelled rows form one more group, after the last class."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import kind_of
from fsops.data.label import MAX_CLASSES, class_names
from fsops.data.spill import Rows
from fsops.data.values import Column, as_numbers, as_text, encode
from fsops.errors import InputError, SettingsError, did_you_mean
from fsops.profiles.edges import fit_edges
from fsops.profiles.rows import GroupedRows
from fsops.profiles.sorting import SortedNumbers
from fsops.settings.scoring import ScoringSettings

_MOST_NUMBERS_AS_CLASSES = 20
_QUANTILE_CLASSES = 5


@dataclass(frozen=True)
class Classes:
    """Of two classes, the second is the positive one."""

    names: tuple[str, ...] = ()
    # For a numeric label: where each class but the first begins.
    edges: tuple[float, ...] | None = None

    def codes(self, labels: Column) -> np.ndarray:
        """Each row's class, or len(names) for a row without a label."""
        unlabelled = len(self.names)
        if self.edges is not None:
            numbers = as_numbers(labels)[0]
            codes = np.searchsorted(self.edges, numbers, side="right")
            return np.where(np.isfinite(numbers), codes, unlabelled).astype(np.uint8)
        codes, levels = encode(labels)
        found = pc.index_in(class_names(levels), pa.array(self.names, levels.type))
        return found.fill_null(unlabelled).to_numpy().astype(np.uint8)[codes]

    def find(self, value: str | bool) -> int | None:
        """The class that a setting names, if these windows hold it."""
        name = str(value).strip().lower()
        spellings = (name, {"true": "1", "false": "0"}.get(name))
        return next((self.names.index(spelling) for spelling in spellings if spelling in self.names), None)


def fit_classes(windows: Sequence[Rows], label: str | None, settings: ScoringSettings) -> Classes:
    """The classes that the windows' rows hold, in the order of their values."""
    if label is None:
        return Classes()
    names: set[str] = set()
    for chunk in (chunk for rows in windows for chunk in rows):
        column = chunk.column(label)
        found = class_names(as_text(pc.unique(column))).drop_null()
        names.update(pc.unique(found)[: MAX_CLASSES + 1].to_pylist())
        many_numbers = kind_of(column.type) == "number" and len(names) > _MOST_NUMBERS_AS_CLASSES
        if names and (settings.label_kind == "numeric" or (settings.label_kind == "auto" and many_numbers)):
            return _quantile_classes(windows, label)
        if len(names) > MAX_CLASSES:
            raise InputError(
                f"The label {label!r} has over {MAX_CLASSES} classes. "
                "Set scoring.label_kind to numeric if it is a quantity, or group the classes."
            )
    return _ordered(sorted(names), settings.positive)


def _ordered(names: list[str], positive: str | bool | None) -> Classes:
    numbers, unreadable = as_numbers(pa.array(names, pa.string()))
    classes = Classes(tuple(names if unreadable else (names[at] for at in np.argsort(numbers))))
    if positive is None or len(names) != 2:
        return classes
    if (found := classes.find(positive)) is None:
        raise SettingsError(f"scoring.positive: No row is labelled {positive!r}. {did_you_mean(str(positive), names)}")
    return classes if found else Classes(classes.names[::-1])


def _quantile_classes(windows: Sequence[Rows], label: str) -> Classes:
    rows = group_rows(windows, None, Classes())
    with rows.orders, SortedNumbers(rows, [label]) as numbers:
        if unreadable := int(numbers.unreadable.sum()):
            raise InputError(
                f"The label {label!r} is numeric, but {unreadable:,} of its values are not numbers. "
                "Mend them, or set scoring.label_kind to classes."
            )
        (edges,) = fit_edges(numbers, _QUANTILE_CLASSES)
    inner = (f"{low:.10g} to <{high:.10g}" for low, high in pairwise(edges))
    return Classes((f"<{edges[0]:.10g}", *inner, f">={edges[-1]:.10g}") if edges else ("any",), edges)


def group_rows(windows: Sequence[Rows], label: str | None, classes: Classes) -> GroupedRows:
    grouped = GroupedRows(windows, len(classes.names) + 1)
    for window, rows in enumerate(windows):
        for chunk in rows:
            labels = pa.nulls(chunk.num_rows) if label is None else chunk.column(label)
            grouped.add(window, chunk, classes.codes(labels))
    return grouped
