"""What changed features take from a model's score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fsops.models.metrics import Metric
from fsops.performance.changes import Changes
from fsops.performance.expectation import Calibration, Outcomes
from fsops.performance.pool import Donors, Pool, spread
from fsops.performance.population import moved_with_population
from fsops.performance.predictions import Predictions
from fsops.performance.replay import replay_breaks, replay_move
from fsops.performance.scores import Labelled
from fsops.stats.resampling import resample

# The model is called on about this many values for all moves together, within these bounds on the rows for each.
_VALUES, _FEWEST_ROWS, _MOST_ROWS = 10_000_000, 500, 5000


@dataclass(frozen=True, eq=False)
class Blame:
    by_break: dict[str, float]
    by_move: dict[str, float]
    donors: Donors
    """The replay of the features that count as broken."""
    replayed: Labelled
    """The labelled rows as the model predicts them after that replay."""
    of_breaks: float | None

    def by_feature(self, loss_of_moves: float = np.inf) -> dict[str, float]:
        """With the moves held to that loss. What could not be measured is left out."""
        costs = self.by_break | _within(self.by_move, loss_of_moves)
        return {name: float(cost) for name, cost in costs.items() if np.isfinite(cost)}


@dataclass(frozen=True, eq=False)
class Costs:
    """`earlier` are the positions in the pool of the labelled rows `known`, and `current` those of the current rows."""

    pool: Pool
    predictions: Predictions
    metric: Metric
    earlier: np.ndarray
    known: Labelled
    current: np.ndarray

    def blame(self, changes: Changes, min_cost: float) -> Blame:
        """A feature that the model does not use costs nothing."""
        costs = dict.fromkeys([*changes.broken, *changes.suspected, *changes.moved], 0.0)
        damaged = [name for name in self.pool.kinds if name in changes.broken or name in changes.suspected]
        lenders = self._lenders()
        true = moved_with_population(self.pool, self.earlier, lenders, damaged, changes.suspected)
        # A change of population leaves weak signs of a break in many features.
        damaged = [name for name in damaged if name not in true and not (true and name in changes.suspected)]
        replays = replay_breaks(self.pool, self.earlier, lenders, damaged, changes.shuffled) if damaged else {}
        for name, donors in replays.items():
            costs[name] = self._of_break(self._changed(self.known, self.earlier, {name: donors}))
        broken = {name: replays[name] for name in replays if name in changes.broken or costs[name] >= min_cost}
        replayed = self._changed(self.known, self.earlier, broken) if broken else self.known
        moves = self._of_moves([name for name in self.pool.kinds if name in costs and name not in replays], replayed)
        return Blame(costs, moves, broken, replayed, self._of_break(replayed) if broken else None)

    def _of_break(self, replayed: Labelled) -> float:
        """A broken feature lies about rows whose labels stay as they were, so those labels show the loss.

        On some stretches of rows a model is wrong about a feature, and happens to gain by losing it. So the loss is
        averaged with that against the labels which its predictions led one to expect.
        """
        known, metric, expected = self.known, self.metric, self._expected_labels
        before, after = (
            each.score(metric) + expected.score(metric, each.predicted, known.weights) for each in (known, replayed)
        )
        return (before - after) / 2

    @cached_property
    def _expected_labels(self) -> Outcomes:
        return Calibration(self.known).outcomes(self.known.predicted)

    def _of_moves(self, moved: Sequence[str], replayed: Labelled) -> dict[str, float]:
        """In an ordinary move the labels move along, so the loss is in the score that is to be expected.

        Features move together, and one that is moved alone makes rows that never occur. So the costs are held to
        the loss that all moves are expected to make, beyond that of the breaks in `replayed`.
        """
        if not moved:
            return {}
        kept = spread(
            len(self.earlier), np.clip(_VALUES // len(self.pool.kinds) // len(moved), _FEWEST_ROWS, _MOST_ROWS)
        )
        rows, known, lenders = self.earlier[kept], self.known[kept], self._lenders()
        calibration = Calibration(self.known)
        before, costs = calibration.score(self.metric, known.predicted, known.weights), {}
        for name in moved:
            after = self._changed(known, rows, {name: replay_move(self.pool, rows, lenders, name)})
            costs[name] = before - calibration.score(self.metric, after.predicted, after.weights)
        calibration, current = Calibration(replayed), self.current
        loss = calibration.score(self.metric, replayed.predicted, replayed.weights)
        loss -= calibration.score(self.metric, self.predictions.values[current], self.pool.weights[current])
        return _within(costs, loss)

    def of_class_mix(self, truth: np.ndarray, weights: np.ndarray) -> float:
        """Of giving the labelled rows the class shares of these labels."""
        known = self.known
        before = np.bincount(known.truth, known.weights)
        factors = np.bincount(truth, weights, len(before))[known.truth] / before[known.truth]
        return known.score(self.metric) - replace(known, weights=known.weights * factors).score(self.metric)

    def _changed(self, known: Labelled, rows: np.ndarray, donors: Donors) -> Labelled:
        predicted = self.predictions.changed(rows, donors)
        # The current rows for which the model gives nothing are in no score, so neither is their replay.
        return replace(known, predicted=np.where(np.isnan(predicted), known.predicted, predicted))

    def _lenders(self) -> np.ndarray:
        drawn = self.current[resample(self.pool.weights[self.current])]
        return drawn[spread(len(drawn), 2 * _MOST_ROWS)]


def _within(costs: dict[str, float], loss: float) -> dict[str, float]:
    """Scaled down, if need be, so that the positive ones add up to no more than `loss`."""
    total = sum(cost for cost in costs.values() if cost > 0)
    share = float(np.clip(loss / total, 0, 1)) if total and np.isfinite(loss) else 1
    return {name: cost * share if cost > 0 else cost for name, cost in costs.items()}
