"""Features that score well and yet must not be trusted: label leaks, and relations that reversed or ended."""

from collections.abc import Iterable

import numpy as np

from fsops.models.label import Label
from fsops.profiles.matrix import Matrix, blocks
from fsops.selection.sample import Sample
from fsops.stats.contingency import contingency, degrees_of_freedom, entropy, mutual_information

# The share of the label's entropy that a leak explains. Honest features come nearer to a number's quantile classes.
_LEAK_SHARE = 0.9
_NUMERIC_LEAK_SHARE = 0.97
_LEAK_BINS = 20
_LEAK_ROWS = 50
_LEAK_ROWS_PER_CLASS = 10

# Stretches overlap by half, so that a change anywhere has one wholly on either side of it.
_STEPS = 16
_FEWEST_NEWEST_ROWS = 200
_TREND_BINS = 4
_LEVELS = 31
# Real features wander, and dropping those that do costs accuracy. These pass only what is clean and large.
# Shares are of the label's variance. _ONE_SHAPE is the share of a feature's signal that one pattern accounts for.
_REVERSED_CORRELATION = -0.8
_REVERSED_DEVIATIONS = 3
_REVERSED_SHARE = 0.03
_ONE_SHAPE = 0.92
_STRONG_SHARE = 0.08
_FEWEST_CLASS_ROWS = 3
_COLLAPSED_CHI_SQUARE = 22
_COLLAPSED_TO = 0.1


def find_leaks(matrix: Matrix, label: Label, stretches: Iterable[slice] = (slice(None),)) -> np.ndarray:
    """Per feature: whether it all but gives the label away on any of these stretches of rows."""
    codes, classes = matrix.codes(_LEAK_BINS, 255), label.classes
    shape = (len(label.names), int(codes.max()) + 1)
    needed = _NUMERIC_LEAK_SHARE if label.numeric else _LEAK_SHARE
    leaks = np.zeros(len(codes), bool)
    for rows in stretches:
        sizes = np.bincount(classes[rows], minlength=shape[0])
        # An honest feature can separate a handful of rows, or a few of the classes.
        if sizes.sum() < _LEAK_ROWS or (sizes < np.minimum(label.sizes, _LEAK_ROWS_PER_CLASS)).any():
            continue
        for block in blocks(len(codes), max(sizes.sum(), shape[0] * shape[1])):
            tables = contingency(codes[block, rows], classes[rows], shape)
            chance = degrees_of_freedom(tables) / (2 * sizes.sum())
            leaks[block] |= mutual_information(tables) - chance >= needed * entropy(sizes)
    return leaks


def find_unstable(sample: Sample) -> dict[str, str]:
    """The features whose relation to the label reversed or ended within the sample, each with its reason."""
    codes, classes = sample.matrix.codes(_TREND_BINS, _LEVELS), sample.label.classes
    shape = (len(sample.label.names), int(codes.max()) + 1)
    bounds = np.arange(_STEPS + 1) * len(classes) // _STEPS
    stretches = [*map(slice, bounds[:-3], bounds[2:-1]), newest_rows(sample)]
    if bounds[2] < _LEAK_ROWS_PER_CLASS:
        return {}
    found = {}
    for block in blocks(len(codes), max(bounds[2], len(stretches) * shape[0] * shape[1])):
        tables = np.stack([contingency(codes[block, rows], classes[rows], shape) for rows in stretches], axis=1)
        for name, reverses, collapses in zip(sample.names[block], *_changes(tables), strict=True):
            if reverses:
                found[name] = "unstable: its relation to the label has reversed"
            elif collapses:
                found[name] = "unstable: it was strong, and in the newest rows it says next to nothing"
    return found


def _changes(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(features, stretches, classes, codes) -> per feature, whether it reversed, and whether it collapsed."""
    per_class = tables[0].sum(axis=2)
    rows, outputs = per_class.sum(axis=1), np.maximum((per_class >= _FEWEST_CLASS_ROWS).sum(axis=1) - 1, 1)
    expected = per_class[:, :, None] * tables.sum(axis=2, keepdims=True) / rows[:, None, None]
    residuals = ((tables - expected) / np.sqrt(np.where(expected > 0, expected, 1))).reshape(*tables.shape[:2], -1)
    # A stretch's product with itself is its chi-square. With another's, it is the relation that the two share.
    shared = residuals @ residuals.transpose(0, 2, 1)
    chi_square, freedom = np.einsum("fii->fi", shared), _freedom(tables)
    signal = np.maximum(chi_square - freedom, 1)
    opposite = shared < _REVERSED_CORRELATION * np.sqrt(signal[:, :, None] * signal[:, None])
    certain = shared < -_REVERSED_DEVIATIONS * np.sqrt(np.maximum(chi_square[:, :, None], chi_square[:, None]))

    # A fault turns one pattern over or off. A real feature's pattern changes from stretch to stretch.
    one_shape = np.linalg.eigvalsh(shared)[:, -1] > _ONE_SHAPE * signal.sum(axis=1)
    large = shared < -_REVERSED_SHARE * np.sqrt(rows[:, None] * rows)

    at = np.arange(len(rows) - 2)  # stretches two apart touch without overlapping
    strength = shared[:, at, at + 2] / np.sqrt(rows[at] * rows[at + 2]) / np.maximum(outputs[at], outputs[at + 2])
    past, left = strength.max(axis=1), signal[:, -1] / rows[-1] / outputs[-1]
    # Any feature explains less where one class has become rare.
    mixed = 1 - ((per_class / rows[:, None]) ** 2).sum(axis=1)
    due = past * min(mixed[-1] / mixed.mean(), 1)
    collapsed = (past > _STRONG_SHARE) & (left < _COLLAPSED_TO * due) & (due * rows[-1] > _COLLAPSED_CHI_SQUARE)
    collapsed &= freedom[:, -1] > 0
    return (opposite & certain & large).any(axis=(1, 2)) & one_shape, collapsed & one_shape


def _freedom(tables: np.ndarray) -> np.ndarray:
    classes, codes = (np.count_nonzero(tables.sum(axis=axis), axis=-1) for axis in (-1, -2))
    return (classes - 1) * (codes - 1)


def newest_rows(sample: Sample) -> slice:
    """The last eighth of the rows, or the newest window where that is shorter."""
    rows = len(sample.times)
    window = rows - sample.times.searchsorted(sample.window_starts[-1])
    return slice(rows - min(-(-2 * rows // _STEPS), max(window, _FEWEST_NEWEST_ROWS)), rows)
