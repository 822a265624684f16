"""The reported scores: of the model as it is logged, on rows that no stage of the search has seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsops.models.metrics import Metric
from fsops.models.model import Model
from fsops.selection.broken_rows import without_broken_rows
from fsops.selection.sample import Fold, TimedSample
from fsops.selection.screening import Screening
from fsops.selection.validation import Validation, fit_model, shuffled
from fsops.settings.selection import SelectionSettings
from fsops.stats.resampling import MARGIN_PER_ERROR, standard_error


class _Fitted(NamedTuple):
    model: Model
    inputs: np.ndarray
    validation: Validation


class HeldOut:
    """Each figure is None where it cannot be measured: for no features, or for rows that the scorer cannot score."""

    def __init__(self, sample: TimedSample, fold: Fold, screening: Screening, settings: SelectionSettings) -> None:
        self._sample, self._fold, self._settings = sample, fold, settings
        # Broken values are not learnt from, but a model is scored on the rows as they came.
        self._training = without_broken_rows(sample, screening.episodes)
        self._rows = sample.rows.take(fold.validate)
        self._metric = Metric.of(settings.scorer, sample.label.class_values)
        self._fitted: dict[frozenset[str], _Fitted] = {}

    def score(self, features: Sequence[str]) -> float | None:
        return _finite(self._fit(features).validation.score) if features else None

    def is_worse(self, features: Sequence[str], others: Sequence[str]) -> bool:
        score, other = self.score(features), self.score(others)
        return score is not None and other is not None and score < other - self._settings.tolerance

    def vetoes(self, features: Sequence[str], in_use: Sequence[str]) -> bool:
        """Whether they score worse than those in use, or no better than chance and not clearly better than those."""
        score, other = self.score(features), self.score(in_use)
        if score is None or other is None or self._fit(features).validation.beats_chance:
            return self.is_worse(features, in_use)
        return score - other <= (self.noise(features, in_use) or 0)

    def margin(self, features: Sequence[str]) -> float | None:
        """Half the width of the score's 95% interval."""
        return _margin(self._fit(features).validation.replicates) if features else None

    def noise(self, features: Sequence[str], others: Sequence[str]) -> float | None:
        """The same for the difference between two lists' scores."""
        if not others:
            return None
        return _margin(self._fit(features).validation.replicates - self._fit(others).validation.replicates)

    def shuffling(self, features: Sequence[str], name: str) -> tuple[float, float] | None:
        """The change in the score when that feature's values are moved to other rows, and its margin."""
        model, inputs, intact = self._fit(features)
        moved = self._validate(model, shuffled(inputs, model.encode.owners == name))
        change, margin = _finite(moved.score - intact.score), _margin(moved.replicates - intact.replicates)
        return None if change is None or margin is None else (change, margin)

    def _fit(self, features: Sequence[str]) -> _Fitted:
        if (key := frozenset(features)) not in self._fitted:
            model = fit_model(self._training, features, self._fold.train, self._settings.estimator)
            inputs = model.encode(self._rows)
            self._fitted[key] = _Fitted(model, inputs, self._validate(model, inputs))
        return self._fitted[key]

    def _validate(self, model: Model, inputs: np.ndarray) -> Validation:
        return Validation(model.estimator, inputs, self._sample, self._fold.validate, self._metric)


def _margin(replicates: np.ndarray) -> float | None:
    return _finite(MARGIN_PER_ERROR * standard_error(replicates))


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None
