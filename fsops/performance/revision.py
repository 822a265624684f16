"""What a window's new figures keep of those that were known before."""

from collections.abc import Sequence
from dataclasses import replace

from fsops.performance.result import ESTIMATED, FROM_LABELS, Performance, PredictionFault

_WELL_OFF, _TOO_HIGH = 0.25, 0.1  # of a cost


def revised(new: Performance, old: Performance | None) -> Performance:
    """Of a window that is judged again. A score that the same model had before is never lost."""
    if old is None:
        return new
    if (new.model_version, new.metric) != (old.model_version, old.metric):
        return old if new.realised is None and old.realised is not None else new
    if new.realised is None and old.realised is not None:
        new = replace(new, why_not_realised=None, **{name: getattr(old, name) for name in FROM_LABELS})
        if set(new.broken) == set(old.broken):  # the labels have corrected these
            new = replace(new, costs=old.costs, cost_of_breaks=old.cost_of_breaks)
    can_be_estimated = new.prediction_fault in (None, PredictionFault.BACKWARDS)
    if new.estimated is None and old.estimated is not None and can_be_estimated:
        new = replace(new, why_not_estimated=None, **{name: getattr(old, name) for name in ESTIMATED})
        new = _with_announced_costs(new, old) if old.broken else new
    return new


def _with_announced_costs(new: Performance, old: Performance) -> Performance:
    """An incident has quoted the cost that was estimated. It stays, unless the labels show it well off or too high."""
    before, now = old.cost_of_breaks, new.cost_of_breaks or 0
    if before is None or not set(new.broken) <= set(old.broken):
        return new
    most = now if new.reference is None or new.realised is None else max(now, new.reference - new.realised)
    least = new.min_cost or 0
    if abs(now - before) > max(least, _WELL_OFF * before) or before - most > max(least, _TOO_HIGH * before):
        return replace(new, broken=old.broken, cost_of_breaks=now)
    costs = new.costs | {name: cost for name, cost in old.costs.items() if name in old.broken}
    return replace(new, costs=costs, broken=old.broken, cost_of_breaks=before)


def with_known_costs(found: Performance, unchanged: set[str], previous: Sequence[Performance]) -> Performance:
    """A fault costs nothing against rows that have it too. So its cost is the last one known, or none."""
    hidden = {
        name for name in unchanged.intersection(found.broken) if found.costs.get(name, 0) <= (found.min_cost or 0)
    }
    if not hidden:
        return found
    # What was then taken for a real shift cost nothing as a fault.
    known = {
        name: cost * (name in each.broken) for each in previous for name, cost in each.costs.items() if name in hidden
    }
    costs = {name: cost for name, cost in found.costs.items() if name not in hidden} | known
    together = sum(costs[name] for name in found.broken) if costs.keys() >= set(found.broken) else None
    min_cost = next((each.min_cost for each in (found, *previous) if each.min_cost), None)
    return replace(found, costs=costs, cost_of_breaks=together, min_cost=min_cost)
