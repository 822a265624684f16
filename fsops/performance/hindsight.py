"""What a window's labels add to its blame: they correct the costs, and may show that a relation has changed."""

from dataclasses import replace

import numpy as np

from fsops.performance.costs import Blame, Costs, shared, within
from fsops.performance.estimation import COST_ERROR, Rows
from fsops.performance.pool import generator

# A score must fall short of its estimate by this many standard errors before a feature is looked for.
_SHORTFALL_ERRORS = 1.5
# The share of the shortfall that must go when a feature is shuffled, and of what noisier labels alone would leave.
_GONE, _GONE_BEYOND_NOISE = 0.5, 0.4
_SHUFFLED_ROWS, _MOST_SHUFFLES = 6000, 3


def with_labels(blame: Blame, costs: Costs, realised: float, realised_low: float) -> Blame:
    """The faults take a share of what the score fell short of its estimate, or give back a share of what it exceeded.

    No costs add up to more than the score can have lost. But faults cost at least what the mended rows score more.
    """
    reference, rows = costs.known.score(costs.metric), blame.forecast.rows
    faults = {name: blame.costs[name] for name in blame.faulty if name in blame.costs and costs.is_used(name)}
    others = {name: cost for name, cost in blame.costs.items() if name not in blame.faulty}
    foreseen = together = sum(faults.values())
    if foreseen > 0:
        doubt = (COST_ERROR * foreseen) ** 2
        together += (blame.estimate - realised) * doubt / (doubt + blame.forecast.error**2)
        together = min(together, 2 * foreseen, max(blame.mended, reference) - realised_low)
    if faults:
        regained = _realised(costs, rows, rows.predicted) - _realised(
            costs, rows, costs.predictions.values[rows.positions]
        )
        together = max(0, together, regained)
        faults = shared(together, faults)
    corrected = blame.costs | faults | within(others, reference - realised_low - together)
    return replace(blame, costs=corrected, estimate=blame.estimate + foreseen - together)


def _realised(costs: Costs, rows: Rows, predicted: np.ndarray) -> float:
    labelled = costs.pool.is_labelled[rows.positions]
    return costs.metric(costs.pool.truth[rows.positions[labelled]], predicted[labelled], rows.weights[labelled])


def with_changed_relation(blame: Blame, costs: Costs, realised: float, min_cost: float) -> Blame:
    """If the labels no longer follow a feature, the score is as expected again once that feature is shuffled."""
    forecast, shortfall = blame.forecast, blame.estimate - realised
    if not (shortfall > min_cost and shortfall > _SHORTFALL_ERRORS * forecast.error):
        return blame
    rows, values, random = forecast.rows.positions, costs.predictions.values, generator("shuffles")
    shuffles = [random.permutation(rows) for _ in range(np.clip(_SHUFFLED_ROWS // len(rows), 1, _MOST_SHUFFLES))]

    def scores(predicted: np.ndarray) -> tuple[float, float]:
        """The expected one, and by how much the realised one falls short of it."""
        expected = forecast.score(predicted)
        return expected, expected - _realised(costs, forecast.rows, predicted)

    without = {
        name: np.mean([scores(costs.predicted(rows, {name: each})) for each in shuffles], axis=0)
        for name in costs.leaned_on(blame.broken)
    }
    if not without:
        return blame
    name, (expected, missed) = min(without, key=lambda name: without[name][1]), scores(values[rows])
    gone = (missed - without[name][1]) / shortfall
    # Noisier labels take the same share from every feature, and so the most from the strongest.
    lead = expected - forecast.score(values[shuffles[0]])
    by_noise = np.clip((expected - without[name][0]) / lead, 0, 0.9) if lead > 0 else 0
    if not gone > max(_GONE, by_noise + _GONE_BEYOND_NOISE * (1 - by_noise)):
        return blame
    return replace(blame, costs=blame.costs | {name: max(blame.costs.get(name, 0), 0) + min(gone, 1) * shortfall})
