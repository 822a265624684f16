"""What a monitor's earlier estimates and realised scores say about the next estimate."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Self

import numpy as np

from fsops.performance.result import Performance

_REMEMBERED_ERRORS, _USUAL_WINDOWS, _FEWEST_WINDOWS = 16, 8, 3
# Before any is known, scores are taken to return this share of the way to their usual level. That counts as so many
# windows whose estimates were a usual error away from that level.
_PRIOR_RETURN, _PRIOR_WINDOWS = 0.25, 8


@dataclass(frozen=True)
class TrackRecord:
    errors: Sequence[float] = ()
    """The recent estimates less what was realised."""
    usual: float | None = None
    """The median of the recent realised scores."""
    shrinkage: float = 0
    """The share of the way from an estimate to the usual score at which the realised one has tended to lie."""

    @classmethod
    def of(cls, series: Sequence[Performance], metric: str | None, version: str | None) -> Self:
        """`series` is in time order. An error in a fault's cost says nothing about other windows."""
        sound = [each for each in series if each.metric == metric and each.realised is not None and not _priced(each)]
        errors = [each.estimated - (each.realised or 0) for each in sound if each.estimated is not None]
        own = [each for each in sound if each.model_version == version]
        scores = [each.realised or 0 for each in own]
        gaps = [
            (median(scores[:at][-_USUAL_WINDOWS:]) - each.estimated, scores[at] - each.estimated)
            for at, each in enumerate(own)
            if at and each.estimated is not None
        ][-_REMEMBERED_ERRORS:]
        if len(scores) < _FEWEST_WINDOWS or not any(offered for offered, _ in gaps):
            return cls(errors[-_REMEMBERED_ERRORS:])
        offered, needed = np.transpose(gaps)
        ridge = _PRIOR_WINDOWS * np.mean(needed**2)
        slope = (offered @ needed + ridge * _PRIOR_RETURN) / (offered @ offered + ridge)
        return cls(errors[-_REMEMBERED_ERRORS:], median(scores[-_USUAL_WINDOWS:]), float(np.clip(slope, 0, 1)))

    def correction(self, estimate: float) -> float:
        """Of an estimate for rows with no fault. It is at most a usual error, so a large change stays large."""
        if self.usual is None:
            return 0
        most = np.sqrt(np.mean(np.square(self.errors)))
        return float(np.clip(self.shrinkage * (self.usual - estimate), -most, most))


def _priced(found: Performance) -> bool:
    """Whether a fault has lowered the score or its estimate."""
    if found.is_harmed or found.estimated is None:
        return found.is_harmed
    return bool(found.broken) and (found.reference or 0) - found.estimated > (found.min_cost or 0)
