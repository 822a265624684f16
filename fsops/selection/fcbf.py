"""The fast correlation-based filter of Yu and Liu. Pairs are measured on demand, never as a whole matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import fdtrc

from fsops.profiles.matrix import Matrix, blocks
from fsops.scoring.generalisation import rounded
from fsops.stats.contingency import contingency, independence_p_value, mutual_information, symmetric_uncertainty

NOBODY = -1


class Measure(Protocol):
    """One measure of dependence, from 0 for none."""

    relevance: np.ndarray
    """FC: between each feature and the label."""
    p_values: np.ndarray
    """The chance of each FC, or more, from a feature that is noise."""

    def between(self, feature: int, others: np.ndarray) -> np.ndarray:
        """FF."""


class Information:
    """Mutual information in nats, or symmetric uncertainty, which is 2 MI / (H(X) + H(Y)), on binned values."""

    def __init__(self, matrix: Matrix, classes: np.ndarray, symmetric: bool, bins: int | None = None) -> None:
        # A pair's table has bins * bins cells, and too many of them make any two features look alike.
        bins = bins or int(np.clip(round(len(classes) ** (1 / 3)), 3, 10))
        self._codes = matrix.codes(bins, levels=max(bins, 63))
        self._measure = symmetric_uncertainty if symmetric else mutual_information
        self._size = int(self._codes.max()) + 1
        everything = np.arange(len(self._codes))
        parts = [(self._measure(table), independence_p_value(table)) for table in self._tables(classes, everything)]
        self.relevance, self.p_values = np.concatenate(parts, axis=1)

    def between(self, feature: int, others: np.ndarray) -> np.ndarray:
        tables = self._tables(self._codes[feature], others)
        return np.concatenate(list(map(self._measure, tables)))

    def _tables(self, groups: np.ndarray, features: np.ndarray) -> Iterator[np.ndarray]:
        """Block by block: counts as (features, groups, codes)."""
        shape = (int(groups.max()) + 1, self._size)
        for block in blocks(len(features), max(len(groups), shape[0] * shape[1])):
            yield contingency(self._codes[features[block]], groups, shape)


class Pearson:
    """Absolute linear correlation. With classes, the largest that any numbering of them gives.

    A missing value stands at the mean, and a category is the indicator of its commonest level.
    """

    def __init__(self, matrix: Matrix, label: np.ndarray, numeric_label: bool) -> None:
        self._units = np.array(matrix.values, float, order="C")
        self._units[matrix.is_category] = self._units[matrix.is_category] == 1
        for block in blocks(*self._units.shape):
            self._units[block] = _unit_length(self._units[block])
        if numeric_label:
            basis, freedom = _unit_length(label[None]), 1
        else:
            members = label == np.unique(label)[:, None]
            basis, freedom = members / np.sqrt(members.sum(axis=1, keepdims=True)), max(len(members) - 1, 1)
        explained, rest = np.minimum(((self._units @ basis.T) ** 2).sum(axis=1), 1), max(len(label) - freedom - 1, 1)
        self.relevance = np.sqrt(explained)
        with np.errstate(divide="ignore"):
            self.p_values = fdtrc(freedom, rest, explained / freedom / ((1 - explained) / rest))

    def between(self, feature: int, others: np.ndarray) -> np.ndarray:
        parts = blocks(len(others), self._units.shape[1])
        return np.abs(np.concatenate([self._units[others[block]] @ self._units[feature] for block in parts]))


def _unit_length(values: np.ndarray) -> np.ndarray:
    finite = np.isfinite(values)
    # From the least value first, so that a constant comes out as exactly 0.
    least = values.min(axis=1, keepdims=True, where=finite, initial=np.finfo(float).max)
    centred = np.subtract(values, least, out=np.zeros(values.shape), where=finite)
    centred -= finite * (centred.sum(axis=1, keepdims=True) / np.maximum(finite.sum(axis=1, keepdims=True), 1))
    length = np.linalg.norm(centred, axis=1, keepdims=True)
    return centred / np.where(length > 0, length, 1)


@dataclass(frozen=True, eq=False)
class Filtered:
    kept: list[int]
    displaced_by: np.ndarray
    """Per feature: the kept one that is its approximate Markov blanket, or NOBODY."""


def fcbf(measure: Measure, order: np.ndarray, most: int | None = None, limits: np.ndarray | None = None) -> Filtered:
    """Keep the first of `order`, remove each later f with FF(first, f) > FC(f), and repeat until `most` are kept.

    `limits` stands in for FC, to remove only what is more alike than that.
    """
    kept: list[int] = []
    limits = rounded(measure.relevance if limits is None else limits)
    displaced_by = np.full(len(limits), NOBODY)
    while len(order) and len(kept) != most:
        first, order = int(order[0]), order[1:]
        kept.append(first)
        if len(order):
            redundant = rounded(measure.between(first, order)) > limits[order]
            displaced_by[order[redundant]] = first
            order = order[~redundant]
    return Filtered(kept, displaced_by)
