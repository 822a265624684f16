"""What a window's labels add to its blame: they correct the costs, and may show that a relation has changed."""

from dataclasses import replace

import numpy as np

from fsops.performance.changes import Changes
from fsops.performance.costs import Blame, shared, within
from fsops.performance.estimation import COST_ERROR, Rows
from fsops.performance.pool import generator
from fsops.performance.regression import FOLDS
from fsops.performance.scores import Labelled, perfect_score, standard_error
from fsops.performance.what_if import WhatIf

# A feature is looked for once the score is this many standard errors, and times `min_cost`, short of its estimate.
_SHORTFALL_ERRORS = 2
_GONE = 0.5  # the share of the shortfall that must go when a feature is shuffled
# More must go than under noisier labels alone: by this share of the rest, and by so many standard errors.
_BEYOND_NOISE, _ERRORS_BEYOND_NOISE = 0.25, 3
_SHUFFLED_ROWS, _MOST_SHUFFLES = 6000, 3


def with_labels(blame: Blame, what_if: WhatIf, realised: float, realised_low: float) -> Blame:
    """Faults cost less if the score has beaten its estimate, and at least what the mended rows really score more.

    No costs add up to more than the score can have lost.
    """
    reference, rows = what_if.known.score(what_if.metric), blame.forecast.rows
    faults = {name: blame.costs[name] for name in filter(what_if.is_used, blame.faults.donors)}
    others = {name: cost for name, cost in blame.costs.items() if name not in blame.faults.donors}
    foreseen = together = sum(faults.values())
    if foreseen > 0:
        doubt = (COST_ERROR * foreseen) ** 2 + blame.in_doubt**2
        together -= max(realised - blame.estimate, 0) * doubt / (doubt + blame.forecast.error**2)
        together = min(together, max(blame.mended, reference) - realised_low)
        together = min(together, perfect_score(what_if.known, what_if.metric) - realised)
    if faults:
        given = what_if.predictions.values[rows.positions]
        together = max(0, together, _realised(what_if, rows, rows.predicted) - _realised(what_if, rows, given))
        faults = shared(together, faults)
    corrected = blame.costs | faults | within(others, reference - realised_low - together)
    return replace(blame, costs=corrected, estimate=blame.estimate + foreseen - together)


def _realised(what_if: WhatIf, rows: Rows, predicted: np.ndarray) -> float:
    labelled = what_if.pool.is_labelled[rows.positions]
    return what_if.metric(what_if.pool.truth[rows.positions[labelled]], predicted[labelled], rows.weights[labelled])


def with_changed_relation(blame: Blame, what_if: WhatIf, changes: Changes, realised: float, min_cost: float) -> Blame:
    """If the labels no longer follow a feature, the score is as expected again once that feature is shuffled."""
    forecast, shortfall = blame.forecast, blame.estimate - realised
    if not (shortfall > _SHORTFALL_ERRORS * min_cost and shortfall > _SHORTFALL_ERRORS * forecast.error):
        return blame
    rows, values, random = forecast.rows.positions, what_if.predictions.values, generator("shuffles")
    shuffles = [random.permutation(rows) for _ in range(np.clip(_SHUFFLED_ROWS // len(rows), 1, _MOST_SHUFFLES))]

    def scores(predicted: np.ndarray) -> tuple[float, float]:
        """The expected one, and by how much the realised one falls short of it."""
        expected = forecast.score(predicted)
        return expected, expected - _realised(what_if, forecast.rows, predicted)

    without = {
        name: np.mean([scores(what_if.predicted(rows, {name: each})) for each in shuffles], axis=0)
        for name in what_if.strongest(what_if.regression((), FOLDS))
    }
    if not without:
        return blame
    name, (expected, missed) = min(without, key=lambda name: without[name][1]), scores(values[rows])
    # A break's cost is what mending it would gain. Only values that have left their rows lose the relation by it.
    found = changes.breaks.get(name)
    if found and found.sign != "agreement" and (found.certain or name in blame.faults.broken):
        return blame
    expected_without, missed_without = without[name]
    gone = 1 - missed_without / missed if missed > 0 else 0
    # Noisier labels take the same share from every feature, and so the most from the strongest. The shortfall then
    # lies on a line from that of the predictions to that of shuffled ones.
    by_chance, missed_by_chance = scores(values[shuffles[0]])
    share = np.clip((expected - expected_without) / (expected - by_chance), 0, 1) if expected > by_chance else 0
    beyond_noise = missed - share * (missed - missed_by_chance) - missed_without
    is_labelled = what_if.pool.is_labelled[rows]
    judged = Labelled(what_if.pool.truth[rows], values[rows], forecast.rows.weights)[is_labelled]
    least = max(_BEYOND_NOISE * (1 - share) * missed, _ERRORS_BEYOND_NOISE * standard_error(judged, what_if.metric))
    if not (gone > _GONE and beyond_noise > least):
        return blame
    return replace(blame, costs=blame.costs | {name: max(blame.costs.get(name, 0), 0) + min(gone, 1) * shortfall})
