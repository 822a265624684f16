"""FRS from the user's own one-feature model. Unlike every other score it needs rows, not counts."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.sampling import Sample
from fsops.data.values import Column, as_numbers, as_text
from fsops.errors import SettingsError
from fsops.profiles.bins import FeatureBins, NumberBins
from fsops.profiles.profile import Comparison
from fsops.scoring.status import label_problem
from fsops.settings.base import build_estimator
from fsops.settings.scoring import ScoringSettings

MODEL_ROWS = 20_000
_MOST_INDICATORS = 50


class _Side(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray


def model_relevance(
    reference: Sample, current: Sample, label: str, comparison: Comparison, settings: ScoringSettings
) -> np.ndarray | None:
    """AUC or accuracy per feature, fitted on one window and scored on the other, both ways.

    None where there is no such pair of windows, or the label cannot be scored.
    """
    if not len(reference) or label_problem(comparison, settings.min_class_rows):
        return None
    bins, samples = comparison.bins, (reference, current)
    codes = [bins.classes.codes(sample.rows.column(label)) for sample in samples]
    shared = np.setdiff1d(np.intersect1d(codes[0], codes[1]), len(bins.classes.names))
    if len(shared) < 2:  # a small segment's part of the sample
        return None
    kept = [np.isin(side, shared) for side in codes]
    scores = []
    for name, feature in bins.features.items():
        inputs = _inputs([sample.rows.column(name) for sample in samples], feature)
        first, second = (
            _sorted(x[rows], y[rows], sample.weights[rows])
            for x, y, sample, rows in zip(inputs, codes, samples, kept, strict=True)
        )
        scores.append((_score(first, second, settings) + _score(second, first, settings)) / 2)
    return np.array(scores)


def _inputs(columns: list[Column], bins: FeatureBins) -> list[np.ndarray]:
    """Finite numbers, which any estimator takes: a standard score and a flag for missing, or level indicators."""
    if not isinstance(bins, NumberBins):
        levels = pa.array([None, *bins.levels[:_MOST_INDICATORS]], pa.large_string())
        codes = (pc.index_in(as_text(column), levels).fill_null(len(levels)).to_numpy() for column in columns)
        return [np.eye(len(levels) + 1)[side] for side in codes]
    sides = [as_numbers(column)[0] for column in columns]
    finite = np.sort(np.concatenate([side[np.isfinite(side)] for side in sides]))
    centre, scale = (finite.mean(), finite.std() or 1) if len(finite) else (0, 1)
    return [
        np.column_stack([np.where(np.isfinite(side), (side - centre) / scale, 0), ~np.isfinite(side)]) for side in sides
    ]


def _sorted(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> _Side:
    """Ordered by this feature alone, so that the other columns do not change a model that depends on row order."""
    order = np.lexsort((*x.T, y))
    return _Side(x[order], y[order], weights[order])


def _score(train: _Side, test: _Side, settings: ScoringSettings) -> Any:
    from sklearn.base import is_classifier
    from sklearn.metrics import get_scorer

    model = build_estimator(settings.estimator)
    if not is_classifier(model):
        raise SettingsError("scoring.estimator must be a classifier: a numeric label is scored as quantile classes.")
    if model.get_params(deep=False).get("random_state", 0) is None:
        model.set_params(random_state=0)
    two_classes = len(np.unique(test.y)) == 2
    scorer = "accuracy" if settings.relevance == "error_rate" else "roc_auc" if two_classes else "roc_auc_ovr"
    return get_scorer(scorer)(_fit(model, train), test.x, test.y, sample_weight=test.weights)


def _fit(model: Any, train: _Side) -> Any:
    """An estimator that takes no weights, such as a pipeline, gets each row about as often as its weight says."""
    from sklearn.utils.validation import has_fit_parameter

    weights = train.weights / train.weights.mean()
    if has_fit_parameter(model, "sample_weight"):
        return model.fit(train.x, train.y, sample_weight=weights if np.ptp(weights) else None)
    copies = np.diff(weights.cumsum().round(), prepend=0).astype(np.intp)
    firsts = np.unique(train.y, return_index=True)[1]
    copies[firsts] = copies[firsts].clip(1)  # no class may vanish
    return model.fit(train.x.repeat(copies, axis=0), train.y.repeat(copies))
