"""A model's score on later rows, with its sampling error."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fsops.models import estimators
from fsops.models.metrics import Metric, auc, r2
from fsops.models.model import Model
from fsops.selection.sample import TimedSample
from fsops.stats.resampling import jackknife


class Validation:
    """Of a fitted estimator on those `rows` of the sample, whose encoded values are `inputs`."""

    def __init__(
        self, estimator: Any, inputs: np.ndarray, sample: TimedSample, rows: np.ndarray, metric: Metric
    ) -> None:
        values = sample.label.class_values
        self._metric = metric
        self._arrays = [sample.label.target[rows], estimators.predict(estimator, inputs, values), sample.weights[rows]]
        if metric.takes_decisions and values is not None:
            self._arrays.append(estimators.class_positions(estimator.predict(inputs), values))
        self.score = metric(*self._arrays)

    @property
    def skill(self) -> float:
        """From 0 for chance to 1: twice the AUC less 1, or for a number its correlation with the predictions."""
        truth, predicted, weights = self._arrays[:3]
        if predicted.ndim > 1:
            return 2 * auc(truth, predicted, weights) - 1
        return float(np.corrcoef(truth, predicted)[0, 1]) if np.ptp(predicted) and np.ptp(truth) else 0

    @property
    def beats_chance(self) -> bool:
        """Whether it does better than a constant would, whatever the scorer."""
        return self.skill > 0 if self._arrays[1].ndim > 1 else r2(*self._arrays[:3]) > 0

    @cached_property
    def replicates(self) -> np.ndarray:
        """For `standard_error`."""
        return jackknife(lambda rows: self._metric(*(array[rows] for array in self._arrays)), len(self._arrays[0]))


def fit_model(
    sample: TimedSample, features: Sequence[str], rows: np.ndarray | slice, estimator: Any, **options: Any
) -> Model:
    """The model as it is logged, of those rows of the sample."""
    kinds, label = {name: sample.columns.features[name] for name in sorted(features)}, sample.label
    table = sample.rows.select(list(kinds)).take(np.arange(len(sample.times))[rows])
    return Model(
        table, kinds, label.target[rows], label.class_values, sample.weights[rows], estimator=estimator, **options
    )


def shuffled(inputs: np.ndarray, columns: np.ndarray | list[int]) -> np.ndarray:
    """With the values of those columns moved to other rows."""
    moved = inputs.copy()
    moved[:, columns] = inputs[:, columns][np.random.default_rng(0).permutation(len(inputs))]
    return moved
