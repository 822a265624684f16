"""Faults of the predictions themselves, which no feature shows: the job that serves or logs them has failed."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd

from fsops.performance.pool import Pool, at_most
from fsops.performance.predictions import Predictions, StandIn, margins
from fsops.performance.result import PredictionFault

# How much a share of the rows must grow, beyond sampling noise.
_MORE_MISSING, _MORE_OF_ONE_VALUE = 0.05, 0.25
# The share of their usual rank correlation that logged predictions must keep: with the model, and with a rough
# copy of it, which loses some as the features drift.
_KEPT_WITH_MODEL, _KEPT_WITH_COPY = 0.8, 0.35
# A logged prediction is far off if its error is among the largest few of the earlier rows'. It must also be off by so
# many standard deviations, in so many more rows. A copy cannot follow features that move, so then it takes far more.
_USUAL_ERRORS, _FAR_OFF, _FAR_OFF_AFTER_MOVE = 0.95, (0.3, 0.1), (4, 0.5)
_LEAST_CORRELATION, _FEWEST_ROWS, _MOST_ROWS = 0.5, 50, 3000


class PredictionCheck:
    """`judges` marks the rows that the model was not trained on. Only those need a prediction."""

    def __init__(self, pool: Pool, predictions: Predictions, judges: np.ndarray) -> None:
        self._pool, self._predictions = pool, predictions
        self._sides = [np.flatnonzero(judges & (pool.is_current == is_current)) for is_current in (False, True)]

    def fault(
        self, *, logged: bool, has_model: bool, features_are_harmed: bool, changed: Collection[str]
    ) -> tuple[PredictionFault, float] | None:
        """With the share of rows that it touches, or the correlation that is left. A broken feature may explain all
        but missing predictions."""
        if min(map(len, self._sides)) < _FEWEST_ROWS:
            return None
        missing = [~self._predictions.known[rows] for rows in self._sides]
        if (share := self._grown(missing, self._sides, _MORE_MISSING)) is not None:
            return PredictionFault.MISSING, share
        if not logged or features_are_harmed or min(map(len, self._known)) < _FEWEST_ROWS:
            return None
        values = [self._column(self._predictions.values[rows]) for rows in self._known]
        commonest = pd.Series(values[1]).mode().iloc[0]
        share = self._grown([each == commonest for each in values], self._known, _MORE_OF_ONE_VALUE)
        earlier, current = self._known
        model = self._predictions.model if has_model else StandIn(self._pool, self._predictions.values, earlier[::2])
        sides = [earlier[1::2], current]
        pairs = [[self._column(each) for each in (self._predictions.values[rows], model(rows, {}))] for rows in sides]
        before, now = (_rank_correlation(*pair) for pair in pairs)
        least = before * (_KEPT_WITH_MODEL if has_model else _KEPT_WITH_COPY)
        disagrees = before >= _LEAST_CORRELATION and now + 3 / np.sqrt(len(values[1])) < least
        if disagrees and changed and not has_model and now > -least:
            # A copy knows nothing of rows unlike the earlier ones. One of the current rows shows if features decide.
            copy, rows = StandIn(self._pool, self._predictions.values, current[::2]), current[1::2]
            kept = _rank_correlation(values[1][1::2], self._column(copy(rows, {})))
            disagrees = kept < _KEPT_WITH_MODEL * before
        # On a quiet day trees give many rows one score, but then it is one that they have given before.
        if share and (disagrees or share == 1 or commonest not in values[0]):
            return PredictionFault.CONSTANT, share
        if disagrees or before < _LEAST_CORRELATION:
            return (PredictionFault.DISAGREES, now) if disagrees else None
        errors = [np.abs(given - expected) for given, expected in pairs]
        far, more = _FAR_OFF if has_model or not changed else _FAR_OFF_AFTER_MOVE
        limit = max(np.quantile(errors[0], _USUAL_ERRORS), far * pairs[0][0].std())
        share = self._grown([each > limit for each in errors], sides, more)
        return (PredictionFault.DEPARTS, share) if share else None

    @cached_property
    def _known(self) -> list[np.ndarray]:
        known = (rows[self._predictions.known[rows]] for rows in self._sides)
        return [at_most(_MOST_ROWS, rows) for rows in known]

    def _column(self, predicted: np.ndarray) -> np.ndarray:
        """The number, or the margin of the class whose chance varied most."""
        if predicted.ndim == 1:
            return predicted
        return margins(predicted)[:, self._predictions.values[self._known[0]].var(axis=0).argmax()]

    def _grown(self, marks: list[np.ndarray], sides: list[np.ndarray], least: float) -> float | None:
        """The current share of marked rows, if it has grown by that much."""
        before, now = (
            np.average(each, weights=self._pool.weights[rows]) for each, rows in zip(marks, sides, strict=True)
        )
        noise = 4 * np.sqrt(before * (1 - before) * sum(1 / len(rows) for rows in sides))
        return float(now) if now - before > least + noise else None


def _rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """0 where either is constant."""
    return float(np.nan_to_num(pd.DataFrame({"first": first, "second": second}).corr("spearman").iloc[0, 1]))
