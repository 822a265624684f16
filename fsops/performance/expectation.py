"""The score to expect of predictions, given what labelled rows say about the labels that are still to come."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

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
            return number_outcomes(self._known, self._known.predicted, predicted, predicted)
        chances = np.column_stack([np.interp(predicted[:, at], *curve) for at, curve in enumerate(self._curves)])
        return class_outcomes(chances)

    def score(self, metric: Metric, predicted: np.ndarray, weights: np.ndarray) -> float:
        return self.outcomes(predicted).score(metric, predicted, weights)


def number_outcomes(known: Labelled, known_keys: np.ndarray, predicted: np.ndarray, keys: np.ndarray) -> Outcomes:
    """Each prediction plus errors that were made on the known rows whose keys are like its own."""
    draws = int(np.clip(_DRAWN_LABELS // len(predicted), _LEAST_DRAWS, _MOST_DRAWS))
    groups, known_groups = quantile_groups(keys, known_keys), quantile_groups(known_keys, known_keys)
    labels, random = np.repeat(predicted[:, None], draws, axis=1).astype(float), np.random.default_rng(0)
    for group in np.unique(groups):
        like, count = known[known_groups == group], draws * np.count_nonzero(groups == group)
        reach = like.weights.cumsum()
        drawn = reach.searchsorted((random.permutation(count) + 0.5) * reach[-1] / count)
        labels[groups == group] += (like.truth - like.predicted)[drawn].reshape(-1, draws)
    return Outcomes(labels, np.full(labels.shape, 1 / draws))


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
    distinct, codes = np.unique(chances, return_inverse=True)
    totals = np.bincount(codes, weights)
    shares = np.bincount(codes, weights * happened) / totals
    return distinct, isotonic_regression(shares, weights=totals).x.clip(0, 1)
