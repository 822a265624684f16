"""A model's predictions for a pool's rows, and what they would be with other values in some features."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import softmax

from fsops.models.deployed import ModelError
from fsops.performance.linear import Linear
from fsops.performance.pool import Donors, Pool, at_most
from fsops.performance.scores import Labelled, are_enough
from fsops.performance.terms import terms_of_bins
from fsops.performance.trees import FOR_LABELS, FOR_PREDICTIONS, Growth, Trees, most_telling

_LEAST_CHANCE = 1e-6
# The share of the earlier labelled rows that trains fsops's own model. The later ones judge it.
_TRAINING_SHARE = 0.5
_MOST_FITTED_ROWS, _MOST_LINEAR_ROWS = 20_000, 5000
_ABOUT = 3  # the factor within which two mean squares are alike
_PENALTY = 120  # of the linear model, in rows


class Predictor(Protocol):
    @property
    def features(self) -> Collection[str]:
        """Those that can change its predictions."""

    def __call__(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        """Numbers or (rows, classes) chances for those of the pool's rows, had the donors' values been theirs."""


class Predictions:
    """`values` are numbers or (rows, classes) chances, and NaN for a row that must not judge the model.

    `make_model` is called only once its model is needed, and by default makes a stand-in. Unless `exact`, the model
    only resembles the one behind `values`.
    """

    def __init__(
        self, pool: Pool, values: np.ndarray, make_model: Callable[[], Predictor] | None, *, exact: bool
    ) -> None:
        self.values, self._pool, self._make_model, self._exact = values, pool, make_model, exact
        self.known = has_prediction(values)

    @cached_property
    def model(self) -> Predictor:
        return self._make_model() if self._make_model else self._stand_in

    @cached_property
    def _stand_in(self) -> Predictor:
        return StandIn(self._pool, self.values, np.flatnonzero(has_prediction(self.values)), FOR_PREDICTIONS)

    def labelled(self, rows: np.ndarray) -> Labelled:
        return Labelled(self._pool.truth[rows], self.values[rows], self._pool.weights[rows])

    def changed(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        """The predictions for `rows`, had the donors' values been theirs."""
        try:
            return self.model(rows, donors) if self._exact else self._stepped(self.model, rows, donors)
        except ModelError:  # a model may rightly refuse values that never occur together
            return self._stepped(self._stand_in, rows, donors)

    def have_seen(self, earlier: np.ndarray, rows: np.ndarray, donors: Donors) -> bool:
        """Whether they were made from the faulty values that the donors mend. A table may be spoilt after scoring.

        If they were not, they differ from the model's predictions by about as much as mending changes those.
        """
        if self._exact:
            return True
        before, now = (_mean_square(self.values[each], self.model(each, {})) for each in (earlier, rows))
        step = _mean_square(self.values[rows], self.changed(rows, donors))
        return not max(step / _ABOUT, before) < now - before < step * _ABOUT

    def _stepped(self, model: Predictor, rows: np.ndarray, donors: Donors) -> np.ndarray:
        step = margins(model(rows, donors)) - margins(model(rows, {}))
        return _from_margins(margins(self.values[rows]) + step)


class _TreeModel:
    def __init__(
        self, pool: Pool, rows: np.ndarray, targets: np.ndarray, growth: Growth, *, are_chances: bool = False
    ) -> None:
        self._pool, kept = pool, at_most(_MOST_FITTED_ROWS, np.arange(len(rows)))
        codes, weights = pool.codes(rows[kept]), pool.weights[rows[kept]]
        self._trees = Trees(
            codes, pool.matrix.is_category, targets[kept], weights, are_chances=are_chances, growth=growth
        )
        self.features = {name for name, at in pool.positions.items() if at in self._trees.features}

    def __call__(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        return self._trees.predict(self._pool.codes(rows, donors))


class StandIn(_TreeModel):
    """Trees that imitate the predictions of some rows. Current rows among them show how the model meets a fault."""

    def __init__(self, pool: Pool, predicted: np.ndarray, rows: np.ndarray, growth: Growth = FOR_LABELS) -> None:
        super().__init__(pool, rows, margins(predicted[rows]), growth)

    def __call__(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        return _from_margins(super().__call__(rows, donors))


class _OwnModel(_TreeModel):
    """The mean of trees and a linear model. On a few hundred rows, trees alone follow chance too far."""

    def __init__(self, pool: Pool, rows: np.ndarray, targets: np.ndarray) -> None:
        super().__init__(pool, rows, targets, FOR_LABELS, are_chances=targets.ndim > 1)
        self.has_learnt = bool(self.features)
        kept, names = at_most(_MOST_LINEAR_ROWS, np.arange(len(rows))), list(pool.kinds)
        rows, targets = rows[kept], targets[kept]
        chosen = (names[at] for at in most_telling(pool.codes(rows), targets - targets.mean(axis=0)))
        self._tables = {name: terms_of_bins(pool, name, rows) for name in chosen}
        terms = self._terms(rows, {})
        self._linear = Linear(terms, targets, pool.weights[rows], np.full(len(terms), _PENALTY))
        self.features |= self._tables.keys()

    def __call__(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        return _from_margins(
            (margins(super().__call__(rows, donors)) + self._linear.predict(self._terms(rows, donors))) / 2
        )

    def _terms(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        binned, positions = self._pool.binned, self._pool.positions
        return np.vstack(
            [
                table.take(binned[positions[name], donors.get(name, rows)], axis=1)
                for name, table in self._tables.items()
            ]
        )


def own_predictions(pool: Pool, earlier: np.ndarray) -> Predictions | None:
    """Of fsops's own model, fitted to the first of the `earlier` labelled rows. None if they teach it nothing."""
    training, judging = np.split(earlier, [int(_TRAINING_SHARE * len(earlier))])
    truth, classes = pool.truth[training], pool.class_values
    if not are_enough(truth):
        return None
    # Outliers would decide the splits.
    targets = truth.clip(*np.quantile(truth, [0.001, 0.999])) if classes is None else np.eye(len(classes))[truth]
    model = _OwnModel(pool, training, targets)
    if not model.has_learnt:
        return None
    values = model(np.arange(len(pool.weights)), {})
    values[: judging[0]] = np.nan
    return Predictions(pool, values, lambda: model, exact=True)


def has_prediction(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values).reshape(len(values), -1).all(axis=1)


def margins(predicted: np.ndarray) -> np.ndarray:
    """A scale on which effects add: numbers as they are, and the centred logarithms of chances."""
    if predicted.ndim == 1:
        return predicted
    logarithms = np.log(predicted.clip(_LEAST_CHANCE))
    return logarithms - logarithms.mean(axis=1, keepdims=True)


def _mean_square(first: np.ndarray, second: np.ndarray) -> float:
    """Of the difference of their margins."""
    return float(np.mean(np.nan_to_num(margins(first) - margins(second)) ** 2))


def _from_margins(margins: np.ndarray) -> np.ndarray:
    return margins if margins.ndim == 1 else softmax(margins, axis=1)
