"""The scoring stage: plan, count, rank and write. Nothing is stored unless all of it is."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace as with_fields
from datetime import datetime
from functools import partial

from fsops.errors import EmptyWindowError, InputError
from fsops.history.scores import read_windows, stored_windows, write_windows
from fsops.pipeline.breaks import locate_breaks
from fsops.pipeline.count import count_window
from fsops.pipeline.job import Job
from fsops.pipeline.origin import is_new_source
from fsops.pipeline.performance import judge_model
from fsops.pipeline.plan import Plan, dependents, plan
from fsops.pipeline.replacement import differs, has_fewer_rows, source_has_dropped, with_dropped_columns
from fsops.scoring.ranking import rank_scores
from fsops.scoring.scores import mark_retyped
from fsops.scoring.window import LOW_COVERAGE, WHOLE, ScoredWindow, Segments
from fsops.sources.base import describe_skipped
from fsops.windows import Window

Windows = dict[Window, Segments]


def score(job: Job, as_of: datetime, *, replace: bool = False, backfill: bool = False) -> ScoredWindow:
    """Score the last window complete at `as_of`, store it, and return it for all rows together.

    Earlier windows are scored as well where history lacks them, their labels have come due, or rows came late.
    With `replace`, the window is replaced even if the source has since dropped some of its rows, or is another one.
    """
    monitor = job.monitor
    job.include_model_inputs(as_of)
    is_new = is_new_source(job, as_of, replace=replace)
    # These come first, because counting them also shows whether their references have gained rows.
    counted = _count_asked_for(job, as_of, is_forced=replace or is_new)
    planned = plan(job, as_of, is_new_source=is_new)
    forced = planned.windows if is_new else [planned.current, planned.mature] if replace else []
    fresh, kept = _count(job, planned, counted, forced)
    if not (backfill or any(known.stage != "early" for own, known in planned.stored.items() if own <= planned.mature)):
        check_two_classes(job, [segments[WHOLE] for segments in fresh.values()])

    revised = _revised(job, as_of, planned, fresh)
    for window in fresh.keys() & planned.stored.keys() - {planned.current, *forced}:
        fresh[window] = with_dropped_columns(fresh[window], _read(job, as_of, window, counts=bool(monitor.segments)))
    _rank(job, as_of, planned, fresh)
    if planned.current in fresh:
        notes = (*map(describe_skipped, job.source.skipped_rows()), *_reference_notes(planned, fresh[planned.current]))
        fresh[planned.current][WHOLE] = with_fields(fresh[planned.current][WHOLE], notes=notes)

    # Windows past `as_of` cannot be read now, so they are marked for the run that reaches them.
    outdated = {window: False for window in planned.windows if window in planned.stored and window not in fresh}
    outdated |= {
        own: True for own in dependents(monitor.windows, planned.stored, revised) if own not in planned.windows
    }
    write_windows(job.history, monitor, job.location, fresh, revised=revised, outdated=outdated)
    notes = (*map(partial(_kept_note, job), kept), *job.samples.follow(planned.windows, fresh))
    notes += tuple(judge_model(job, as_of, fresh, replace=replace))
    locate_breaks(job, fresh)
    return _outcome(job, as_of, planned, fresh, notes)


def _count_asked_for(job: Job, as_of: datetime, *, is_forced: bool) -> Windows:
    """The current and the mature window, but not one that an earlier run has finished and that will be kept."""
    windows, stored = job.monitor.windows, {} if is_forced else stored_windows(job.history, job.monitor)
    return {
        window: count_window(job, window)
        for window in dict.fromkeys([windows.current(as_of), windows.mature(as_of)])
        if not ((known := stored.get(window)) and known.stage != "early" and source_has_dropped(job, window, known))
    }


def _count(job: Job, planned: Plan, counted: Windows, forced: Collection[Window]) -> tuple[Windows, list[Window]]:
    """The windows to write, and those that stay as they are because the source has dropped rows of theirs."""
    fresh, kept = Windows(), []
    for window in planned.windows:
        is_asked_for = window in (planned.current, planned.mature)
        stored = None if window in forced else planned.stored.get(window)
        before_edit = None if window in forced or stored else planned.before_edit.get(window)
        if stored and source_has_dropped(job, window, stored):
            kept += [window] * is_asked_for
            continue
        # After an edit, what is left of a window must not stand in for the whole of it either.
        if before_edit and source_has_dropped(job, window, before_edit, part_of_reference_suffices=is_asked_for):
            if window == planned.current:
                raise EmptyWindowError(
                    f"The source has dropped rows that {job.describe(window)} was scored on under earlier settings. "
                    "To score what is left under the present ones, run with --replace."
                )
            continue
        if not (segments := counted[window] if window in counted else count_window(job, window)):
            if window == planned.current:
                raise _empty_window(job, window)
            continue
        if window > planned.mature:
            segments = {name: part.early(job.monitor.scoring) for name, part in segments.items()}
        if is_asked_for or not (stored and has_fewer_rows(segments[WHOLE], stored)):
            fresh[window] = segments
    return fresh, kept


def _revised(job: Job, as_of: datetime, planned: Plan, fresh: Windows) -> set[Window]:
    """The fresh windows that hold other rows than an earlier run found in them."""
    ranked = [own for own, known in planned.stored.items() if known.stage == "ranked" and own > min(fresh, default=own)]
    lookback = job.monitor.windows.lookback_of

    def is_revised(window: Window, whole: ScoredWindow) -> bool:
        if window in planned.stored:
            return differs(whole, _read(job, as_of, window, segment=WHOLE)[WHOLE])
        if known := planned.before_edit.get(window):
            had_labels = known.labelled_rows is not None
            return whole.rows > known.rows or (had_labels and (whole.labelled_rows or 0) > (known.labelled_rows or 0))
        # A ranking has looked at its whole lookback, so a window that is missing there was empty at the time.
        return any(window in lookback(later) for later in [own for own in ranked if own > window][:1])

    return {window for window, segments in fresh.items() if is_revised(window, segments[WHOLE])}


def _rank(job: Job, as_of: datetime, planned: Plan, fresh: Windows) -> None:
    """Rank the mature window over its lookback, and so too any other fresh one that had been ranked before."""
    monitor, lookback = job.monitor, job.monitor.windows.lookback_of
    was_ranked = {window for window, known in planned.stored.items() if known.stage == "ranked"}
    to_rank = sorted(window for window in fresh.keys() & {planned.mature, *was_ranked} if window <= planned.mature)
    needed = {earlier for window in to_rank for earlier in lookback(window)} - fresh.keys()
    stored = {window: _read(job, as_of, window) for window in needed & planned.stored.keys()}
    for window in to_rank:
        earlier = [fresh.get(other) or stored.get(other, {}) for other in lookback(window)[:-1]]
        for name, part in fresh[window].items():
            past = [other[name].scores if name in other else None for other in earlier]
            scores = mark_retyped(part.scores, past[-1]) if past and past[-1] is not None else part.scores
            scores = rank_scores(scores, past, decay=monitor.scoring.decay, labelled_rows=part.labelled_rows or 0)
            fresh[window][name] = with_fields(part, stage="ranked", scores=scores)


def _read(job: Job, as_of: datetime, window: Window, *, segment: str | None = None, counts: bool = False) -> Segments:
    parts = read_windows(
        job.history, job.monitor, as_of, since=window.start, until=window.end, segment=segment, counts=counts
    )
    return {part.segment: part for part in parts}


def _reference_notes(planned: Plan, current: Segments) -> list[str]:
    scored = current[WHOLE]
    stored = planned.stored.get(scored.reference) if scored.reference else None
    if not stored or scored.reference_rows >= LOW_COVERAGE * stored.rows:
        return []
    return [
        f"The source has only {scored.reference_rows:,} of the reference's {stored.rows:,} rows left, so shifts are "
        "overstated. Have it keep two whole windows."
    ]


def _kept_note(job: Job, window: Window) -> str:
    return (
        f"The stored scores of {job.describe(window)} are kept, because the source no longer has all the rows that "
        "they were made from. To score what is left in their place, run with --replace."
    )


def _outcome(job: Job, as_of: datetime, planned: Plan, fresh: Windows, notes: Iterable[str]) -> ScoredWindow:
    whole = (fresh.get(planned.current) or _read(job, as_of, planned.current, segment=WHOLE, counts=True))[WHOLE]
    whole = whole.early(job.monitor.scoring) if planned.current > planned.mature else whole
    return with_fields(whole, notes=(*notes, *whole.notes))


def _empty_window(job: Job, window: Window) -> EmptyWindowError:
    windows = job.monitor.windows
    message = f"There are no rows in {job.source.name} from {job.describe(window)} ({windows.timezone})."
    if not (span := job.time_range):
        return EmptyWindowError(f"{message} It has no row with a time at all: check source.time and source.where.")
    first, last = (f"{moment.astimezone(windows.zone):%Y-%m-%d %H:%M}" for moment in span)
    newest = windows.due(windows.calendar.containing(span[1])).astimezone(windows.zone)
    return EmptyWindowError(
        f"{message} Its rows run from {first} to {last}. Load that window's rows, or choose another time: "
        f"--as-of {newest:%Y-%m-%dT%H:%M} scores the newest ones."
    )


def check_two_classes(job: Job, scored: Sequence[ScoredWindow]) -> None:
    """One class now and then is news about the data. One class in all that a monitor has seen is a wrong label."""
    classes = {name for part in scored if part.comparison for name in part.comparison.bins.classes.names}
    if len(classes) == 1:
        raise InputError(
            f"The label {job.columns.label!r} has only one class, {classes.pop()!r}, in "
            f"{job.describe(max(part.window for part in scored if part.stage != 'early'))} and the windows before it. "
            "Check source.label and source.where, or use longer windows or a windows.label_delay."
        )
