"""When the earlier rows would make a fault look cheap, and which window to price it against instead.

They do so if they hold the same fault unnamed, or if the model happened to do badly on them. The estimate still rests
on them, because a bad window may as well be the first of many.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from fsops.performance.bad_windows import fresh_fall
from fsops.performance.result import Performance
from fsops.performance.unnamed_faults import UnnamedFault
from fsops.windows import Window


def window_to_reprice_against(
    past: Mapping[Window, Performance],
    basis: Sequence[Window],
    breaks: Collection[str],
    lasting: Sequence[UnnamedFault],
    false_alarm_rate: float,
) -> Window | None:
    """`past` holds the earlier windows whose labels were due, in time order. `breaks` names the current ones."""
    judged = {window: found for window, found in past.items() if found.realised is not None}
    if not (judged and basis):
        return None
    series = list(judged.values())
    fallen = [
        window
        for at, window in enumerate(judged)
        if breaks and window in basis and (fall := fresh_fall(series[: at + 1], false_alarm_rate))
        # If the labels had stopped following a feature before it broke, mending it would not bring the score back.
        if not (fall.blamed and set(breaks) <= set(fall.blamed))
    ]
    good = [
        window
        for window, found in judged.items()
        if found.model_version == series[-1].model_version and not (found.is_harmed or window in fallen)
        if all(window <= fault.last_good for fault in lasting)
    ]
    return good[-1] if good and (fallen or lasting) else None


def repriced(found: Performance, second: Performance, breaks: Collection[str], lasting: Collection[str]) -> Performance:
    """With each fault's higher cost, until the window's labels show which earlier rows it is more like.

    A feature with a `lasting` fault that no break names keeps its cost without being called broken.
    """
    if found.prediction_fault or second.metric != found.metric:
        return found
    higher = {name: cost for name, cost in second.costs.items() if cost > found.costs.get(name, 0)}
    if found.realised is not None and found.reference is not None and second.reference is not None:
        higher = {name: cost for name, cost in higher.items() if name not in breaks or name in lasting}
        if _miss(second) < _miss(found):
            higher |= {name: cost for name, cost in second.costs.items() if name in breaks}
        else:
            second = replace(second, broken=tuple(name for name in second.broken if name not in breaks))
    costs = found.costs | {name: cost for name, cost in higher.items() if name in second.broken or name in lasting}
    broken = tuple(dict.fromkeys([*found.broken, *(name for name in second.broken if name in breaks)]))
    together = sum(costs[name] for name in broken) if broken and costs.keys() >= set(broken) else None
    return replace(
        found, costs=costs, broken=broken, cost_of_breaks=together, min_cost=found.min_cost or second.min_cost
    )


def _miss(found: Performance) -> float:
    """How far the realised score lies from that of the earlier rows, less what the faults cost."""
    return abs((found.reference or 0) - (found.cost_of_breaks or 0) - (found.realised or 0))
