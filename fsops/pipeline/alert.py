"""The alerting stage: check stored windows, store what was found, and deliver what each channel is due."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, partial

from fsops.alerts.alert import Alert
from fsops.alerts.description import as_it_was
from fsops.alerts.incident import Incident
from fsops.alerts.incident_life import advance, track_alerts
from fsops.alerts.outbox import Outcome, deliveries_after
from fsops.history.alerts import (
    CheckGroups,
    checked_until,
    checked_windows,
    earlier_breaks,
    has_later_check,
    later_expected_falls,
    previous_alerts,
    window_alerts,
    with_alerts,
    write_alerts,
)
from fsops.history.deliveries import read_deliveries, write_deliveries
from fsops.history.incidents import (
    accepted_incidents,
    held_since,
    is_open,
    named_incidents,
    read_incidents,
    with_snooze,
    write_incidents,
)
from fsops.history.scores import stored_windows
from fsops.pipeline.costs import correct_incidents
from fsops.pipeline.deliver import Sender, channels_of, deliver
from fsops.pipeline.job import Job
from fsops.pipeline.verdict import Examiner, recalled_verdict
from fsops.windows import Length, Window


def alert(
    job: Job, as_of: datetime, *, backfill: bool = False, send: Sequence[Sender] = (), review_url: str | None = None
) -> list[Alert]:
    """The alerts for the window scored at `as_of`, lasting ones included, the most urgent first.

    Under a label delay, those that need labels are for the newest mature window. What has happened to incidents
    goes, as one digest, to the monitor's webhook and to each of `send`. A sender is known by its position, and fails
    by raising.
    """
    windows = job.monitor.windows
    senders = channels_of(job, send)
    targets: list[tuple[Window, CheckGroups]] = [(windows.current(as_of), (False, True))]
    if Length.parse(windows.label_delay).typical:
        targets = [(windows.current(as_of), (False,)), (windows.mature(as_of), (True,))]
    found = [
        alert for last, groups in targets for alert in _Checks(job, as_of, last, groups).run(list(senders), backfill)
    ]
    if len(targets) > 1:
        correct_incidents(job, as_of)
    if not backfill:
        deliver(
            job, as_of, senders, [each for each in found if not each.reason and each.state != "lasting"], review_url
        )
    return sorted(found, key=lambda alert: alert.urgency)


def open_incidents(job: Job, as_of: datetime) -> list[Incident]:
    """Those that are open at `as_of`, as they were then, and that nobody has accepted. The costliest come first."""
    db, name, windows = job.history, job.monitor.name, job.monitor.windows
    found, labelled_until = [], windows.calendar.shift(as_of, Length.parse(windows.label_delay), -1)
    recall = cache(partial(recalled_verdict, job))
    for needs_labels, window in ((False, windows.current(as_of)), (True, windows.mature(as_of))):
        # Shorter windows, from before an edit of the settings, may have been judged since this one ended.
        delays = [windows.data_delay, *[windows.label_delay] * needs_labels]
        known_until = min(windows.calendar.shift(as_of, Length.parse(delay), -1) for delay in delays)
        holding = read_incidents(db, name, held_since(name, window, needs_labels)).values()
        for each in with_alerts(db, name, (with_snooze(each, as_of) for each in holding), known_until):
            # A rerun may have found this window mended, while later ones still hold the incident.
            holds = any(alert.reason and alert.window.end >= window.end for alert in each.alerts)
            # A fall may have joined it once this window's labels came.
            known = [alert for alert in each.alerts if not alert.needs_labels or alert.window.end <= labelled_until]
            if holds or each.until <= window.end:
                found.append(as_it_was(replace(each, alerts=known), recall, labelled_until, windows.zone))
    return sorted(found, key=lambda incident: incident.urgency)


class _Checks:
    """The checks that need labels, the others, or both, on the windows up to a last one."""

    def __init__(self, job: Job, as_of: datetime, last: Window, groups: CheckGroups) -> None:
        self._job, self._last, self._groups = job, last, groups
        stored = stored_windows(job.history, job.monitor, until=last.end)
        self._stored = {own: known for own, known in stored.items() if True not in groups or known.stage != "early"}
        self._checked = checked_windows(job.history, job.monitor, needs_labels=groups[0])
        references = {own: known.reference for own, known in self._stored.items()}
        self._examiner = Examiner(job, as_of, last, groups, references)

    def run(self, channels: list[str], backfill: bool) -> list[Alert]:
        """Earlier windows come first, since an alert's state follows from the window before."""
        last, monitor = self._last, self._job.monitor
        until = checked_until(self._job.history, monitor, needs_labels=self._groups[0], by=last.start)
        # A monitor's first run looks back only to learn when its alerts began, and which windows were broken.
        looks_back = not until and last in self._stored and self._examiner.finds_anything(last)
        lookback = monitor.windows.calendar.ending_with(last, max(monitor.windows.lookback, monitor.alerts.memory) + 1)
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
                self._check(window, channels_for(window), only_news=True)
            elif looks_back and window in lookback:
                self._check(window, [], only_news=True, is_background=True)
        return self._check(last, channels_for(last), only_news=backfill) if last in self._stored else []

    def _is_revised(self, window: Window) -> bool:
        return self._stored[window].revision > self._checked.get(window, 0)

    def _check(
        self, window: Window, channels: list[str], *, only_news: bool, is_background: bool = False
    ) -> list[Alert]:
        """With `only_news`, an alert that an earlier check of this window found is not queued now."""
        monitor, groups = self._job.monitor, self._groups
        verdict = self._examiner.verdict(window, is_background=is_background)
        with self._job.history.write(monitor.name) as connection:
            before = window_alerts(connection, monitor, window, groups)
            if is_background and before:  # another run has checked it meanwhile
                return []
            accepted, now = set(accepted_incidents(connection, monitor.name)), []
            if verdict.alerts:
                previous = earlier_breaks(connection, monitor, window, verdict.broken_since)
                previous += previous_alerts(connection, monitor, window)
                previous += [] if False in groups else later_expected_falls(connection, monitor, window)
                beside = [] if False in groups else window_alerts(connection, monitor, window, (False,))
                now = track_alerts(monitor.name, verdict, previous, before, beside, accepted)
            verdict, revision = replace(verdict, alerts=[each.alert for each in now]), self._stored[window].revision
            write_alerts(
                connection,
                monitor,
                window,
                groups,
                now,
                revision=revision,
                columns=verdict.columns,
                rhythms=verdict.rhythms,
            )

            known = read_incidents(connection, monitor.name, is_open(monitor.name))
            known |= named_incidents(connection, monitor.name, {each.alert.incident for each in (*now, *before)})
            is_newest = not has_later_check(connection, monitor, window, groups)
            changed = advance(known, verdict, monitor.windows.zone, is_newest=is_newest)
            write_incidents(connection, monitor.name, changed)

            if now or before or changed:
                outcome = Outcome(verdict, now, before, known, changed, accepted)
                old = read_deliveries(connection, monitor, outcome.since)
                write_deliveries(
                    connection, monitor, old, *deliveries_after(outcome, old, channels, only_news=only_news)
                )
        return verdict.alerts
