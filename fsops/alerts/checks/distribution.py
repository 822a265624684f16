"""Has a feature's own distribution moved? The share of missing values and the values present are checked apart."""

from dataclasses import replace

import numpy as np

from fsops.alerts.checks.evidence import Evidence, rank_of_bins
from fsops.profiles.bins import RARE, Bins
from fsops.profiles.profile import Comparison, Profile
from fsops.scoring.shift import smoothed_shares
from fsops.stats.significance import TINY, bonferroni, chi_square, directed_chi_square, p_value, split_chi_square

# A feature that freezes or empties has stopped working, however little it did before. That counts as this PSI.
_DEAD = 0.1
# The class mix explains a move if it leaves less than this share of the PSI.
_UNEXPLAINED = 0.1
# The p-value and PSI of a move that the alert on the class mix mentions.
_SURE, _NOTABLE = 1e-4, 0.1
# To explain anything, the classes that both windows hold must have this share of the rows.
_FEWEST_MATCHED = 0.03
# The sizes from which a symptom is of interest.
_DEVIATIONS, _SPREAD_FACTOR, _UNSEEN_SHARE = 3.0, 3.0, 0.25


def distribution_evidence(comparison: Comparison, *, mix_changed: bool) -> dict[str, Evidence]:
    bins, reference, current = comparison.bins, comparison.reference, comparison.current
    missing, values = _moves(np.array([reference.marginal, current.marginal], float), bins)
    if mix_changed and (matched := _under_one_mix(comparison)) is not None:
        left = _moves(matched, bins)
        missing, values = _unexplained(missing, left[0]), _unexplained(values, left[1])

    # The larger part answers for the whole, so that two parts below the threshold cannot hide a PSI above it.
    whole, mostly_missing = missing.effect + values.effect, missing.effect > values.effect
    missing_effect = np.maximum(np.where(mostly_missing, whole, missing.effect), _DEAD * _stopped(comparison))
    values_effect = np.maximum(np.where(mostly_missing, values.effect, whole), _DEAD * _frozen(comparison))
    return {"missing": replace(missing, effect=missing_effect), "values": replace(values, effect=values_effect)}


def _moves(counts: np.ndarray, bins: Bins) -> tuple[Evidence, Evidence]:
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
    anyhow = bins.total(chi_square(counts, pooled * bins.spread(shares)))
    rank, balance = rank_of_bins(pooled, bins), shares[0] * shares[1]
    squares = pooled * rank * rank
    trend = directed_chi_square(
        bins.total(counts[1] * rank),
        balance * bins.total(squares),
        balance * (shares[0] - shares[1]) * bins.total(squares * rank),
    )
    return bonferroni(p_value(anyhow, freedom), p_value(np.minimum(trend, anyhow))), freedom


def _under_one_mix(comparison: Comparison) -> np.ndarray | None:
    """(2, bins): both windows with each class scaled down to its rows in the other. None if too few are left."""
    sides, shared = (comparison.reference, comparison.current), comparison.shared_classes
    matched = np.minimum(*(side.rows[shared] for side in sides))
    if matched.sum() < _FEWEST_MATCHED * min(side.total_rows for side in sides):
        return None
    return np.array([(matched / side.rows[shared]) @ side.counts[shared] for side in sides])


def _stopped(comparison: Comparison) -> np.ndarray:
    """Whether just one of the windows has no values at all."""
    sides = (comparison.reference, comparison.current)
    return np.not_equal(*(side.marginal[comparison.bins.starts] == side.total_rows for side in sides))


def _frozen(comparison: Comparison) -> np.ndarray:
    return _one_value(comparison.current, comparison.bins) & ~_one_value(comparison.reference, comparison.bins)


def _one_value(side: Profile, bins: Bins) -> np.ndarray:
    """Whether the values that are present are all the same."""
    one_level = (bins.total((side.marginal > 0) & bins.is_present) == 1) & (side.marginal[bins.starts + RARE] == 0)
    return one_level & (~bins.is_number | (side.overall.low == side.overall.high))


def _unexplained(move: Evidence, left: Evidence) -> Evidence:
    """A move is the feature's own only if it is still there once the class mix is allowed for."""
    p = np.where(left.effect > _UNEXPLAINED * move.effect, np.maximum(move.p, left.p), 1.0)
    explained = np.flatnonzero((move.p < _SURE) & (p >= _SURE) & (move.effect >= _NOTABLE))
    return replace(move, p=p, explained=[move.names[at] for at in explained[np.argsort(-move.effect[explained])]])


def _value_symptoms(comparison: Comparison) -> dict[str, np.ndarray]:
    """PSI levels off once two windows hardly overlap. These still tell a change of unit from a change of season."""
    bins, reference, current = comparison.bins, comparison.reference, comparison.current
    (old_mean, old_variance), (mean, variance) = (side.overall.mean_and_variance() for side in (reference, current))
    new_levels = bins.total(current.marginal * ((reference.marginal == 0) & bins.is_present))
    symptoms = {
        "frozen": _frozen(comparison),
        "mean": np.abs(mean - old_mean) / np.sqrt(old_variance) / _DEVIATIONS,
        "spread": np.abs(np.log(variance / old_variance)) / 2 / np.log(_SPREAD_FACTOR),
        "unseen": np.where(bins.is_number, 0, new_levels) / current.total_rows / _UNSEEN_SHARE,
    }
    return {name: np.where(np.isfinite(size), size, 0.0) for name, size in symptoms.items()}


SYMPTOMS = {"missing": lambda comparison: {"stopped": 1.0 * _stopped(comparison)}, "values": _value_symptoms}
