"""The scoring stage: count and score the current window, and whatever earlier ones its ranking needs."""

import hashlib
from dataclasses import replace
from datetime import datetime

import numpy as np

from fsops.data.columns import ADDED, REMOVED, Unscored
from fsops.data.sampling import Sample
from fsops.engines.base import Segment
from fsops.errors import EmptyWindowError, InputError
from fsops.history.scores import ScoredWindow, read_windows, stored_stages, write_windows
from fsops.history.tables import MAX_SEGMENT_LENGTH, WHOLE
from fsops.pipeline.job import Job
from fsops.profiles.profile import Comparison
from fsops.scoring.model_relevance import MODEL_ROWS, model_relevance
from fsops.scoring.ranking import rank_scores
from fsops.scoring.scores import mark_retyped, score_comparison
from fsops.windows import Window

# One window, by the names of its segments.
Segments = dict[str, ScoredWindow]

# In windows. It spans a long weekend of hourly ones.
_LONGEST_GAP = 120


def score(job: Job, as_of: datetime) -> ScoredWindow:
    """Score the last window complete at `as_of`, store it, and return it for all rows together.

    Earlier windows are scored as well where history lacks them, their labels have come due, or rows came late.
    Nothing is stored unless all of it is.
    """
    monitor = job.monitor
    current, mature = monitor.windows.current(as_of), monitor.windows.mature(as_of)
    scorer = _Scorer(job, as_of)
    segments = scorer.count(current)
    if not segments:
        raise _empty_window(job, current)
    if current != mature:
        scorer.fresh[current] = {name: part.early(monitor) for name, part in segments.items()}
        segments = scorer.count(mature)
    if segments:
        scorer.rank(segments)
        if not scorer.stages:
            _check_two_classes(job, [window[WHOLE] for window in scorer.fresh.values() if window])
    for window, stage in scorer.stages.items():
        if stage == "early" and window not in scorer.fresh:
            scorer.count(window)
    write_windows(job.history, monitor, [part for window in scorer.fresh.values() for part in window.values()])
    return scorer.fresh[current][WHOLE]


class _Scorer:
    def __init__(self, job: Job, as_of: datetime) -> None:
        self._job, self._as_of = job, as_of
        self.stages = stored_stages(job.history, job.monitor, until=job.monitor.windows.mature(as_of).end)
        self.fresh: dict[Window, Segments] = {}

    def count(self, window: Window) -> Segments:
        """The window from the source, ranked on its one comparison. Empty if it has no rows."""
        job = self._job
        job.progress(f"Scoring {job.describe(window)}")
        references = job.monitor.windows.references(window)
        comparisons = job.engine.compare(references, window)
        has_gap = references and comparisons and not comparisons[None].reference.total_rows
        if has_gap and (references := _before_the_gap(job, references)):
            comparisons = job.engine.compare(references, window)
        changed = _came_or_went(job, window, references) if comparisons and references else {}
        samples = _model_samples(job, window, references) if comparisons else []
        parts = [_scored(job, window, references, changed, samples, *segment) for segment in comparisons.items()]
        self.fresh[window] = {part.segment: part for part in parts}
        return self.fresh[window]

    def rank(self, segments: Segments) -> None:
        """Rank a fresh window over its lookback."""
        monitor, window = self._job.monitor, segments[WHOLE].window
        earlier = self._earlier(monitor.windows.calendar.ending_with(window, monitor.windows.lookback)[:-1])
        for name, part in segments.items():
            past = [other[name].scores if name in other else None for other in earlier]
            scores = mark_retyped(part.scores, past[-1]) if past and past[-1] is not None else part.scores
            scores = rank_scores(scores, past, decay=monitor.scoring.decay, labelled_rows=part.labelled_rows or 0)
            segments[name] = replace(part, stage="ranked", scores=scores)

    def _earlier(self, windows: list[Window]) -> list[Segments]:
        if not windows:
            return []
        job, stored = self._job, {window: Segments() for window in windows}
        bounds = {"since": windows[0].start, "until": windows[-1].end}
        for part in read_windows(job.history, job.monitor, self._as_of, segment=None, counts=False, **bounds):
            stored[part.window][part.segment] = part
        # Newest first, because counting one window shows whether its reference has changed.
        for window in reversed(windows):
            if window not in self.fresh and self._is_stale(stored[window]):
                segments = self.count(window)
                if segments and self.stages.get(window) == "ranked":
                    self.rank(segments)
        return [self.fresh.get(window, stored[window]) for window in windows]

    def _is_stale(self, stored: Segments) -> bool:
        whole = stored.get(WHOLE)
        if not whole or whole.stage == "early":
            return True
        for newer in (segments[WHOLE] for segments in self.fresh.values() if segments):
            if newer.reference == whole.window and newer.comparison and newer.stage != "early":
                seen = newer.comparison.reference
                return (seen.total_rows, seen.labelled_rows) != (whole.rows, whole.labelled_rows)
        return False


def _before_the_gap(job: Job, empty: list[Window]) -> list[Window]:
    """The nearest earlier reference that has rows, or none. Without it, a fault that began on a Monday would pass."""
    windows, span = job.monitor.windows, job.source.time_range()
    assert span
    if windows.fixed_reference:
        raise InputError(
            f"windows.reference: There are no rows in {job.source.name} from {job.describe(empty[0])}. "
            f"Its rows run from {job.describe(Window(*span))}. Choose a period among them."
        )
    for _ in range(_LONGEST_GAP):
        empty = windows.references(empty[-1])
        if empty[-1].end <= span[0]:
            break
        if job.source.count(Window(empty[0].start, empty[-1].end))[0]:
            return empty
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
        stage="supporting",
        reference=Window(references[0].start, references[-1].end) if reference_rows else None,
        rows=comparison.current.total_rows,
        labelled_rows=comparison.current.labelled_rows,
        reference_rows=reference_rows,
        scores=rank_scores(scores),
        comparison=comparison,
    )


def _came_or_went(job: Job, window: Window, references: list[Window]) -> dict[str, Unscored]:
    now, before = job.source.absent(window), set.intersection(*map(job.source.absent, references))
    return dict.fromkeys(now - before, REMOVED) | dict.fromkeys(before - now, ADDED)


def _model_samples(job: Job, window: Window, references: list[Window]) -> list[Sample]:
    """Of the reference and the window, where the user's estimator scores relevance."""
    if job.monitor.scoring.estimator is None or job.columns.label is None:
        return []
    return [job.engine.sample(side, MODEL_ROWS, labelled_only=True) for side in (references, [window])]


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


def _empty_window(job: Job, window: Window) -> EmptyWindowError:
    windows = job.monitor.windows
    message = f"There are no rows in {job.source.name} from {job.describe(window)} ({windows.timezone})."
    if not (span := job.source.time_range()):
        return EmptyWindowError(f"{message} It has no row with a time at all: check source.time and source.where.")
    first, last = (f"{moment.astimezone(windows.zone):%Y-%m-%d %H:%M}" for moment in span)
    newest = windows.due(windows.calendar.containing(span[1])).astimezone(windows.zone)
    return EmptyWindowError(
        f"{message} Its rows run from {first} to {last}. Load that window's rows, or choose another time: "
        f"--as-of {newest:%Y-%m-%dT%H:%M} scores the newest ones."
    )


def _check_two_classes(job: Job, scored: list[ScoredWindow]) -> None:
    """One class now and then is news about the data. One class in all that a monitor has seen is a wrong label."""
    classes = {name for part in scored if part.comparison for name in part.comparison.bins.classes.names}
    if len(classes) == 1:
        raise InputError(
            f"The label {job.columns.label!r} has only one class, {classes.pop()!r}, in "
            f"{job.describe(max(part.window for part in scored if part.stage != 'early'))} and the windows before it. "
            "Check source.label and source.where, or use longer windows or a windows.label_delay."
        )
