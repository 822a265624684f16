"""The lines in which the terminal, Airflow's logs and MLflow sum up a run."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

from fsops.alerts.alert import Alert
from fsops.alerts.incident import Incident
from fsops.performance.sentences import figure, metric_title
from fsops.scoring.window import ScoredWindow
from fsops.selection.result import Selection
from fsops.text import listed
from fsops.windows import Window

_FEATURES_NAMED = 25


def window_line(monitor: str, scored: ScoredWindow, zone: ZoneInfo) -> str:
    line = f"{monitor}, {scored.window.describe(zone)}: {scored.rows:,} rows"
    return (
        f"{line}, against {scored.reference_rows:,} of {scored.reference.describe(zone)}" if scored.reference else line
    )


def incident_lines(incidents: Sequence[Incident]) -> list[str]:
    return [f"Incident {each.id}{' (snoozed)' * (each.state == 'snoozed')}: {each.summary}" for each in incidents]


def finding_lines(alerts: Sequence[Alert], window: Window, zone: ZoneInfo) -> list[str]:
    """The alerts that are part of no incident, each with its dates if they are not those of `window`."""
    others = (alert for alert in alerts if not (alert.reason or alert.incident))
    return [each.message + f" (in {each.window.describe(zone)})" * (each.window != window) for each in others]


def selection_lines(selection: Selection, before: Sequence[str] | None) -> list[str]:
    """`before` is the list that was in use, if there was one."""
    lines = [f"Selected: {listed(selection.features, _FEATURES_NAMED) or 'none'}"]
    if before is not None:
        changes = {
            "Added": [name for name in selection.features if name not in before],
            "Dropped": [name for name in before if name not in selection.features],
        }
        told = [f"{verb} {listed(names, _FEATURES_NAMED)}." for verb, names in changes.items() if names]
        lines.append(" ".join(told) or "These are the features that were in use.")
    compared = {
        "these features": (selection.score, selection.margin),
        "all features": (selection.score_all_features, selection.margin_all_features),
        "the previous selection": (selection.score_in_use, selection.margin_in_use),
    }
    measured = [
        f"{figure(score)}{f' ± {figure(margin)}' if margin else ''} with {name}"
        for name, (score, margin) in compared.items()
        if score is not None
    ]
    if measured:
        lines.append(f"On unseen rows, {metric_title(selection.metric)} is {', '.join(measured)}.")
    return lines
