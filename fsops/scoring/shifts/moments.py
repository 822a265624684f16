"""The change of a feature's mean and variance."""

import numpy as np

from fsops.profiles.bins import Bins
from fsops.profiles.profile import Comparison
from fsops.scoring.shifts import ShiftScore
from fsops.settings.scoring import ScoringSettings
from fsops.stats.moments import Moments

NEEDS_LABELS = False
_MEAN_ABSOLUTE_NORMAL = np.sqrt(2 / np.pi)


def measure(comparison: Comparison, settings: ScoringSettings) -> ShiftScore:
    """The relative changes of mean and variance, weighted. NaN where a reference without spread moved."""
    before, after = ((side.marginal, side.overall) for side in (comparison.reference, comparison.current))
    return moment_change(before, after, comparison.bins, settings)


def moment_change(
    before: tuple[np.ndarray, Moments], after: tuple[np.ndarray, Moments], bins: Bins, settings: ScoringSettings
) -> ShiftScore:
    """Each side is its counts and its moments. A category's are those of its levels' indicators."""
    numbers = _relative_change(*((*side.mean_and_variance(), side.n) for _, side in (before, after)), settings=settings)
    if bins.is_number.all():
        return numbers

    old, new = (counts * bins.is_present for counts, _ in (before, after))
    old_rows, new_rows = bins.spread(bins.total(old)), bins.spread(bins.total(new))
    # A level that is new gets half a row, or it would leave the whole feature without a score.
    old_share, new_share = np.where((old == 0) & (new > 0), 0.5, old) / old_rows, new / new_rows
    per_level = _relative_change(
        (old_share, old_share * (1 - old_share), old_rows), (new_share, new_share * (1 - new_share), new_rows),
        settings=settings,
    )  # fmt: skip
    weight = (old + new) / (old_rows + new_rows)
    score, floor = (bins.total(np.where(weight == 0, 0, weight * values)) for values in per_level)
    return ShiftScore(np.where(bins.is_number, numbers.score, score), np.where(bins.is_number, numbers.floor, floor))


def _relative_change(*sides: tuple[np.ndarray, np.ndarray, np.ndarray], settings: ScoringSettings) -> ShiftScore:
    """Each side is (mean, variance, rows)."""
    (v1, u1, n1), (v2, u2, n2) = sides
    deviation = np.sqrt(u1)
    # A mean that cannot be told from 0 cannot serve as the scale.
    scale = np.where(np.abs(v1) > 3 * deviation / np.sqrt(n1), np.abs(v1), deviation)
    score = settings.mean_weight * np.abs(v2 - v1) / scale + settings.variance_weight * np.abs(u2 - u1) / u1
    score = np.where(u1 == 0, np.where((v1 == v2) & (u2 == 0), 0.0, np.nan), score)
    # The floor takes the values for normal, whose variance has a relative standard error of sqrt(2 / n).
    spread = settings.mean_weight * np.where(u1 > 0, deviation / scale, 0) + settings.variance_weight * np.sqrt(2)
    return ShiftScore(score, _MEAN_ABSOLUTE_NORMAL * np.sqrt(1 / n1 + 1 / n2) * spread)
