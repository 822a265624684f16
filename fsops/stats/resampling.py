"""Unweighted rows that stand for weighted ones."""

import numpy as np


def resample(weights: np.ndarray, strata: np.ndarray | None = None) -> np.ndarray:
    """Positions, about as many as there are weights, each repeated in proportion to its weight.

    The draw is systematic, so each stratum gets its share to within a row. One with any weight gets a row at least.
    """
    strata = np.zeros(len(weights), int) if strata is None else strata
    drawn = []
    for stratum in np.unique(strata[weights > 0]):
        rows = np.flatnonzero(strata == stratum)
        reach = weights[rows].cumsum()
        count = max(round(reach[-1] / weights.mean()), 1)
        drawn.append(rows[reach.searchsorted((np.arange(count) + 0.5) * reach[-1] / count)])
    return np.sort(np.concatenate(drawn))
