"""When the earlier rows would make a fault look cheap, and which window to price it against instead.

They do so if they hold the same fault unnamed, or if the model happened to do badly on them. The estimate still rests
on them, because a bad window may as well be the first of many.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from fsops.breaks.signs import ALMOST, Break
from fsops.performance.bad_windows import fresh_fall
from fsops.performance.result import Performance
from fsops.windows import Window


class Repricing(NamedTuple):
    against: Window
    suspected: list[Break]
    """In the feature that was to blame in the window before. It costs something only if the rows show a fault."""


def plan_repricing(
    past: Mapping[Window, Performance], basis: Sequence[Window], breaks: Collection[str], false_alarm_rate: float
) -> Repricing | None:
    """`past` holds the earlier windows whose labels were due, in time order. `breaks` names the current ones."""
    judged = {window: found for window, found in past.items() if found.realised is not None}
    if not (judged and basis):
        return None
    windows, series = list(judged), list(judged.values())
    blamed = [] if series[-1].own_model else [name for name in _costly(series[-1])[:1] if name not in breaks]
    fallen = [
        window
        for at, window in enumerate(windows)
        if breaks and window in basis and (fall := fresh_fall(series[: at + 1], false_alarm_rate))
        # If the labels had stopped following a feature before it broke, mending it would not bring the score back.
        if not (fall.blamed and set(breaks) <= set(fall.blamed))
    ]
    good = [
        window
        for window, found in judged.items()
        if found.model_version == series[-1].model_version
        if not (found.is_harmed or window in fallen or set(blamed).intersection(_costly(found)))
    ]
    if not (good and (blamed or fallen)):
        return None
    return Repricing(good[-1], [Break("agreement", name, ALMOST, 0, 0, 0) for name in blamed])


def repriced(found: Performance, second: Performance, breaks: Collection[str]) -> Performance:
    """With each fault's higher cost, until the window's labels show which earlier rows it is more like.

    A feature that no break names keeps its cost without being called broken.
    """
    if found.prediction_fault or second.metric != found.metric:
        return found
    higher = {name: cost for name, cost in second.costs.items() if cost > found.costs.get(name, 0)}
    if found.realised is not None and found.reference is not None and second.reference is not None:
        higher = {name: cost for name, cost in higher.items() if name not in breaks}
        if _miss(second) < _miss(found):
            higher |= {name: cost for name, cost in second.costs.items() if name in breaks}
        else:
            second = replace(second, broken=tuple(name for name in second.broken if name not in breaks))
    costs = found.costs | {name: cost for name, cost in higher.items() if name in second.broken}
    broken = tuple(dict.fromkeys([*found.broken, *(name for name in second.broken if name in breaks)]))
    together = sum(costs[name] for name in broken) if broken and costs.keys() >= set(broken) else None
    return replace(
        found, costs=costs, broken=broken, cost_of_breaks=together, min_cost=found.min_cost or second.min_cost
    )


def _costly(found: Performance) -> list[str]:
    """The costliest first."""
    costly = (name for name, cost in found.costs.items() if cost >= (found.min_cost or 0))
    return sorted(costly, key=lambda name: -found.costs[name])


def _miss(found: Performance) -> float:
    """How far the realised score lies from that of the earlier rows, less what the faults cost."""
    return abs((found.reference or 0) - (found.cost_of_breaks or 0) - (found.realised or 0))
