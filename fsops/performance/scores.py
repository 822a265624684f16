"""Scores of predictions whose labels are known."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fsops.models.metrics import Metric

# Standard errors on each side of a 95% interval.
Z = 1.96
_FROM_ZERO = ("roc_auc", "accuracy", "average_precision", "balanced_accuracy", "f1", "precision", "recall")
_DRAWS = 60
_BOOTSTRAP_ROWS = 5000
_OUTLIERS, _ROWS_PER_OUTLIER = 3, 300
_CALIBRATION_GROUPS = 10
FEWEST_ROWS, _FEWEST_OF_OTHER_CLASSES = 30, 5
# A point of AUC is about this share of a typical model's lead over chance.
_SHARE_OF_LEAD = 0.03


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows in time order: class positions with (rows, classes) chances, or numbers with predicted numbers."""

    truth: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.truth[rows], self.predicted[rows], self.weights[rows])

    @property
    def numeric(self) -> bool:
        return self.predicted.ndim == 1

    @property
    def gives_classes(self) -> bool:
        """Whether the predictions are bare classes, and no chances."""
        return not self.numeric and bool(np.isin(self.predicted, (0, 1)).all())

    @property
    def right(self) -> np.ndarray:
        """The predictions of a perfect model."""
        return self.truth if self.numeric else np.eye(self.predicted.shape[1])[self.truth]

    def score(self, metric: Metric) -> float:
        return metric(self.truth, self.predicted, self.weights)


def are_enough(truth: np.ndarray) -> bool:
    """Whether these labels can judge or train a model."""
    if len(truth) < FEWEST_ROWS:
        return False
    return bool(len(truth) - np.unique(truth, return_counts=True)[1].max() >= _FEWEST_OF_OTHER_CLASSES)


def standard_error(rows: Labelled, metric: Metric, rival: np.ndarray | None = None) -> float:
    """Of the score, or of its lead over a rival's predictions for the same rows."""
    # The error shrinks with the root of the rows, so a part of them shows it as well. Rare classes and large errors
    # make up most of it, so a part serves only where the classes are common.
    step = 1 if rows.numeric else max(min(len(rows) // _BOOTSTRAP_ROWS, _rarest(rows.truth) // 500), 1)
    part = rows[::step]

    def statistic(weights: np.ndarray) -> float:
        against = 0 if rival is None else metric(part.truth, rival[::step], weights)
        return metric(part.truth, part.predicted, weights) - against

    error = _bootstrap(statistic, part.weights) / np.sqrt(step)
    if not rows.numeric:
        return error
    # Where a few huge errors decide a score, the next window may have none or larger ones. No bootstrap shows that.
    largest = np.argsort(-np.abs(rows.truth - rows.predicted))[: np.clip(len(rows) // _ROWS_PER_OUTLIER, 1, _OUTLIERS)]
    without = rows.weights.copy()
    without[largest] = 0
    return float(np.hypot(error, np.nan_to_num(statistic(without) - statistic(rows.weights))))


def _rarest(classes: np.ndarray) -> int:
    return int(np.unique(classes, return_counts=True)[1].min())


def _bootstrap(statistic: Callable[[np.ndarray], float], weights: np.ndarray) -> float:
    """The Bayesian bootstrap reweights rows and drops none, so no draw loses a rare class."""
    random = np.random.default_rng(0)
    return float(np.std([statistic(weights * random.exponential(size=len(weights))) for _ in range(_DRAWS)], ddof=1))


def perfect_score(rows: Labelled, metric: Metric) -> float:
    return metric(rows.truth, rows.right, rows.weights)


def worst_score(metric: Metric) -> float:
    return 0.0 if metric.name.startswith(_FROM_ZERO) else -np.inf


def default_min_cost(rows: Labelled, metric: Metric) -> float:
    """A point of AUC, and for any other metric a like share of the model's lead over a constant prediction."""
    if metric.name.startswith("roc_auc"):
        return 0.01
    constant = np.broadcast_to(np.average(rows.right, axis=0, weights=rows.weights), rows.predicted.shape)
    chance, perfect = metric(rows.truth, constant, rows.weights), perfect_score(rows, metric)
    if chance >= perfect:  # to flag every row gives a perfect recall
        chance = max(worst_score(metric), perfect - 1)
    # A model that has no lead must not make every loss matter.
    return _SHARE_OF_LEAD * max(rows.score(metric) - chance, (perfect - chance) / 4)


def headline(predicted: np.ndarray) -> np.ndarray:
    """One number a row: the prediction, the chance of the positive class, or that of the likeliest of more."""
    if predicted.ndim == 1:
        return predicted
    return predicted[:, 1] if predicted.shape[1] == 2 else predicted.max(axis=1)


def calibration(rows: Labelled) -> tuple[float, float]:
    """The expected calibration error of `headline`, and the mean of what it predicts."""
    predicted, actual = headline(rows.predicted), rows.truth
    if not rows.numeric and rows.predicted.shape[1] > 2:
        actual = rows.truth == rows.predicted.argmax(axis=1)
    gaps = np.bincount(quantile_groups(predicted, predicted), rows.weights * (actual - predicted))
    return float(np.abs(gaps).sum() / rows.weights.sum()), float(np.average(actual, weights=rows.weights))


def quantile_groups(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each value's group among ten of the reference's. Every group holds some of the reference."""
    edges = np.unique(np.quantile(reference, np.arange(_CALIBRATION_GROUPS) / _CALIBRATION_GROUPS, method="lower"))
    return np.searchsorted(edges[1:], values, side="right")
