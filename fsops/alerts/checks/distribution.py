"""The tests of a feature's own distribution, which the checks of missing values and of present ones share."""

from dataclasses import replace

import numpy as np

from fsops.alerts.checks.base import Change
from fsops.alerts.checks.evidence import Evidence
from fsops.profiles.bins import RARE, Bins
from fsops.profiles.profile import Comparison, Profile
from fsops.scoring.interaction import rank_of_bins
from fsops.scoring.shifts.kl import smoothed_shares
from fsops.stats.significance import TINY, bonferroni, chi_square, directed_chi_square, p_value, split_chi_square

# A feature that freezes or empties has stopped working, however little it did before. That counts as this PSI.
_DEAD = 0.1
# The class mix explains a move if it leaves less than this share of the PSI.
_UNEXPLAINED = 0.1
# The p-value and PSI of a move that the alert on the class mix mentions.
_SURE, _NOTABLE = 1e-4, 0.1
# To explain anything, the classes that both windows hold must have this share of the rows.
_FEWEST_MATCHED = 0.03
# Allowing for the class mix can only remove alerts, so weak evidence of a change is reason enough to.
_MIX_CHANGED = 0.01


def class_mix_p_value(change: Change) -> np.ndarray | None:
    """None unless both windows have labels."""
    sizes = change.comparison.class_sizes
    totals = sizes.sum(axis=1, keepdims=True)
    if not (change.is_comparable and totals.all()):
        return None
    overall = chi_square(sizes, sizes.sum(axis=0) * totals / totals.sum()).sum()
    p = p_value(overall, int(np.count_nonzero(sizes.sum(axis=0))) - 1)
    return bonferroni(p, bonferroni(*p_value(split_chi_square(sizes, totals)))) if sizes.shape[1] > 2 else p


def moves(change: Change) -> dict[str, Evidence]:
    """Of "missing" and of "values", less what a change of the class mix explains. Empty without two windows."""
    if not change.is_comparable:
        return {}
    comparison, bins, mix_p = change.comparison, change.comparison.bins, change.measured(class_mix_p_value)
    missing, values = _split_psi(np.array([side.marginal for side in comparison.sides], float), bins)
    if mix_p is not None and mix_p < _MIX_CHANGED and (matched := _under_one_mix(comparison)) is not None:
        left = _split_psi(matched, bins)
        missing, values = _unexplained(missing, left[0]), _unexplained(values, left[1])

    # The larger part gets the whole PSI, so that two parts below the threshold cannot hide a sum above it.
    whole, mostly_missing = missing.effect + values.effect, missing.effect > values.effect
    missing_effect = np.maximum(np.where(mostly_missing, whole, missing.effect), _DEAD * _stopped(comparison))
    values_effect = np.maximum(np.where(mostly_missing, values.effect, whole), _DEAD * frozen(comparison))
    return {"missing": replace(missing, effect=missing_effect), "values": replace(values, effect=values_effect)}


def _split_psi(counts: np.ndarray, bins: Bins) -> tuple[Evidence, Evidence]:
    """Of missing values, and of those present, from (2, bins) counts. Their effects add up to the PSI."""
    names, rows, absent = list(bins.features), bins.total(counts), counts[:, bins.starts]
    before, after = smoothed_shares(counts[0], counts[1], bins)
    psi = bins.total((after - before) * np.log(after / before))
    old, new = (share[bins.starts].clip(1e-12, 1 - 1e-12) for share in (before, after))
    missing_psi = (new - old) * np.log(new * (1 - old) / (old * (1 - new)))
    p_values, freedom = _values_test(counts * bins.is_present, bins)
    noise = (1 / rows).sum(axis=0)
    missing, values = (missing_psi - noise).clip(0), (psi - missing_psi - freedom * noise).clip(0)
    return (
        Evidence(names, p_value(split_chi_square(absent, rows)), missing, np.sqrt(missing)),
        Evidence(names, p_values, values, np.sqrt(values)),
    )


def _values_test(counts: np.ndarray, bins: Bins) -> tuple[np.ndarray, np.ndarray]:
    """Any difference between the bins, or for more power a move up or down. Also gives the degrees of freedom."""
    rows, pooled = bins.total(counts), counts.sum(axis=0)
    shares = rows / (rows.sum(axis=0) + TINY)
    freedom = (bins.total(pooled > 0) - 1).clip(0)
    overall = bins.total(chi_square(counts, pooled * bins.spread(shares)))
    rank, balance = rank_of_bins(pooled, bins), shares[0] * shares[1]
    squares = pooled * rank * rank
    trend = directed_chi_square(
        bins.total(counts[1] * rank),
        balance * bins.total(squares),
        balance * (shares[0] - shares[1]) * bins.total(squares * rank),
    )
    return bonferroni(p_value(overall, freedom), p_value(np.minimum(trend, overall))), freedom


def _under_one_mix(comparison: Comparison) -> np.ndarray | None:
    """(2, bins): both windows with each class scaled down to its rows in the other. None if too few are left."""
    sides, shared = comparison.sides, comparison.shared_classes
    matched = np.minimum(*(side.rows[shared] for side in sides))
    if matched.sum() < _FEWEST_MATCHED * min(side.total_rows for side in sides):
        return None
    return np.array([(matched / side.rows[shared]) @ side.counts[shared] for side in sides])


def _stopped(comparison: Comparison) -> np.ndarray:
    """Whether just one of the windows has no values at all."""
    return np.not_equal(*(side.marginal[comparison.bins.starts] == side.total_rows for side in comparison.sides))


def frozen(comparison: Comparison) -> np.ndarray:
    return _one_value(comparison.current, comparison.bins) & ~_one_value(comparison.reference, comparison.bins)


def _one_value(side: Profile, bins: Bins) -> np.ndarray:
    """Whether the values that are present are all the same."""
    one_level = (bins.total((side.marginal > 0) & bins.is_present) == 1) & (side.marginal[bins.starts + RARE] == 0)
    return one_level & (~bins.is_number | (side.overall.low == side.overall.high))


def _unexplained(move: Evidence, left: Evidence) -> Evidence:
    """A move is the feature's own only if it is still there once the class mix is allowed for."""
    p = np.where(left.effect > _UNEXPLAINED * move.effect, np.maximum(move.p, left.p), 1.0)
    explained = np.flatnonzero((move.p < _SURE) & (p >= _SURE) & (move.effect >= _NOTABLE))
    return replace(move, p=p, explained=[str(move.names[at]) for at in explained[np.argsort(-move.effect[explained])]])
