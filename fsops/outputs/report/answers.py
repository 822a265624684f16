"""The three answers that a window's page leads with. Each has a tone: good, bad, or none."""

from typing import Any, Literal

from fsops.alerts.incident import Incident
from fsops.outputs.review import Review, count
from fsops.performance.sentences import describe_performance, retraining

Tone = Literal["good", "bad", ""]


def answers(review: Review) -> dict[str, dict[str, Any]]:
    found = review.performance
    advice = retraining(found) if found else None
    model = [line for line in describe_performance(found) if line != advice] if found else []
    if not found and not (review.monitor.source.label or review.monitor.model.is_given):
        model = ["This monitor has neither a label nor a model, so it only watches the data."]
    elif found and found.own_model:
        model.insert(1, "It stands in because the monitor names no model.")
    return {
        "health": _answer(*_health(review), model),
        "broken": _answer(*_broken(review), _why_unchecked(review)),
        "advice": _answer(*_advice(review), [advice] if advice else []),
    }


def _answer(headline: str, tone: Tone, lines: list[str]) -> dict[str, Any]:
    return {"headline": headline, "tone": tone, "lines": lines}


def _health(review: Review) -> tuple[str, Tone]:
    found = review.performance
    falls = [alert for alert in review.alerts if alert.kind == "performance" and alert.reason]
    if any(not alert.segment for alert in falls):
        return "No, its score is down", "bad"
    if not found or (score := found.estimated if found.realised is None else found.realised) is None:
        return "Not measured", ""
    if found.is_harmed or any(_is_costly(incident, found.min_cost) for incident in review.incidents):
        return "No, changed data harms it", "bad"
    if falls:
        return "Not in every segment", "bad"
    high = found.high if found.realised is None else found.realised_high
    # fsops's own model is fitted anew for each window, so its score on earlier rows is no yardstick.
    before = None if found.own_model else found.reference
    if before is not None and before - (score if high is None else high) > (found.min_cost or 0):
        return "It scores lower than before", ""
    return "Yes" if found.realised is not None else "Yes, by the estimate", "good"


def _is_costly(incident: Incident, min_cost: float | None) -> bool:
    is_of_all_rows = any(alert.reason and not alert.segment for alert in incident.alerts)
    return is_of_all_rows and incident.cost is not None and min_cost is not None and incident.cost >= min_cost


def _broken(review: Review) -> tuple[str, Tone]:
    if review.incidents:
        return count(len(review.incidents), "incident"), "bad"
    return (review.alert_headline, "") if _why_unchecked(review) else ("Nothing", "good")


def _why_unchecked(review: Review) -> list[str]:
    if not review.scored.reference:
        return ["No earlier rows serve as this window's reference, so drift is not measured."]
    if review.window not in review.alerts_by_window:
        return ["This window was scored for a later one's ranking. `fsops run` on it checks it."]
    return []


def _advice(review: Review) -> tuple[str, Tone]:
    found, selection = review.performance, review.selection
    is_newest = review.selection_window == review.labelled.window
    has_better_features = bool(selection and is_newest and selection.changed and selection.no_worse)
    if found and found.is_harmed:
        return "Mend the data first", "bad"
    if has_better_features and selection and selection.score_in_use is not None:
        return "Retrain, on other features", "bad"
    if found and found.worth_retraining:
        return "Retrain", "bad"
    if selection and selection.features and selection.score_in_use is None and not review.previous_features:
        return "Here is a first selection", ""
    if has_better_features:
        return "Retrain, on other features", "bad"
    is_known = (found and found.retraining_gain is not None) or (selection and is_newest and selection.features)
    return ("No", "good") if is_known else ("Not measured", "")
