"""What a window's labels add to its blame: they correct the costs, and may show that a relation has changed."""

from dataclasses import replace

import numpy as np

from fsops.performance.costs import Blame, Costs, within
from fsops.performance.estimation import COST_ERROR
from fsops.performance.pool import generator

# A score must fall short of its estimate by this many standard errors before a feature is looked for.
_SHORTFALL_ERRORS = 1.5
# The share of the shortfall that must go when a feature is shuffled, and of what noisier labels alone would leave.
_GONE, _GONE_BEYOND_NOISE = 0.5, 0.4
_SHUFFLED_ROWS, _MOST_SHUFFLES = 6000, 3


def with_labels(blame: Blame, reference: float, realised: float, realised_low: float) -> Blame:
    """The faults take a share of what the score fell short of its estimate, or give back a share of what it exceeded.

    No costs add up to more than the score can have lost.
    """
    faults = {name: cost for name, cost in blame.costs.items() if name in blame.faulty}
    others = {name: cost for name, cost in blame.costs.items() if name not in faults}
    foreseen = together = sum(faults.values())
    if foreseen > 0:
        doubt = (COST_ERROR * foreseen) ** 2
        together += (blame.estimate - realised) * doubt / (doubt + blame.forecast.error**2)
        together = max(min(together, 2 * foreseen, max(blame.mended, reference) - realised_low), 0)
        faults = {name: cost * together / foreseen for name, cost in faults.items()}
    costs = blame.costs | faults | within(others, reference - realised_low - together)
    return replace(blame, costs=costs, estimate=blame.estimate + foreseen - together)


def with_changed_relation(blame: Blame, costs: Costs, realised: float, min_cost: float) -> Blame:
    """If the labels no longer follow a feature, the score is as expected again once that feature is shuffled."""
    forecast, shortfall = blame.forecast, blame.estimate - realised
    if not (shortfall > min_cost and shortfall > _SHORTFALL_ERRORS * forecast.error):
        return blame
    pool, (rows, weights, *_), random = costs.pool, forecast.rows, generator("shuffles")
    shuffles = [random.permutation(rows) for _ in range(np.clip(_SHUFFLED_ROWS // len(rows), 1, _MOST_SHUFFLES))]
    labelled = pool.is_labelled[rows]

    def scores(predicted: np.ndarray) -> tuple[float, float]:
        """The expected one and the realised one."""
        return forecast.score(predicted), costs.metric(
            pool.truth[rows[labelled]], predicted[labelled], weights[labelled]
        )

    without = {
        name: np.mean([scores(costs.predicted(rows, {name: each})) for each in shuffles], axis=0)
        for name in costs.leaned_on(blame.broken)
    }
    if not without:
        return blame
    name = min(without, key=lambda name: without[name][0] - without[name][1])
    (expected, achieved), values = scores(costs.predictions.values[rows]), costs.predictions.values
    gone = (expected - achieved - (without[name][0] - without[name][1])) / shortfall
    # Noisier labels take the same share from every feature, and so the most from the strongest.
    lead = expected - forecast.score(values[shuffles[0]])
    by_noise = np.clip((expected - without[name][0]) / lead, 0, 0.9) if lead > 0 else 0
    if not gone > max(_GONE, by_noise + _GONE_BEYOND_NOISE * (1 - by_noise)):
        return blame
    return replace(blame, costs=blame.costs | {name: max(blame.costs.get(name, 0), 0) + min(gone, 1) * shortfall})
