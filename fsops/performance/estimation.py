"""The score of rows whose labels have not come, and its interval.

The estimate is the realised score of the earlier rows, plus the change that is to be expected from them to the current
ones. That change depends on the labels to come, and two views of those are averaged. For classes, one calibrates the
model's chances, and the other is a model of the features and those chances. For a number, one predicts the model's
error and the other the size of that error. Broken features have been replayed on the earlier rows, so each view
learns how far they can still be trusted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fsops.models.metrics import Metric
from fsops.performance.expectation import Calibration, Outcomes, class_outcomes, number_outcomes
from fsops.performance.pool import Donors, Pool
from fsops.performance.scores import Labelled, standard_error

# The oldest of the earlier rows counts this much beside the newest.
_OLDEST_WEIGHT = 0.135
_ROUNDS = 20
# Trees are grown for each class, so with more classes than this only calibration is quick enough.
_MOST_MODELLED_CLASSES = 12
_PARTS = 4
# Beyond sampling, an estimate is less sure where the model has been unsteady, where the views disagree, and where it
# expects a large change. The weights of these variances were fitted to errors on real tables.
_UNSTEADINESS, _DISAGREEMENT, _CHANGE, _BREAKS = 0.75, 0.25, 0.1, 0.02
# What the rows themselves suggest for the error counts as this many earlier errors.
_PRIOR_ERRORS = 6
_REMEMBERED_ERRORS = 16


class View(NamedTuple):
    """The labels that the earlier and the current rows are expected to have, and how to weight the earlier ones."""

    earlier: Outcomes
    current: Outcomes
    weights: np.ndarray


@dataclass(frozen=True)
class Estimate:
    score: float
    error: float
    """The standard error that the rows suggest."""

    def half_width(self, earlier_errors: Sequence[float]) -> float:
        """Of a 95% interval. `earlier_errors` are the differences between earlier estimates and what was realised."""
        errors = np.array(earlier_errors[-_REMEMBERED_ERRORS:])
        count = _PRIOR_ERRORS + len(errors)
        return float(stdtrit(count, 0.975) * np.sqrt((_PRIOR_ERRORS * self.error**2 + errors @ errors) / count))


@dataclass(frozen=True, eq=False)
class Estimator:
    pool: Pool
    metric: Metric
    earlier: np.ndarray
    """Positions of the labelled rows `known`, on which `donors` replay the breaks."""
    known: Labelled
    donors: Donors
    current: np.ndarray
    predicted: np.ndarray

    def estimate(self, *, with_features: bool, cost_of_breaks: float = 0) -> Estimate:
        """Without features it only calibrates, which takes no fit."""
        known, metric, weights = self.known, self.metric, self.pool.weights[self.current]
        recent = replace(known, weights=known.weights * np.geomspace(_OLDEST_WEIGHT, 1, len(known)))
        calibration = Calibration(recent)
        views = [View(calibration.outcomes(known.predicted), calibration.outcomes(self.predicted), recent.weights)]
        if with_features and known.numeric:
            views = self._views_of_errors(recent)
        elif with_features and known.predicted.shape[1] <= _MOST_MODELLED_CLASSES:
            before, after = self._fit(known.truth, self.pool.class_values)
            views.append(View(class_outcomes(before), class_outcomes(after), known.weights))
        scores = np.array(
            [
                metric(known.truth, known.predicted, view.weights)
                + view.current.score(metric, self.predicted, weights)
                - view.earlier.score(metric, known.predicted, view.weights)
                for view in views
            ]
        )
        scores = scores[np.isfinite(scores)]
        if not len(scores):
            return Estimate(np.nan, np.nan)

        noise = standard_error(known, metric)
        sampling = noise**2 * (1 + _effective_rows(known.weights) / _effective_rows(weights))
        moves = scores.mean() - known.score(metric)
        variance = (
            sampling
            + _UNSTEADINESS * self._unsteadiness(calibration, noise)
            + _DISAGREEMENT * np.ptp(scores) ** 2
            + _CHANGE * moves**2
            + _BREAKS * cost_of_breaks**2
        )
        return Estimate(float(scores.mean()), float(np.sqrt(variance)))

    def _views_of_errors(self, recent: Labelled) -> list[View]:
        known, predicted = self.known, self.predicted
        errors = known.truth - known.predicted
        before, after = self._fit(errors, None)
        corrected = replace(known, predicted=known.predicted + before)
        signed = (Calibration(corrected).outcomes(each) for each in (corrected.predicted, predicted + after))
        before, after = self._fit(np.abs(errors), None)
        sized = (number_outcomes(recent, before, *each) for each in ((known.predicted, before), (predicted, after)))
        return [View(next(signed), next(signed), known.weights), View(next(sized), next(sized), recent.weights)]

    def _fit(self, target: np.ndarray, class_values: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """What trees on the features and the model's predictions say of `target`, in the earlier and current rows."""
        before = np.column_stack([self.pool.inputs(self.earlier, self.donors), self.known.predicted])
        after = np.column_stack([self.pool.inputs(self.current, {}), self.predicted])
        predict = self.pool.fit_inputs(before, target, self.known.weights, class_values, _ROUNDS)
        return predict(before), predict(after)

    def _unsteadiness(self, calibration: Calibration, noise: float) -> float:
        """The variance, beyond sampling, of how far parts of the earlier rows missed their expected score."""
        parts = (self.known[rows] for rows in np.array_split(np.arange(len(self.known)), _PARTS))
        metric = self.metric
        misses = np.array(
            [part.score(metric) - calibration.score(metric, part.predicted, part.weights) for part in parts]
        )
        misses = misses[np.isfinite(misses)]
        return float(max(misses.var(ddof=1) - _PARTS * noise**2, 0)) if len(misses) > 1 else _PARTS * noise**2


def _effective_rows(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))
