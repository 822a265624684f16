"""The numbers behind the report's charts of the model."""

from typing import Any

from fsops.outputs.review import Review
from fsops.performance.result import Performance
from fsops.performance.sentences import metric_title

_MOST_COSTS = 10
_CHARTED = (
    *("realised", "realised_low", "realised_high", "estimated", "low", "high"),
    *("mean_predicted", "mean_actual", "prediction_psi"),
)


def model_data(review: Review) -> dict[str, Any] | None:
    if not (newest := review.performance):
        return None
    # A chart has one unit, and starts with the first window that has something to show.
    charted = {
        window: figures
        for window, found in review.performance_by_window.items()
        if found.metric == newest.metric and (figures := _figures(found))
    }
    windows = review.monitor.windows.calendar.between(min(charted, default=review.window).start, review.window.end)
    return {
        "metric": metric_title(newest.metric),
        "minScore": review.monitor.model.min_score,
        "minCost": newest.min_cost,
        "windows": [{"name": review.short_name(window), **charted.get(window, {})} for window in windows],
        "costs": _costs(newest),
    }


def _figures(found: Performance) -> dict[str, float]:
    # A window without labels repeats the retrained score of an earlier one.
    names = _CHARTED if found.realised is None else (*_CHARTED, "retrained")
    return {name: float(f"{value:.4g}") for name in names if (value := getattr(found, name)) is not None}


def _costs(found: Performance) -> list[dict[str, Any]] | str:
    """Or why there are none."""
    if found.reference is None:
        return "Costs need earlier rows with labels."
    costs = [
        {"name": name, "cost": float(f"{cost:.3g}"), "broken": name in found.broken}
        for name, cost in found.blame.items()
        if cost > 0 or name in found.broken
    ]
    return costs[:_MOST_COSTS] or "No change of a feature costs anything."
