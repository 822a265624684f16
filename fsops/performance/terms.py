"""Features as the standardised terms of a linear model."""

import numpy as np

from fsops.performance.pool import Pool

_LEVELS, _MOST_DEVIATIONS = 8, 4


def terms(pool: Pool, name: str, rows: np.ndarray, *, with_values: bool) -> np.ndarray:
    """(terms, rows): a category's commonest levels, or a number's rank, the rank's distance from the middle, and
    whether it is missing. Unlike ranks, a number's own values show how far it has left its earlier range."""
    codes = pool.binned[pool.positions[name], rows]
    shares = np.bincount(codes) / len(rows)
    bins = np.arange(len(shares))
    if pool.kinds[name] == "category":
        return standardised(bins == np.argsort(-shares, kind="stable")[:_LEVELS, None], shares).take(codes, axis=1)
    present = shares * (bins > 0) / max(1 - shares[0], 1e-9)
    ranks = (present.cumsum() - present / 2 - 0.5) * (bins > 0)
    by_bin = standardised(np.array([ranks, np.abs(ranks) - (bins > 0) / 4, bins == 0]), shares)
    found = by_bin[by_bin.any(axis=1)].take(codes, axis=1)
    values = pool.values(name)[rows]
    return np.vstack([found, deviations(values, values)]) if with_values else found


def standardised(values: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
    """Along the last axis. What is constant becomes 0."""
    centred = values - np.average(values, axis=-1, weights=shares, keepdims=True)
    spread = np.sqrt(np.average(centred**2, axis=-1, weights=shares, keepdims=True))
    return (centred / np.where(spread > 1e-6, spread, np.inf)).astype(np.float32)


def deviations(values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """From the mean of the `usual` values, in their standard deviations. Outliers are pulled in, and missing is 0."""
    usual = usual[np.isfinite(usual)]
    if not len(usual):
        return np.zeros(len(values), np.float32)
    with np.errstate(all="ignore"):
        scaled = np.nan_to_num((values - usual.mean()) / usual.std())
    return scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).astype(np.float32)
