"""The score of rows whose labels have not come, and its interval.

The estimate is the realised score of the earlier rows, plus the change that is to be expected from them to the current
ones. That change depends on the labels to come, and a few views of those are averaged. For classes, one calibrates the
model's chances, one is a logistic regression, and one is trees. For a number, one predicts the label, and one the size
of the model's error. The change is then shrunk as far as the same views overshoot within the earlier rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fsops.models.metrics import Metric
from fsops.performance.expectation import Calibration, Outcomes, class_outcomes, scaled_outcomes
from fsops.performance.learner import Learner
from fsops.performance.pool import Donors, Pool, at_most
from fsops.performance.scores import Labelled, are_enough, perfect_score, standard_error

# The oldest of the earlier rows counts this much beside the newest.
_OLDEST_WEIGHT = 0.135
_LEAST_SIZE = 0.1  # of a predicted error, as a share of the mean error
_PARTS = 4
# An expected change counts half if it is this many times what the views overshot by in the earlier rows.
_OVERSHOOTS = 3
_TRIAL_ROWS = 10_000
# Beyond sampling, an estimate is less sure where the model has been unsteady, where the views disagree, and where it
# expects a large change. The weights of these variances were fitted to errors on real tables.
_SAMPLING, _UNSTEADINESS, _DISAGREEMENT, _CHANGE = 1.3, 0.5, 0.5, 0.1
COST_ERROR = 0.25  # the standard error of a fault's cost, as a share of it
# Where features drift, a number's errors grow and shrink by about this share in ways that no view foresees.
_DRIFT_ERROR = 0.13
# What the rows themselves suggest for the error counts as this many earlier errors.
_PRIOR_ERRORS = 6
_OUTLIER = 3  # standard deviations
_MEDIAN_ERROR = 0.6745  # in standard deviations


class Rows(NamedTuple):
    """Current rows, with the predictions that the model makes of them once the `donors` have mended them."""

    positions: np.ndarray
    weights: np.ndarray
    predicted: np.ndarray
    donors: Donors


class _View(NamedTuple):
    labels: Outcomes
    """Those that the current rows are expected to have."""
    expected: float
    """The score that this view expects of the earlier rows."""
    realised: float
    """Theirs, as this view weights them."""


class Forecast:
    """Of the labels of `rows`. `earlier` are the positions in the pool of the labelled rows `known`.

    Without features it only calibrates, which takes no fit.
    """

    def __init__(
        self, pool: Pool, metric: Metric, earlier: np.ndarray, known: Labelled, rows: Rows, *, with_features: bool
    ) -> None:
        self._metric, self._known, self.rows = metric, known, rows
        self._pool, self._earlier, self._with_features = pool, earlier, with_features
        recent = replace(known, weights=known.weights * np.geomspace(_OLDEST_WEIGHT, 1, len(known)))
        self._calibration = calibration = Calibration(recent)
        self._views: list[_View] = []
        if with_features:
            learner = Learner(pool, earlier, known, rows.positions, rows.predicted, rows.donors)
            self._views += self._number_views(learner) if known.numeric else self._class_views(learner, recent)
        self._calibrates = not (with_features and known.numeric)
        if self._calibrates:
            self._views.append(self._view(*map(calibration.outcomes, (known.predicted, rows.predicted)), known=recent))

    def score(self, predicted: np.ndarray) -> float:
        """To be expected of these predictions for the current rows."""
        scores = self._scores(predicted)
        return float(scores.mean() - (1 - self._trust) * self._change) if len(scores) else np.nan

    def loss(self, faulty: np.ndarray, overlooked: float) -> float:
        """Of these predictions against those of the mended rows. A view in which a fault helps is merely not exact.

        `overlooked` is the part of it that calibration alone is known to miss.
        """
        losses = self._scores(self.rows.predicted) - self._scores(faulty)
        if self._calibrates:
            losses[-1:] += overlooked
        return float(losses.clip(0).mean()) if len(losses) else np.nan

    @property
    def least_loss(self) -> float:
        """What every view expects the mended rows to score less than the earlier ones."""
        return -self._trust * self._changes.max()

    @property
    def least_gain(self) -> float:
        """Likewise, to score more."""
        return self._trust * self._changes.min()

    @cached_property
    def error(self) -> float:
        """The standard error of the score with nothing broken, as far as the rows show it."""
        known, scores = self._known, self._scores(self.rows.predicted)
        noise = self._noise
        variance = (
            _SAMPLING * noise**2 * (1 + _effective_rows(known.weights) / _effective_rows(self.rows.weights))
            + _UNSTEADINESS * self._unsteadiness(noise)
            + _DISAGREEMENT * np.ptp(scores) ** 2
            + _CHANGE * (scores.mean() - known.score(self._metric)) ** 2
        )
        return float(np.sqrt(variance))

    def half_width(
        self, cost_of_faults: float, doubtful: float, earlier_errors: Sequence[float], *, has_drifted: bool
    ) -> float:
        """Of a 95% interval. `earlier_errors` are the differences between earlier estimates and what was realised.

        `doubtful` is the part of the cost whose fault may be none, so the interval reaches the score without it.
        """
        variance = self.error**2
        if has_drifted and self._known.numeric:
            loss = perfect_score(self._known, self._metric) - self.score(self.rows.predicted) + cost_of_faults
            variance += (_DRIFT_ERROR * loss) ** 2
        errors = _winsorised(earlier_errors, np.sqrt(variance))
        count = _PRIOR_ERRORS + len(errors)
        variance = (_PRIOR_ERRORS * variance + errors @ errors) / count + (COST_ERROR * cost_of_faults) ** 2
        return float(np.hypot(stdtrit(count, 0.975) * np.sqrt(variance), doubtful))

    @cached_property
    def _noise(self) -> float:
        return standard_error(self._known, self._metric)

    @cached_property
    def _changes(self) -> np.ndarray:
        """That each view expects, from the earlier rows to the mended ones."""
        _, weights, predicted, _ = self.rows
        return np.array([view.labels.score(self._metric, predicted, weights) - view.expected for view in self._views])

    @property
    def _change(self) -> float:
        changes = self._changes[np.isfinite(self._changes)]
        return float(changes.mean()) if len(changes) else 0

    @cached_property
    def _trust(self) -> float:
        """The share of the expected change that counts. A change far beyond what was overshot before counts in full."""
        if not abs(self._change) > self._noise:  # not worth a second fit
            return 1
        return 1 / (1 + (_OVERSHOOTS * self._overshoot() / self._change) ** 2)

    def _overshoot(self) -> float:
        """Of the change that the older half of the earlier rows foretells for the newer: the part that did not come."""
        halves = np.array_split(at_most(_TRIAL_ROWS, np.arange(len(self._known))), 2)
        (older, newer), metric = (self._known[half] for half in halves), self._metric
        if not (are_enough(older.truth) and are_enough(newer.truth)):
            return 0
        rows = Rows(self._earlier[halves[1]], newer.weights, newer.predicted, {})
        trial = Forecast(self._pool, metric, self._earlier[halves[0]], older, rows, with_features=self._with_features)
        foretold, came = trial._change, newer.score(metric) - older.score(metric)
        missing = np.nan_to_num(foretold - np.median([0, came, foretold]))
        # The scores of two halves differ by twice the whole's standard error by chance.
        return float(np.sqrt(max(missing**2 - (2 * self._noise) ** 2, 0)))

    def _scores(self, predicted: np.ndarray) -> np.ndarray:
        metric, weights = self._metric, self.rows.weights
        scores = np.array(
            [each.realised + each.labels.score(metric, predicted, weights) - each.expected for each in self._views]
        )
        return scores[np.isfinite(scores)]

    def _view(self, earlier: Outcomes, current: Outcomes, *, known: Labelled) -> _View:
        return _View(current, earlier.score(self._metric, known.predicted, known.weights), known.score(self._metric))

    def _class_views(self, learner: Learner, recent: Labelled) -> Iterator[_View]:
        for chances in (map(np.exp, learner.linear), learner.boosted):
            yield self._view(*map(class_outcomes, chances), known=recent)

    def _number_views(self, learner: Learner) -> Iterator[_View]:
        """All earlier rows count alike, since a few large errors sway the score of the newest."""
        known = self._known
        fitted = Calibration(replace(known, predicted=learner.boosted[0]))
        yield self._view(*map(fitted.outcomes, learner.boosted), known=known)

        errors = known.truth - known.predicted
        least = _LEAST_SIZE * np.abs(errors).mean() or 1
        before, after = (sizes.clip(least) for sizes in learner.error_sizes())
        # The rows with large errors make up most of a score, so the shape of the errors is mostly theirs.
        shape = errors / before, known.weights * before
        earlier = scaled_outcomes(known.predicted, before, *shape)
        yield self._view(earlier, scaled_outcomes(self.rows.predicted, after, *shape), known=known)

    def _unsteadiness(self, noise: float) -> float:
        """The variance, beyond sampling, of how far parts of the earlier rows missed their expected score."""
        parts = (self._known[rows] for rows in np.array_split(np.arange(len(self._known)), _PARTS))
        metric = self._metric
        misses = np.array(
            [part.score(metric) - self._calibration.score(metric, part.predicted, part.weights) for part in parts]
        )
        misses = misses[np.isfinite(misses)]
        return float(max(misses.var(ddof=1) - _PARTS * noise**2, 0)) if len(misses) > 1 else _PARTS * noise**2


def _winsorised(errors: Sequence[float], deviation: float) -> np.ndarray:
    """Their sizes. One upheaval must not widen every interval for as long as it is remembered."""
    sizes = np.abs(errors)
    usual = np.median([*sizes / _MEDIAN_ERROR, *[deviation] * (_PRIOR_ERRORS // 2)])
    return sizes.clip(max=_OUTLIER * usual)


def _effective_rows(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))
