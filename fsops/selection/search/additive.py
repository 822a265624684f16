"""The prefix search's default model: a sum of one smooth table a feature, so that each prefix builds on the last.

Each table is a Newton step or two on what the tables before it left unexplained, as in boosting. Adding a feature
costs one pass over its codes, where a fit of boosted trees costs hundreds.
"""

from functools import cache

import numpy as np
from scipy.special import expit, logit

from fsops.models.label import Label
from fsops.profiles.matrix import Matrix
from fsops.selection.sample import Fold

_BINS = 16
_CODES = 32
_NEWTON_STEPS = 2
_MOST_OUTPUTS = 12
# Penalties, in units of summed curvature: on a level's effect, on a bin's, and on the steps between adjacent bins.
_LEVEL_PENALTY = 10
_BIN_PENALTY = 1
_STEP_PENALTY = 2
_LARGEST_EFFECT = 3
# The curvature of log loss at even odds. A numeric label is scaled to it, so that one set of penalties serves.
_CURVATURE = 0.25


class Coded:
    """Features as the model sees them."""

    def __init__(self, matrix: Matrix) -> None:
        self.codes = matrix.codes(_BINS, _CODES - 1)
        ordered_bins = np.where(matrix.is_category, 0, self.codes.max(axis=1))
        self.penalties = np.array([_penalty(int(bins)) for bins in ordered_bins])


@cache
def _penalty(ordered_bins: int) -> np.ndarray:
    """Adjacent bins of a number are tied together, so a bin without rows takes after its neighbours, as in a tree."""
    bins = np.eye(_CODES)[1 : ordered_bins + 1]
    steps = np.diff(bins, axis=0)
    own = np.diag(np.where(bins.any(axis=0), _BIN_PENALTY, _LEVEL_PENALTY))
    return own + _STEP_PENALTY * len(steps) * steps.T @ steps


class AdditiveModel:
    """On one fold. It has one output for a number or two classes, and else one for each of the commonest classes."""

    def __init__(self, coded: Coded, label: Label, weights: np.ndarray, fold: Fold) -> None:
        self._coded, self._numeric, self._split = coded, label.numeric, len(fold.train)
        rows = np.concatenate([fold.train, fold.validate])
        self._codes = coded.codes[:, rows]
        # The lightest rows count as one each, so that the penalties do not swamp a rare class.
        self._train_weights = weights[fold.train] / weights.min()
        if label.numeric:
            # Outliers would choose the features.
            values = label.target[rows].clip(*np.quantile(label.target[rows], [0.002, 0.998]))
            self._centre, self._scale = values.mean(), 2 * values.std() or 1
            self._targets = ((values - self._centre) / self._scale)[None]
            start = np.average(self._targets[:, : self._split], 1, self._train_weights) / _CURVATURE
        else:
            classes, sizes = np.unique(label.classes[fold.train], return_counts=True)
            known = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_OUTPUTS])
            self._predicted, self._class_count = classes[known], len(label.names)
            self._targets = (label.classes[rows] == classes[known[len(known) == 2 :], None]).astype(float)
            start = logit(np.average(self._targets[:, : self._split], 1, self._train_weights))
        self._margins = np.repeat(start[:, None], len(rows), axis=1)

    def add(self, feature: int) -> None:
        # One penalised step leaves some of the feature's effect, which would be credited to its near copies.
        for _ in range(_NEWTON_STEPS):
            self._margins += self._table(feature)[:, self._codes[feature]]

    def predictions(self) -> np.ndarray:
        """For the validation rows: numbers, or (rows, classes) shares."""
        means = self._means(self._margins[:, self._split :])
        if self._numeric:
            return means[0] * self._scale + self._centre
        shares = np.zeros((self._class_count, means.shape[1]))
        shares[self._predicted] = np.vstack([1 - means, means]) if len(means) == 1 else means / means.sum(axis=0)
        return shares.T

    def _means(self, margins: np.ndarray) -> np.ndarray:
        return margins * _CURVATURE if self._numeric else expit(margins)

    def _table(self, feature: int) -> np.ndarray:
        """(outputs, codes): the effect of each code, were that feature added next."""
        means, codes = self._means(self._margins[:, : self._split]), self._codes[feature, : self._split]
        curvatures = np.full_like(means, _CURVATURE) if self._numeric else means * (1 - means)
        weights = np.vstack([self._targets[:, : self._split] - means, curvatures]) * self._train_weights
        slopes, curvatures = np.split(np.array([np.bincount(codes, each, _CODES) for each in weights])[..., None], 2)
        table = np.linalg.solve(self._coded.penalties[feature] + curvatures * np.eye(_CODES), slopes)[..., 0]
        return table if self._numeric else table.clip(-_LARGEST_EFFECT, _LARGEST_EFFECT)
