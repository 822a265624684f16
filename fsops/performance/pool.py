"""The earlier rows and the current ones as one table, in which a row can borrow another's values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from fsops.data.columns import Kind
from fsops.data.values import as_numbers, encode
from fsops.models import estimators
from fsops.models.encoding import Encoder

# For some features, the position of the row that lends its value to each of the rows in question.
Donors = Mapping[str, np.ndarray]
# Predictions for rows, given by position, with those features changed.
Predict = Callable[[np.ndarray, Donors], np.ndarray]

# A fit takes about this many values at most, within these bounds on its rows.
_FITTED_VALUES, _FEWEST_FITTED_ROWS, _MOST_FITTED_ROWS = 1_000_000, 2000, 20_000


@dataclass(frozen=True, eq=False)
class Pool:
    rows: pa.Table
    """In time order."""
    weights: np.ndarray
    is_current: np.ndarray
    kinds: Mapping[str, Kind]
    """The features that the model may use."""
    truth: np.ndarray
    """Class positions or numbers. Meaningless where `is_labelled` is false."""
    is_labelled: np.ndarray
    class_values: np.ndarray | None
    """None for a numeric label."""

    def values(self, feature: str, rows: np.ndarray) -> np.ndarray:
        """Numbers with NaN for missing, or a code for each level and one for missing."""
        column = self.rows[feature].take(rows)
        if self.kinds[feature] == "number":
            return as_numbers(column)[0]
        codes, levels = encode(column)
        return encode(levels)[0][codes]

    def fit(
        self, rows: np.ndarray, target: np.ndarray, class_values: np.ndarray | None, rounds: int = estimators.ROUNDS
    ) -> Predict:
        """The default trees, fitted to `target`, which has one entry for each of `rows`."""
        predict = self.fit_inputs(self.inputs(rows, {}), target, self.weights[rows], class_values, rounds)
        return lambda rows, donors: predict(self.inputs(rows, donors))

    def fit_inputs(
        self, inputs: np.ndarray, target: np.ndarray, weights: np.ndarray, class_values: np.ndarray | None, rounds: int
    ) -> Callable[[np.ndarray], np.ndarray]:
        """The same on what `inputs` gave, to which columns of numbers may be added."""
        kept = spread(len(inputs), np.clip(_FITTED_VALUES // len(self.kinds), _FEWEST_FITTED_ROWS, _MOST_FITTED_ROWS))
        fitted = inputs[kept]
        fitted[:, np.isnan(fitted).all(axis=0)] = 0  # the trees refuse a column that has no value
        is_category = np.pad(self._encoder.is_category, (0, inputs.shape[1] - len(self.kinds)))
        trees = estimators.make_estimator(None, class_values is None, is_category, rounds)
        estimators.fit(trees, fitted, target[kept], class_values, weights[kept])
        return lambda inputs: estimators.predict(trees, inputs, class_values)

    def inputs(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        """(rows, features), encoded for trees."""
        inputs = self._encoder.inputs[rows].astype(float, copy=False)
        for name, lenders in donors.items():
            (column,) = np.flatnonzero(self._encoder.owners == name)
            inputs[:, column] = self._encoder.inputs[lenders, column]
        return inputs

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.rows, self.kinds)


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions, in order. They are drawn at random, as a fixed step could meet a rhythm."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))
