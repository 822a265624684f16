"""When a window that was counted again may take the place of the stored one. History must not get poorer unasked."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fsops.history.scores import StoredWindow
from fsops.pipeline.job import Job
from fsops.scoring.ranking import rank_scores
from fsops.scoring.window import WHOLE, ScoredWindow, Segments
from fsops.windows import Window


def source_has_dropped(
    job: Job, window: Window, stored: StoredWindow, *, part_of_reference_suffices: bool = False
) -> bool:
    """Whether the source no longer reaches back to the start of a stored window, or to that of its reference."""

    def lacks_start(span: Window, rows: int) -> bool:
        return job.row_counts(span)[0] < rows and not (job.time_range and job.time_range[0] <= span.start)

    if reference := stored.reference:
        # An empty reference tells too, since one stray old row would hide where the source really starts.
        if not job.row_counts(reference)[0]:
            return True
        if not part_of_reference_suffices and lacks_start(reference, stored.reference_rows):
            return True
    return lacks_start(window, stored.rows)


def has_fewer_rows(fresh: ScoredWindow, stored: StoredWindow) -> bool:
    """Labels that have come due outweigh a few rows that were deleted meanwhile."""
    if stored.stage == "early" and fresh.stage != "early":
        return False
    labels_lost = fresh.labelled_rows is not None and fresh.labelled_rows < (stored.labelled_rows or 0)
    return fresh.rows < stored.rows or labels_lost


def with_dropped_columns(fresh: Segments, stored: Segments) -> Segments:
    """The fresh scores, and the stored ones of features and segment columns that are no longer there to score."""
    columns = {part.segment_column for part in fresh.values()}
    merged = {name: part for name, part in stored.items() if part.segment_column not in columns}
    for name, part in fresh.items():
        gone = stored[name].scores.drop(part.scores.index, errors="ignore") if name in stored else ()
        merged[name] = replace(part, scores=rank_scores(pd.concat([part.scores, gone]))) if len(gone) else part
    return {name: replace(part, stage=fresh[WHOLE].stage) for name, part in merged.items()}


def differs(fresh: ScoredWindow, stored: ScoredWindow) -> bool:
    """Whether it was counted on other rows. Labels that have merely come due are no difference."""
    has_labels = "early" not in (fresh.stage, stored.stage)
    if fresh.rows != stored.rows or (has_labels and fresh.labelled_rows != stored.labelled_rows):
        return True
    measures = ["missing_share", "mean", "variance", "psi", *(["frs"] if has_labels else [])]
    new, old = fresh.scores[measures].align(stored.scores[measures], join="inner")
    return not np.allclose(new, old, rtol=1e-9, atol=0, equal_nan=True)
