"""Checks of the whole table: its rows, the share of them with a label, and the mix of classes."""

import numpy as np

from fsops.alerts.checks.evidence import Evidence
from fsops.profiles.profile import Comparison
from fsops.stats.significance import bonferroni, chi_square, p_value, split_chi_square


def _of_the_table(p: np.ndarray, effect: float) -> Evidence:
    return Evidence([None], np.ravel(p), np.array([max(effect, 0.0)]), np.array([abs(effect)]))


def row_count_evidence(expected: int, rows: int) -> Evidence:
    """The effect is the logarithm of the factor."""
    counts = np.array([expected, rows], float)
    return _of_the_table(
        p_value(chi_square(counts, np.full(2, counts.mean()))), abs(np.log((rows + 0.5) / (expected + 0.5)))
    )


def coverage_evidence(comparison: Comparison) -> Evidence:
    """The effect is the fall in the share of labelled rows. A rise is no trouble."""
    sides = (comparison.reference, comparison.current)
    labelled, rows = np.array([(side.labelled_rows, side.total_rows) for side in sides], float).T
    return _of_the_table(p_value(split_chi_square(labelled, rows)), -np.diff(labelled / rows)[0])


def class_mix_evidence(comparison: Comparison) -> Evidence:
    """The effect is the largest change in a class's log odds. Unlike PSI, it sees a rare class double."""
    sizes = _class_sizes(comparison)
    totals = sizes.sum(axis=1, keepdims=True)
    anyhow = chi_square(sizes, sizes.sum(axis=0) * totals / totals.sum()).sum()
    p = p_value(anyhow, int(np.count_nonzero(sizes.sum(axis=0))) - 1)
    if sizes.shape[1] > 2:
        p = bonferroni(p, bonferroni(*p_value(split_chi_square(sizes, totals))))
    return _of_the_table(p, abs(odds_changes(comparison)).max())


def odds_changes(comparison: Comparison) -> np.ndarray:
    """Per class, the change in its log odds, or 0 where chance could well explain it."""
    sizes = _class_sizes(comparison)
    totals = sizes.sum(axis=1, keepdims=True)
    # Half a row for an absent class, shared out so that a smaller window is not at fault for lacking it.
    filler = totals / totals.sum()
    before, after = np.log((sizes + filler) / (totals - sizes + filler))
    return np.where(p_value(split_chi_square(sizes, totals)) < 0.05 / sizes.shape[1], after - before, 0.0)


def _class_sizes(comparison: Comparison) -> np.ndarray:
    return np.array([comparison.reference.rows[:-1], comparison.current.rows[:-1]], float)
