"""Metrics of predictions on weighted rows. Larger is better. The default ones need no scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

# The endings of the metrics that take no negative values.
FOR_COUNTS = ("poisson_deviance", "gamma_deviance", "log_error")


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    _function: Callable[..., float]
    takes_decisions: bool = False

    @classmethod
    def of(cls, scorer: Any, class_values: np.ndarray | None, setting: str = "selection.scorer") -> Self:
        """`scorer` is scikit-learn's, or its name, or None for the default. A numeric label has no `class_values`."""
        if class_values is None:
            if scorer in (None, "r2"):
                return cls("r2", r2)
        elif scorer in (None, "roc_auc", "roc_auc_ovr"):
            return cls(scorer or ("roc_auc_ovr" if len(class_values) > 2 else "roc_auc"), auc)
        from fsops.models.scorers import ScorerOfPredictions

        name = scorer if isinstance(scorer, str) else getattr(scorer, "__name__", repr(scorer))
        return cls(name, ScorerOfPredictions(scorer, class_values, setting), class_values is not None)

    def for_made_up_values(self) -> Self:
        """A fit of ours may predict a count below zero, which some metrics refuse. Those get the nearest value."""
        if not self.name.endswith(FOR_COUNTS):
            return self

        def within_bounds(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
            least = predicted[predicted > 0].min(initial=1.0)
            if self.name.endswith("log_error"):
                truth, predicted = (np.where(each > -1, each, 0) for each in (truth, predicted))
            else:
                truth = np.where(truth > 0, truth, least if "gamma" in self.name else 0)
                predicted = np.where(predicted > 0, predicted, least)
            return self._function(truth, predicted, weights)

        return replace(self, _function=within_bounds)

    def __call__(
        self,
        truth: np.ndarray,
        predicted: np.ndarray,
        weights: np.ndarray | None = None,
        decisions: np.ndarray | None = None,
    ) -> float:
        """`truth` holds class positions or numbers, `predicted` (rows, classes) chances or numbers. NaN if undefined.

        `decisions` are the predicted classes, of a model that does not simply take the likeliest.
        """
        if not len(truth):
            return np.nan
        weights = np.ones(len(truth)) if weights is None else weights
        return self._function(truth, predicted, weights, *([decisions] if self.takes_decisions else []))


def auc(truth: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> float:
    """Each class against the rest, averaged over the classes that these rows hold. Ties count half."""
    areas = []
    for position in range(chances.shape[1] == 2, chances.shape[1]):
        own = weights * (truth == position)
        rest = weights - own
        if own.any() and rest.any():
            ranks = np.unique(chances[:, position], return_inverse=True)[1]
            own, rest = np.bincount(ranks, own), np.bincount(ranks, rest)
            areas.append(own @ (rest.cumsum() - rest / 2) / own.sum() / rest.sum())
    return float(np.mean(areas)) if areas else np.nan


def r2(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    if not weights.any() or not np.ptp(truth[weights > 0]):
        return np.nan
    spread = weights @ (truth - np.average(truth, weights=weights)) ** 2
    return float(1 - weights @ (truth - predicted) ** 2 / spread)
