"""The score of rows whose labels have not come, and its interval.

The estimate is the realised score of the earlier rows, plus the change that is to be expected from them to the current
ones. That change depends on the labels to come, and a few views of those are averaged. For classes, one calibrates the
model's chances, and two are trees that predict the label: from all earlier rows alike, and mostly from the newest. For
a number, trees predict the model's error, and the size of that error. Broken features have been replayed on the
earlier rows, so each view learns how far they can still be trusted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fsops.models.metrics import Metric
from fsops.performance.expectation import Calibration, Outcomes, class_outcomes, scaled_outcomes
from fsops.performance.learner import Learner
from fsops.performance.pool import Donors, Pool
from fsops.performance.scores import Labelled, standard_error

# The oldest of the earlier rows counts this much beside the newest.
_OLDEST_WEIGHT = 0.135
_LEAST_SIZE = 0.1  # of a predicted error, as a share of the mean error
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
        views = list(self._learnt_views()) if with_features else []
        if not (views and known.numeric):
            views.append(
                View(calibration.outcomes(known.predicted), calibration.outcomes(self.predicted), recent.weights)
            )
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

    def _learnt_views(self) -> Iterator[View]:
        known, predicted, weights = self.known, self.predicted, self.known.weights
        learner = Learner(self.pool, self.earlier, known, self.donors, self.current, predicted)
        if not known.numeric:
            for before, after in (map(np.exp, learner.linear), learner.boosted):
                yield View(class_outcomes(before), class_outcomes(after), weights)
            return
        before, after = learner.boosted
        fitted = Calibration(replace(known, predicted=before))
        yield View(fitted.outcomes(before), fitted.outcomes(after), weights)

        errors = known.truth - known.predicted
        least = _LEAST_SIZE * np.abs(errors).mean() or 1
        before, after = (sizes.clip(least) for sizes in learner.error_sizes())
        # The rows with large errors make up most of a score, so the shape of the errors is mostly theirs.
        shape = errors / before, weights * before
        earlier, current = scaled_outcomes(known.predicted, before, *shape), scaled_outcomes(predicted, after, *shape)
        yield View(earlier, current, weights)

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
