"""Drawing rows again: in place of weights, and for standard errors."""

from collections.abc import Callable

import numpy as np

_BLOCKS = 10
# Student's t for a 95% interval from so many blocks.
MARGIN_PER_ERROR = 2.262


def resample(weights: np.ndarray, strata: np.ndarray | None = None, most_growth: float = 1) -> np.ndarray:
    """Positions, each repeated in proportion to its weight. The lightest rows come once, as far as `most_growth`
    times the number of rows allows.

    The draw is systematic, so each stratum gets its share to within a row. One with any weight gets a row at least.
    """
    strata = np.zeros(len(weights), int) if strata is None else strata
    drawn, unit = [], max(weights[weights > 0].min(), weights.mean() / most_growth)
    for stratum in np.unique(strata[weights > 0]):
        rows = np.flatnonzero(strata == stratum)
        reach = weights[rows].cumsum()
        count = max(round(reach[-1] / unit), 1)
        drawn.append(rows[reach.searchsorted((np.arange(count) + 0.5) * reach[-1] / count)])
    return np.sort(np.concatenate(drawn))


def jackknife(statistic: Callable[[np.ndarray], float], rows: int) -> np.ndarray:
    """The statistic of all positions but one block of consecutive ones, for each block.

    Whole blocks are left out because rows that are close in time are alike, and would make the error look small.
    """
    block = np.arange(rows) * _BLOCKS // rows
    return np.array([statistic(np.flatnonzero(block != left_out)) for left_out in range(_BLOCKS)])


def standard_error(replicates: np.ndarray) -> float:
    """From the result of `jackknife`, or the difference between two on the same rows. NaN if too few are defined."""
    known = replicates[np.isfinite(replicates)]
    return float(np.sqrt((len(known) - 1) * known.var())) if len(known) > 1 else np.nan
