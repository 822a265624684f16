"""Tells a change of population from a fault that looks like one.

When students replace pensioners, one age becomes common, as it would after a fault. But weighting the earlier rows to
a feature's current values foretells a shift in the other features, and a fault leaves those where they were.
"""

from collections.abc import Collection, Sequence

import numpy as np

from fsops.performance.feature import Feature
from fsops.performance.pool import Pool

# The population has changed if this share of the foretold shifts came about.
_FORETOLD_SHARE = 0.6
_LEAST_SHIFT = 0.1  # in standard deviations
_LEAST_GROWTH, _MOST_NEW_VALUES = 0.1, 0.03  # shares of the rows
_FEWEST_LIKE_ROWS = 50


def moved_with_population(
    pool: Pool, earlier: np.ndarray, current: np.ndarray, names: Sequence[str], suspected: Collection[str]
) -> set[str]:
    """Those of the features whose new values are true. Values that are new, or newly missing, never are.

    A feature that is only `suspected` cannot speak for one that is certainly broken.
    """
    rows, split = np.concatenate([earlier, current]), len(earlier)
    names = [name for name in names if _is_familiar(pool, name, rows, split)]
    found = {name: _weights(Feature.of(pool, name, rows, split)) for name in names}
    weights = {name: each / each.sum() for name, each in found.items() if each is not None}
    if not weights:
        return set()
    features = (Feature.of(pool, name, rows, split) for name in pool.kinds)
    blocks = [feature.terms(feature.values, feature.before) for feature in features]
    terms, owners = np.hstack(blocks), np.repeat(list(pool.kinds), [block.shape[1] for block in blocks])
    seen, true = terms[split:].mean(axis=0) - terms[:split].mean(axis=0), set()
    for name, weight in weights.items():
        change = (weight - 1 / split).astype(np.float32)
        foretold = change @ terms[:split]
        foretold *= (owners != name) & (np.abs(foretold) > max(4 * np.linalg.norm(change), _LEAST_SHIFT))
        surplus = foretold * (seen - _FORETOLD_SHARE * foretold)
        if surplus.sum() > 0:
            others = [other for other in names if other in suspected or name not in suspected]
            true |= {name, *(other for other in others if surplus[owners == other].sum() > 0)}
    return true


def _is_familiar(pool: Pool, name: str, rows: np.ndarray, split: int) -> bool:
    feature = Feature.of(pool, name, rows, split)
    if feature.is_category:
        new = ~np.isin(feature.after, feature.before)
    else:
        new = (feature.after < np.fmin.reduce(feature.before)) | (feature.after > np.fmax.reduce(feature.before))
    was_missing, is_missing = np.split(pool.rows[name].take(rows).is_null(nan_is_null=True).to_numpy(), [split])
    return bool(max(new.mean(), is_missing.mean() - was_missing.mean()) < _MOST_NEW_VALUES)


def _weights(feature: Feature) -> np.ndarray | None:
    """Those that give the earlier rows the feature's current values, if one of those has become much commoner."""
    before, after = np.split(np.unique(feature.values, return_inverse=True)[1], [feature.split])
    was, now = (np.bincount(side, minlength=len(feature.values)) / len(side) for side in (before, after))
    weights = now[before] / was[before] / len(before)
    can_be_matched = weights.sum() > 1 - _MOST_NEW_VALUES and weights @ weights < 1 / _FEWEST_LIKE_ROWS
    return weights if can_be_matched and (now - was).max() > _LEAST_GROWTH else None
