"""What the alerts take from the model's stored scores: costs, and falls."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from fsops.alerts.alert import EXPECTED_FALL, OWN_FALL, Alert
from fsops.alerts.corrections import corrections
from fsops.alerts.figures import Quantity, figure
from fsops.alerts.sentences import with_corrected_cost
from fsops.alerts.triage import Costs, costs_by_segment
from fsops.history.alerts import window_alerts
from fsops.history.incidents import accepted_incidents, named_incidents, write_incidents
from fsops.history.performance import read_failure, read_performance, read_series
from fsops.performance.falls import Fall
from fsops.performance.result import Performance
from fsops.performance.sentences import describe_fall
from fsops.pipeline.job import Job
from fsops.pipeline.prediction_alerts import backwards_alerts, prediction_alerts
from fsops.pipeline.stored_performance import performance_at, window_falls
from fsops.scoring.window import WHOLE
from fsops.windows import Window


def costs_and_falls(
    job: Job, as_of: datetime, window: Window, groups: tuple[bool, ...], open_keys: Collection[str]
) -> tuple[dict[str, Costs], list[Alert]]:
    """Costs are by segment. `groups` asks for falls of the realised score (True), of the estimate (False), or both.

    `open_keys` are those of the alerts that kept incidents open in the window before.
    """
    judged = read_performance(job.history, job.monitor, window)
    if not judged:
        return {}, []
    # Once a loss has been accepted, the score before it is no longer the one to keep.
    accepted = accepted_incidents(job.history, job.monitor.name).values()
    losses = (each for each in accepted if each.is_new_normal and each.cost and each.since <= window.start)
    since = max((each.since for each in losses), default=None)
    alerts = []
    for labels in groups:
        falls = window_falls(job, window, labels=labels, since=since)
        falls = {
            name: each
            for name, each in falls.items()
            if _alert(each, name).key in open_keys or not (each.only_lasts or _begins_break(job, as_of, window, each))
        }
        if not labels and falls:  # while the realised score is down, a low estimate is no second event
            realised = window_falls(
                job, job.monitor.windows.mature(job.monitor.windows.due(window)), labels=True, since=since
            )
            falls = {name: fall for name, fall in falls.items() if not realised.keys() & {name, WHOLE}}
        # A fall in all rows shows in every segment, and faulty predictions explain any fall. So those are no news.
        is_news = set(falls)
        if WHOLE in falls and falls[WHOLE].kind != "min_score":
            is_news = {WHOLE}
        if WHOLE in judged and judged[WHOLE].prediction_fault:
            is_news = {name for name in is_news if falls[name].kind == "min_score"}
        newest = performance_at(job, as_of) if WHOLE in falls else None
        found = (_alert(fall, name, newest if name == WHOLE else None) for name, fall in falls.items())
        alerts += [alert for alert in found if alert.segment in is_news or alert.key in open_keys]
    if True in groups and WHOLE in judged and not any(each.needs_labels and not each.segment for each in alerts):
        alerts += backwards_alerts(judged[WHOLE]) if judged[WHOLE].realised is not None else []
    if False in groups and WHOLE in judged:
        changes = (each.since for each in accepted if each.is_new_normal and each.since <= window.start)
        alerts += prediction_alerts(job, window, judged[WHOLE], max(changes, default=None), open_keys)
    if False in groups and (failure := read_failure(job.history, job.monitor, window)):
        alerts.append(Alert(None, "performance", WHOLE, failure.rstrip("."), "model_failed", 1.0))
    costs = costs_by_segment(judged)
    # A window that was first scored with its late labels has no estimate. The score's fall then prices lost relations.
    for own_fall in (each for each in alerts if each.check == OWN_FALL and each.segment in costs):
        if (scored := judged[own_fall.segment]).estimated is None:
            unexplained = (own_fall.cost or 0) - (scored.cost_of_breaks or 0)
            costs[own_fall.segment] = replace(costs[own_fall.segment], shortfall=unexplained)
    return costs, alerts


def correct_incidents(job: Job, as_of: datetime) -> None:
    """An incident that ended before its last window's labels came would otherwise keep the estimated cost."""
    db, monitor, window = job.history, job.monitor, job.monitor.windows.mature(as_of)
    found = read_performance(db, monitor, window).get(WHOLE)
    if not found:
        return
    with db.write(monitor.name) as connection:
        corrected = corrections((each.alert for each in window_alerts(connection, monitor, window, (False,))), found)
        changed = [
            replace(each, cost=cost, summary=with_corrected_cost(each.summary, cost, found.metric, found.min_cost or 0))
            for each in named_incidents(connection, monitor.name, corrected).values()
            if each.until == window.end
            for cost in [corrected[each.id].cost]
        ]
        write_incidents(connection, monitor.name, changed)


def _begins_break(job: Job, as_of: datetime, window: Window, fall: Fall) -> bool:
    """Whether the feature to blame is known by now to be broken in the next window. That break has the incident.

    The estimate must have fallen too. Otherwise the labels have changed, and not the feature.
    """
    found, least = fall.shown_by, 2 * (fall.shown_by.min_cost or 0)
    if fall.kind == "min_score" or found.estimated is None or fall.before - found.estimated <= least:
        return False
    later = read_series(job.history, job.monitor, window.end, job.monitor.windows.current(as_of).end, WHOLE)
    broken = [name for _, each in later.get(WHOLE, [])[:1] if each.is_harmed for name in each.broken]
    return any(name not in found.broken and found.costs.get(name, 0) > least for name in broken)


def _alert(fall: Fall, segment: str, newest: Performance | None = None) -> Alert:
    """The severity is the fall as a percentage of the score, since the default `min_cost` differs by window."""
    check = "min_score" if fall.kind == "min_score" else OWN_FALL if fall.shown_by.own_model else "fall"
    check = check if fall.realised else EXPECTED_FALL
    severity = round(max(100 * fall.size / (abs(fall.before) or 1), 1.0), 2)
    message = describe_fall(fall, newest)
    quantity: Quantity = "realised" if fall.realised else "estimated"
    is_limit = fall.kind == "min_score"
    score = (
        figure(quantity, None, fall.after, limit=fall.before) if is_limit else figure(quantity, fall.before, fall.after)
    )
    if fall.blamed or fall.first_blamed or fall.bias is not None:
        score["blamed"] = list(dict.fromkeys([*fall.blamed, *fall.first_blamed]))
    return Alert(
        None,
        "performance",
        WHOLE,
        message,
        check,
        severity,
        needs_labels=fall.realised,
        cost=fall.size,
        figures=[score],
    ).in_segment(segment)
