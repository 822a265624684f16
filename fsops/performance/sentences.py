"""A model's score in words."""

from collections.abc import Collection

from fsops.performance.falls import Fall
from fsops.performance.result import Gap, Performance, PredictionFault
from fsops.text import counted, listed

_METRICS = {"roc_auc": "AUC", "roc_auc_ovr": "AUC", "r2": "R²"}
_FEATURES_BLAMED = 3
_REVERSED = 0.3
_MISCALIBRATED = 0.05
_GAPS = {
    Gap.NO_LABELS: "no labels have come",
    Gap.FEW_LABELS: "too few rows have labels, or too few lie outside the commonest class",
    Gap.UNDEFINED: "the metric is undefined on these rows",
    Gap.TRAINED_ON: "the labelled rows are those that the model was trained on",
    Gap.NO_PREDICTIONS: "no row has a prediction",
    Gap.NOT_IN_TIME: "the window was first run after its labels had come",
    Gap.BAD_PREDICTIONS: "its predictions are faulty",
    Gap.MODEL_FAILED: "the model failed",
}


def metric_title(metric: str | None) -> str:
    return _METRICS.get(metric or "", metric or "score")


def model_title(performance: Performance) -> str:
    if performance.own_model and not performance.has_failed:
        return "fsops's own model"
    version = performance.model_version
    return f"The model (version {version[:10]})" if version else "The model"


def describe_performance(performance: Performance, priced_elsewhere: Collection[str] = ()) -> list[str]:
    """Its score, the features to blame, the drift of its predictions, and whether to retrain.

    The features in `priced_elsewhere` are left out of the blame.
    """
    lines = (
        describe_score(performance),
        _calibration(performance),
        _breaks(performance),
        _blame(performance, priced_elsewhere),
        _drift(performance),
        retraining(performance),
    )
    return [line for line in lines if line]


def describe_score(found: Performance, against: str = "on earlier rows") -> str:
    name, metric = model_title(found), metric_title(found.metric)
    if found.realised is not None:
        text = f"{name} scored {metric} {_interval(found.realised, found.realised_low, found.realised_high)}"
    elif found.estimated is not None:
        text = f"{name} is estimated at {metric} {_interval(found.estimated, found.low, found.high)}"
    else:
        gap = found.why_not_realised if found.why_not_realised != Gap.NO_LABELS else found.why_not_estimated
        return f"{name} has no score yet: {_GAPS[gap or Gap.NO_LABELS]}."
    before = "" if found.reference is None or found.own_model else f", against {figure(found.reference)} {against}"
    return f"{text}{before}."


def describe_fall(fall: Fall, newest: Performance | None = None) -> str:
    """Without a full stop. The advice to retrain is that of the `newest` window, whose rows may be broken by now."""
    if fall.is_of_new_version:
        return _fall(fall)
    advice = [] if fall.bias is None else ["check the label"]
    if newest and newest.worth_retraining:
        gain = newest.retraining_gain or 0
        size = f", and would gain {figure(gain)}" if gain >= (newest.min_cost or 0) else ""
        advice.append(f"retraining is advised{size}")
    return _fall(fall) + (f" ({'; if it is right, '.join(advice)})" if advice else "")


def _fall(fall: Fall) -> str:
    performance = fall.shown_by
    subject = "The model's" if not performance.own_model else "In fsops's own model, the"
    subject += f"{'' if fall.realised else ' estimated'} {metric_title(performance.metric)}"
    when = f" in {fall.window or 'an earlier window'}" if fall.only_lasts else ""
    if fall.kind == "min_score":
        text = f"{subject} {'was' if when else 'is'} {figure(fall.after)}{when}, below the min_score of {fall.before:g}"
    else:
        verb = "has fallen slowly" if fall.kind == "slow" and not when else "fell"
        text = f"{subject} {verb} from {figure(fall.before)} to {figure(fall.after)}{when}{_cause(fall)}"
    if not fall.only_lasts:
        return text
    if fall.still_at is None:
        return f"{text}, and is not known to be back"
    under = " under a new version" if fall.outlasts_version else ""
    return f"{text}, and is not yet halfway back{under}, at {figure(fall.still_at)}"


def _cause(fall: Fall) -> str:
    if fall.is_of_new_version:
        return " with a new version"
    if fall.bias is not None:
        how = f"{figure(abs(fall.bias))} too {'high' if fall.bias > 0 else 'low'}"
        return f", mostly because its predictions run {how}"
    if fall.blamed:
        parts = [f"{figure(cost)} through {name}" for name, cost in fall.blamed.items()]
        return f", losing {listed(parts, _FEATURES_BLAMED)}"
    return f", at first through {listed(fall.first_blamed, _FEATURES_BLAMED)}" if fall.first_blamed else ""


def describe_prediction_fault(found: Performance, segments: str = "") -> str:
    """Without a full stop. `segments` names those in which predictions are missing."""
    size = found.prediction_fault_size or 0
    if found.prediction_fault == PredictionFault.BACKWARDS:
        return describe_backwards(found)
    if found.prediction_fault == PredictionFault.DISAGREES:
        how = "are reversed" if size < -_REVERSED else "no longer follow from the features"
        return f"The logged predictions {how} (rank correlation {size:z.2f}): check the job that writes them"
    if found.prediction_fault == PredictionFault.DEPARTS:
        return (
            f"The logged predictions are far from what such features used to get in {size:.0%} of rows: "
            "check their unit, and the job that writes them"
        )
    what = "missing or impossible" if found.prediction_fault == PredictionFault.MISSING else "one and the same value"
    where = f", most of all in {segments}" if segments else ""
    return f"The model's predictions are {what} in {size:.0%} of rows{where}: check the job that makes them"


def describe_backwards(found: Performance) -> str:
    """Without a full stop."""
    score = found.reference if found.realised is None else found.realised
    score = score if found.metric == "roc_auc" else found.prediction_fault_size
    return (
        f"The model ranks the rows backwards, at AUC {figure(score or 0)}. If it always has, its chances are the other "
        "class's: set scoring.positive. If not, check that the labels have not been swapped before you retrain"
    )


def retraining(found: Performance) -> str | None:
    if found.retraining_gain is None or found.retrained is None:
        return None
    gain = f"{figure(found.retraining_gain)} {metric_title(found.metric)}"
    if found.worth_retraining and found.retraining_gain < (found.min_cost or 0):
        return f"Retrain it, as advised before, although this time a model of recent rows gains only {gain}."
    if found.worth_retraining:
        return f"Retrain it: on unseen rows, a model of recent ones gains {gain}, to {figure(found.retrained)}."
    if found.is_reversed:
        return "It ranks the newest rows backwards. Check that the labels have not been swapped before you retrain."
    if (found.broken or found.prediction_fault) and found.retraining_gain >= (found.min_cost or 0):
        return f"A model of recent rows gains {gain}, but mend what is broken before you retrain."
    return "A model of recent rows does not beat it by enough to advise retraining."


def why_no_retraining(found: Performance, labelled: Performance | None) -> str:
    """Why its gain was not measured. `labelled` is of the newest window that has a realised score."""
    if found.own_model:
        return "The model failed." if found.has_failed else "The monitor names no model of yours to retrain."
    if labelled is None:
        return "No window has enough labelled rows yet that the model was not trained on."
    if labelled.is_harmed:
        return "The newest rows that have labels were broken, so they cannot show what retraining would gain."
    if labelled.model_version != found.model_version:
        return "No labels have come yet for rows that this version has served."
    return "Too few earlier rows have labels, the newest seem faulty, or an incident about the labels is open."


def prediction_notes(performance: Performance | None) -> list[str]:
    """Of the rows that its scores leave out, and of chances that seem to be the other class's."""
    if performance is None:
        return []
    counts = {"missing": performance.missing_predictions, "impossible": performance.invalid_predictions}
    found = " and ".join(f"{what} in {counted(rows, 'row')}" for what, rows in counts.items() if rows)
    bounds = (
        " Chances lie between 0 and 1, and numbers are finite and no placeholders."
        if performance.invalid_predictions
        else ""
    )
    notes = [f"The prediction is {found}, which the model's scores leave out.{bounds}"] if found else []
    notes += stray_label_notes(performance)
    if performance.prediction_fault:
        return [f"{describe_prediction_fault(performance)}.", *notes]
    return [*notes, *([f"{describe_backwards(performance)}."] if performance.is_backwards else [])]


def stray_label_notes(found: Performance, when: str = "") -> list[str]:
    parts = [f"{name!r} in {counted(rows, 'row')}" for name, rows in found.stray_labels.items()]
    text = f"The label is {listed(parts, _FEATURES_BLAMED)}{when}. The model has no such class"
    return [f"{text}, so its scores leave those rows out."] if parts else []


def figure(value: float) -> str:
    """Three decimals, or as many digits as a very small or a large value needs."""
    return f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value:,.{3 if abs(value) < 10 else 1}f}"


def _interval(value: float, low: float | None, high: float | None) -> str:
    return figure(value) if low is None or high is None else f"{figure(value)} ({figure(low)} to {figure(high)})"


def _calibration(found: Performance) -> str | None:
    """A model can rank well and still mislead everyone who sets a threshold on its chances."""
    predicted, actual = found.mean_predicted, found.mean_actual
    if predicted is None or actual is None or found.own_model or found.is_of_number:
        return None
    noise = (found.realised or 0) - (found.realised_low or 0)  # an AUC is at least as uncertain as a share
    if abs(predicted - actual) < _MISCALIBRATED + noise:
        return None
    how = "high" if predicted > actual else "low"
    return f"Its chances are too {how}: {predicted:.0%} on average, where {actual:.0%} came true."


def _drift(found: Performance) -> str | None:
    return None if found.prediction_psi is None else f"Its predictions moved by a PSI of {found.prediction_psi:.2f}."


def _breaks(found: Performance) -> str | None:
    """It ends with the score that mending would give, because other changes may hide a cost or add to it."""
    cost, least = found.cost_of_breaks, (found.min_cost or 0) / 2
    if cost is None or cost < least or not cost:
        return None
    costs = found.blame[found.blame.index.isin(found.broken)]
    parts = [f"{name} {figure(own)}" for name, own in costs.items()]
    what = (
        f"{listed(parts, _FEATURES_BLAMED)}, {figure(cost)} in all"
        if len(parts) > 1
        else f"{listed(found.broken, _FEATURES_BLAMED)} {figure(cost)}"
    )
    # Labels may have raised a cost since the estimate was made, and no score is better than perfect.
    is_possible = found.score is not None and found.score + cost <= (0 if "neg_" in (found.metric or "") else 1)
    mended = f" Once mended, it would score about {figure((found.score or 0) + cost)}." if is_possible else ""
    return f"Broken features cost {_whom(found)}: {what}.{mended}"


def _blame(found: Performance, priced_elsewhere: Collection[str]) -> str | None:
    costs = found.blame.drop([*found.broken, *priced_elsewhere], errors="ignore")
    costly = costs[costs >= (found.min_cost or 0) / 2].head(_FEATURES_BLAMED)
    parts = [f"{name} {figure(cost)}" for name, cost in costly.items()]
    return (
        f"{'Other changed' if _breaks(found) else 'Changed'} features cost {_whom(found)}: {', '.join(parts)}."
        if parts
        else None
    )


def _whom(found: Performance) -> str:
    return "fsops's own model" if found.has_failed else "it"
