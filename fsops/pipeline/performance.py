"""The performance stage: judge the model on the samples of the windows that were just scored."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import numpy as np

from fsops.breaks.signs import Break
from fsops.data.sampling import Sample
from fsops.data.values import as_text, encode
from fsops.engines.base import Segment
from fsops.errors import FsopsError
from fsops.history.incidents import accepted_incidents, is_open, read_incidents
from fsops.history.performance import Judged, read_performance, read_series, write_failure, write_performance
from fsops.history.scores import stored_windows
from fsops.models.deployed import ModelError, describe_error
from fsops.models.label import Label
from fsops.performance.assessment import Assessment
from fsops.performance.changes import Changes, moved_features
from fsops.performance.preparation import Watched
from fsops.performance.result import Performance
from fsops.performance.scores import FEWEST_ROWS
from fsops.pipeline.breaks import segment_breaks, window_breaks
from fsops.pipeline.count import segment_name
from fsops.pipeline.job import Job
from fsops.pipeline.stored_performance import recent_series
from fsops.profiles.matrix import Matrix
from fsops.scoring.window import WHOLE
from fsops.selection.leaks import find_leaks
from fsops.windows import Window, to_utc

_MOST_EARLIER_WINDOWS = 4


def judge_model(job: Job, as_of: datetime, scored: Collection[Window]) -> None:
    """Store the model's score in the `scored` windows. A failure is stored too, for `raise_model_failure`."""
    monitor = job.monitor
    if not (monitor.source.label or monitor.model.is_given):
        return
    try:
        for window in sorted(scored):
            if found := _judge(job, as_of, window):
                write_performance(job.history, monitor, window, found)
    except Exception as error:  # whatever went wrong, the alerts must still go out
        cause = (
            error
            if isinstance(error, FsopsError)
            else ModelError(f"The model was not judged: {describe_error(error)}.")
        )
        if monitor.model.is_given and monitor.source.label:
            with suppress(Exception):  # the first failure is the one to report
                _price_with_own_model(job, as_of, scored)
        write_failure(job.history, monitor, monitor.windows.current(as_of), str(cause))


def _price_with_own_model(job: Job, as_of: datetime, scored: Collection[Window]) -> None:
    """Without costs, every move of a feature would open an incident while the user's model is down."""
    settings = job.monitor.windows
    for window in sorted({settings.mature(as_of), settings.current(as_of)}.intersection(scored)):
        stored = read_performance(job.history, job.monitor, window).get(WHOLE)
        if stored is None or stored.has_failed:
            found = _judge(job, as_of, window, job.model.own())
            write_performance(
                job.history, job.monitor, window, {name: each.as_failed() for name, each in found.items()}
            )


def _judge(job: Job, as_of: datetime, window: Window, watched: Watched | None = None) -> dict[str, Performance]:
    """By segment. By default the monitor's model is judged."""
    monitor, settings = job.monitor, job.monitor.windows
    current, mature = settings.current(as_of), settings.mature(as_of)
    series = recent_series(job, window)
    past = {each.window: each.performance for each in series.get(WHOLE, ())}
    # A first run looks back over several windows. They need their realised scores, which take no fit.
    is_lookback = window not in (current, mature) and not any(each.reference is not None for each in past.values())
    # But a break that is still there is priced from its first window on, while the earlier rows are good.
    if is_lookback and (lasting := _broken(window_breaks(job, current))):
        is_lookback = not lasting & _broken(window_breaks(job, window))
    if is_lookback and (window > mature or not monitor.model.is_given):
        return {}

    watched = watched or _watched(job, window, window == current, past.get(window))
    on_time = settings.mature(settings.due(window))
    # Once late labels are in, the rows that an estimate had are not at hand, and one from newer rows would flatter.
    has_hindsight = window <= mature and on_time != window
    breaks, in_segments = ([], {}) if is_lookback else (window_breaks(job, window), segment_breaks(job, window))
    basis = [] if is_lookback else _basis(job, window, window if has_hindsight else on_time, past)
    # Values cannot be mended after a mixture of good and broken ones.
    basis = [each for each in basis if each not in past or _broken(breaks).isdisjoint(past[each].broken)] or basis
    rows = job.samples.of(window)
    earlier = Sample.merge([*map(job.samples.of, basis), rows.filter(np.zeros(len(rows), bool))], job.columns.time)
    assessment = Assessment(
        earlier,
        rows,
        job.columns,
        watched,
        min_cost=monitor.alerts.min_cost,
        judges=_unseen(job, watched, earlier, rows),
        labels_are_due=window <= mature,
        estimates=not (has_hindsight or is_lookback),
    )
    unchanged = _broken_throughout(job, breaks, basis, past)
    # Against earlier rows that are broken too, only what the rows themselves show has been lost since.
    breaks = [replace(each, share=0) if each.feature in unchanged else each for each in breaks]
    found = {}
    for name, within in _segments(job, assessment):
        before, now = earlier, rows
        if within is not None:
            before, now = earlier.filter(within[: len(earlier)]), rows.filter(within[len(earlier) :])
        moved = moved_features(before, now, job.columns.features, monitor.alerts.psi)
        changes = Changes.of([*breaks, *in_segments.get(name, ())], moved)
        known = [each for each in series.get(name, ()) if each.window <= on_time and each.window < window]
        found[name] = assessment.of(changes, within, _errors(known, assessment.metric_name))
        if unchanged:
            previous = [each.performance for each in series.get(name, ()) if each.window < window][-1:]
            found[name] = _with_known_costs(found[name], unchanged, previous)
        if window > mature and known and known[-1].window in basis:
            found[name] = found[name].with_retraining_of(known[-1].performance)
    if found[WHOLE].retraining_gains and (leaks := _leaks(job, watched, rows)):
        return _judge(
            job, as_of, window, replace(watched, features=[name for name in watched.features if name not in leaks])
        )
    # A model of labels that have been lost or rescaled would beat the deployed one, and be wrong.
    if any(
        each.cause == "labels" for each in read_incidents(job.history, monitor.name, is_open(monitor.name)).values()
    ):
        return {name: each.without_retraining() for name, each in found.items()}
    return found


def _leaks(job: Job, watched: Watched, sample: Sample) -> set[str]:
    """Logged predictions do not say which columns the model may use. A leak of the label would seem a gain."""
    label = job.columns.label
    if watched.model or job.monitor.model.features or not label or len(sample.labelled(label)) < FEWEST_ROWS:
        return set()
    rows, kinds = sample.labelled(label).rows, {name: job.columns.features[name] for name in watched.features}
    shares = find_leaks(Matrix.of_table(rows, kinds), Label.of(rows, label, job.monitor.scoring))
    leaks = {name for name, share in zip(kinds, shares, strict=True) if share}
    return leaks if leaks != kinds.keys() else set()


def _watched(job: Job, window: Window, is_current: bool, stored: Performance | None) -> Watched:
    """A window is judged by the version that served it. Only the newest one follows an alias that has moved."""
    newest = job.model.watched()
    if not (stored and stored.model_version and newest.model) or stored.model_version == newest.model.version:
        return newest
    if is_current and not read_series(job.history, job.monitor, window.end, None, WHOLE):
        return newest
    with suppress(ModelError):  # that version may have been deleted
        served = job.model.watched(stored.model_version)
        if set(served.features) <= set(job.columns.needed):
            return served
    return newest


def _basis(job: Job, window: Window, mature: Window, past: dict[Window, Performance]) -> list[Window]:
    """The earlier windows that the model is judged against: those that the run has read anyway, unless broken."""
    settings, stored = job.monitor.windows, stored_windows(job.history, job.monitor, until=mature.end)
    if mature != window:  # it may have been empty, as on a weekend
        mature = max(stored, default=mature)
    reference = stored[mature].reference if mature in stored else None
    windows = settings.calendar.between(reference.start, reference.end) if reference else []
    windows = [reference] if reference and settings.fixed_reference else windows
    windows = [*windows, *([mature] if mature != window else [])][-_MOST_EARLIER_WINDOWS:]
    # When labels stop coming, the estimate is the only score to be had.
    if windows and all(each in stored and not stored[each].labelled_rows for each in windows):
        labelled = [each for each in stored if each < windows[0] and stored[each].labelled_rows][-1:]
        windows = labelled if labelled and len(job.samples.of(labelled[0])) else windows
    accepted = [each for each in accepted_incidents(job.history, job.monitor.name).values() if each.is_new_normal]
    since = max((each.since for each in accepted if each.since <= window.start), default=None)
    past = {each: found for each, found in past.items() if not since or each.start >= since}
    # A window with a handful of labels shows no break, and can judge nothing either.
    few = {each for each, known in stored.items() if 0 < (known.labelled_rows or 0) < FEWEST_ROWS}
    good = [each for each in windows if not (each in past and past[each].is_harmed)]
    if set(good) - few or not windows:
        return good
    # Broken rows would hide what a lasting fault costs, and go on lowering the estimate after it is mended.
    last_good = [each for each, found in past.items() if each < windows[0] and not (found.is_harmed or each in few)][
        -1:
    ]
    return last_good if last_good and len(job.samples.of(last_good[0])) else windows


def _broken(breaks: Sequence[Break]) -> set[str]:
    return {each.feature for each in breaks if each.certain and each.feature}


def _broken_throughout(
    job: Job, breaks: Sequence[Break], basis: Sequence[Window], past: dict[Window, Performance]
) -> set[str]:
    """The broken features that were so in the earlier windows too, as when the source has dropped the good ones."""
    broken = {each.feature for each in breaks if each.feature}
    for window in basis:
        # After an edit of the settings, only the model's stored score may tell what was broken in a window.
        if doubtful := broken.difference(past[window].broken if window in past else ()):
            broken -= doubtful.difference(each.feature for each in window_breaks(job, window))
    return broken


def _with_known_costs(found: Performance, unchanged: set[str], previous: Sequence[Performance]) -> Performance:
    """A fault costs nothing against rows that have it too. So its cost is the last one known, or none."""
    hidden = {
        name for name in unchanged.intersection(found.broken) if found.costs.get(name, 0) <= (found.min_cost or 0)
    }
    if not hidden:
        return found
    # What was then taken for a real shift cost nothing as a fault.
    known = {
        name: cost * (name in each.broken) for each in previous for name, cost in each.costs.items() if name in hidden
    }
    costs = {name: cost for name, cost in found.costs.items() if name not in hidden} | known
    together = sum(costs[name] for name in found.broken) if costs.keys() >= set(found.broken) else None
    min_cost = next((each.min_cost for each in (found, *previous) if each.min_cost), None)
    return replace(found, costs=costs, cost_of_breaks=together, min_cost=min_cost)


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


def _errors(series: Sequence[Judged], metric: str | None) -> list[float]:
    """Of the earlier estimates that priced no fault. An error in a fault's cost says nothing about other windows."""
    return [
        each.estimated - each.realised
        for _, each in series
        if each.metric == metric and each.estimated is not None and each.realised is not None and not each.is_harmed
        if not (each.broken and (each.reference or 0) - each.estimated > (each.min_cost or 0))
    ]
