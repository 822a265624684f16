"""What the overview says of one window."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from fsops.alerts.alert import Alert
from fsops.outputs.answers import answers
from fsops.outputs.report.alerts import AlertId, identify
from fsops.outputs.report.numbers import rounded
from fsops.outputs.review import Review
from fsops.performance.sentences import metric_title
from fsops.selection.result import Selection
from fsops.text import counted

# Reasons are long, so those of earlier selections are kept for narrow tables only.
_MOST_REASONS = 150


def window_data(review: Review, names: pd.Index, places: Mapping[AlertId, int]) -> dict[str, Any]:
    """`places` are the alerts' positions in the page's list, which may lack the least urgent."""

    def placed(alerts: Iterable[Alert]) -> list[int]:
        return [places[each] for each in map(identify, alerts) if each in places]

    incidents = [
        {"id": each.id, "summary": each.summary, "state": each.state, "alerts": placed(each.alerts)}
        for each in review.incidents
    ]
    in_incidents = {identify(alert) for each in review.incidents for alert in each.alerts}
    findings = [alert for alert in review.alerts if identify(alert) not in in_incidents]
    return {
        "name": review.short_name(review.window),
        "dates": review.describe(review.window),
        "about": _about(review),
        "labelled": review.short_name(review.labelled.window),
        "answers": {name: each._replace(evidence=[])._asdict() for name, each in answers(review.situation).items()},
        "incidents": incidents,
        "findings": placed(findings),
        "leftOut": sum(identify(alert) not in places for alert in review.alerts),
        "notes": review.notes,
        "selection": _selection(review, names),
    }


def _about(review: Review) -> str:
    scored, label = review.scored, review.monitor.source.label
    parts = [counted(scored.rows, "row")]
    if scored.reference:
        parts[0] += f", against {scored.reference_rows:,} from {review.describe(scored.reference)}"
    if label and review.awaits_labels:
        parts.append(f"labels ({label}) awaited")
    elif label:
        share = (scored.labelled_rows or 0) / max(scored.rows, 1)
        parts.append(f"label {label}" + f" on {share:.1%} of rows" * (share < 1))
    return " · ".join([*parts, review.monitor.windows.timezone])


def _selection(review: Review, names: pd.Index) -> dict[str, Any] | None:
    if not (selection := review.selection) or not (window := review.selection_window):
        return None
    has_room = review.is_newest or (window == review.window and len(names) <= _MOST_REASONS)
    return {
        "headline": review.selection_headline,
        "comparison": review.score_headline,
        "window": review.short_name(window),
        "dates": review.describe(window),
        "features": names.get_indexer(list(selection.features)).tolist(),
        "before": names.get_indexer(list(review.previous_features or selection.features)).tolist(),
        "metric": metric_title(selection.metric),
        "scores": rounded([selection.score, selection.score_in_use, selection.score_all_features], 6),
        "margins": rounded([selection.margin, selection.margin_in_use, selection.margin_all_features]),
        "reasons": [selection.reasons.get(name, "") for name in names] if has_room else None,
        "search": _search(selection) if has_room else None,
    }


def _search(selection: Selection) -> dict[str, Any] | None:
    curves: dict[str, list[dict[str, Any]]] = {}
    for step in sorted(selection.steps, key=lambda step: (step.candidate != selection.candidate, step.size)):
        if step.score is not None:
            curves.setdefault(step.candidate, []).append({"x": step.size, "y": step.score, "list": step.candidate})
    return {"curves": list(curves.items()), "winner": selection.candidate} if curves else None
