"""The Kullback-Leibler divergence within each class."""

from fsops.profiles.profile import Comparison
from fsops.scoring.shifts import ShiftScore, over_classes
from fsops.scoring.shifts.kl import divergence
from fsops.settings.scoring import ScoringSettings

NEEDS_LABELS = True


def measure(comparison: Comparison, settings: ScoringSettings) -> ShiftScore:
    """`kl` within each class, weighted."""
    before, after = comparison.shared_tables
    return over_classes(divergence(before, after, comparison.bins), comparison, settings)
