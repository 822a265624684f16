"""What mending each feature alone would gain, found without a fit.

Calibration takes the predictions to say all that is known of the labels. Where a model makes too little of a feature,
calibration makes too little of its fault. So the fault is also put into the earlier rows, whose labels show the rest.
"""

from typing import NamedTuple

import numpy as np

from fsops.performance.pool import Donors, generator
from fsops.performance.what_if import WhatIf

# What this many labelled rows show counts half, since much of it is chance.
_FEW_ROWS = 300


class RoughCost(NamedTuple):
    cost: float = 0.0
    overlooked: float = 0.0
    """The part of it that calibration misses."""


def rough_costs(what_if: WhatIf, donors: Donors) -> dict[str, RoughCost]:
    """`donors` mend the drawn current rows."""
    metric, costs = what_if.metric, dict.fromkeys(donors, RoughCost())
    kept, tried = (what_if.few(len(each), len(donors)) for each in (what_if.current_drawn, what_if.labelled))
    rows, weights = what_if.current_drawn[kept], np.ones(len(kept))
    earlier, known = what_if.labelled[tried], what_if.known[tried]
    expected = what_if.calibration.outcomes(known.predicted)

    def beyond_expected(predicted: np.ndarray) -> float:
        return metric(known.truth, predicted, known.weights) - expected.score(metric, predicted, known.weights)

    usual, trust = beyond_expected(known.predicted), len(known) / (len(known) + _FEW_ROWS)
    for name in filter(what_if.is_used, donors):
        mended, given = what_if.predicted(rows, {name: donors[name][kept]}), what_if.predictions.values[rows]
        labels = what_if.calibration.outcomes(mended)
        loss = labels.score(metric, mended, weights) - labels.score(metric, given, weights)
        spoilt = what_if.predicted(earlier, {name: _spoiling(what_if, name, donors[name], earlier)})
        overlooked = trust * float(np.nan_to_num(usual - beyond_expected(spoilt)))
        costs[name] = RoughCost(max(loss + overlooked, 0), overlooked)
    return costs


def _spoiling(what_if: WhatIf, name: str, mending: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Donors that give each of `rows` the faulty value of a current row whose true value is of the same rank."""
    values, current, random = what_if.pool.values(name), what_if.current_drawn, generator("ties")
    own, true = (np.lexsort((random.random(len(each)), values[each])) for each in (rows, mending))
    matches = true[((np.argsort(own) + 0.5) * len(current) / len(rows)).astype(int)]
    faulty, mended = current[matches], mending[matches]
    return np.where((faulty == mended) | (values[faulty] == values[mended]), rows, faulty)
