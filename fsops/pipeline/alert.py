"""The alerting stage: check stored windows, store what was found, and deliver what each channel is due."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from fsops.alerts import life
from fsops.alerts.alert import Alert
from fsops.alerts.schema import with_schema
from fsops.alerts.window import WindowChecker
from fsops.data.schema import ColumnKinds
from fsops.history.alerts import (
    CheckGroups,
    checked_until,
    checked_windows,
    previous_alerts,
    window_alerts,
    write_alerts,
)
from fsops.history.counts import read_counts, segment_columns
from fsops.history.deliveries import read_deliveries, write_deliveries
from fsops.history.scores import stored_windows
from fsops.history.selections import selection_in_use
from fsops.pipeline.columns import column_changes
from fsops.pipeline.deliver import Sender, channels_of, deliver
from fsops.pipeline.job import Job
from fsops.windows import Length, Window

# A window's alerts, and its columns if the schema was checked.
_Verdict = tuple[list[Alert], ColumnKinds | None]


def alert(
    job: Job, as_of: datetime, *, backfill: bool = False, send: Sequence[Sender] = (), review_url: str | None = None
) -> list[Alert]:
    """The alerts for the window scored at `as_of`, lasting ones included, the most urgent first.

    Under a label delay, those that need labels are for the newest mature window. What is new goes, as one digest, to
    the monitor's webhook and to each of `send`. A sender is known by its position, and fails by raising.
    """
    windows = job.monitor.windows
    senders = channels_of(job, send)
    targets: list[tuple[Window, CheckGroups]] = [(windows.current(as_of), (False, True))]
    if Length.parse(windows.label_delay).typical:
        targets = [(windows.current(as_of), (False,)), (windows.mature(as_of), (True,))]
    found = [
        alert for last, groups in targets for alert in _Checks(job, as_of, last, groups).run(list(senders), backfill)
    ]
    if not backfill:
        deliver(job, windows.current(as_of), senders, review_url)
    return sorted(found, key=lambda alert: alert.urgency)


class _Checks:
    """The checks that need labels, the others, or both, on the windows up to a last one."""

    def __init__(self, job: Job, as_of: datetime, last: Window, groups: CheckGroups) -> None:
        self._job, self._as_of, self._last, self._groups = job, as_of, last, groups
        stored = stored_windows(job.history, job.monitor, until=last.end)
        self._stored = {own: known for own, known in stored.items() if True not in groups or known.stage != "early"}
        self._checked = checked_windows(job.history, job.monitor, needs_labels=groups[0])

    def run(self, channels: list[str], backfill: bool) -> list[Alert]:
        """Earlier windows come first, since an alert's state follows from the window before."""
        last, monitor = self._last, self._job.monitor
        until = checked_until(self._job.history, monitor, needs_labels=self._groups[0], by=last.start)
        verdict = self._verdict(last) if last in self._stored else None
        # A monitor's first run looks back only to learn when its alerts began.
        lookback = monitor.windows.lookback_of(last) if verdict and verdict[0] else []
        newest = checked_until(self._job.history, monitor, needs_labels=self._groups[0]) or last.end
        watched = monitor.windows.lookback_of(monitor.windows.calendar.last_complete(newest))

        def channels_for(window: Window) -> list[str]:
            """A backfill queues only what the next run would have found itself: faults in recent late rows."""
            return channels if not backfill or (self._is_revised(window) and window in watched) else []

        revised: Window | None = None
        for window in (window for window in self._stored if window < last):
            if self._is_revised(window):
                revised = window
            was_skipped = until is not None and window.end > until
            follows_revised = revised and window in self._checked and revised in monitor.windows.lookback_of(window)
            if was_skipped or window == revised or follows_revised:
                self._store(window, self._verdict(window), channels_for(window), only_news=True)
            elif not until and window in lookback:
                self._store(window, self._verdict(window), [], only_news=True)
        return self._store(last, verdict, channels_for(last), only_news=backfill) if verdict else []

    def _is_revised(self, window: Window) -> bool:
        return self._stored[window].revision > self._checked.get(window, 0)

    def _verdict(self, window: Window) -> _Verdict:
        db, monitor, groups = self._job.history, self._job.monitor, self._groups
        references = {own: known.reference for own, known in self._stored.items()}
        checker = WindowChecker(monitor, window, references, partial(read_counts, db, monitor))
        now, before = (
            segment_columns(db, monitor, own) if monitor.segments else {} for own in (window, checker.predecessor)
        )
        # A segment has gone only if its column still divides the rows.
        segments = now | {name: column for name, column in before.items() if column in now.values()}
        rate = monitor.alerts.false_alarm_rate * len(groups) / 2
        found = [
            alert for alert in checker.alerts(rate, segments, labels=True in groups) if alert.needs_labels in groups
        ]
        columns = None
        if False in groups:
            changed, columns = column_changes(self._job, self._as_of, window, {*before.values()} - {*now.values()})
            found = with_schema(found, changed, monitor.alerts)
        if found and (in_use := selection_in_use(db, monitor, monitor.windows.mature(self._as_of))):
            found = [replace(alert, selected=alert.feature in in_use.features) for alert in found]
        return found, columns

    def _store(self, window: Window, verdict: _Verdict, channels: list[str], *, only_news: bool) -> list[Alert]:
        """With `only_news`, an alert that an earlier check of this window found is not queued now."""
        monitor, (found, columns) = self._job.monitor, verdict
        with self._job.history.write(monitor.name) as connection:
            before = window_alerts(connection, monitor, window, self._groups)
            previous = previous_alerts(connection, monitor, window) if found else []
            now = [life.track(alert, window, previous) for alert in found]
            revision = self._stored[window].revision
            write_alerts(connection, monitor, window, self._groups, now, revision=revision, columns=columns)
            if now or before:
                old = read_deliveries(connection, monitor, min([window.start, *(tracked.since for tracked in now)]))
                kept = life.revise_deliveries(old, window, now, before)
                new = life.due_deliveries(kept, window, life.news(now, before) if only_news else now, channels)
                write_deliveries(connection, monitor, old, kept, new)
        return [tracked.alert for tracked in now]
