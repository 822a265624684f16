"""Features that all but give the label away."""

from collections.abc import Iterable

import numpy as np

from fsops.models.label import Label
from fsops.profiles.matrix import Matrix, blocks
from fsops.stats.contingency import contingency, degrees_of_freedom, entropy, mutual_information

# The share of the label's entropy that a leak explains. Honest features come nearer to a number's classes.
_LEAK_SHARE, _NUMERIC_LEAK_SHARE = 0.9, 0.97
_LEAK_BINS = 20
_LEAK_ROWS = 50
_LEAK_ROWS_PER_CLASS = 10


def find_leaks(matrix: Matrix, label: Label, stretches: Iterable[slice] = (slice(None),)) -> np.ndarray:
    """Per feature: the share of the label's entropy that it explains on any of these stretches. 0 if it is no leak."""
    codes, classes = matrix.codes(_LEAK_BINS, 255), label.classes
    shape = (len(label.names), int(codes.max()) + 1)
    shares = np.zeros(len(codes))
    for rows in stretches:
        sizes = np.bincount(classes[rows], minlength=shape[0])
        # An honest feature can separate a handful of rows, or a few of the classes.
        if sizes.sum() < _LEAK_ROWS or (sizes < np.minimum(label.sizes, _LEAK_ROWS_PER_CLASS)).any():
            continue
        for block in blocks(len(codes), max(sizes.sum(), shape[0] * shape[1])):
            tables = contingency(codes[block, rows], classes[rows], shape)
            chance = degrees_of_freedom(tables) / (2 * sizes.sum())
            shares[block] = np.maximum(shares[block], (mutual_information(tables) - chance) / entropy(sizes))
    return shares * (shares >= (_NUMERIC_LEAK_SHARE if label.numeric else _LEAK_SHARE))
