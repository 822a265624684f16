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
    broken: Collection[str] = ()
    suspected: Collection[str] = ()
    """Costed as breaks. The estimate takes them for broken only if they would cost `min_cost`."""
    moved: Collection[str] = ()
    shuffled: Mapping[str, float] = field(default_factory=dict)
    """Of those that lost their agreement with the others, the share of rows that did."""

    @classmethod
    def of(cls, breaks: Sequence[Break], moved: Collection[str]) -> Self:
        broken = {each.feature for each in breaks if each.feature and each.certain}
        suspected = {each.feature for each in breaks if each.feature} - broken
        shuffled = {each.feature: each.share for each in breaks if each.feature and each.sign == "agreement"}
        return cls(broken, suspected, moved, shuffled)


def moved_features(earlier: Sample, current: Sample, kinds: dict[str, Kind], least_psi: float) -> list[str]:
    """Those whose PSI is at least `least_psi`, and more than sampling gives."""
    if not len(earlier) or not len(current):
        return []
    comparison = profile_pair(chunks(earlier.rows), chunks(current.rows), Columns(kinds), ScoringSettings())
    filled = comparison.bins.total(comparison.reference.marginal + comparison.current.marginal > 0)
    noise = chdtri((filled - 1).clip(1), _FALSE_MOVES) * (1 / len(earlier) + 1 / len(current))
    has_moved = psi(comparison) >= noise.clip(least_psi)
    return [name for name, moved in zip(comparison.bins.features, has_moved, strict=True) if moved]
