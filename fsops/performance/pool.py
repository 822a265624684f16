"""The earlier rows and the current ones as one table, in which a row can borrow another's values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from fsops.data.columns import Kind
from fsops.data.values import as_numbers, encode

# For some features, the position of the row that lends its value to each of the rows in question.
Donors = Mapping[str, np.ndarray]
# Predictions for rows, given by position, with those features changed.
Predict = Callable[[np.ndarray, Donors], np.ndarray]

# The codes of a category: one for each of its commonest levels, and a last for all others.
LEVELS = 63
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

    def fit(self, rows: np.ndarray, target: np.ndarray, class_values: np.ndarray | None) -> Predict:
        """The default trees, fitted to `target`, which has one entry for each of `rows`."""
        predict = self.fit_inputs(self.inputs(rows, {}), target, self.weights[rows], class_values)
        return lambda rows, donors: predict(self.inputs(rows, donors))

    def fit_inputs(
        self,
        inputs: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray,
        class_values: np.ndarray | None,
        rounds: int | None = None,
    ) -> Callable[[np.ndarray], np.ndarray]:
        """The same on what `inputs` gave, to which columns of numbers may be added."""
        from fsops.models import estimators  # scikit-learn takes a second to import, and not every run needs it

        kept = self.fitted_rows(len(inputs))
        is_category = np.pad(self.is_category, (0, inputs.shape[1] - len(self.kinds)))
        # The trees would bin the numbers themselves, but with weights that takes five times as long as the fit.
        edges = {at: quantile_edges(inputs[kept, at], LEVELS) for at in np.flatnonzero(~is_category)}

        def binned(inputs: np.ndarray) -> np.ndarray:
            codes = inputs.copy(order="F")
            for at, own in edges.items():
                codes[:, at] = np.where(np.isnan(codes[:, at]), np.nan, own.searchsorted(codes[:, at], side="right"))
            return codes

        fitted = binned(inputs[kept])
        fitted[:, np.isnan(fitted).all(axis=0)] = 0  # the trees refuse a column that has no value
        trees = estimators.make_estimator(None, class_values is None, is_category, rounds or estimators.ROUNDS)
        estimators.fit(trees, fitted, target[kept], class_values, weights[kept])
        return lambda inputs: estimators.predict(trees, binned(inputs), class_values)

    def fitted_rows(self, count: int) -> np.ndarray:
        """Which of that many rows a fit takes."""
        return spread(count, np.clip(_FITTED_VALUES // len(self.kinds), _FEWEST_FITTED_ROWS, _MOST_FITTED_ROWS))

    def inputs(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        """(rows, features): finite numbers or NaN, and the codes of categories."""
        return np.array([column[donors.get(name, rows)] for name, column in self._columns.items()]).T

    @property
    def is_category(self) -> np.ndarray:
        return np.array([kind == "category" for kind in self.kinds.values()])

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        columns = {}
        for name, kind in self.kinds.items():
            values = self.values(name, np.arange(len(self.weights)))
            if kind == "category":
                # By the earlier rows, so that a new code book takes no code from the levels that a model learns.
                sizes = np.bincount(values, ~self.is_current + 1e-9)
                values = np.argsort(np.argsort(-sizes, kind="stable")).clip(max=LEVELS - 1)[values]
            columns[name] = np.where(np.isinf(values), np.nan, values)
        return columns


def quantile_edges(values: np.ndarray, bins: int) -> np.ndarray:
    """Where each bin but the first begins. Few distinct values get a bin each, however rare they are."""
    known = np.sort(values[~np.isnan(values)])
    distinct = np.unique(known)
    last = distinct[:-1] if len(distinct) <= bins else np.unique(known[len(known) * np.arange(1, bins) // bins])
    return np.nextafter(last, np.inf)


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions, in order. They are drawn at random, as a fixed step could meet a rhythm."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))
