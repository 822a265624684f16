"""FGES = g(FRS, FSS). Every g obeys one law: it never falls as FRS grows, and never rises as FSS grows."""

from collections.abc import Callable

import numpy as np

from fsops.settings.scoring import Combine

# Scores are mostly below 1, where logarithms are negative and their ratio would rank backwards.
_LOG_SCALE = 1000


def rounded(scores: np.ndarray) -> np.ndarray:
    """Without the last digits, in which equal features differ by the order of their sums."""
    mantissa, exponent = np.frexp(np.round(scores, 13))
    return np.ldexp(mantissa.round(9), exponent)


def _ranks(scores: np.ndarray) -> np.ndarray:
    """From 1, smallest first. Ties share the best rank, and NaN stays NaN."""
    scores = rounded(scores)
    return np.where(np.isnan(scores), np.nan, np.searchsorted(np.sort(scores), scores) + 1)


# Each takes FRS above chance, FSS, and the floor of FSS. Without the floor, stable noise would win a ratio.
COMBINATIONS: dict[Combine, Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]] = {
    "difference": lambda frs, fss, _: frs - fss,
    "ratio": lambda frs, fss, floor: frs / np.maximum(fss, floor),
    "log_ratio": lambda frs, fss, floor: np.log1p(_LOG_SCALE * frs) / np.log1p(_LOG_SCALE * np.maximum(fss, floor)),
    "rank": lambda frs, fss, _: 1 / (_ranks(-frs) * _ranks(fss)),
}
