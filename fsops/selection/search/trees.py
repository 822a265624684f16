"""Small boosted trees on binned values, and what they tell of each feature."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from fsops.models import estimators
from fsops.models.encoding import TREE_LEVELS
from fsops.models.metrics import Metric
from fsops.profiles.bins import MISSING
from fsops.selection.policy import POLICY
from fsops.selection.sample import Fold, TimedSample
from fsops.selection.validation import shuffled
from fsops.stats.significance import p_value

_FITTED_ROWS = 6000
_SHUFFLED_ROWS = 1000
_SHUFFLED_AT_ONCE = 16
_RESIDUAL_BINS = 5


class Trees:
    """The values are binned once for all fits, as binning would otherwise take most of each."""

    def __init__(self, sample: TimedSample) -> None:
        self._sample, self._label = sample, sample.label
        self._codes = sample.matrix.codes(TREE_LEVELS - 1, TREE_LEVELS - 1)
        self._everything = np.arange(len(sample.times))
        self._fitted: dict[tuple[tuple[str, ...], bytes, int], Any] = {}

    def inputs(self, features: Sequence[str], rows: np.ndarray) -> np.ndarray:
        codes = self._codes[[self._sample.position[name] for name in features]].take(rows, axis=1)
        return np.where(codes == MISSING, np.nan, codes).T

    def fit(self, features: Sequence[str], rows: np.ndarray, rounds: int = POLICY.search_rounds) -> Any:
        """A model of as many rounds as the logged one gets all the rows, and a quicker one a sample of them."""
        if (key := (tuple(features), rows.tobytes(), rounds)) not in self._fitted:
            rows, weights = self._sample.thinned(rows, len(rows) if rounds == estimators.ROUNDS else _FITTED_ROWS)
            inputs, label = self.inputs(features, rows), self._label
            inputs[:, np.isnan(inputs).all(axis=0)] = 0  # the trees refuse a column that has no value
            is_category = np.array([self._sample.columns.features[name] == "category" for name in features])
            model = estimators.make_estimator(None, label.numeric, is_category, rounds)
            self._fitted[key] = estimators.fit(model, inputs, label.target[rows], label.class_values, weights)
        return self._fitted[key]

    def reliance(self, features: Sequence[str], rows: np.ndarray | None = None) -> np.ndarray:
        """For each feature, the mean square of how far shuffling it moves the predictions of a model of those rows."""
        rows = self._everything if rows is None else rows
        model = self.fit(features, rows, 2 * POLICY.search_rounds)
        intact, *moved = self._predict_shuffled(model, features, self._sample.thinned(rows, _SHUFFLED_ROWS)[0])
        return np.array([np.mean((each - intact) ** 2) for each in moved])

    def worth_later(self, features: Sequence[str], fold: Fold) -> np.ndarray:
        """For each feature, the AUC or R² that a model loses on later rows when it is shuffled."""
        (rows, weights), metric = (
            self._sample.thinned(fold.validate, _SHUFFLED_ROWS),
            Metric.of(None, self._label.class_values),
        )
        predictions = self._predict_shuffled(self.fit(features, fold.train), features, rows)
        scores = np.array([metric(self._label.target[rows], each, weights) for each in predictions])
        return np.nan_to_num(scores[0] - scores[1:])

    def explaining_errors(self, features: Sequence[str], others: Sequence[str]) -> list[str]:
        """Those of `others` that tell more of the errors of a model of `features` than noise would."""
        if not others:
            return []
        (rows, weights), label = self._sample.thinned(self._everything, _FITTED_ROWS), self._label
        model = self.fit(features, self._everything, 2 * POLICY.search_rounds)
        targets, columns = label.outputs()
        predicted = estimators.predict(model, self.inputs(features, rows), label.class_values)
        errors = (targets[:, rows] - predicted.reshape(len(rows), -1).T[columns]) * weights
        errors -= errors.sum(axis=1, keepdims=True) * weights / weights.sum()
        matrix, statistics = self._sample.matrix_of(others, rows), []
        for codes in matrix.codes(_RESIDUAL_BINS, 2 * _RESIDUAL_BINS):
            sizes = np.bincount(codes)
            # The larger of two variances, so that a few rows of a rare class cannot look like evidence.
            variances = [np.maximum(np.bincount(codes, each**2), sizes * each.var()) + 1e-12 for each in errors]
            squares = [np.bincount(codes, each) ** 2 for each in errors]
            statistics.append((np.divide(squares, variances).sum(axis=1).max(), np.count_nonzero(sizes) - 1))
        return list(compress(others, p_value(*np.transpose(statistics)) * len(errors) * len(others) < POLICY.sure))

    def _predict_shuffled(self, model: Any, features: Sequence[str], rows: np.ndarray) -> list[np.ndarray]:
        """With all features intact, and then with each shuffled."""
        inputs, predictions = self.inputs(features, rows), []
        moved = [[], *([at] for at in range(len(features)))]
        for start in range(0, len(moved), _SHUFFLED_AT_ONCE):
            variants = [shuffled(inputs, columns) for columns in moved[start : start + _SHUFFLED_AT_ONCE]]
            predicted = estimators.predict(model, np.concatenate(variants), self._label.class_values)
            predictions += np.split(predicted, len(variants))
        return predictions
