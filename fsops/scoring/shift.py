"""FSS: how far a feature moved between the windows. 0 is no move, and NaN is not measured."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fsops.profiles.bins import Bins
from fsops.profiles.profile import Comparison, Profile
from fsops.scoring.relevance import class_shares, class_totals, mutual_info
from fsops.settings.scoring import ScoringSettings, Shift
from fsops.stats.moments import Moments

_MEAN_ABSOLUTE_NORMAL = np.sqrt(2 / np.pi)


class Moved(NamedTuple):
    """Per feature: a shift, and its floor, which is what sampling alone is expected to give."""

    score: np.ndarray
    floor: np.ndarray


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


def _kl(before: np.ndarray, after: np.ndarray, bins: Bins) -> Moved:
    p, q = smoothed_shares(before, after, bins)
    freedom = np.maximum(bins.total(before + after > 0) - 1, 1)
    floor = freedom / 2 * (1 / bins.total(before) + 1 / bins.total(after))
    return Moved(np.maximum(bins.total(p * np.log(p / q)), 0), floor)


def kl(comparison: Comparison, _: ScoringSettings) -> Moved:
    """KL(reference || current) of the feature's own distribution, missing values included."""
    return _kl(comparison.reference.marginal, comparison.current.marginal, comparison.bins)


def conditional_kl(comparison: Comparison, settings: ScoringSettings) -> Moved:
    """`kl` within each class, weighted."""
    return _over_classes(_kl(*_shared_tables(comparison), comparison.bins), comparison, settings)


def moments(comparison: Comparison, settings: ScoringSettings) -> Moved:
    """The relative changes of mean and variance, weighted. NaN where a reference without spread moved."""
    before, after = ((side.marginal, side.overall) for side in (comparison.reference, comparison.current))
    return _moments(before, after, comparison.bins, settings)


def conditional_moments(comparison: Comparison, settings: ScoringSettings) -> Moved:
    """`moments` within each class, weighted."""

    def per_class(side: Profile) -> tuple[np.ndarray, Moments]:
        return side.counts[comparison.shared_classes], side.moments.at(comparison.shared_classes)

    moved = _moments(per_class(comparison.reference), per_class(comparison.current), comparison.bins, settings)
    return _over_classes(moved, comparison, settings)


def information_loss(comparison: Comparison, _: ScoringSettings) -> Moved:
    """Mutual information, less what shares fitted on one window still carry in the other. In nats."""
    bins, tables = comparison.bins, _shared_tables(comparison)
    sizes = [class_totals(table, bins) for table in tables]
    mix = (sizes[0] + sizes[1]) / (sizes[0] + sizes[1]).sum()
    # Under one class mix, so that a change of mix alone loses nothing.
    before, after = (table * (mix * size.sum() / size) for table, size in zip(tables, sizes, strict=True))

    def carried(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        return bins.total((test * np.log(class_shares(train, bins) / mix)).sum(axis=0)) / class_totals(test, bins).sum()

    both = tables[0] + tables[1]
    loss = mutual_info(both, bins) - (carried(before, after) + carried(after, before)) / 2
    freedom = np.maximum(bins.total(both.sum(axis=0) > 0) - 1, 1) * (len(both) - 1)
    return Moved(np.maximum(loss.round(15), 0), freedom / 4 * (1 / sizes[0].sum() + 1 / sizes[1].sum()))


SHIFTS: dict[Shift, Callable[[Comparison, ScoringSettings], Moved]] = {
    "information_loss": information_loss,
    "kl": kl,
    "conditional_kl": conditional_kl,
    "moments": moments,
    "conditional_moments": conditional_moments,
}
NEEDS_LABELS: set[Shift] = {"information_loss", "conditional_kl", "conditional_moments"}


def _shared_tables(comparison: Comparison) -> tuple[np.ndarray, np.ndarray]:
    return comparison.reference.counts[comparison.shared_classes], comparison.current.counts[comparison.shared_classes]


def _over_classes(moved: Moved, comparison: Comparison, settings: ScoringSettings) -> Moved:
    shared = comparison.shared_classes
    given = {comparison.bins.classes.find(name): weight for name, weight in (settings.class_weights or {}).items()}
    weights = np.array([[given.get(at, 1 / len(shared))] for at in shared])
    score, floor = (np.where(weights > 0, weights * per_class, 0).sum(axis=0) for per_class in moved)
    return Moved(score, floor)


def _moments(
    before: tuple[np.ndarray, Moments], after: tuple[np.ndarray, Moments], bins: Bins, settings: ScoringSettings
) -> Moved:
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
    return Moved(np.where(bins.is_number, numbers.score, score), np.where(bins.is_number, numbers.floor, floor))


def _relative_change(*sides: tuple[np.ndarray, np.ndarray, np.ndarray], settings: ScoringSettings) -> Moved:
    """Each side is (mean, variance, rows)."""
    (v1, u1, n1), (v2, u2, n2) = sides
    deviation = np.sqrt(u1)
    # A mean that cannot be told from 0 is no yardstick.
    scale = np.where(np.abs(v1) > 3 * deviation / np.sqrt(n1), np.abs(v1), deviation)
    score = settings.mean_weight * np.abs(v2 - v1) / scale + settings.variance_weight * np.abs(u2 - u1) / u1
    score = np.where(u1 == 0, np.where((v1 == v2) & (u2 == 0), 0.0, np.nan), score)
    # The floor takes the values for normal, whose variance has a relative standard error of sqrt(2 / n).
    spread = settings.mean_weight * np.where(u1 > 0, deviation / scale, 0) + settings.variance_weight * np.sqrt(2)
    return Moved(score, _MEAN_ABSOLUTE_NORMAL * np.sqrt(1 / n1 + 1 / n2) * spread)
