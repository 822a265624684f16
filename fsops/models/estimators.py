"""The default estimator, and how any estimator is fitted to weighted rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from fsops.errors import SettingsError
from fsops.models.encoding import TREE_LEVELS
from fsops.models.label import as_sklearn_classes
from fsops.settings.base import build_estimator
from fsops.stats.resampling import resample

ROUNDS = 50


def make_estimator(estimator: Any, numeric_label: bool, is_category: np.ndarray, rounds: int = ROUNDS) -> Any:
    """The user's, unfitted and seeded so that a rerun gives the same answer. Without one, boosted trees."""
    if estimator is not None:
        model = build_estimator(estimator)
        unseeded = [
            name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
        ]
        return model.set_params(**dict.fromkeys(unseeded, 0))
    return (HistGradientBoostingRegressor if numeric_label else HistGradientBoostingClassifier)(
        max_iter=rounds,
        learning_rate=min(6 / rounds, 0.35),  # fewer rounds take larger steps, which gives much the same model
        max_leaf_nodes=12,
        max_bins=TREE_LEVELS + 1,
        l2_regularization=5.0,
        categorical_features=is_category.tolist() if is_category.any() else None,
        early_stopping=False,
        random_state=0,
    )


def fit(
    estimator: Any, inputs: np.ndarray, target: np.ndarray, class_values: np.ndarray | None, weights: np.ndarray | None
) -> Any:
    """`target` and `class_values` are as in a `Label`. An estimator that takes no weights gets rows drawn by them."""
    options = {}
    if weights is not None and np.ptp(weights):
        if keyword := _weight_keyword(estimator):
            options[keyword] = weights / weights.mean()
            if isinstance(estimator, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
                inputs = _coarsened(inputs, estimator.max_bins)
        else:
            drawn = resample(weights, None if class_values is None else target)
            inputs, target = inputs[drawn], target[drawn]
    answers = target if class_values is None else as_sklearn_classes(class_values)[target]
    try:
        with one_thread(), config_context(enable_metadata_routing=False):
            estimator.fit(inputs, answers, **options)
    except (ValueError, TypeError) as error:
        raise SettingsError(f"selection.estimator cannot be fitted: {error}. Mend it, or use the default.") from None
    return estimator


def predict(estimator: Any, inputs: np.ndarray, class_values: np.ndarray | None) -> np.ndarray:
    """What a metric judges: numbers, or (rows, classes) chances. Margins stand in where a classifier has none."""
    with one_thread():
        if class_values is None:
            return np.ravel(estimator.predict(inputs))
        if hasattr(estimator, "predict_proba"):
            scores = estimator.predict_proba(inputs)
        elif hasattr(estimator, "decision_function"):
            scores = estimator.decision_function(inputs)
            scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        else:
            scores = estimator.predict(inputs)[:, None] == estimator.classes_
    # A class that the training rows lacked is never the likeliest.
    everything = np.full((len(inputs), len(class_values)), min(float(scores.min()), 0.0))
    everything[:, class_positions(estimator.classes_, class_values)] = scores
    return everything


def class_positions(predicted: np.ndarray, class_values: np.ndarray) -> np.ndarray:
    return (predicted[:, None] == as_sklearn_classes(class_values)).argmax(axis=1)


def _coarsened(inputs: np.ndarray, most: int) -> np.ndarray:
    """With at most `most` values a column, each the least of its bin.

    The trees would bin them anyway, but with weights their own binning takes several times as long as the fit.
    """
    coarse = np.array(inputs, float, order="F")
    for column in coarse.T:
        present = ~np.isnan(column)
        ordered = np.sort(column[present])
        if np.count_nonzero(np.diff(ordered)) >= most:
            starts = ordered.searchsorted(ordered[np.arange(1, most) * len(ordered) // most], "right")
            least = ordered[np.union1d(0, starts[starts < len(ordered)])]
            column[present] = least[least.searchsorted(column[present], "right") - 1]
    return coarse


def _weight_keyword(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (keyword := _weight_keyword(last)) and f"{name}__{keyword}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


@contextmanager
def one_thread() -> Iterator[None]:
    """OpenMP's threads spin while they wait for each other, which on busy cores makes a fit many times as slow."""
    with _thread_pools().limit(limits=1):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
