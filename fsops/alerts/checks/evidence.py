"""What one check measured, before any threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

# A past move counts only if sampling noise is an unlikely cause.
_BEYOND_NOISE = 0.05


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays with one entry a name. A check of the whole table has the one name None."""

    names: Sequence[str | None]
    p: np.ndarray
    effect: np.ndarray  # in the unit of the check's threshold, less what sampling noise adds
    distance: np.ndarray  # the effect on a scale where a move twice as far is twice as large
    weight: np.ndarray | float = 1.0  # of each test in the false alarms allowed, 1 on average
    explained: Sequence[str] = ()  # those that did move, but only as the class mix did

    @classmethod
    def of_table(cls, p: np.ndarray, effect: float) -> Self:
        return cls([None], np.ravel(p), np.array([max(effect, 0.0)]), np.array([abs(effect)]))

    @property
    def sure_distance(self) -> np.ndarray:
        return np.where(self.p < _BEYOND_NOISE, self.distance, 0.0)

    def align(self, values: np.ndarray, names: Sequence[str | None]) -> np.ndarray:
        """Values of this evidence in the order of other names, with NaN for those that it lacks."""
        position = {name: at for at, name in enumerate(self.names)}
        return np.append(values, np.nan)[[position.get(name, -1) for name in names]]
