"""Any scikit-learn scorer as a function of predictions."""

from contextlib import suppress
from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from fsops.errors import SettingsError, did_you_mean
from fsops.models.label import as_sklearn_classes
from fsops.stats.resampling import resample

# For a scorer without weights, rows are repeated up to this many times their number.
_MOST_GROWTH = 20


class ScorerOfPredictions:
    """Calls the scorer with a stand-in model, which takes predictions in place of rows and hands them back."""

    def __init__(self, scorer: Any, class_values: np.ndarray | None, setting: str) -> None:
        if not callable(scorer) and scorer not in get_scorer_names():
            raise SettingsError(
                f"{setting}: Unknown scorer {scorer!r}. {did_you_mean(str(scorer), get_scorer_names())}"
            )
        self._scorer, self._setting, self._classes = get_scorer(scorer), setting, class_values
        # A plain function may swallow weights in **kwargs. scikit-learn's scorers pass them on, or raise a TypeError.
        parameters = signature(self._scorer).parameters
        self._may_take_weights = hasattr(self._scorer, "get_metadata_routing") or "sample_weight" in parameters
        if class_values is not None:
            # Named scorers such as f1 take 1 for the positive class, which is the second one's position.
            self._classes = as_sklearn_classes(class_values) if callable(scorer) else np.arange(len(class_values))

    def __call__(
        self, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, decisions: np.ndarray | None = None
    ) -> float:
        model, rows, answers = _GivenNumbers(), predicted, truth
        if self._classes is not None:
            order = np.argsort(self._classes)  # scikit-learn takes the columns to be in sorted order
            decisions = predicted.argmax(axis=1) if decisions is None else decisions
            model, answers = _GivenChances(self._classes[order]), self._classes[truth]
            rows = np.column_stack([predicted[:, order], order.argsort()[decisions]])
        try:
            with config_context(enable_metadata_routing=False):
                if self._may_take_weights and np.ptp(weights):
                    with suppress(TypeError):  # the scorer takes no weights
                        return float(self._scorer(model, rows, answers, sample_weight=weights))
                drawn = resample(weights, None if self._classes is None else truth, _MOST_GROWTH)
                return float(self._scorer(model, rows[drawn], answers[drawn]))
        except (ValueError, TypeError, AttributeError) as error:
            if self._classes is not None and len(np.unique(truth)) < len(self._classes):
                return np.nan  # most scorers need every class
            raise SettingsError(f"{self._setting} cannot score this model: {error}. Choose another.") from None


class _GivenChances(ClassifierMixin, BaseEstimator):
    """Each row holds a chance for each class, and then the position of the predicted class."""

    def __init__(self, classes: np.ndarray) -> None:
        self.classes = self.classes_ = classes

    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, :-1]

    def decision_function(self, rows: np.ndarray) -> np.ndarray:
        return (rows[:, 1] - rows[:, 0]) / 2 if len(self.classes_) == 2 else rows[:, :-1]

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.classes_[rows[:, -1].astype(int)]


class _GivenNumbers(RegressorMixin, BaseEstimator):
    def predict(self, numbers: np.ndarray) -> np.ndarray:
        return numbers
