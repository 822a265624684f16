"""Decides which windows a run counts. It reads only row counts, and nothing past its `as_of`."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from fsops.history.alerts import checked_until
from fsops.history.monitors import Definition, read_definitions
from fsops.history.scores import StoredWindow, stored_windows
from fsops.monitor import Monitor
from fsops.pipeline.job import Job
from fsops.scoring.window import LOW_COVERAGE
from fsops.settings.windows import WindowSettings
from fsops.windows import Window

# The most windows without a run that the next one makes up for.
MAX_SKIPPED = 120
# A row count this many Poisson standard deviations below the fullest window's is hardly chance.
_NOISE_DEVIATIONS = 4


@dataclass(frozen=True)
class Plan:
    current: Window
    mature: Window
    """The newest window whose labels are due. Without a label delay, it is the current one."""
    earlier: list[Window]
    """The other windows to count, newest first."""
    stored: dict[Window, StoredWindow]
    """All that history holds under these settings."""
    before_edit: dict[Window, StoredWindow]
    """What it holds under the other settings that ran last."""

    @property
    def windows(self) -> list[Window]:
        """Newest first, so that each one's reference is still in memory when its turn comes."""
        return sorted({self.current, self.mature, *self.earlier}, reverse=True)


def plan(job: Job, as_of: datetime, *, is_new_source: bool = False) -> Plan:
    monitor, settings = job.monitor, job.monitor.windows
    current, mature = settings.current(as_of), settings.mature(as_of)
    everything = stored_windows(job.history, monitor)
    stored = {window: known for window, known in everything.items() if window <= current}
    remembered = {
        own for last in (current, mature) for own in settings.calendar.ending_with(last, monitor.alerts.memory + 1)
    }

    definitions = read_definitions(job.history, monitor.name)
    other_key = next((each.key for each in definitions if each.key != monitor.settings_key), None)
    before_edit = stored_windows(job.history, monitor, key=other_key) if other_key else {}
    recent = {*settings.lookback_of(current), *settings.lookback_of(mature)}

    wanted = {*recent, *_skipped(job, current, False), *_skipped(job, mature, True)} - stored.keys()
    wanted |= {window for window, known in stored.items() if known.is_outdated}
    # Alerts need the counts of every window that they remember, or a usual move would pass for news.
    wanted |= {window for window in remembered & stored.keys() if not stored[window].has_counts}
    if is_new_source or any(_is_edited(monitor, last) for last in definitions[:1]):
        wanted |= remembered & {*stored, *before_edit}
    wanted |= _matured(job, stored, mature)

    watched = _watched(job, {window: stored[window] for window in remembered & stored.keys()}, recent)
    # A window that was empty is counted in any case. What remains to learn is whether later ones depend on it.
    watched |= {window for window in recent - stored.keys() if window < max(stored, default=window)}
    job.count_rows(watched)
    grown = {window for window in watched - {current} if _has_grown(job, window, stored.get(window))}
    wanted |= grown | set(dependents(settings, stored, grown))
    return Plan(current, mature, sorted(wanted - {current, mature}, reverse=True), everything, before_edit)


def past_repeated_hour(job: Job, as_of: datetime) -> datetime:
    """`as_of`, or an earlier one if its window lies in the second pass of the hour that autumn repeats, and is empty.

    Times without an offset are all read as the first pass, so the run takes the window that holds those rows.
    """
    settings = job.monitor.windows
    window = current = settings.current(as_of)
    while window.start.astimezone(job.monitor.source_zone).fold and not job.row_counts(window)[0]:
        window = settings.calendar.before(window)
    return as_of if window == current else settings.due(window)


def dependents(
    settings: WindowSettings, stored: Mapping[Window, StoredWindow], changed: Iterable[Window]
) -> Iterator[Window]:
    """The stored windows whose reference or ranking draws on one of the changed ones."""
    changed = set(changed)
    for window, known in stored.items() if changed else ():
        if window > min(changed):
            spans = [*settings.references(window), *filter(None, [known.reference])]
            spans += settings.lookback_of(window)[:-1] if known.stage == "ranked" else []
            if any(span.start < other.end and other.start < span.end for span in spans for other in changed):
                yield window


def _is_edited(monitor: Monitor, last: Definition) -> bool:
    return last.key != monitor.settings_key or not set(monitor.segments) <= set(last.settings["segments"])


def _skipped(job: Job, last: Window, needs_labels: bool) -> list[Window]:
    """Those since the newest that was checked for alerts. A step shows in one comparison only, so each is needed."""
    until = checked_until(job.history, job.monitor, needs_labels=needs_labels)
    calendar = job.monitor.windows.calendar
    if until is None or until >= last.start:
        return []
    return calendar.between(max(until, last.start - MAX_SKIPPED * calendar.every.typical), last.start)


def _matured(job: Job, stored: Mapping[Window, StoredWindow], mature: Window) -> set[Window]:
    """Those stored without labels that are now due, unless the source has dropped them altogether."""
    due = {window for window, known in stored.items() if known.stage == "early" and window < mature}
    return {window for window in due if job.time_range and window.end > job.time_range[0]}


def _watched(job: Job, stored: Mapping[Window, StoredWindow], recent: Collection[Window]) -> set[Window]:
    """Of the windows that alerts remember, those worth asking the source about: rows or labels may have come late."""
    fullest = max((known.rows for known in stored.values()), default=0)
    # In a short history no window may be complete yet. And a source that was late once will be again.
    doubts_all = len(stored) < job.monitor.windows.lookback or any(known.revision for known in stored.values())
    doubts_all |= bool(job.monitor.source.path)  # files cost next to nothing to count, unlike a warehouse

    def may_be_incomplete(window: Window, known: StoredWindow) -> bool:
        coverage = (
            known.labelled_rows / known.rows if job.monitor.source.label and known.labelled_rows is not None else 1
        )
        if window not in recent:
            return coverage < LOW_COVERAGE
        return doubts_all or coverage < 1 or known.rows < fullest - _NOISE_DEVIATIONS * math.sqrt(fullest)

    return {window for window, known in stored.items() if job.has_counted(window) or may_be_incomplete(window, known)}


def _has_grown(job: Job, window: Window, known: StoredWindow | None) -> bool:
    rows, labelled = job.row_counts(window)
    if known is None:
        return rows > 0
    return rows > known.rows or (known.labelled_rows is not None and labelled > known.labelled_rows)
