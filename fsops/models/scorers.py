"""Scorers, called as scikit-learn's are: scorer(model, rows, labels), larger is better."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from fsops.errors import SettingsError, did_you_mean
from fsops.models.label import Label
from fsops.settings.selection import SelectionSettings

Scorer = Callable[[Any, np.ndarray, np.ndarray], float]


def metric_name(settings: SelectionSettings, label: Label) -> str:
    default = "r2" if label.numeric else "roc_auc_ovr" if len(label.names) > 2 else "roc_auc"
    return settings.model_dump(include={"scorer"})["scorer"] or default


def make_scorer(scorer: Any, label: Label) -> Scorer:
    if scorer is None or scorer in ("roc_auc", "roc_auc_ovr"):
        if not label.numeric:
            return _auc
        scorer = scorer or "r2"
    if not callable(scorer) and scorer not in get_scorer_names():
        raise SettingsError(
            f"selection.scorer: Unknown scorer {scorer!r}. {did_you_mean(str(scorer), get_scorer_names())}"
        )
    return get_scorer(scorer)


def _auc(model: Any, rows: np.ndarray, labels: np.ndarray) -> float:
    """Each class against the rest, averaged. scikit-learn's fails where a class is on one side of a fold only."""
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(rows)
    elif hasattr(model, "decision_function"):
        scores = model.decision_function(rows)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    else:
        scores = model.predict(rows)[:, None] == model.classes_
    areas = []
    for value, column in zip(model.classes_, scores.T, strict=True):
        own, rest = (np.sort(column[side]) for side in (labels == value, labels != value))
        if len(own) and len(rest):
            areas.append((rest.searchsorted(own) + rest.searchsorted(own, "right")).mean() / (2 * len(rest)))
    return float(np.mean(areas)) if areas else np.nan


class GivenShares(ClassifierMixin, BaseEstimator):
    """Lets a scorer judge class shares that are already predicted: they are passed in place of the rows."""

    def __init__(self, classes: np.ndarray) -> None:
        self.classes = self.classes_ = classes

    def predict_proba(self, shares: np.ndarray) -> np.ndarray:
        return shares

    def predict(self, shares: np.ndarray) -> np.ndarray:
        return self.classes_[shares.argmax(axis=1)]


class GivenNumbers(RegressorMixin, BaseEstimator):
    """The same for numbers."""

    def predict(self, numbers: np.ndarray) -> np.ndarray:
        return numbers
