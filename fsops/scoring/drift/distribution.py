"""Has a feature's own distribution moved? The share of missing values and the values present are checked apart."""

from dataclasses import replace

import numpy as np

from fsops.scoring.bins import Bins
from fsops.scoring.drift.evidence import Evidence, rank_of_bins
from fsops.scoring.drift.significance import TINY, any_of, directed_surprise, split_surprise, surprise, tail
from fsops.scoring.profile import Comparison
from fsops.scoring.shift import smoothed_shares
from fsops.scoring.status import is_constant

# A feature that freezes has stopped working, however little it varied before. It counts as at least this PSI.
_FROZEN = 0.1
# The class mix explains a move if it leaves less than this share of the PSI.
_UNEXPLAINED = 0.1
# The sizes from which a symptom is of interest.
_DEVIATIONS, _SPREAD_FACTOR, _UNSEEN_SHARE = 3.0, 3.0, 0.25


def distribution_evidence(comparison: Comparison, *, mix_changed: bool) -> dict[str, Evidence]:
    bins, reference, current = comparison.bins, comparison.reference, comparison.current
    missing, values = _moves(np.array([reference.marginal, current.marginal], float), bins)
    if mix_changed:
        left = _moves(np.array([_under_current_mix(comparison), current.marginal]), bins)
        missing, values = _unexplained(missing, left[0]), _unexplained(values, left[1])

    empty = [side.marginal[bins.starts] == side.total_rows for side in (reference, current)]
    frozen = is_constant(current, bins) & ~is_constant(reference, bins) & ~empty[1]
    # The larger part answers for the whole, so that two parts below the threshold cannot hide a PSI above it.
    whole, mostly_missing = missing.effect + values.effect, missing.effect > values.effect
    stopped = empty[0] != empty[1]
    return {
        "missing": replace(
            missing,
            effect=np.maximum(np.where(mostly_missing, whole, missing.effect), _FROZEN * stopped),
            symptoms={"stopped": 1.0 * stopped},
        ),
        "values": replace(
            values,
            effect=np.maximum(np.where(mostly_missing, values.effect, whole), _FROZEN * frozen),
            symptoms={"frozen": 1.0 * frozen, **_symptoms(comparison)},
        ),
    }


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
        Evidence(names, tail(split_surprise(absent, rows)), missing, np.sqrt(missing)),
        Evidence(names, p_values, values, np.sqrt(values)),
    )


def _values_test(counts: np.ndarray, bins: Bins) -> tuple[np.ndarray, np.ndarray]:
    """Any difference between the bins, or for more power a move up or down. Also gives the degrees of freedom."""
    rows, pooled = bins.total(counts), counts.sum(axis=0)
    shares = rows / (rows.sum(axis=0) + TINY)
    freedom = (bins.total(pooled > 0) - 1).clip(0)
    anyhow = bins.total(surprise(counts, pooled * bins.spread(shares)))
    rank, balance = rank_of_bins(pooled, bins), shares[0] * shares[1]
    squares = pooled * rank * rank
    trend = directed_surprise(
        bins.total(counts[1] * rank),
        balance * bins.total(squares),
        balance * (shares[0] - shares[1]) * bins.total(squares * rank),
    )
    return any_of(tail(anyhow, freedom), tail(np.minimum(trend, anyhow))), freedom


def _under_current_mix(comparison: Comparison) -> np.ndarray:
    """(bins,): the reference with its classes in today's shares, in no more rows than it can vouch for."""
    reference, current = comparison.reference, comparison.current
    mix, known = current.rows[:-1] / current.labelled_rows, reference.rows[:-1] > 0
    counts = np.where(known[:, None], reference.counts[:-1], current.counts[:-1])
    rows = np.where(known, reference.rows[:-1], current.rows[:-1])
    weights = mix / np.maximum(rows, 1)
    return (weights / weights.max()) @ counts


def _unexplained(move: Evidence, left: Evidence) -> Evidence:
    """A move is the feature's own only if it is still there once the class mix is allowed for."""
    return replace(move, p=np.where(left.effect > _UNEXPLAINED * move.effect, np.maximum(move.p, left.p), 1.0))


def _symptoms(comparison: Comparison) -> dict[str, np.ndarray]:
    """PSI levels off once two windows hardly overlap. These still tell a change of unit from a change of season."""
    bins, reference, current = comparison.bins, comparison.reference, comparison.current
    (old_mean, old_variance), (mean, variance) = (side.overall.mean_and_variance() for side in (reference, current))
    new_levels = bins.total(current.marginal * ((reference.marginal == 0) & bins.is_present))
    symptoms = {
        "mean": np.abs(mean - old_mean) / np.sqrt(old_variance) / _DEVIATIONS,
        "spread": np.abs(np.log(variance / old_variance)) / 2 / np.log(_SPREAD_FACTOR),
        "unseen": np.where(bins.is_number, 0, new_levels) / current.total_rows / _UNSEEN_SHARE,
    }
    return {name: np.where(np.isfinite(size), size, 0.0) for name, size in symptoms.items()}
