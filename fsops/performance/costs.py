"""What changed features take from a model's score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fsops.breaks.signs import Break
from fsops.models.metrics import Metric
from fsops.performance.changes import Changes
from fsops.performance.estimation import Forecast, Rows
from fsops.performance.expectation import Calibration
from fsops.performance.imputation import Regression
from fsops.performance.mending import mend, moved
from fsops.performance.pool import Donors, Pool, at_most
from fsops.performance.predictions import Predictions
from fsops.performance.scores import Labelled
from fsops.performance.trees import most_telling
from fsops.stats.resampling import resample

# The model is called on about this many values for all moves together, within these bounds on the rows for each.
_VALUES, _FEWEST_ROWS, _MOST_ROWS = 10_000_000, 500, 5000
_MENDED_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Blame:
    forecast: Forecast
    """Of the labels that the current rows will have."""
    estimate: float
    costs: dict[str, float]
    """Those of the broken features add up to `of_breaks`. What could not be measured is left out."""
    broken: tuple[str, ...]
    of_breaks: float | None


@dataclass(frozen=True, eq=False)
class Costs:
    """`earlier` and `current` are positions in the pool. `labelled` are those of the earlier rows `known`."""

    pool: Pool
    predictions: Predictions
    metric: Metric
    earlier: np.ndarray
    labelled: np.ndarray
    known: Labelled
    current: np.ndarray

    def blame(self, changes: Changes, min_cost: float, *, with_features: bool) -> Blame:
        """A break changes a feature but not the labels. So those are foreseen from the mended rows, and a break costs
        what the model's predictions lose against those that it makes of the mended rows."""
        pool, values = self.pool, self.predictions.values
        breaks = {name: changes.breaks[name] for name in pool.kinds if name in changes.breaks}
        costs = dict.fromkeys(sorted({*changes.breaks, *changes.moved}), 0.0)
        donors = self._mended(breaks) if breaks else {}
        drifting = [name for name in pool.kinds if name in costs and name not in donors]
        for name in donors.keys() - changes.broken:
            costs[name] = self._of_suspect(name, donors[name])
        donors = {name: each for name, each in donors.items() if name in changes.broken or costs[name] >= min_cost}
        rows = Rows(self.current, pool.weights[self.current], values[self.current], {})
        if donors:
            rows = Rows(self._drawn, np.ones(len(self._drawn)), self._predicted(self._drawn, donors), donors)
        forecast = Forecast(pool, self.metric, self.labelled, self.known, rows, with_features=with_features)
        mended = estimate = forecast.score(rows.predicted)
        if donors:
            estimate = forecast.score(values[rows.positions])
            costs |= self._of_breaks(forecast, donors, mended, mended - estimate)
        moves = self._of_moves([name for name in drifting if self._is_used(name)])
        # Features move together, and one that is moved alone makes rows that never occur.
        total, loss = sum(max(cost, 0) for cost in moves.values()), self.known.score(self.metric) - mended
        share = np.clip(loss / total, 0, 1) if total > 0 and np.isfinite(loss) else 1
        costs |= {name: cost * share if cost > 0 else cost for name, cost in moves.items()}
        costs = {name: float(cost) for name, cost in costs.items() if np.isfinite(cost)}
        return Blame(forecast, estimate, costs, tuple(donors), mended - estimate if donors else None)

    def _mended(self, breaks: Mapping[str, Break]) -> Donors:
        pool, earlier = self.pool, self._draw(self.earlier)
        predicted = self.predictions.values[earlier]
        intact = [name for name in pool.kinds if name not in breaks]
        # Of many features, those that say most about the predictions serve to mend the broken ones.
        codes = pool.codes(earlier)[[pool.positions[name] for name in intact]]
        intact = [intact[at] for at in most_telling(codes, predicted - predicted.mean(axis=0))]
        return mend(Regression(pool, earlier, self._drawn, intact), breaks)

    def _of_suspect(self, name: str, donors: np.ndarray) -> float:
        """By calibration alone, which takes no fit."""
        if not self._is_used(name):
            return 0
        mended, weights = self._predicted(self._drawn, {name: donors}), np.ones(len(donors))
        labels = self._calibration.outcomes(mended)
        given = self.predictions.values[self._drawn]
        return labels.score(self.metric, mended, weights) - labels.score(self.metric, given, weights)

    def _of_breaks(self, forecast: Forecast, donors: Donors, mended: float, together: float) -> dict[str, float]:
        """What they cost together, shared out by what each would cost if it alone were broken."""
        used = [name for name in donors if self._is_used(name)]
        if len(used) < 2:
            return dict.fromkeys(donors, 0.0) | dict.fromkeys(used, together)
        others = ({name: each for name, each in donors.items() if name != broken} for broken in used)
        alone = np.array([mended - forecast.score(self._predicted(self._drawn, each)) for each in others])
        shares = np.nan_to_num(alone * np.sign(together)).clip(0)
        shares = shares / shares.sum() if shares.any() else np.full(len(used), 1 / len(used))
        return dict.fromkeys(donors, 0.0) | dict(zip(used, together * shares, strict=True))

    def _of_moves(self, names: Sequence[str]) -> dict[str, float]:
        """In an ordinary move the labels move along, so the loss is in the score that is to be expected."""
        if not names:
            return {}
        most = int(np.clip(_VALUES // len(self.pool.kinds) // len(names), _FEWEST_ROWS, _MOST_ROWS))
        kept = at_most(most, np.arange(len(self.labelled)))
        rows, known = self.labelled[kept], self.known[kept]

        def expected(predicted: np.ndarray) -> float:
            return self._calibration.score(self.metric, predicted, known.weights)

        before = expected(known.predicted)
        donors = {name: moved(self.pool, name, rows, self._drawn) for name in names}
        return {name: before - expected(self._predicted(rows, {name: each})) for name, each in donors.items()}

    def of_class_mix(self, truth: np.ndarray, weights: np.ndarray) -> float:
        """Of giving the labelled rows the class shares of these labels."""
        known = self.known
        before = np.bincount(known.truth, known.weights)
        factors = np.bincount(truth, weights, len(before))[known.truth] / before[known.truth]
        return known.score(self.metric) - replace(known, weights=known.weights * factors).score(self.metric)

    def _is_used(self, name: str) -> bool:
        return name in self.predictions.model.features

    def _predicted(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        """Where the model gives nothing for a changed row, its prediction stays."""
        predicted = self.predictions.changed(rows, donors)
        return np.where(np.isnan(predicted), self.predictions.values[rows], predicted)

    @cached_property
    def _calibration(self) -> Calibration:
        return Calibration(self.known)

    @cached_property
    def _drawn(self) -> np.ndarray:
        return self._draw(self.current)

    def _draw(self, rows: np.ndarray) -> np.ndarray:
        """By their weights, so that each counts alike."""
        return at_most(_MENDED_ROWS, rows[resample(self.pool.weights[rows])])
