"""Features that tell the label only together, as the halves of `a XOR b` do."""

import numpy as np

from fsops.profiles.matrix import Matrix
from fsops.stats.significance import p_value

_MOST_CLASSES = 5
_MOST_ROWS = 10_000


def pair_p_values(matrix: Matrix, classes: np.ndarray) -> np.ndarray:
    """Per feature: the chance that noise would give some pair as strong an interaction as this feature's strongest.

    Each feature is cut in two, and the product of each two is correlated with each class. That is one matrix product.
    """
    rows = np.unique(np.linspace(0, len(classes) - 1, _MOST_ROWS).astype(int))
    codes, classes = Matrix(matrix.values[:, rows], matrix.is_category).codes(2, 255), classes[rows]
    halves = (codes % 2).astype(np.float32)
    halves -= halves.mean(axis=1, keepdims=True)
    sizes = np.bincount(classes)
    tested = np.argsort(-sizes, kind="stable")[len(sizes) == 2 : _MOST_CLASSES]
    strongest, squares = np.zeros(len(codes)), halves**2
    for code in tested:
        residuals = ((classes == code) - sizes[code] / len(classes)).astype(np.float32)
        # The larger of two variances, so that a few rows of a rare class or a rare pair cannot look like evidence.
        variance = np.maximum((squares * residuals**2) @ squares.T, squares @ squares.T * residuals.var())
        statistics = ((halves * residuals) @ halves.T) ** 2 / (variance + 1e-9)
        np.fill_diagonal(statistics, 0)
        strongest = np.maximum(strongest, statistics.max(axis=1, initial=0))
    return np.minimum(p_value(strongest) * len(tested) * max(len(codes) * (len(codes) - 1) / 2, 1), 1)
