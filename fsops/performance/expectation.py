"""The score to expect of predictions, given what labelled rows say about the labels that are still to come."""

from dataclasses import dataclass

import numpy as np

from fsops.models.metrics import Metric
from fsops.performance.scores import Labelled, quantile_groups

# Each row is scored against several labels. Of more classes than the least number of draws, some are drawn.
_LEAST_DRAWS, _MOST_DRAWS, _DRAWN_LABELS = 8, 64, 100_000


@dataclass(frozen=True, eq=False)
class Outcomes:
    """(rows, draws): the labels that each row may turn out to have, and their chances."""

    labels: np.ndarray
    chances: np.ndarray

    def score(self, metric: Metric, predicted: np.ndarray, weights: np.ndarray) -> float:
        """The metric with each row counted once for each of its labels, weighted by that label's chance."""
        repeated = np.repeat(predicted, self.labels.shape[1], axis=0)
        return metric(self.labels.ravel(), repeated, (self.chances * weights[:, None]).ravel())


class Calibration:
    """Learns from labelled rows which labels follow a prediction."""

    def __init__(self, known: Labelled) -> None:
        self._known = known
        if not known.numeric:
            classes = range(known.predicted.shape[1])
            self._curves = [_isotonic(known.predicted[:, at], known.truth == at, known.weights) for at in classes]

    def outcomes(self, predicted: np.ndarray) -> Outcomes:
        if self._known.numeric:
            return _number_outcomes(self._known, predicted)
        return class_outcomes(self.chances(predicted))

    def chances(self, predicted: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(predicted[:, at], *curve) for at, curve in enumerate(self._curves)])

    def score(self, metric: Metric, predicted: np.ndarray, weights: np.ndarray) -> float:
        return self.outcomes(predicted).score(metric, predicted, weights)


def _number_outcomes(known: Labelled, predicted: np.ndarray) -> Outcomes:
    """Each prediction plus errors that were made on the known rows with like predictions."""
    groups, known_groups = (quantile_groups(each, known.predicted) for each in (predicted, known.predicted))
    labels = np.repeat(predicted[:, None], _draws(len(predicted)), axis=1).astype(float)
    for group in np.unique(groups):
        like, rows = known[known_groups == group], groups == group
        labels[rows] += _drawn(like.truth - like.predicted, like.weights, rows.sum(), labels.shape[1])
    return Outcomes(labels, np.full(labels.shape, 1 / labels.shape[1]))


def scaled_outcomes(predicted: np.ndarray, sizes: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> Outcomes:
    """Each prediction plus some of the `errors`, multiplied by its size."""
    labels = predicted[:, None] + sizes[:, None] * _drawn(errors, weights, len(predicted), _draws(len(predicted)))
    return Outcomes(labels, np.full(labels.shape, 1 / labels.shape[1]))


def _draws(rows: int) -> int:
    return int(np.clip(_DRAWN_LABELS // rows, _LEAST_DRAWS, _MOST_DRAWS))


def _drawn(values: np.ndarray, weights: np.ndarray, rows: int, draws: int) -> np.ndarray:
    """(rows, draws): each value as often as its weight says, in random order."""
    reach, count = weights.cumsum(), rows * draws
    drawn = values[reach.searchsorted((np.arange(count) + 0.5) * reach[-1] / count)]
    return np.random.default_rng(0).permutation(drawn).reshape(rows, draws)


def class_outcomes(chances: np.ndarray) -> Outcomes:
    """From (rows, classes) chances, which need not add up to 1."""
    chances = chances + 1e-12 * (chances.sum(axis=1, keepdims=True) == 0)
    chances /= chances.sum(axis=1, keepdims=True)
    rows, classes = chances.shape
    if classes <= _LEAST_DRAWS:
        return Outcomes(np.tile(np.arange(classes), (rows, 1)), chances)
    reach, offsets = chances.cumsum(axis=1)[:, :-1], np.random.default_rng(0).random((rows, 1))
    labels = np.column_stack([(reach < (draw + offsets) / _LEAST_DRAWS).sum(axis=1) for draw in range(_LEAST_DRAWS)])
    return Outcomes(labels, np.full(labels.shape, 1 / _LEAST_DRAWS))


def _isotonic(chances: np.ndarray, happened: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from scipy.optimize import isotonic_regression  # slow to import, and only one task of a DAG needs it

    distinct, codes = np.unique(chances, return_inverse=True)
    totals = np.bincount(codes, weights)
    shares = np.bincount(codes, weights * happened) / totals
    return distinct, isotonic_regression(shares, weights=totals).x.clip(0, 1)
