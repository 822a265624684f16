"""FRS from the user's own one-feature model. Unlike every other score it needs rows, not counts."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.values import Column, as_numbers, as_text
from fsops.errors import SettingsError
from fsops.profiles.bins import FeatureBins, NumberBins
from fsops.profiles.profile import Comparison
from fsops.scoring.status import label_problem
from fsops.settings.base import build_estimator
from fsops.settings.scoring import ScoringSettings

MODEL_ROWS = 20_000
_MOST_INDICATORS = 50


def model_relevance(
    reference: pa.Table, current: pa.Table, label: str, comparison: Comparison, settings: ScoringSettings
) -> np.ndarray | None:
    """AUC or accuracy per feature, fitted on one window and scored on the other, both ways.

    None where there is no such pair of windows, or the label cannot be scored.
    """
    if not reference.num_rows or label_problem(comparison, settings.min_class_rows):
        return None
    bins = comparison.bins
    codes = [bins.classes.codes(table.column(label)) for table in (reference, current)]
    shared = np.setdiff1d(np.intersect1d(codes[0], codes[1]), len(bins.classes.names))
    kept = [np.isin(side, shared) for side in codes]
    scores = []
    for name, feature in bins.features.items():
        inputs = _inputs([table.column(name) for table in (reference, current)], feature)
        first, second = (_sorted(x[rows], y[rows]) for x, y, rows in zip(inputs, codes, kept, strict=True))
        scores.append((_judge(first, second, settings) + _judge(second, first, settings)) / 2)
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


def _sorted(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In an order of their own, and thinned evenly within each class, so that the source's order changes nothing."""
    order = np.lexsort((*x.T, y))
    step = -(-len(order) // MODEL_ROWS)
    order = np.concatenate([order[y[order] == code][::step] for code in np.unique(y)])
    return x[order], y[order]


def _judge(train: tuple[np.ndarray, np.ndarray], test: tuple[np.ndarray, np.ndarray], settings: ScoringSettings) -> Any:
    from sklearn.base import is_classifier
    from sklearn.metrics import get_scorer

    model = build_estimator(settings.estimator)
    if not is_classifier(model):
        raise SettingsError("scoring.estimator must be a classifier: a numeric label is scored as quantile classes.")
    if model.get_params(deep=False).get("random_state", 0) is None:
        model.set_params(random_state=0)
    two_classes = len(np.unique(test[1])) == 2
    scorer = "accuracy" if settings.relevance == "error_rate" else "roc_auc" if two_classes else "roc_auc_ovr"
    return get_scorer(scorer)(model.fit(*train), *test)
