"""Why a feature lacks a score, or ranks last in spite of one."""

from typing import Literal

import numpy as np

from fsops.profiles.bins import RARE, Bins, CategoryBins
from fsops.profiles.profile import Comparison, Profile

Status = Literal[
    "ok",
    # The whole window:
    "no_reference",
    "no_labels",
    "awaiting_labels",
    "single_class",
    "insufficient_data",
    # One feature:
    "constant",
    "became_constant",
    "empty",
    "became_empty",
    "identifier",
    "no_spread",
    "type_changed",
    "added",
    "removed",
    "unsupported",
]
Problem = tuple[Status, str]

# These tell of no fault in the feature's own values.
OF_THE_WINDOW: tuple[Status, ...] = ("ok", "no_reference", "no_labels", "single_class", "insufficient_data")
# Only these compete on their scores, and only these may be selected.
COMPETING: tuple[Status, ...] = ("ok", "no_reference")
# Whatever the formulas give for these is meaningless.
WITHOUT_SCORES: tuple[Status, ...] = ("identifier", "empty", "type_changed", "added", "removed")
# Not even given the last rank.
UNRANKED: tuple[Status, ...] = ("empty", "unsupported")

NO_REFERENCE: Problem = ("no_reference", "no reference yet, so only relevance is scored")
NO_SPREAD: Problem = ("no_spread", "the reference has no spread to measure the change against")
AWAITING_LABELS: Problem = ("awaiting_labels", "the labels are not due yet, so the features are scored on drift alone")


def label_problem(comparison: Comparison, min_class_rows: int) -> Problem | None:
    """What keeps the label from being scored, if anything does."""
    names, reference, current = comparison.bins.classes.names, comparison.reference, comparison.current
    sides = {"the current window": current} | ({"the reference": reference} if reference.total_rows else {})
    for where, side in sides.items():
        held = np.flatnonzero(side.rows[:-1])
        if not len(held):
            return "no_labels", f"no row of {where} has a label, so only drift is scored"
        if len(held) == 1:
            return "single_class", f"every label of {where} is {names[held[0]]!r}, so only drift is scored"
    totals = (reference.rows + current.rows)[:-1]
    usable = comparison.shared_classes if reference.total_rows else np.flatnonzero(totals)
    if len(usable) < 2:
        return "single_class", "the windows have fewer than two classes in common, so only drift is scored"
    second = usable[np.argsort(totals[usable])[-2]]
    if totals[second] < min_class_rows:
        return "insufficient_data", (
            f"too few rows of class {names[second]!r}: {totals[second]}, where {min_class_rows} are needed. "
            "Use longer windows"
        )
    return None


def feature_problems(comparison: Comparison) -> dict[int, Problem]:
    """By position, the features whose own values are at fault. Of several faults, the one listed last is told."""
    bins, reference, current = comparison.bins, comparison.reference, comparison.current
    both = reference + current
    identifier = [isinstance(feature, CategoryBins) and feature.identifier for feature in bins.features.values()]
    checks: list[tuple[np.ndarray, Problem]] = [
        (is_constant(current, bins), ("became_constant", "one value throughout the current window")),
        (is_constant(both, bins), ("constant", "one value throughout")),
        (_empty(current, bins), ("became_empty", "stopped being filled")),
        (_empty(both, bins), ("empty", "no values at all")),
        (np.array(identifier), ("identifier", "nearly every row has a value of its own")),
    ]
    problems = {int(at): finding for holds, finding in checks for at in np.flatnonzero(holds)}
    for at in np.flatnonzero(both.unreadable):
        where, count = ("current window", current.unreadable[at])
        if not count:
            where, count = "reference", reference.unreadable[at]
        problems[int(at)] = "type_changed", f"a column of numbers, but {count:,} values in the {where} are unreadable"
    return problems


def _empty(side: Profile, bins: Bins) -> np.ndarray:
    return side.marginal[bins.starts] == side.total_rows


def is_constant(side: Profile, bins: Bins) -> np.ndarray:
    one_bin = bins.total(side.marginal > 0) == 1
    one_value = np.where(bins.is_number, side.overall.low >= side.overall.high, side.marginal[bins.starts + RARE] == 0)
    return one_bin & one_value
