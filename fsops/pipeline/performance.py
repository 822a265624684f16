"""The performance stage: judge the model on the samples of the windows that were just scored."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache, partial

import numpy as np

from fsops.data.sampling import Sample
from fsops.data.values import as_text, encode
from fsops.engines.base import Segment
from fsops.errors import FsopsError
from fsops.history.incidents import is_open, read_incidents
from fsops.history.performance import read_performance, write_failure, write_performance
from fsops.history.scores import stored_windows
from fsops.models.deployed import ModelError, describe_error
from fsops.performance.assessment import Assessment
from fsops.performance.bad_windows import possible_levels
from fsops.performance.changes import Changes, moved_features
from fsops.performance.preparation import Watched
from fsops.performance.repricing import repriced, window_to_reprice_against
from fsops.performance.result import Performance
from fsops.performance.revision import with_known_costs
from fsops.performance.sentences import stray_label_notes
from fsops.pipeline.breaks import segment_breaks, window_breaks
from fsops.pipeline.count import segment_name
from fsops.pipeline.earlier_windows import (
    BreaksOf,
    broken_throughout,
    earlier_windows,
    faults_without_break,
    since_accepted,
)
from fsops.pipeline.job import Job
from fsops.pipeline.stored_performance import recent_series
from fsops.scoring.window import WHOLE
from fsops.text import counted
from fsops.windows import Window, to_utc


def judge_model(job: Job, as_of: datetime, scored: Collection[Window], *, replace: bool) -> list[str]:
    """Store the model's score in the `scored` windows, and return notes. A failure is stored for `raise_model_failure`.

    With `replace`, the current window is judged by the version that the monitor names now.
    """
    monitor, current = job.monitor, job.monitor.windows.current(as_of)
    if not (monitor.source.label or monitor.model.is_given):
        return []
    breaks_of, notes, failures = cache(partial(window_breaks, job)), list[str](), dict[Window, str]()
    for window in sorted(scored):
        name = monitor.windows.calendar.name(window)
        try:
            if found := _judge(job, as_of, window, breaks_of, is_replaced=replace and window == current):
                write_performance(job.history, monitor, window, found)
                notes += stray_label_notes(found[WHOLE], f" of {name}")
            notes += _version_notes(job, window) if window == current and monitor.model.uri else []
        except Exception as error:  # whatever went wrong, the other windows are judged and the alerts go out
            is_ours = isinstance(error, FsopsError)
            cause = str(error) if is_ours else f"The model was not judged: {describe_error(error)}."
            failures[window] = cause if window == current else f"In {name}: {cause}"
    if failures and monitor.model.is_given and monitor.source.label:
        with suppress(Exception):  # the first failure is the one to report
            _price_with_own_model(job, as_of, failures, breaks_of)
    # An earlier window fails the run only if it could be judged before. Otherwise that is old news.
    if news := [each for each in failures if each == current or _was_judged(job, each)]:
        write_failure(job.history, monitor, current, failures[max(news)])
    elif failures:
        notes.append(f"The model has no score in {counted(len(failures), 'earlier window')}. {failures[max(failures)]}")
    return notes


def _was_judged(job: Job, window: Window) -> bool:
    stored = read_performance(job.history, job.monitor, window).get(WHOLE)
    return stored is not None and not stored.has_failed


def _version_notes(job: Job, window: Window) -> list[str]:
    stored, named = read_performance(job.history, job.monitor, window).get(WHOLE), job.model.watched().model
    if not (stored and stored.model_version and named) or stored.model_version == named.version:
        return []
    return [
        f"This window keeps version {stored.model_version}, which served it. "
        f"To judge it by version {named.version}, run with --replace."
    ]


def _price_with_own_model(job: Job, as_of: datetime, scored: Collection[Window], breaks_of: BreaksOf) -> None:
    """Without costs, every move of a feature would open an incident while the user's model is down."""
    settings = job.monitor.windows
    for window in sorted({settings.mature(as_of), settings.current(as_of)}.intersection(scored)):
        stored = read_performance(job.history, job.monitor, window).get(WHOLE)
        if stored is None or stored.has_failed:
            found = _judge(job, as_of, window, breaks_of, job.model.own())
            write_performance(
                job.history, job.monitor, window, {name: each.as_failed() for name, each in found.items()}
            )


def _judge(
    job: Job,
    as_of: datetime,
    window: Window,
    breaks_of: BreaksOf,
    watched: Watched | None = None,
    *,
    is_replaced: bool = False,
) -> dict[str, Performance]:
    """By segment. By default the monitor's model is judged."""
    monitor, settings = job.monitor, job.monitor.windows
    current, mature = settings.current(as_of), settings.mature(as_of)
    series = recent_series(job, window)
    past = {each.window: each.performance for each in series.get(WHOLE, ())}
    # A first run looks back over several windows. They need their realised scores, which take no fit.
    is_lookback = window not in (current, mature) and not any(each.reference is not None for each in past.values())
    # But a break that is still there is priced from its first window on, while the earlier rows are good. It may have
    # begun in the window before it first showed.
    if is_lookback and (current_breaks := {each.feature for each in breaks_of(current) if each.feature}):
        near = [each for each in stored_windows(job.history, monitor, until=current.end) if each >= window]
        is_lookback = not any(each.feature in current_breaks for own in sorted(near)[:2] for each in breaks_of(own))
    if is_lookback and (window > mature or not monitor.model.is_given):
        return {}

    if not (watched := watched or _watched(job, None if is_replaced else past.get(window))):
        return {}
    on_time = settings.mature(settings.due(window))
    # Once late labels are in, the rows that an estimate had are not at hand, and one from newer rows would flatter.
    has_hindsight = window <= mature and on_time != window
    breaks, in_segments = ([], {}) if is_lookback else (breaks_of(window), segment_breaks(job, window))
    broken = {each.feature for each in breaks if each.certain}
    faults = [] if is_lookback else faults_without_break(job, window, past, breaks)
    basis = [] if is_lookback else earlier_windows(job, window, window if has_hindsight else on_time, past, faults)
    # Values cannot be mended after a mixture of good and broken ones.
    basis = [each for each in basis if each not in past or broken.isdisjoint(past[each].broken)] or basis
    rows = job.samples.of(window)
    earlier = Sample.merge([*map(job.samples.of, basis), rows.filter(np.zeros(len(rows), bool))], job.columns.time)
    assess = partial(_assessment, job, watched, rows, labels_are_due=window <= mature)
    assessment = assess(earlier, estimates=not (has_hindsight or is_lookback))
    unchanged = broken_throughout(breaks, basis, past, breaks_of)
    # Against earlier rows that are broken too, only what the rows themselves show has been lost since.
    breaks = [replace(each, share=0) if each.feature in unchanged else each for each in breaks]
    found, rate = {}, monitor.alerts.false_alarm_rate
    for name, within in _segments(job, assessment):
        before, now = earlier, rows
        if within is not None:
            before, now = earlier.filter(within[: len(earlier)]), rows.filter(within[len(earlier) :])
        moved = moved_features(before, now, job.columns.features, monitor.alerts.psi)
        changes = Changes.of([*breaks, *in_segments.get(name, ())], moved)
        known = [each for each in series.get(name, ()) if each.window <= on_time and each.window < window]
        record, has_newest = [each.performance for each in known], bool(known) and known[-1].window in basis
        levels = possible_levels(record, rate) if has_newest and not has_hindsight else ()
        found[name] = assessment.of(changes, within, record, levels)
        if name == WHOLE:
            due = {each: own for each, own in past.items() if each < window and (has_hindsight or each <= on_time)}
            named = changes.breaks.keys() - unchanged
            lasting = [each for each in faults if each.share and each.feature not in found[name].broken]
            against = window_to_reprice_against(since_accepted(job, window, due), basis, named, lasting, rate)
            if against and len(good := job.samples.of(against)):
                moved = moved_features(good, rows, job.columns.features, monitor.alerts.psi)
                known_faults = {each.feature: each.as_break for each in lasting}
                second = assess(good, estimates=False).of(
                    Changes({**changes.breaks, **known_faults}, moved, known_faults)
                )
                found[name] = repriced(found[name], second, changes.breaks, known_faults)
        if unchanged:
            previous = [each.performance for each in series.get(name, ()) if each.window < window][-1:]
            found[name] = with_known_costs(found[name], unchanged, previous)
        if window > mature and has_newest:
            found[name] = found[name].with_retraining_of(record[-1])
        elif window > mature and len(record) > 1 and all(each.worth_retraining for each in record[-2:]):
            # The newest labelled window is in doubt, but the advice is older than it.
            found[name] = found[name].with_retraining_of(record[-2])
    # A model of labels that have been lost or rescaled would beat the deployed one, and be wrong.
    if any(
        each.cause == "labels" for each in read_incidents(job.history, monitor.name, is_open(monitor.name)).values()
    ):
        return {name: each.without_retraining() for name, each in found.items()}
    return found


def _assessment(
    job: Job, watched: Watched, rows: Sample, earlier: Sample, *, labels_are_due: bool, estimates: bool
) -> Assessment:
    return Assessment(
        earlier,
        rows,
        job.columns,
        watched,
        min_cost=job.monitor.alerts.min_cost,
        judges=_unseen(job, watched, earlier, rows),
        labels_are_due=labels_are_due,
        estimates=estimates,
    )


def _watched(job: Job, stored: Performance | None) -> Watched | None:
    """A window is judged by the version that served it. None if that is not at hand, and has left a realised score."""
    newest = job.model.watched()
    if not (stored and stored.model_version and newest.model):
        return newest
    with suppress(ModelError):  # that version may have been deleted
        served = job.model.watched(stored.model_version)
        # A folder holds only its newest version.
        is_at_hand = served.model is not None and served.model.version == stored.model_version
        if is_at_hand and set(served.features) <= set(job.columns.needed):
            return served
    return newest if stored.realised is None else None


def _unseen(job: Job, watched: Watched, *samples: Sample) -> np.ndarray | None:
    """Marks the rows that the model was not trained on."""
    known = [job.monitor.model.trained_until, watched.model.trained_until if watched.model else None]
    until = max((to_utc(moment, job.monitor.windows.zone) for moment in known if moment), default=None)
    if until is None:
        return None
    return np.concatenate(
        [(sample.rows[job.columns.time].to_pandas() >= until).to_numpy() for sample in samples if len(sample)]
    )


def _segments(job: Job, assessment: Assessment) -> Iterator[tuple[str, np.ndarray | None]]:
    """Each segment that has current rows, with its rows among those of the assessment."""
    yield WHOLE, None
    pool = assessment.pool
    for column in job.columns.segments:
        codes, levels = encode(as_text(pool.rows[column]))
        for code in np.unique(codes[pool.is_current]):
            yield segment_name(Segment(column, levels[code].as_py())), codes == code
