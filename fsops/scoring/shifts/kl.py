"""The Kullback-Leibler divergence of a feature's own distribution, and the PSI."""

import numpy as np

from fsops.profiles.bins import Bins
from fsops.profiles.profile import Comparison
from fsops.scoring.shifts import ShiftScore
from fsops.settings.scoring import ScoringSettings

NEEDS_LABELS = False


def smoothed_shares(before: np.ndarray, after: np.ndarray, bins: Bins) -> tuple[np.ndarray, np.ndarray]:
    """Both sides' shares per bin, with no bin empty on one side only. A bin that is empty on both has 1 on both.

    An empty bin gets half a row, or the rows expected there if those are fewer: a small window is not at fault
    for lacking a rare value.
    """
    shares = []
    for own, other in ((before, after), (after, before)):
        expected = other * bins.spread(bins.total(own) / bins.total(other))
        filled = np.where(own > 0, own, np.minimum(expected, 0.5))
        shares.append(np.where(filled > 0, filled / bins.spread(bins.total(filled)), 1.0))
    return shares[0], shares[1]


def psi(comparison: Comparison) -> np.ndarray:
    """The population stability index: KL in both directions, added."""
    before, after = smoothed_shares(comparison.reference.marginal, comparison.current.marginal, comparison.bins)
    return comparison.bins.total((after - before) * np.log(after / before))


def divergence(before: np.ndarray, after: np.ndarray, bins: Bins) -> ShiftScore:
    p, q = smoothed_shares(before, after, bins)
    freedom = np.maximum(bins.total(before + after > 0) - 1, 1)
    floor = freedom / 2 * (1 / bins.total(before) + 1 / bins.total(after))
    return ShiftScore(np.maximum(bins.total(p * np.log(p / q)), 0), floor)


def measure(comparison: Comparison, _: ScoringSettings) -> ShiftScore:
    """KL(reference || current) of the feature's own distribution, missing values included."""
    return divergence(comparison.reference.marginal, comparison.current.marginal, comparison.bins)
