"""The earlier windows that a model is judged against, and what was broken in them."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from fsops.breaks.signs import Break
from fsops.breaks.summary import Summary
from fsops.history.incidents import accepted_incidents
from fsops.history.scores import stored_windows
from fsops.history.summaries import read_summary, summarised_windows
from fsops.performance.bad_windows import has_passed, has_wild_labels
from fsops.performance.result import Performance
from fsops.performance.scores import FEWEST_ROWS
from fsops.performance.unnamed_faults import UnnamedFault, unnamed_faults
from fsops.pipeline.job import Job
from fsops.windows import Window

BreaksOf = Callable[[Window], list[Break]]

_MOST_EARLIER_WINDOWS = 4


def earlier_windows(
    job: Job, window: Window, mature: Window, past: dict[Window, Performance], faults: Sequence[UnnamedFault]
) -> list[Window]:
    """Those that the run has read anyway, unless they are broken, or hold a fault or a fall that is over."""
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
    unfit |= {each for each in windows if has_wild_labels(due, each, rate)}
    unfit |= {each for fault in faults if not fault.share for each in fault.windows}
    good = [each for each in windows if each not in unfit and not has_passed(due, each, rate)]
    if set(good) - few or not windows:
        return good
    # Broken rows would hide what a lasting fault costs, and go on lowering the estimate after it is mended.
    older = (each for each in reversed(past) if each < windows[0] and each not in unfit and each not in few)
    last_good = next((each for each in older if not has_passed(due, each, rate)), None)
    return [last_good] if last_good and len(job.samples.of(last_good)) else windows


def faults_without_break(
    job: Job, window: Window, past: dict[Window, Performance], breaks: Sequence[Break]
) -> list[UnnamedFault]:
    """Those that earlier windows have shown, whether they go on in this one or have been mended."""
    keys = cache(partial(summarised_windows, job.history, job.monitor, window.end))

    def summary(own: Window) -> Summary | None:
        return read_summary(job.history, job.monitor, own, keys()[own]) if own in keys() else None

    earlier = {each: found for each, found in past.items() if each < window}
    # A lost agreement may be taken for a new season in one window, though it has been a fault in those before.
    broken = {each.feature for each in breaks if each.certain and each.feature and each.sign != "agreement"}
    return unnamed_faults(since_accepted(job, window, earlier), window, summary, broken)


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
