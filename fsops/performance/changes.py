"""The features that have changed since the earlier rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from scipy.special import chdtri

from fsops.breaks.signs import Break
from fsops.data.columns import Columns, Kind
from fsops.data.sampling import Sample
from fsops.data.spill import chunks
from fsops.profiles.counting import profile_pair
from fsops.scoring.shifts.kl import psi
from fsops.settings.scoring import ScoringSettings

_FALSE_MOVES = 0.001


@dataclass(frozen=True)
class Changes:
    breaks: Mapping[str, Break] = field(default_factory=dict)
    """By feature. The estimate takes one that is only suspected for real if it would cost `min_cost`."""
    moved: Collection[str] = ()
    lasting: Collection[str] = ()
    """The breaks that earlier windows have shown to be faults, and neither a season nor rows of another kind."""

    @classmethod
    def of(cls, breaks: Sequence[Break], moved: Collection[str]) -> Self:
        """Of several breaks in one feature, the most severe counts."""
        in_order = sorted(breaks, key=lambda each: each.severity)
        return cls({each.feature: each for each in in_order if each.feature}, moved)


def moved_features(earlier: Sample, current: Sample, kinds: dict[str, Kind], least_psi: float) -> list[str]:
    """Those whose PSI is at least `least_psi`, and more than sampling gives."""
    if not len(earlier) or not len(current):
        return []
    comparison = profile_pair(chunks(earlier.rows), chunks(current.rows), Columns(kinds), ScoringSettings())
    filled = comparison.bins.total(comparison.reference.marginal + comparison.current.marginal > 0)
    noise = chdtri((filled - 1).clip(1), _FALSE_MOVES) * (1 / len(earlier) + 1 / len(current))
    has_moved = psi(comparison) >= noise.clip(least_psi)
    return [name for name, moved in zip(comparison.bins.features, has_moved, strict=True) if moved]
