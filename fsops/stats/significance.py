"""Chi-squared statistics that stay honest far into the tail of sparse tables, and the control of false discoveries."""

import numpy as np

TINY = 1e-300


def chi_square(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """(groups, ...) -> (...): how far each cell's split between the groups is from the expected one.

    Pearson's statistic overstates a few rows where hardly any are expected, and the likelihood ratio overstates an
    empty cell. The lesser of the two does neither, and they agree where counts are large.
    """
    expected = expected + 1e-12
    ratio = observed / expected
    pearson = ((observed - expected) * (ratio - 1)).sum(axis=0)
    deviance = 2 * (observed * np.log(ratio + TINY)).sum(axis=0)
    return np.minimum(pearson, deviance).clip(0)


def split_chi_square(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """(2, ...) -> (...): the statistic, of one degree of freedom, for a share that differs between the windows."""
    expected = part.sum(axis=0) * whole / (whole.sum(axis=0) + TINY)
    return chi_square(part, expected) + chi_square(whole - part, whole - expected)


def directed_chi_square(total: np.ndarray, variance: np.ndarray, third_cumulant: np.ndarray) -> np.ndarray:
    """The square of a sum's z-score. On the side to which the sum is skewed, it is read as a Poisson count instead."""
    variance = variance + 1e-12
    excess = (total * third_cumulant / variance**2).clip(1e-3)
    return total**2 / variance * 2 * ((1 + excess) * np.log1p(excess) - excess) / excess**2


def p_value(statistic: np.ndarray, freedom: np.ndarray | int = 1) -> np.ndarray:
    """The p-value of a chi-squared statistic, and 1 where it has no freedom."""
    from scipy.special import chdtrc, erfc

    if isinstance(freedom, int) and freedom == 1:  # many times faster
        return erfc(np.sqrt(statistic.clip(0) / 2))
    return np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), statistic.clip(0)), 1.0)


def bonferroni(*p_values: np.ndarray) -> np.ndarray:
    """One p-value for several tests of the same thing (Bonferroni)."""
    return np.minimum(np.min(p_values, axis=0) * len(p_values), 1)


def discovery_level(p_values: np.ndarray, rate: float) -> float:
    """The p-value up to which tests are discoveries (Benjamini and Hochberg)."""
    ordered = np.sort(p_values)
    passed = np.flatnonzero(ordered * len(ordered) <= rate * np.arange(1, len(ordered) + 1))
    return rate * (passed.max(initial=0) + 1) / max(len(ordered), 1)
