"""The change of mean and variance within each class."""

import numpy as np

from fsops.profiles.profile import Comparison, Profile
from fsops.scoring.shifts import ShiftScore, over_classes
from fsops.scoring.shifts.moments import moment_change
from fsops.settings.scoring import ScoringSettings
from fsops.stats.moments import Moments

NEEDS_LABELS = True


def measure(comparison: Comparison, settings: ScoringSettings) -> ShiftScore:
    """`moments` within each class, weighted."""

    def per_class(side: Profile) -> tuple[np.ndarray, Moments]:
        return side.counts[comparison.shared_classes], side.moments.at(comparison.shared_classes)

    scores = moment_change(per_class(comparison.reference), per_class(comparison.current), comparison.bins, settings)
    return over_classes(scores, comparison, settings)
