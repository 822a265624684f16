"""The costs that incidents quoted for a window before its labels came, and that those have corrected."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from fsops.alerts.alert import Alert
from fsops.performance.result import Performance


class Correction(NamedTuple):
    features: list[str]
    quoted: float
    cost: float


def corrections(alerts: Iterable[Alert], found: Performance) -> dict[str, Correction]:
    """By incident. `alerts` and `found` are of one window."""
    quotes = defaultdict[str, dict[str, float]](dict)
    for alert in alerts if found.realised is not None else ():
        if alert.sign and alert.reason and not alert.segment and alert.feature and alert.cost is not None:
            quotes[alert.incident][alert.feature] = alert.cost
    both = {
        id_: Correction(list(own), sum(own.values()), sum(found.costs.get(name, cost) for name, cost in own.items()))
        for id_, own in quotes.items()
    }
    return {id_: each for id_, each in both.items() if abs(each.cost - each.quoted) > (found.min_cost or 0)}
