"""What a model of recent rows would gain over the deployed one, on rows that neither has seen."""

from dataclasses import replace

import numpy as np

from fsops.models.label import Label
from fsops.models.leaks import find_leaks
from fsops.models.metrics import FOR_COUNTS, Metric
from fsops.performance.learner import Learner
from fsops.performance.pool import Pool, at_most
from fsops.performance.predictions import Predictions
from fsops.performance.preparation import Watched
from fsops.performance.scores import Labelled, Z, are_enough, standard_error
from fsops.performance.trees import explained
from fsops.profiles.matrix import Matrix

_TRAINING_SHARE = 2 / 3
_STRETCHES = 8
_OF_DECISIONS = ("precision", "recall", "f1", "jaccard", "accuracy", "balanced_accuracy", "matthews")
_LEAK_ROWS = 5000
# A fit is too good to be true if its squared error is below these shares of a constant's and of the deployed model's.
_OF_CONSTANT, _OF_DEPLOYED = 0.15, 0.25
_OF_MOST_TELLING = 1 / 3


class Retraining:
    """One fit serves all segments."""

    def __init__(self, pool: Pool, predictions: Predictions, watched: Watched, label: str) -> None:
        self._pool, self._predictions, self._watched, self._label = pool, predictions, watched, label
        self._fits: dict[int, np.ndarray] = {}  # by the position of the first row that it has not seen

    def figures(self, earlier: np.ndarray, current: np.ndarray, metric: Metric) -> dict[str, float]:
        """Of labelled rows. Without current ones, the newest earlier rows judge a model of those before them."""
        pool = self._pool
        (known,) = np.nonzero(pool.is_labelled & ~pool.is_current & self._predictions.known)
        start = int(
            known[int(_TRAINING_SHARE * len(known))] if len(known) and not len(current) else np.argmax(pool.is_current)
        )
        training, rows = known[known < start], current if len(current) else earlier[earlier >= start]
        if not (are_enough(pool.truth[training]) and are_enough(pool.truth[rows])):
            return {}
        if start not in self._fits:
            self._fits[start] = self._fit(training, start + np.flatnonzero(self._predictions.known[start:]))
        deployed = self._predictions.labelled(rows)
        retrained = _comparable(replace(deployed, predicted=self._fits[start][rows]), deployed, metric)
        gain = retrained.score(metric) - deployed.score(metric)
        error = standard_error(retrained, metric, rival=deployed.predicted)
        low = gain - Z * np.fmax(error, _error_over_time(retrained, deployed, metric))
        return {"retrained": retrained.score(metric), "retraining_gain": gain, "retraining_gain_low": low}

    def _fit(self, training: np.ndarray, later: np.ndarray) -> np.ndarray:
        """The predictions of all rows, with the new model's for the `later` ones."""
        if self._watched.knows_features:
            return self._predicted(self._pool, training, later)
        # Logged predictions do not say which columns the model may use. A leak of the label would seem a gain.
        judged = at_most(_LEAK_ROWS, later[self._pool.is_labelled[later]])
        is_leak = self._gives_label_away(judged)
        values = self._predicted(self._without(is_leak), training, later)
        deployed = self._predictions.labelled(judged)
        error, of_deployed, of_constant = (
            np.mean((deployed.right - each) ** 2)
            for each in (values[judged], deployed.predicted, deployed.right.mean(axis=0))
        )
        if error < min(_OF_CONSTANT * of_constant, _OF_DEPLOYED * of_deployed):
            # Some columns give the label away only together, or with the prediction, as its error does.
            errors = deployed.right - deployed.predicted
            telling = explained(self._pool.codes(judged), errors - errors.mean(axis=0)) * ~is_leak
            return self._predicted(
                self._without(is_leak | (telling >= _OF_MOST_TELLING * telling.max())), training, later
            )
        return values

    def _predicted(self, pool: Pool, training: np.ndarray, later: np.ndarray) -> np.ndarray:
        values = self._predictions.values.copy()
        known = self._predictions.labelled(training)
        if pool.kinds and str(self._watched.scorer).endswith(FOR_COUNTS):
            # Effects on a count multiply. Added, they would put many rows near zero, where these metrics are harshest.
            logs = Labelled(np.log1p(known.truth), np.log1p(known.predicted), known.weights)
            fitted = Learner(pool, training, logs, later, np.log1p(values[later]), {}).boosted
            before, after = (np.expm1(each).clip(known.predicted.min()) for each in fitted)
            values[later] = after * (known.weights @ known.truth) / (known.weights @ before)
        elif pool.kinds:
            values[later] = Learner(pool, training, known, later, values[later], {}).boosted[1]
        return values

    def _gives_label_away(self, rows: np.ndarray) -> np.ndarray:
        """For each feature, by itself."""
        pool = self._pool
        label = Label.of(pool.rows.select([self._label]).take(rows), self._label, self._watched.scoring)
        return find_leaks(Matrix(pool.matrix.values[:, rows], pool.matrix.is_category), label) > 0

    def _without(self, is_left_out: np.ndarray) -> Pool:
        pool = self._pool
        kinds = {name: kind for name, kind in pool.kinds.items() if not is_left_out[pool.positions[name]]}
        return replace(pool, kinds=kinds) if is_left_out.any() else pool


def _comparable(retrained: Labelled, deployed: Labelled, metric: Metric) -> Labelled:
    """The refit's predictions, in a form in which any lead is that of a better model.

    Chances would beat bare classes. And a refit flags a few more or fewer rows by chance, which would seem a gain of
    recall or of precision.
    """
    if deployed.numeric:
        return retrained
    classes = deployed.predicted.shape[1]
    is_one_sided = metric.name in ("precision", "recall")
    by_threshold = metric.name.startswith(_OF_DECISIONS) and (is_one_sided or not _is_closer(retrained, deployed))
    if classes == 2 and (deployed.gives_classes or by_threshold):
        retrained = _flagging_as_many(retrained, deployed)
    if deployed.gives_classes:
        retrained = replace(retrained, predicted=np.eye(classes)[retrained.predicted.argmax(axis=1)])
    return retrained


def _is_closer(retrained: Labelled, deployed: Labelled) -> bool:
    """Whether its Brier score is clearly better."""
    before, after = (((each.predicted - each.right) ** 2).sum(axis=1) for each in (deployed, retrained))
    gains = (before - after) * deployed.weights
    return bool(gains.mean() > Z * gains.std() / np.sqrt(len(gains)))


def _flagging_as_many(retrained: Labelled, deployed: Labelled) -> Labelled:
    # Trees give many rows one chance. A threshold could not part those, so the rows are flagged by their ranks.
    order = np.lexsort((deployed.predicted[:, 1], retrained.predicted[:, 1]))
    ranks = np.empty(len(order))
    ranks[order] = deployed.weights[order].cumsum() - deployed.weights[order] / 2
    unflagged = deployed.weights[deployed.predicted.argmax(axis=1) == 0].sum()
    chances = 0.5 + (ranks - unflagged) / (2 * deployed.weights.sum())
    return replace(retrained, predicted=np.column_stack([1 - chances, chances]))


def _error_over_time(retrained: Labelled, deployed: Labelled, metric: Metric) -> float:
    """Of the gain, by a jackknife over stretches of time. A gain from one spell of odd rows will not come again."""
    stretch = np.arange(len(deployed)) * _STRETCHES // len(deployed)
    rests = (stretch != each for each in range(_STRETCHES))
    gains = [retrained[rest].score(metric) - deployed[rest].score(metric) for rest in rests]
    return float(np.sqrt((_STRETCHES - 1) * np.var(gains)))
