"""What changed features take from a model's score."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fsops.breaks.signs import Break
from fsops.models.metrics import Metric
from fsops.performance.changes import Changes
from fsops.performance.estimation import Forecast, Rows
from fsops.performance.expectation import Calibration
from fsops.performance.mending import mend, moved
from fsops.performance.pool import Donors, Pool, at_most, generator
from fsops.performance.population import has_truly_shifted
from fsops.performance.predictions import Predictions, margins
from fsops.performance.regression import FOLDS, Regression
from fsops.performance.scores import Labelled
from fsops.performance.suspicion import find_suspect
from fsops.performance.trees import most_telling
from fsops.stats.resampling import resample

# The model is called on about this many values for all changed features, within these bounds on the rows for each.
_VALUES, _FEWEST_ROWS, _MOST_ROWS = 10_000_000, 500, 5000
_STRONGEST = 6
_MENDED_ROWS, _MENDING_RUNS = 10_000, 16


@dataclass(frozen=True, eq=False)
class Blame:
    forecast: Forecast
    """Of the labels that the current rows will have."""
    estimate: float
    mended: float
    """The score to expect if the faults were mended."""
    costs: dict[str, float]
    """Those of the faulty features add up to what mending would gain. What could not be measured is left out."""
    broken: tuple[str, ...]
    faulty: tuple[str, ...]
    """The broken features, and any that only the rows cast doubt on."""
    in_doubt: float
    """The cost of those whose fault is not certain."""

    @property
    def of_breaks(self) -> float | None:
        return sum(self.costs.get(name, np.nan) for name in self.broken) if self.broken else None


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

    def blame(self, changes: Changes, min_cost: float, *, is_thorough: bool, may_fit: bool = True) -> Blame:
        """A break changes a feature but not the labels. So those are foreseen from the mended rows, and a break costs
        what the model's predictions lose against those that it makes of the mended rows.

        If `is_thorough`, the rows are searched for a further fault, and the forecast always fits models to the
        features. Otherwise it does so only for a break, and only if it `may_fit`.
        """
        pool, values = self.pool, self.predictions.values
        found = {name: changes.breaks[name] for name in pool.kinds if name in changes.breaks}
        breaks = self._without_shifts(found)
        costs = dict.fromkeys(sorted({*changes.breaks, *changes.moved}), 0.0)
        mendings = mend(self._regression(breaks, _MENDING_RUNS), breaks) if breaks else {}
        costs |= self._each_alone(mendings)
        broken = tuple(name for name in mendings if breaks[name].certain or costs[name] >= min_cost)
        donors = {name: mendings[name] for name in broken}
        suspect = self._suspect_mended(broken) if is_thorough and breaks == found else {}
        costs |= self._each_alone(suspect)
        # One that would cost little is left as it is, since a false suspicion would only blur the forecast.
        donors |= {name: each for name, each in suspect.items() if costs[name] >= min_cost / 2}
        rows = Rows(self.current, pool.weights[self.current], values[self.current], {})
        if donors:
            rows = Rows(self._drawn, np.ones(len(self._drawn)), self.predicted(self._drawn, donors), donors)
        with_features = is_thorough or (may_fit and bool(donors))
        forecast = Forecast(pool, self.metric, self.labelled, self.known, rows, with_features=with_features)
        mended = forecast.score(rows.predicted)
        # A fault that seems to help the model shows only that the forecast is not exact.
        estimate = min(mended, forecast.score(values[rows.positions])) if donors else mended
        costs |= shared(mended - estimate, {name: costs[name] for name in donors if self.is_used(name)})
        # Features move together, and one that is moved alone makes rows that never occur.
        drifting = [name for name in pool.kinds if name in costs and name not in mendings and name not in donors]
        of_moves = within(self._of_moves(list(filter(self.is_used, drifting))), forecast.least_loss)
        costs |= {name: max(cost, costs[name]) if name in suspect else cost for name, cost in of_moves.items()}
        costs = {name: float(cost) for name, cost in costs.items() if np.isfinite(cost)}
        in_doubt = sum(costs.get(name, 0) for name in donors if not (name in broken and breaks[name].certain))
        return Blame(forecast, estimate, mended, costs, broken, tuple(donors), in_doubt)

    def _without_shifts(self, breaks: dict[str, Break]) -> dict[str, Break]:
        """In rows of another kind, features also agree in other ways. So no lost agreement is a fault there."""
        if not breaks:
            return {}
        of_values = {name: each for name, each in breaks.items() if each.sign != "agreement"}
        witnesses, sides = self._telling(of_values), (self.pool, self._earlier_drawn, self._drawn)
        shifted = {name for name, each in breaks.items() if has_truly_shifted(*sides, each, witnesses)}
        return {name: each for name, each in of_values.items() if name not in shifted} if shifted else breaks

    def _suspect_mended(self, broken: Collection[str]) -> Donors:
        """In as large a share of the rows as its chance to be faulty."""
        regression = self._regression(broken, FOLDS)
        suspect = find_suspect(regression, self._strongest(regression))
        if suspect is None:
            return {}
        name = str(suspect.feature)
        donors = mend(self._regression([*broken, name], _MENDING_RUNS), {name: suspect})[name]
        return {name: np.where(generator("suspect rows").random(len(donors)) < suspect.severity, donors, self._drawn)}

    def leaned_on(self, left_out: Collection[str]) -> list[str]:
        """The few features that the predictions follow most closely."""
        return self._strongest(self._regression(left_out, FOLDS))

    def _strongest(self, regression: Regression) -> list[str]:
        effects = regression.effects(np.atleast_2d(margins(self.predictions.values[regression.earlier]).T))
        return sorted(effects, key=lambda name: -effects[name])[:_STRONGEST]

    def _regression(self, left_out: Collection[str], runs: int) -> Regression:
        return Regression(self.pool, self._earlier_drawn, self._drawn, self._telling(left_out), runs)

    def _telling(self, left_out: Collection[str]) -> list[str]:
        """The other features, or of many those that say most about the predictions."""
        pool, earlier = self.pool, self._earlier_drawn
        names, predicted = [name for name in pool.kinds if name not in left_out], self.predictions.values[earlier]
        codes = pool.codes(earlier)[[pool.positions[name] for name in names]]
        return [names[at] for at in most_telling(codes, predicted - predicted.mean(axis=0))]

    def _each_alone(self, donors: Donors) -> dict[str, float]:
        """What mending each feature by itself would gain, roughly: by calibration, which takes no fit."""
        kept, costs = self._few(len(self._drawn), len(donors)), dict.fromkeys(donors, 0.0)
        rows, weights = self._drawn[kept], np.ones(len(kept))
        for name in filter(self.is_used, donors):
            mended = self.predicted(rows, {name: donors[name][kept]})
            labels = self._calibration.outcomes(mended)
            after, before = (
                labels.score(self.metric, each, weights) for each in (mended, self.predictions.values[rows])
            )
            costs[name] = max(after - before, 0)
        return costs

    def _few(self, rows: int, calls: int) -> np.ndarray:
        """Which of so many rows to use for each of so many calls of the model."""
        most = np.clip(_VALUES // max(len(self.pool.kinds) * calls, 1), _FEWEST_ROWS, _MOST_ROWS)
        return at_most(int(most), np.arange(rows))

    def _of_moves(self, names: Sequence[str]) -> dict[str, float]:
        """In an ordinary move the labels move along, so the loss is in the score that is to be expected."""
        if not names:
            return {}
        kept = self._few(len(self.labelled), len(names))
        rows, known = self.labelled[kept], self.known[kept]

        def expected(predicted: np.ndarray) -> float:
            return self._calibration.score(self.metric, predicted, known.weights)

        before = expected(known.predicted)
        donors = {name: moved(self.pool, name, rows, self._drawn) for name in names}
        return {name: before - expected(self.predicted(rows, {name: each})) for name, each in donors.items()}

    def of_class_mix(self, truth: np.ndarray, weights: np.ndarray) -> float:
        """Of giving the labelled rows the class shares of these labels."""
        known = self.known
        before = np.bincount(known.truth, known.weights)
        factors = np.bincount(truth, weights, len(before))[known.truth] / before[known.truth]
        return known.score(self.metric) - replace(known, weights=known.weights * factors).score(self.metric)

    def is_used(self, name: str) -> bool:
        return name in self.predictions.model.features

    def predicted(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        """Where the model gives nothing for a changed row, its prediction stays."""
        predicted = self.predictions.changed(rows, donors)
        return np.where(np.isnan(predicted), self.predictions.values[rows], predicted)

    @cached_property
    def _calibration(self) -> Calibration:
        return Calibration(self.known)

    @cached_property
    def _drawn(self) -> np.ndarray:
        return self._draw(self.current)

    @cached_property
    def _earlier_drawn(self) -> np.ndarray:
        return self._draw(self.earlier)

    def _draw(self, rows: np.ndarray) -> np.ndarray:
        """By their weights, so that each counts alike."""
        return at_most(_MENDED_ROWS, rows[resample(self.pool.weights[rows])])


def shared(together: float, weights: Mapping[str, float]) -> dict[str, float]:
    """A cost, divided among features in proportion to their weights, or equally if none has any."""
    parts = np.nan_to_num(list(weights.values())).clip(0)
    parts = parts if parts.any() else np.ones(len(parts))
    return dict(zip(weights, together * parts / max(parts.sum(), 1e-300), strict=True))


def within(costs: Mapping[str, float], loss: float) -> dict[str, float]:
    """Scaled down, if need be, so that the positive ones add up to no more than `loss`."""
    total = sum(cost for cost in costs.values() if cost > 0)
    share = float(np.clip(loss / total, 0, 1)) if total and np.isfinite(loss) else 1
    return {name: cost * share if cost > 0 else cost for name, cost in costs.items()}
