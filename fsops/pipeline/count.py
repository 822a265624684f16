"""Counts one window against its reference, and scores it on that one comparison."""

import hashlib
from dataclasses import replace
from functools import partial

import numpy as np

from fsops.alerts.rules import broken_rules
from fsops.data.columns import Unscored
from fsops.data.sampling import Sample
from fsops.data.schema import schema_difference
from fsops.engines.base import Segment
from fsops.errors import InputError
from fsops.history.tables import MAX_SEGMENT_LENGTH
from fsops.pipeline.breaks import packed_summaries
from fsops.pipeline.job import Job
from fsops.profiles.profile import Comparison
from fsops.scoring.model_relevance import MODEL_ROWS, model_relevance
from fsops.scoring.ranking import rank_scores
from fsops.scoring.scores import score_comparison
from fsops.scoring.window import WHOLE, ScoredWindow, Segments
from fsops.windows import Window

# In windows. It spans a long weekend of hourly ones.
_LONGEST_GAP = 120


def count_window(job: Job, window: Window) -> Segments:
    """Empty if it has no rows."""
    job.progress(f"Scoring {job.describe(window)}")
    references = job.monitor.windows.references(window)
    comparisons = job.compare(references, window)
    has_gap = references and comparisons and not comparisons[None].reference.total_rows
    if has_gap and (references := reference_before_gap(job, references)):
        comparisons = job.compare(references, window)
    if not comparisons:
        return {}
    job.samples.draw(window)
    changed = _came_or_went(job, window, references) if references else {}
    samples = _model_samples(job, window, references)
    parts = [_scored(job, window, references, changed, samples, *segment) for segment in comparisons.items()]
    segments = {part.segment: part for part in parts}
    for segment, summary in packed_summaries(job, window, comparisons).items():
        segments[segment_name(segment)] = replace(segments[segment_name(segment)], summary=summary)
    violations = broken_rules(job.rules, comparisons[None], partial(job.engine.count_violations, window))
    return segments | {WHOLE: replace(segments[WHOLE], violations=violations)}


def reference_before_gap(job: Job, empty: list[Window]) -> list[Window]:
    """The nearest earlier reference that has rows, or none. Without it, a fault that began on a Monday would pass."""
    windows, span = job.monitor.windows, job.time_range
    assert span
    if windows.fixed_reference:
        raise InputError(
            f"windows.reference: There are no rows in {job.source.name} from {job.describe(empty[0])}. "
            f"Its rows run from {job.describe(Window(*span))}. Choose a period among them."
        )
    earlier: dict[Window, list[Window]] = {}
    while len(earlier) < _LONGEST_GAP and (empty := windows.references(empty[-1]))[-1].end > span[0]:
        earlier[Window(empty[0].start, empty[-1].end)] = empty
    periods = list(earlier)
    for at, period in enumerate(periods):
        if not job.has_counted(period):
            # Twice as many each time: a long gap takes few queries, and a short one reads few windows beyond it.
            job.count_rows(periods[at : 2 * at + 2 : windows.reference.last])
        if job.row_counts(period)[0]:
            return earlier[period]
    return []


def _scored(
    job: Job,
    window: Window,
    references: list[Window],
    changed: dict[str, Unscored],
    samples: list[Sample],
    segment: Segment | None,
    comparison: Comparison,
) -> ScoredWindow:
    model_frs = _model_frs(job, samples, segment, comparison)
    reference_rows = comparison.reference.total_rows
    affected = changed.keys() & comparison.bins.features if reference_rows else ()
    unscored = job.columns.unscored | {name: changed[name] for name in affected}
    scores = score_comparison(comparison, job.monitor.scoring, unscored, model_frs)
    return ScoredWindow(
        window=window,
        segment=segment_name(segment),
        segment_column=segment.column if segment else None,
        stage="supporting",
        reference=Window(references[0].start, references[-1].end) if reference_rows else None,
        rows=comparison.current.total_rows,
        labelled_rows=comparison.current.labelled_rows,
        reference_rows=reference_rows,
        scores=rank_scores(scores),
        comparison=comparison,
    )


def _came_or_went(job: Job, window: Window, references: list[Window]) -> dict[str, Unscored]:
    lacking = set.intersection(*map(job.source.absent, references)), job.source.absent(window)
    return schema_difference(
        *({name: kind for name, kind in job.columns.features.items() if name not in absent} for absent in lacking)
    )


def _model_samples(job: Job, window: Window, references: list[Window]) -> list[Sample]:
    """Of the reference and the window, where the user's estimator scores relevance."""
    if job.monitor.scoring.estimator is None or job.columns.label is None or not references:
        return []
    # The reference as it was just counted, which may have gained rows since its sample was kept.
    return [job.samples.labelled(references, MODEL_ROWS, anew=True), job.samples.labelled([window], MODEL_ROWS)]


def _model_frs(job: Job, samples: list[Sample], segment: Segment | None, comparison: Comparison) -> np.ndarray | None:
    if not samples or job.columns.label is None:
        return None
    reference, current = map(segment.within, samples) if segment else samples
    return model_relevance(reference, current, job.columns.label, comparison, job.monitor.scoring)


def segment_name(segment: Segment | None) -> str:
    """'country=DE', or 'country is missing'. One too long for a key ends in a digest of the whole."""
    if segment is None:
        return WHOLE
    name = f"{segment.column} is missing" if segment.value is None else f"{segment.column}={segment.value}"
    if len(name) <= MAX_SEGMENT_LENGTH and "\0" not in name:
        return name
    start = name.replace("\0", "")[: MAX_SEGMENT_LENGTH - 15]
    return f"{start}...{hashlib.sha256(name.encode()).hexdigest()[:12]}"
