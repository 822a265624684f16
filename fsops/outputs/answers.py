"""The three answers that the report, the terminal, Airflow's logs and MLflow all lead with."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal, NamedTuple

from fsops.alerts.alert import BACKWARDS, EXPECTED_FALL, PREDICTIONS, Alert
from fsops.alerts.corrections import corrections
from fsops.alerts.incident import Incident
from fsops.monitor import Monitor
from fsops.outputs.summary import incident_lines, selection_lines
from fsops.performance.result import Performance
from fsops.performance.sentences import (
    describe_performance,
    describe_score,
    figure,
    metric_title,
    retraining,
    why_no_retraining,
)
from fsops.selection.result import Selection
from fsops.text import counted, listed
from fsops.windows import Window

Tone = Literal["good", "bad", ""]

_FAULTS_OF_THE_MODEL = (PREDICTIONS, "model_failed")
_NOT_MEASURED = "Not measured"
_CORRECTED = "The labels have corrected these costs. An incident gives the cost that was estimated before they came."
_RECENT_WINDOWS = 4
_NAMED = 3
_DOUBTFUL_COSTS = 2  # times `min_cost`


class Answer(NamedTuple):
    question: str
    headline: str
    tone: Tone
    lines: list[str]
    evidence: list[str]
    """Further lines, in whose place the report has links and tables."""

    @property
    def title(self) -> str:
        return f"{self.question} {self.headline}."

    @property
    def body(self) -> list[str]:
        return [*self.lines, *self.evidence]


@dataclass(frozen=True)
class Situation:
    """What the answers for one window rest on."""

    monitor: Monitor
    performance: Performance | None
    earlier_performance: Mapping[Window, Performance]
    """Oldest first."""
    incidents: Sequence[Incident]
    has_reference: bool
    selection: Selection | None = None
    """Only if it was made on the newest window that has labels."""
    features_before: Sequence[str] | None = None
    is_checked: bool = True
    earlier_alerts: Sequence[Alert] = ()
    """They include those of the newest window that has labels."""


def answers(situation: Situation) -> dict[str, Answer]:
    found = situation.performance
    if found and found.realised is None and (quotes := _outdated_quotes(situation, found)):
        # A report of a past time must not show what later labels made of the costs.
        costs = found.costs | quotes
        together = sum(costs.get(each, 0) for each in found.broken) if found.broken else None
        situation = replace(situation, performance=replace(found, costs=costs, cost_of_breaks=together))
    return {"health": _health(situation), "broken": _broken(situation), "advice": _advice(situation)}


def _health(situation: Situation) -> Answer:
    found, monitor, alerts = situation.performance, situation.monitor, _model_alerts(situation)
    name = monitor.windows.calendar.name
    if found:
        # A move's incident keeps its cost against the last good data. Recent rows have moved too, and show less.
        findings = (alert for incident in situation.incidents for alert in incident.alerts)
        lasting = {
            alert.feature for alert in findings if alert.feature and alert.reason == "cost" and alert.state != "new"
        }
        score, *others = (line for line in describe_performance(found, lasting) if line != retraining(found))
        # The earlier rows may have fallen too, and against those a low score would read as a good one.
        if (before := _score_before_fall(alerts)) is not None and found.reference is not None:
            score = describe_score(replace(found, reference=before), against="before the fall")
        stand_in = ["It stands in because the monitor names no model."] if found.own_model else []
        lines = [*(f"{alert.message} ({name(alert.window)})." for alert in alerts[:1]), score, *stand_in, *others]
        lines += [_CORRECTED] if _outdated_quotes(situation, found) else []
        lines += _last_realised(situation) if found.realised is None else []
    elif monitor.source.label or monitor.model.is_given:
        lines = ["No model was judged in this window."]
    else:
        lines = ["This monitor has neither a label nor a model, so it only watches the data."]
    return Answer("Is the model all right?", *_health_headline(situation, alerts), lines, [])


def _score_before_fall(alerts: Sequence[Alert]) -> float | None:
    falls = (alert for alert in alerts if alert.check == "fall" and not alert.segment)
    return next((each["before"] for alert in falls for each in alert.figures), None)


def _outdated_quotes(situation: Situation, found: Performance) -> dict[str, float]:
    """By feature. Under a label delay, a break's incident was written before the window's labels came."""
    breaks = (alert for each in situation.incidents for alert in each.alerts if alert.sign and not alert.segment)
    quoted = {each.feature: each.cost for each in breaks if each.feature and each.cost is not None}
    least = found.min_cost or 0
    return {name: cost for name, cost in quoted.items() if abs(cost - found.costs.get(name, cost)) > least}


def _last_realised(situation: Situation) -> list[str]:
    """While a window's labels are awaited, the newest score that is known."""
    for window, found in reversed(list(situation.earlier_performance.items())):
        if found.realised is not None:
            name, metric = situation.monitor.windows.calendar.name(window), metric_title(found.metric)
            estimate = "" if found.estimated is None else f", where {figure(found.estimated)} had been estimated"
            quoted = (alert for alert in situation.earlier_alerts if alert.window == window)
            return [
                f"In {name}, the newest window with labels, it scored {metric} {figure(found.realised)}{estimate}.",
                *(
                    f"Those labels put the cost of {listed(each.features, _NAMED)} at {figure(each.cost)}, "
                    f"where incident {id_} had quoted {figure(each.quoted)}."
                    for id_, each in corrections(quoted, found).items()
                ),
            ]
    return []


def _model_alerts(situation: Situation) -> list[Alert]:
    """Those that are part of an open incident."""
    alerts = (alert for incident in situation.incidents for alert in incident.alerts)
    return sorted((alert for alert in alerts if alert.kind == "performance"), key=lambda alert: alert.urgency)


def _health_headline(situation: Situation, alerts: Sequence[Alert]) -> tuple[str, Tone]:
    found = situation.performance
    if any(alert.check in _FAULTS_OF_THE_MODEL for alert in alerts):
        return "No, its predictions fail", "bad"
    if any(alert.check == BACKWARDS for alert in alerts):
        return "No, it ranks the rows backwards", "bad"
    if found and found.prediction_fault:
        return "No, its predictions fail", "bad"
    if any(not alert.segment for alert in alerts):
        return "No, its score is down", "bad"
    if not found or found.score is None:
        return _NOT_MEASURED, ""
    if found.is_harmed or any(_is_costly(incident, found.min_cost) for incident in situation.incidents):
        return "No, changed data harms it", "bad"
    if alerts:
        return "Not in every segment", "bad"
    if found.has_no_skill and not found.own_model:
        return "No, a constant would score as well", "bad"
    if (before := _usual_score(situation.earlier_performance.values(), found)) is None:
        return "Nothing to compare with yet", ""
    high = found.high if found.realised is None else found.realised_high
    if before - (found.score if high is None else high) > (found.min_cost or 0):
        return "It scores lower than before", ""
    # A wide interval rules out no fall, so it must not make the answer surer.
    if max([before - found.score, *found.costs.values()]) > _DOUBTFUL_COSTS * (found.min_cost or 0):
        return "Not sure, it may score lower than before", ""
    return "Yes" if found.realised is not None else "Yes, by the estimate", "good"


def _usual_score(earlier: Iterable[Performance], found: Performance) -> float | None:
    """The median realised score of the last windows, which one bad window among them does not move."""
    scores = [each.realised for each in earlier if each.metric == found.metric and each.realised is not None]
    if scores:
        return median(scores[-_RECENT_WINDOWS:])
    # fsops's own model is fitted anew for each window, so its score on the earlier rows is no baseline.
    return None if found.own_model else found.reference


def _is_costly(incident: Incident, min_cost: float | None) -> bool:
    is_of_all_rows = any(alert.reason and not alert.segment for alert in incident.alerts)
    return is_of_all_rows and incident.cost is not None and min_cost is not None and incident.cost >= min_cost


def _broken(situation: Situation) -> Answer:
    question, evidence = "What is broken, and what does it cost?", incident_lines(situation.incidents)
    headline, lines = "Nothing", []
    if not situation.is_checked:
        headline = "Not checked for alerts"
        lines = ["This window was scored for a later one's ranking. `fsops run` on it checks it."]
    elif not situation.has_reference:
        headline = "Nothing to compare with yet"
        lines = ["No earlier rows serve as this window's reference, so drift is not measured."]
    elif (found := situation.performance) and found.is_harmed and not situation.incidents:
        headline, what = "No incident is open", listed(found.broken, _NAMED) or "its predictions"
        lines = [f"But a change in {what}, which was accepted or opened no incident, still harms the model."]
    if situation.incidents:
        return Answer(question, counted(len(situation.incidents), "incident"), "bad", lines, evidence)
    return Answer(question, headline, "" if lines else "good", lines, evidence)


def _advice(situation: Situation) -> Answer:
    found, selection = situation.performance, situation.selection
    advice = retraining(found) if found else None
    evidence = selection_lines(selection, situation.features_before) if selection else []
    headline, tone = _advice_headline(situation)
    if headline == _NOT_MEASURED and found:
        labelled = [each for each in (*situation.earlier_performance.values(), found) if each.realised is not None]
        advice = why_no_retraining(found, labelled[-1] if labelled else None)
    lines = [advice] if advice else []
    alerts = (alert for incident in situation.incidents for alert in incident.alerts)
    faults = {alert.feature or "the rows": None for alert in alerts if alert.sign or alert.kind == "rule"}
    if found and found.worth_retraining and faults:
        lines.append(f"No retraining event is sent until you mend or accept the fault in {listed([*faults], _NAMED)}.")
    return Answer("Should I retrain, or change features?", headline, tone, lines, evidence)


def _advice_headline(situation: Situation) -> tuple[str, Tone]:
    found, selection = situation.performance, situation.selection
    if found and (found.is_harmed or (found.broken and found.retraining_gains)):
        return (
            "Mend what is broken first" if situation.incidents else "Mend the data, or retrain if it is to stay",
            "bad",
        )
    if version := _version_before_fall(situation):
        return f"Go back to version {version[:10]}, or retrain", "bad"
    is_changed = bool(selection and selection.features and selection.changed and selection.no_worse)
    is_first = bool(selection and selection.score_in_use is None and not situation.features_before)
    if found and found.worth_retraining:
        return "Retrain, on other features" if is_changed and not is_first else "Retrain", "bad"
    if is_changed:
        return "Here is a first selection" if is_first else "Change the features", ""
    is_known = (found and found.retraining_gain is not None) or (selection and selection.features)
    return ("No", "good") if is_known else (_NOT_MEASURED, "")


def _version_before_fall(situation: Situation) -> str | None:
    """The version that the present one replaced, if an open fall of the score began or deepened just then."""
    found, earlier = situation.performance, situation.earlier_performance
    for incident in situation.incidents:
        if found and any(alert.check in ("fall", EXPECTED_FALL) and alert.reason for alert in incident.alerts):
            before = [each.model_version for window, each in earlier.items() if window.end <= incident.since][-1:]
            since = {each.model_version for window, each in earlier.items() if window.end > incident.since}
            if before and before != [found.model_version] and since <= {found.model_version}:
                return before[0]
            judged = [each for each in (*earlier.values(), found) if each.realised_high is not None]
            old = [each for each in judged if each.model_version != found.model_version][-2:]
            new = [each.realised_high or 0 for each in judged if each.model_version == found.model_version]
            if old and new and max(new) < min(each.realised or 0 for each in old):
                return old[-1].model_version
    return None
