"""Contingency tables, and the dependence that they show. Many tables are one array of (tables, groups, codes)."""

import numpy as np

from fsops.stats.significance import chi_square, p_value


def contingency(
    codes: np.ndarray, groups: np.ndarray, shape: tuple[int, int], values: np.ndarray | None = None
) -> np.ndarray:
    """From (tables, rows) codes and (rows,) groups to tables of `shape`. A cell counts its rows, or sums `values`."""
    cells = shape[0] * shape[1]
    slots = np.arange(len(codes))[:, None] * cells + groups.astype(np.intp) * shape[1]
    slots += codes
    summed = None if values is None else np.tile(values, len(codes))
    return np.bincount(slots.ravel(), summed, len(codes) * cells).reshape(-1, *shape)


def information_terms(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Each cell's part of the mutual information in nats, times the table's rows."""
    return observed * np.log(np.divide(observed, expected, out=np.ones(observed.shape), where=observed > 0))


def mutual_information(tables: np.ndarray) -> np.ndarray:
    terms = information_terms(tables, _expected(tables)).sum(axis=(1, 2))
    return np.maximum(terms / tables.sum(axis=(1, 2)), 0).round(13)


def entropy(counts: np.ndarray) -> np.ndarray:
    """In nats, along the last axis."""
    rows = counts.sum(axis=-1, keepdims=True)
    return -(information_terms(counts, rows) / rows).sum(axis=-1)


def symmetric_uncertainty(tables: np.ndarray) -> np.ndarray:
    """2 MI / (H(X) + H(Y)), from 0 to 1."""
    information, apart = mutual_information(tables), entropy(tables.sum(axis=1)) + entropy(tables.sum(axis=2))
    return np.minimum(2 * information / np.where(information > 0, apart, 1), 1)


def degrees_of_freedom(tables: np.ndarray) -> np.ndarray:
    groups, codes = (np.count_nonzero(tables.sum(axis=axis), axis=1) for axis in (2, 1))
    return (groups - 1) * (codes - 1)


def independence_p_value(tables: np.ndarray) -> np.ndarray:
    per_code = chi_square(tables.swapaxes(0, 1), _expected(tables).swapaxes(0, 1))
    return p_value(per_code.sum(axis=1), degrees_of_freedom(tables))


def _expected(tables: np.ndarray) -> np.ndarray:
    per_group = tables.sum(axis=2, keepdims=True)
    return per_group / per_group.sum(axis=1, keepdims=True) * tables.sum(axis=1, keepdims=True)
