"""The earlier windows that a model is judged against, and what was broken in them."""

from collections.abc import Callable, Sequence

from fsops.breaks.signs import Break
from fsops.history.incidents import accepted_incidents
from fsops.history.scores import stored_windows
from fsops.performance.bad_windows import has_wild_labels, passed_fall
from fsops.performance.result import Performance
from fsops.performance.scores import FEWEST_ROWS
from fsops.pipeline.job import Job
from fsops.windows import Window

BreaksOf = Callable[[Window], list[Break]]

_MOST_EARLIER_WINDOWS = 4


def earlier_windows(job: Job, window: Window, mature: Window, past: dict[Window, Performance]) -> list[Window]:
    """Those that the run has read anyway, unless they are broken."""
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
    past = since_accepted(job, window, past)
    # A window with a handful of labels shows no break, and can judge nothing either.
    few = {each for each, known in stored.items() if 0 < (known.labelled_rows or 0) < FEWEST_ROWS}
    due = {each: found for each, found in past.items() if each <= mature and each < window}
    unfit = {each for each, found in past.items() if found.is_harmed}
    rate = job.monitor.alerts.false_alarm_rate
    unfit |= {each for each in [passed_fall(due, rate)] if each}
    unfit |= {each for each in windows if has_wild_labels(due, each, rate)}
    good = [each for each in windows if each not in unfit]
    if set(good) - few or not windows:
        return good
    # Broken rows would hide what a lasting fault costs, and go on lowering the estimate after it is mended.
    last_good = [each for each in past if each < windows[0] and each not in unfit and each not in few][-1:]
    return last_good if last_good and len(job.samples.of(last_good[0])) else windows


def since_accepted(job: Job, window: Window, past: dict[Window, Performance]) -> dict[Window, Performance]:
    """Without the windows from before the last change that was accepted as the new normal."""
    accepted = [each for each in accepted_incidents(job.history, job.monitor.name).values() if each.is_new_normal]
    since = max((each.since for each in accepted if each.since <= window.start), default=None)
    return {each: found for each, found in past.items() if not since or each.start >= since}


def broken_throughout(
    breaks: Sequence[Break], basis: Sequence[Window], past: dict[Window, Performance], breaks_of: BreaksOf
) -> set[str]:
    """The broken features that were so in the earlier windows too, as when the source has dropped the good ones."""
    broken = {each.feature for each in breaks if each.feature}
    for window in basis:
        # After an edit of the settings, only the model's stored score may tell what was broken in a window.
        if doubtful := broken.difference(past[window].broken if window in past else ()):
            broken -= doubtful.difference(each.feature for each in breaks_of(window))
    return broken
