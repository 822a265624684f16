"""The numbers behind the report's charts of the model."""

from typing import Any

from fsops.outputs.report.numbers import rounded
from fsops.outputs.review import Review
from fsops.performance.result import Performance
from fsops.performance.sentences import metric_title

_MOST_COSTS = 10
_CHARTED = (
    *("realised", "realised_low", "realised_high", "estimated", "low", "high"),
    *("mean_predicted", "mean_actual", "prediction_psi"),
)


def model_data(review: Review) -> dict[str, Any] | None:
    if not (newest := next(reversed(review.performance_by_window.values()), None)):
        return None
    # A chart has one unit.
    charted = {window: found for window, found in review.performance_by_window.items() if found.metric == newest.metric}
    return {
        "metric": newest.metric and metric_title(newest.metric),
        "minScore": review.monitor.model.min_score,
        "minCost": newest.min_cost,
        "windows": [_figures(charted[window]) if window in charted else {} for window in review.calendar],
    }


def _figures(found: Performance) -> dict[str, Any]:
    # A window without labels repeats the retrained score of an earlier one.
    names = _CHARTED if found.realised is None else (*_CHARTED, "retrained")
    figures = zip(names, rounded((getattr(found, name) for name in names), 4), strict=True)
    return {name: value for name, value in figures if value is not None} | {"costs": _costs(found)}


def _costs(found: Performance) -> list[dict[str, Any]] | str:
    """Or why there are none."""
    if found.reference is None:
        return "Costs need earlier rows with labels."
    costs = [
        {"name": name, "cost": rounded([cost])[0], "broken": name in found.broken}
        for name, cost in found.blame.items()
        if cost > 0 or name in found.broken
    ]
    return costs[:_MOST_COSTS] or "No change of a feature costs anything."
