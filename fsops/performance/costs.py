"""What changed features take from a model's score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fsops.models.metrics import Metric
from fsops.performance.agreement import Agreement, real_shifts
from fsops.performance.changes import Changes
from fsops.performance.expectation import Calibration, Outcomes
from fsops.performance.pool import Donors, Pool, at_most
from fsops.performance.predictions import Predictions
from fsops.performance.replay import replay_breaks, replay_move
from fsops.performance.scores import Labelled
from fsops.performance.trees import most_telling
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
        costs = dict.fromkeys(sorted({*changes.broken, *changes.suspected, *changes.moved}), 0.0)
        replays = self._replays(changes)
        for name, donors in replays.items():
            if name in self.predictions.model.features:
                costs[name] = self._of_break(self._changed(self.known, self.earlier, {name: donors}))
        broken = {name: replays[name] for name in replays if name in changes.broken or costs[name] >= min_cost}
        replayed = self._changed(self.known, self.earlier, broken) if broken else self.known
        moved = [name for name in self.pool.kinds if name in costs and name not in replays]
        moves = self._of_moves([name for name in moved if name in self.predictions.model.features], replayed)
        return Blame(costs, moves, broken, replayed, self._of_break(replayed) if broken else None)

    def _replays(self, changes: Changes) -> Donors:
        """For each feature that is broken, or is suspected to be."""
        pool, earlier = self.pool, self.earlier
        damaged = [name for name in pool.kinds if name in changes.broken or name in changes.suspected]
        if not damaged:
            return {}
        # Of many features, those that say most about the predictions serve to judge the broken ones.
        others = [name for name in pool.kinds if name not in changes.broken]
        codes = pool.codes(earlier)[[pool.positions[name] for name in others]]
        others = [others[at] for at in most_telling(codes, self.known.predicted - self.known.predicted.mean(axis=0))]
        shifted = real_shifts(pool, earlier, self._lenders, damaged, others)
        # A number may have a fault beside its shift. A category's shares are all there is to it.
        damaged = [name for name in damaged if name not in shifted or pool.kinds[name] == "number"]
        agreement = Agreement(pool, earlier, self._lenders, [name for name in others if name not in damaged])
        return replay_breaks(agreement, damaged, changes.shuffled, shifted)

    def _of_break(self, replayed: Labelled) -> float:
        """A break changes a feature but not the labels, so the true labels show the loss.

        On some stretches of rows a model is wrong about a feature, and happens to gain by losing it. So that loss is
        averaged with the loss against the labels which the model's own predictions led one to expect.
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
        most = int(np.clip(_VALUES // len(self.pool.kinds) // len(moved), _FEWEST_ROWS, _MOST_ROWS))
        kept = at_most(most, np.arange(len(self.earlier)))
        rows, known, lenders = self.earlier[kept], self.known[kept], self._lenders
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

    @cached_property
    def _lenders(self) -> np.ndarray:
        """Current rows, drawn by their weights, to take values from."""
        return at_most(2 * _MOST_ROWS, self.current[resample(self.pool.weights[self.current])])


def _within(costs: dict[str, float], loss: float) -> dict[str, float]:
    """Scaled down, if need be, so that the positive ones add up to no more than `loss`."""
    total = sum(cost for cost in costs.values() if cost > 0)
    share = float(np.clip(loss / total, 0, 1)) if total and np.isfinite(loss) else 1
    return {name: cost * share if cost > 0 else cost for name, cost in costs.items()}
