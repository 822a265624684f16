"""The three answers that a window's page leads with. Each has a tone: good, bad, or none."""

from typing import Any, Literal

from fsops.alerts.alert import Alert
from fsops.alerts.incident import Incident
from fsops.outputs.review import Review, count
from fsops.performance.result import Performance
from fsops.performance.sentences import describe_performance, retraining

Tone = Literal["good", "bad", ""]

_FAULTS_OF_THE_MODEL = ("predictions", "model_failed")
_RECENT_WINDOWS = 4


def answers(review: Review) -> dict[str, dict[str, Any]]:
    found = review.performance
    advice = retraining(found) if found else None
    return {
        "health": _answer(*_health(review), [line for line in _model_lines(review) if line != advice]),
        "broken": _answer(*_broken(review), _why_unchecked(review)),
        "advice": _answer(*_advice(review), [advice] if advice else []),
    }


def _answer(headline: str, tone: Tone, lines: list[str]) -> dict[str, Any]:
    return {"headline": headline, "tone": tone, "lines": lines}


def _model_lines(review: Review) -> list[str]:
    if found := review.performance:
        score, *others = describe_performance(found)
        stand_in = ["It stands in because the monitor names no model."] * found.own_model
        return [*(f"{alert.message}." for alert in _model_alerts(review)[:1]), score, *stand_in, *others]
    if review.monitor.source.label or review.monitor.model.is_given:
        return ["No model was judged in this window."]
    return ["This monitor has neither a label nor a model, so it only watches the data."]


def _model_alerts(review: Review) -> list[Alert]:
    """Those that are part of an open incident."""
    alerts = (alert for incident in review.incidents for alert in incident.alerts)
    return sorted((alert for alert in alerts if alert.kind == "performance"), key=lambda alert: alert.urgency)


def _health(review: Review) -> tuple[str, Tone]:
    found = review.performance
    own = _model_alerts(review)
    if any(alert.check in _FAULTS_OF_THE_MODEL for alert in own):
        return "No, its predictions fail", "bad"
    if any(not alert.segment for alert in own):
        return "No, its score is down", "bad"
    if not found or (score := found.estimated if found.realised is None else found.realised) is None:
        return "Not measured", ""
    if found.is_harmed or any(_is_costly(incident, found.min_cost) for incident in review.incidents):
        return "No, changed data harms it", "bad"
    if own:
        return "Not in every segment", "bad"
    if (before := _usual_score(review, found)) is None:
        return "Nothing to compare with yet", ""
    high = found.high if found.realised is None else found.realised_high
    if before - (score if high is None else high) > (found.min_cost or 0):
        return "It scores lower than before", ""
    return "Yes" if found.realised is not None else "Yes, by the estimate", "good"


def _usual_score(review: Review, found: Performance) -> float | None:
    """The lowest realised score of the last windows, so that the usual ups and downs are no news."""
    earlier = [each for window, each in review.performance_by_window.items() if window < review.window]
    scores = [each.realised for each in earlier if each.metric == found.metric and each.realised is not None]
    # fsops's own model is fitted anew for each window, so its score on the earlier rows is no yardstick.
    return min(scores[-_RECENT_WINDOWS:], default=None if found.own_model else found.reference)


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
    is_changed = bool(selection and is_newest and selection.features and selection.changed and selection.no_worse)
    if found and found.is_harmed:
        return "Mend what is broken first", "bad"
    is_first = bool(selection and selection.score_in_use is None and not review.previous_features)
    if found and found.worth_retraining:
        return "Retrain, on other features" if is_changed and not is_first else "Retrain", "bad"
    if is_changed:
        return "Here is a first selection" if is_first else "Change the features", ""
    is_known = (found and found.retraining_gain is not None) or (selection and is_newest and selection.features)
    return ("No", "good") if is_known else ("Not measured", "")
