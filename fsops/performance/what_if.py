"""The earlier and the current rows of one segment, and what a model would predict for them with other values."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fsops.models.metrics import Metric
from fsops.performance.expectation import Calibration
from fsops.performance.pool import Donors, Pool, at_most
from fsops.performance.predictions import Predictions, margins
from fsops.performance.regression import Regression
from fsops.performance.scores import Labelled
from fsops.performance.trees import most_telling
from fsops.stats.resampling import resample

# The model is called on about this many values for all changed features, within these bounds on the rows for each.
_VALUES, _FEWEST_ROWS, _MOST_ROWS = 10_000_000, 500, 5000
_DRAWN_ROWS = 10_000
_STRONGEST = 6


@dataclass(frozen=True, eq=False)
class WhatIf:
    """`earlier` and `current` are positions in the pool. `labelled` are those of the earlier rows `known`."""

    pool: Pool
    predictions: Predictions
    metric: Metric
    earlier: np.ndarray
    labelled: np.ndarray
    known: Labelled
    current: np.ndarray

    def predicted(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        """Where the model gives nothing for a changed row, its prediction stays."""
        predicted = self.predictions.changed(rows, donors)
        return np.where(np.isnan(predicted), self.predictions.values[rows], predicted)

    def is_used(self, name: str) -> bool:
        return name in self.predictions.model.features

    def few(self, rows: int, calls: int) -> np.ndarray:
        """Which of so many rows to use for each of so many calls of the model."""
        most = np.clip(_VALUES // max(len(self.pool.kinds) * calls, 1), _FEWEST_ROWS, _MOST_ROWS)
        return at_most(int(most), np.arange(rows))

    def telling(self, left_out: Collection[str]) -> list[str]:
        """The other features, or of many those that say most about the predictions."""
        pool, earlier = self.pool, self.earlier_drawn
        names, predicted = [name for name in pool.kinds if name not in left_out], self.predictions.values[earlier]
        codes = pool.codes(earlier)[[pool.positions[name] for name in names]]
        return [names[at] for at in most_telling(codes, predicted - predicted.mean(axis=0))]

    def regression(self, left_out: Collection[str], runs: int) -> Regression:
        return Regression(self.pool, self.earlier_drawn, self.current_drawn, self.telling(left_out), runs)

    def strongest(self, regression: Regression) -> list[str]:
        """The few of its features that the predictions follow most closely."""
        effects = regression.effects(np.atleast_2d(margins(self.predictions.values[regression.earlier]).T))
        return sorted(effects, key=lambda name: -effects[name])[:_STRONGEST]

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration(self.known)

    @cached_property
    def earlier_drawn(self) -> np.ndarray:
        return self._draw(self.earlier)

    @cached_property
    def current_drawn(self) -> np.ndarray:
        return self._draw(self.current)

    def _draw(self, rows: np.ndarray) -> np.ndarray:
        """By their weights, so that each counts alike."""
        return at_most(_DRAWN_ROWS, rows[resample(self.pool.weights[rows])])
