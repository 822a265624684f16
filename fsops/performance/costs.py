"""What changed features take from a model's score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fsops.models.metrics import Metric
from fsops.performance.changes import Changes
from fsops.performance.estimation import Forecast, Rows
from fsops.performance.faults import Faults, find_faults
from fsops.performance.mending import moved
from fsops.performance.scores import Labelled
from fsops.performance.what_if import WhatIf


@dataclass(frozen=True, eq=False)
class Blame:
    faults: Faults
    forecast: Forecast
    """Of the labels that the current rows will have."""
    estimate: float
    mended: float
    """The score to expect if the faults were mended."""
    costs: dict[str, float]
    """Those of the mended features add up to what mending would gain. NaN where it could not be measured."""

    @property
    def of_breaks(self) -> float | None:
        return sum(self.costs[name] for name in self.faults.broken) if self.faults.broken else None

    @property
    def in_doubt(self) -> float:
        """The cost of the faults that may be none."""
        return float(np.nansum([self.costs[name] for name in self.faults.donors if name not in self.faults.certain]))


def find_blame(
    what_if: WhatIf,
    changes: Changes,
    min_cost: float,
    *,
    searches_rows: bool,
    fits: Literal["always", "for_faults", "never"],
) -> Blame:
    """A fault changes a feature but not the labels. So those are foreseen from the mended rows, and a fault costs what
    the model's predictions lose against those that it makes of the mended rows.

    `searches_rows` looks for a fault that no break names. `fits` says when the forecast fits models to the features.
    """
    pool, known, metric = what_if.pool, what_if.known, what_if.metric
    faults = find_faults(what_if, changes, min_cost, searches_rows=searches_rows)
    rows, with_features = (
        _mended_rows(what_if, faults),
        fits == "always" or (fits == "for_faults" and bool(faults.donors)),
    )
    forecast = Forecast(pool, metric, what_if.labelled, known, rows, with_features=with_features)
    mended = forecast.score(rows.predicted)
    given = what_if.predictions.values[rows.positions]
    estimate = mended - forecast.loss(given, faults.overlooked) if faults.donors else mended

    costs = dict.fromkeys(sorted({*changes.breaks, *changes.moved}), 0.0) | faults.rough_costs
    costs |= shared(mended - estimate, {name: costs[name] for name in filter(what_if.is_used, faults.donors)})
    if faults.suspect:  # a mere suspicion must not pass for harm while the score is not expected to fall
        costs[faults.suspect] = min(costs[faults.suspect], max(known.score(metric) - estimate, min_cost / 2))
    priced = {*faults.donors, *(name for name, cost in faults.rough_costs.items() if cost or name in changes.breaks)}
    drifting = [name for name in pool.kinds if name in costs and name not in priced]
    # Features move together, and one that is moved alone makes rows that never occur.
    of_moves = within(_of_moves(what_if, list(filter(what_if.is_used, drifting))), forecast.least_loss)
    costs |= _negated(within(_negated(of_moves), forecast.least_gain))
    # Only this cost can confirm a suspected break as an incident, and the rough one may have been higher.
    broken = tuple(name for name in faults.broken if changes.breaks[name].certain or costs[name] >= min_cost)
    return Blame(replace(faults, broken=broken), forecast, estimate, mended, costs)


def _mended_rows(what_if: WhatIf, faults: Faults) -> Rows:
    values = what_if.predictions.values
    if not faults.donors:
        return Rows(what_if.current, what_if.pool.weights[what_if.current], values[what_if.current], {})
    rows = what_if.current_drawn
    predicted = what_if.predicted(rows, faults.donors) if faults.are_served else values[rows]
    return Rows(rows, np.ones(len(rows)), predicted, faults.donors)


def _of_moves(what_if: WhatIf, names: Sequence[str]) -> dict[str, float]:
    """In an ordinary move the labels move along, so the loss is in the score that is to be expected."""
    if not names:
        return {}
    kept = what_if.few(len(what_if.labelled), len(names))
    rows, known = what_if.labelled[kept], what_if.known[kept]

    def expected(predicted: np.ndarray) -> float:
        return what_if.calibration.score(what_if.metric, predicted, known.weights)

    before = expected(known.predicted)
    donors = {name: moved(what_if.pool, name, rows, what_if.current_drawn) for name in names}
    return {name: before - expected(what_if.predicted(rows, {name: each})) for name, each in donors.items()}


def class_mix_cost(what_if: WhatIf, truth: np.ndarray, weights: np.ndarray) -> float:
    """Of giving the earlier labelled rows the class shares of these labels."""
    known, metric = what_if.known, what_if.metric
    before = np.bincount(known.truth, known.weights)
    factors = np.bincount(truth, weights, len(before))[known.truth] / before[known.truth]
    return known.score(metric) - replace(known, weights=known.weights * factors).score(metric)


def bias_cost(rows: Labelled, metric: Metric) -> float:
    """What predicted numbers would gain if their mean were the label's."""
    centred = rows.predicted + np.average(rows.truth - rows.predicted, weights=rows.weights)
    return replace(rows, predicted=centred).score(metric) - rows.score(metric)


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


def _negated(costs: Mapping[str, float]) -> dict[str, float]:
    return {name: 0 - cost for name, cost in costs.items()}  # 0 - 0.0 is not shown with a sign, as -0.0 would be
