"""The numbers behind the report's charts, as plain data. Features are known by their place in its table."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fsops.outputs.report.model import model_data
from fsops.outputs.report.tables import segment_table
from fsops.outputs.review import Review
from fsops.profiles.bins import MISSING, RARE, CategoryBins, NumberBins
from fsops.profiles.profile import Comparison

if TYPE_CHECKING:
    from fsops.alerts.alert import Alert
    from fsops.scoring.window import ScoredWindow

# These bound the size of the page, however many levels, classes and segments the data has.
_MOST_LEVELS = 20
_LONGEST_LEVEL = 60
_MOST_CLASSES = 5
_MOST_SEGMENTS = 30
_MOST_SEGMENT_CHARTS = 200


def chart_data(review: Review, features: pd.DataFrame) -> dict[str, Any]:
    names, scored, labelled = features.index, review.scored, review.labelled
    return {
        "features": names.tolist(),
        **{column: _rounded(features[column]) for column in ("frs", "fss", "psi")},
        **{column: features[column].tolist() for column in ("chosen", "alert", "reason")},
        "label": review.monitor.source.label,
        "relevance": review.monitor.scoring.relevance,
        "shift": review.monitor.scoring.shift,
        "alerts": [[alert.feature, alert.segment, alert.message] for alert in review.alerts if alert.feature],
        "windows": _by_window(review, names),
        "segments": _by_segment(review, names),
        "counts": _counts(review, scored, names, by_class=labelled is scored),
        "labelledCounts": None if labelled is scored else _counts(review, labelled, names, by_class=True),
        "segmentCounts": _segment_counts(review),
        "search": _search(review),
        "model": model_data(review),
    }


def _by_window(review: Review, names: pd.Index) -> list[dict[str, Any]]:
    """Every window of the calendar, so that one without scores shows as a gap."""
    stored = {part.window: part for part in review.past}
    columns = []
    for window in review.monitor.windows.calendar.between(review.past[0].window.start, review.window.end):
        column: dict[str, Any] = {"name": review.short_name(window)}
        if part := stored.get(window):
            column |= _measures(part, review.alerts_by_window.get(window, []), names)
        if selection := review.selections.get(window):
            column["scores"] = [selection.score, selection.score_in_use, selection.score_all_features]
        columns.append(column)
    return columns


def _by_segment(review: Review, names: pd.Index) -> list[dict[str, Any]]:
    parts = {part.segment: part for part in review.segments}
    shown = [row["name"] for row in segment_table(review)[:_MOST_SEGMENTS]]
    return [{"name": name, **_measures(parts[name], review.own_alerts, names)} for name in shown]


def _measures(part: ScoredWindow, alerts: Sequence[Alert], names: pd.Index) -> dict[str, Any]:
    scores = part.scores[["psi", "frs", "fges"]].reindex(names)
    alerted = [alert.feature for alert in alerts if alert.segment == part.segment]
    measures: dict[str, Any] = {name: _rounded(values) for name, values in scores.items()}
    return measures | {"alerted": np.flatnonzero(names.isin(alerted)).tolist()}


def _segment_counts(review: Review) -> dict[str, Any]:
    """Only of the features that alerted in a segment."""
    alerts = [alert for alert in review.alerts if alert.segment and alert.feature][:_MOST_SEGMENT_CHARTS]
    return {
        part.segment: _counts(review, part, names, by_class=True)
        for part in review.segments
        if (names := [str(alert.feature) for alert in alerts if alert.segment == part.segment])
    }


def _counts(review: Review, part: ScoredWindow, names: Iterable[str], *, by_class: bool) -> dict[str, Any] | None:
    """None once the counts are pruned."""
    if not (comparison := part.comparison):
        return None
    classes = _shown_classes(comparison) if by_class else []
    edges = comparison.bins.classes.edges
    class_names = NumberBins(edges).names()[2:] if edges else comparison.bins.classes.names  # with fewer digits
    # (side, series, bin), where the series are all rows, the labelled rows, and each class shown.
    table = np.stack(
        [
            np.vstack([side.marginal, *([side.counts[:-1].sum(axis=0), side.counts[classes]] if classes else [])])
            for side in (comparison.reference, comparison.current)
        ]
    )
    return {
        "sides": [part.reference and review.describe(part.reference), review.describe(part.window)],
        "classes": [class_names[at][:_LONGEST_LEVEL] for at in classes],
        "features": [[name, _bins(comparison, name, table)] for name in names if name in comparison.bins.features],
    }


def _shown_classes(comparison: Comparison) -> list[int]:
    """The first is charted at first: the positive class, the highest numbers, or else the most frequent class."""
    classes, sizes = comparison.bins.classes, (comparison.reference.rows + comparison.current.rows)[:-1]
    if len(sizes) == 2:
        return [1]
    order = np.arange(len(sizes))[::-1] if classes.edges else np.argsort(-sizes, kind="stable")
    return order[:_MOST_CLASSES].tolist()


def _bins(comparison: Comparison, name: str, table: np.ndarray) -> dict[str, Any]:
    bins, counts = comparison.bins.features[name], table[..., comparison.bins.places[name]].copy()
    names, values = bins.names(), np.arange(MISSING + 1, bins.size)
    if is_category := isinstance(bins, CategoryBins):
        # By the larger of its two shares, so that a level which came or went is among those shown.
        shares = (counts[:, 0] / np.maximum(counts[:, 0].sum(axis=1, keepdims=True), 1)).max(axis=0)
        levels = RARE + 1 + np.argsort(-shares[RARE + 1 :], kind="stable")
        counts[..., RARE] += counts[..., levels[_MOST_LEVELS:]].sum(axis=-1)
        names[RARE], values = "(other)", np.append(levels[:_MOST_LEVELS], RARE)
    shown = [at for at in [*values.tolist(), MISSING] if counts[:, 0, at].any()]
    return {
        "names": [names[at][:_LONGEST_LEVEL] for at in shown],
        "ordered": not is_category,
        "counts": counts[..., shown].tolist(),
    }


def _search(review: Review) -> dict[str, Any] | None:
    if not (selection := review.selection) or not selection.steps:
        return None
    curves: dict[str, list[dict[str, Any]]] = {}
    for step in sorted(selection.steps, key=lambda step: (step.candidate != selection.candidate, step.size)):
        if step.score is not None:
            curves.setdefault(step.candidate, []).append({"x": step.size, "y": step.score, "list": step.candidate})
    return {"curves": list(curves.items()), "winner": selection.candidate, "size": len(selection.features)}


def _rounded(values: pd.Series) -> list[float | None]:
    return [float(f"{value:.3g}") if math.isfinite(value) else None for value in values.tolist()]
