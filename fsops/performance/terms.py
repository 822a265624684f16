"""Features as the standardised terms of a linear model."""

import numpy as np

from fsops.performance.pool import Pool

_LEVELS, _MOST_DEVIATIONS = 8, 4


def terms(pool: Pool, name: str, rows: np.ndarray, *, with_values: bool) -> np.ndarray:
    """(terms, rows). Unlike its ranks, a number's own values show how far it has left its earlier range."""
    found = terms_of_bins(pool, name, rows).take(pool.binned[pool.positions[name], rows], axis=1)
    if not with_values or pool.kinds[name] == "category":
        return found
    values = pool.values(name)[rows]
    return np.vstack([found, deviations(values, values)])


def terms_of_bins(pool: Pool, name: str, rows: np.ndarray) -> np.ndarray:
    """(terms, bins), standardised over these rows.

    A category's are its commonest levels. A number's are its rank, the rank's distance from the middle, and whether it
    is missing.
    """
    codes = pool.binned[pool.positions[name]]
    shares = np.bincount(codes[rows], minlength=int(codes.max()) + 1) / len(rows)
    bins = np.arange(len(shares))
    if pool.kinds[name] == "category":
        return standardised(bins == np.argsort(-shares, kind="stable")[:_LEVELS, None], shares)
    present = shares * (bins > 0) / max(1 - shares[0], 1e-9)
    ranks = (present.cumsum() - present / 2 - 0.5) * (bins > 0)
    by_bin = standardised(np.array([ranks, np.abs(ranks) - (bins > 0) / 4, bins == 0]), shares)
    return by_bin[by_bin.any(axis=1)]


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
