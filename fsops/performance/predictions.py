"""A model's predictions for a pool's rows, and what they would be with other values in some features."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import softmax

from fsops.performance.own_model import OwnModel
from fsops.performance.pool import Donors, Pool, Predict
from fsops.performance.scores import are_enough

_LEAST_CHANCE = 1e-6
# The share of the earlier labelled rows that trains fsops's own model. The later ones judge it.
_TRAINING_SHARE = 0.5


class Predictions:
    """`values` are numbers or (rows, classes) chances, and NaN for a row that must not judge the model.

    `make_model` is called only once a feature has changed. Its model need only resemble the one behind `values`.
    """

    def __init__(self, values: np.ndarray, make_model: Callable[[], Predict], *, exact: bool) -> None:
        self.values, self._make_model, self._exact = values, make_model, exact
        self.known = np.isfinite(values).reshape(len(values), -1).all(axis=1)

    def changed(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        """The predictions for `rows`, had the donors' values been theirs."""
        if self._exact:
            return self._model(rows, donors)
        step = _margins(self._model(rows, donors)) - _margins(self._model(rows, {}))
        return _from_margins(_margins(self.values[rows]) + step)

    def of_model(self, rows: np.ndarray) -> np.ndarray:
        """What the model itself predicts, whatever was logged."""
        return self._model(rows, {})

    @cached_property
    def _model(self) -> Predict:
        return self._make_model()


def own_model(pool: Pool, earlier: np.ndarray) -> Predictions | None:
    """fsops's own model, fitted to the first of the `earlier` labelled rows. None if they teach it nothing."""
    training, judging = np.split(earlier, [int(_TRAINING_SHARE * len(earlier))])
    if not are_enough(pool.truth[training]):
        return None
    training = training[pool.fitted_rows(len(training))]
    classes = None if pool.class_values is None else len(pool.class_values)
    own = OwnModel(pool.inputs(training, {}), pool.is_category, pool.truth[training], pool.weights[training], classes)
    if own.is_constant:
        return None

    def model(rows: np.ndarray, donors: Donors) -> np.ndarray:
        return own.predict(pool.inputs(rows, donors))

    rows = np.arange(judging[0], len(pool.weights))
    predicted = model(rows, {})
    values = np.full((len(pool.weights), *predicted.shape[1:]), np.nan)
    values[rows] = predicted
    return Predictions(values, lambda: model, exact=True)


def stand_in(pool: Pool, values: np.ndarray) -> Predict:
    """Trees fitted to logged predictions. They learn from the current rows too, so they know how faults are met."""
    (rows,) = np.nonzero(np.isfinite(values).reshape(len(values), -1).all(axis=1))
    if values.ndim == 1:
        return pool.fit(rows, values[rows], None)
    # Margins add up to 0 in each row, so the first follows from the others.
    models = [pool.fit(rows, margins, None) for margins in _margins(values[rows]).T[1:]]

    def predict(rows: np.ndarray, donors: Donors) -> np.ndarray:
        margins = np.column_stack([model(rows, donors) for model in models])
        return _from_margins(np.column_stack([-margins.sum(axis=1), margins]))

    return predict


def retrain(pool: Pool, deployed: Predictions, training: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A model of recent rows, as a function of positions.

    Real retraining keeps the old rows too, which are not at hand. So the trees also get the deployed model's
    predictions, which hold what those rows taught.
    """

    def inputs(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([pool.inputs(rows, {}), deployed.values[rows]])

    predict = pool.fit_inputs(inputs(training), pool.truth[training], pool.weights[training], pool.class_values)
    return lambda rows: predict(inputs(rows))


def _margins(predicted: np.ndarray) -> np.ndarray:
    """A scale on which effects add: numbers as they are, and the centred logarithms of chances."""
    if predicted.ndim == 1:
        return predicted
    logarithms = np.log(predicted.clip(_LEAST_CHANCE))
    return logarithms - logarithms.mean(axis=1, keepdims=True)


def _from_margins(margins: np.ndarray) -> np.ndarray:
    return margins if margins.ndim == 1 else softmax(margins, axis=1)
