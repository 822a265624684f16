"""The features' scores and counts by window and segment. Features are known by their place in one list."""

from collections import Counter
from typing import Any

import pandas as pd

from fsops.outputs.report.counts import MOST_CLASSES, class_mix, count_data
from fsops.outputs.report.numbers import rounded
from fsops.outputs.review import Review
from fsops.scoring.status import OF_THE_WINDOW
from fsops.scoring.window import WHOLE, ScoredWindow

# These bound the size of the page, and the time to build it. Newer windows come first.
MOST_SEGMENTS = 30
_SEGMENT_SCORES = 20_000  # features x windows x segments
_COUNTED_SERIES = 12_000  # features x windows x segments x (classes + 2)
# Reading one more window takes as long as this many more features do.
READING = 100

_ALWAYS = ("psi", "frs", "fges")
_WITH_COUNTS = ("fss", "mean_fges", "missing_share")
_BEST_SHOWN = 3


def feature_names(review: Review) -> pd.Index:
    """The best first, then those that only earlier windows or a selection had."""
    chosen = [name for selection in review.selections.values() for name in selection.features]
    others = [part.scores.index for part in reversed(review.past)]
    return review.labelled.scores.index.append([*others, pd.Index(chosen, object)]).unique()


def score_data(review: Review, names: pd.Index, segments: list[str]) -> list[tuple[str, list[Any]]]:
    """For all rows and for the first segments, an entry for each window of the calendar, or None."""
    segments, archive = segments[:MOST_SEGMENTS], review.archive
    depth = max(_SEGMENT_SCORES // (max(len(segments), 1) * (len(names) + READING)), 1)
    leading = (review.window, review.labelled.window)
    windows = sorted(review.calendar, key=lambda window: (window in leading, window), reverse=True)
    parts = [
        part
        for age, window in enumerate(windows)
        for segment in [WHOLE, *(segments if age < depth else [])]
        if (part := archive.scored(window, segment))
    ]
    entries = {(part.segment, part.window): _scores(part, names) for part in parts}
    for part, features in _counted(review, parts, len(segments)):
        entries[part.segment, part.window] |= _details(review, part, names, features)
    return [(name, [entries.get((name, window)) for window in review.calendar]) for name in [WHOLE, *segments]]


def _counted(review: Review, parts: list[ScoredWindow], segments: int) -> list[tuple[ScoredWindow, pd.Index]]:
    """The parts whose counts there is room for, with their features."""
    comparison = review.archive.counts(review.labelled.window, WHOLE)
    room = _COUNTED_SERIES // (2 + min(len(comparison.bins.classes.names) if comparison else 0, MOST_CLASSES))
    counted, share = [], max(room // 2 // max(segments, 1), 1)
    for part in parts:
        features = part.scores.index
        if part.segment and part.window == review.window:  # each has room for the features that moved most
            features = part.scores["psi"].sort_values(ascending=False).index[:share]
        elif len(features) > room and (part.segment or part.window not in (review.window, review.labelled.window)):
            continue
        counted.append((part, features))
        room -= len(features)
    return counted


def _scores(part: ScoredWindow, names: pd.Index) -> dict[str, Any]:
    scores = part.scores[list(_ALWAYS)].reindex(names)
    return {"rows": part.rows, **{name: rounded(scores[name].tolist()) for name in _ALWAYS}}


def _details(review: Review, part: ScoredWindow, names: pd.Index, features: pd.Index) -> dict[str, Any]:
    details: dict[str, Any] = {"counts": "pruned"}
    if comparison := review.archive.counts(part.window, part.segment):
        sides = [part.reference and review.describe(part.reference), review.describe(part.window)]
        details = {"counts": count_data(comparison, features) | {"sides": sides}, "classMix": class_mix(comparison)}
    if part.segment:
        return details
    scores = part.scores.reindex(names)
    # What holds for the whole window is said once, in its notes.
    faults = scores["reason"].mask(scores["status"].isin([*OF_THE_WINDOW, "awaiting_labels"]))
    details |= {"rank": rounded(scores["rank"].astype(float), 9), "fault": faults.fillna("").tolist()}
    return details | {name: rounded(scores[name].tolist()) for name in _WITH_COUNTS}


def segment_table(review: Review) -> list[dict[str, Any]]:
    """Of the window under review. Those with most alerts first, then the largest."""
    alerts = Counter(alert.segment for alert in review.alerts)
    return [
        {
            "name": part.segment,
            "rows": part.rows,
            "referenceRows": part.reference_rows,
            "alerts": alerts[part.segment],
            "scores": _model_scores(review, part.segment),
            "moved": [(name, *rounded([psi])) for name, psi in part.scores["psi"].dropna().nlargest(1).items()],
            "best": part.scores.index[part.scores["rank"].notna()][:_BEST_SHOWN].tolist(),
        }
        for part in sorted(review.segments, key=lambda part: (-alerts[part.segment], -part.rows))
    ]


def _model_scores(review: Review, segment: str) -> list[float | None]:
    found = review.performance_by_segment.get(segment)
    return rounded([found.realised, found.estimated] if found else [None, None], 4)
