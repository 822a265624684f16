"""FSS: how far a feature moved between the windows. 0 is no move, and NaN is not measured.

Each name in `fsops.settings.scoring.Shift` is a module here that meets `ShiftMeasure`.
"""

from importlib import import_module
from typing import NamedTuple, Protocol

import numpy as np

from fsops.profiles.profile import Comparison
from fsops.settings.scoring import ScoringSettings


class ShiftScore(NamedTuple):
    """Per feature: a shift, and its floor, which is what sampling alone is expected to give."""

    score: np.ndarray
    floor: np.ndarray


class ShiftMeasure(Protocol):
    NEEDS_LABELS: bool

    def measure(self, comparison: Comparison, settings: ScoringSettings, /) -> ShiftScore: ...


def shift_measure(name: str) -> ShiftMeasure:
    return import_module(f"{__name__}.{name}")


def over_classes(scores: ShiftScore, comparison: Comparison, settings: ScoringSettings) -> ShiftScore:
    shared = comparison.shared_classes
    given = {comparison.bins.classes.find(name): weight for name, weight in (settings.class_weights or {}).items()}
    weights = np.array([[given.get(at, 1 / len(shared))] for at in shared])
    score, floor = (np.where(weights > 0, weights * per_class, 0).sum(axis=0) for per_class in scores)
    return ShiftScore(score, floor)
