"""The alerting stage: check stored windows, store the verdicts, and deliver what each channel is owed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from fsops.alerts.alert import Alert
from fsops.alerts.checks.schema import column_alerts, column_kinds, status_alerts
from fsops.alerts.detection import with_schema
from fsops.alerts.digest import Digest, build_digest
from fsops.errors import FsopsError, UnavailableError
from fsops.history.alerts import Verdict, checked_windows, last_columns, read_alerts, write_verdict
from fsops.history.deliveries import owed
from fsops.history.scores import read_windows, stored_stages
from fsops.history.selections import selection_in_use
from fsops.pipeline.job import Job
from fsops.pipeline.judge import judge_window
from fsops.pipeline.publish import review_link
from fsops.windows import Length, Window

__all__ = ["Alert", "Digest", "alert"]

Sender = Callable[[Digest], object]


def alert(
    job: Job, as_of: datetime, *, backfill: bool = False, send: Sequence[Sender] = (), review_url: str | None = None
) -> list[Alert]:
    """The alerts for the window scored at `as_of`, lasting ones included, the most urgent first.

    Under a label delay, those that need labels are for the newest mature window. What is new goes, as one digest, to
    the monitor's webhook and to each of `send`. A sender is known by its position, and fails by raising.
    """
    windows = job.monitor.windows
    senders = {} if backfill else _senders(job, send)
    targets: list[tuple[Window, tuple[bool, ...]]]
    if Length.parse(windows.label_delay).typical:
        targets = [(windows.current(as_of), (False,)), (windows.mature(as_of), (True,))]
    else:
        targets = [(windows.current(as_of), (False, True))]
    found = [alert for window, made in targets for alert in _Checks(job, as_of, made).run(window, list(senders))]
    if senders:
        _deliver(job, windows.current(as_of), senders, review_url)
    return sorted(found, key=lambda alert: alert.urgency)


class _Checks:
    """The checks that need labels, the others, or both."""

    def __init__(self, job: Job, as_of: datetime, needs_labels: tuple[bool, ...]) -> None:
        self._job, self._as_of, self._needs_labels = job, as_of, needs_labels

    def run(self, window: Window, channels: list[str]) -> list[Alert]:
        db, monitor = self._job.history, self._job.monitor
        stored = list(stored_stages(db, monitor, until=window.end))[-monitor.windows.lookback :]
        if window not in stored:
            return []
        done = checked_windows(db, monitor, needs_labels=self._needs_labels[0])
        verdict = self._verdict(window)
        if False in self._needs_labels:
            verdict = self._with_schema(verdict, is_replay=any(later > window for later in done))
        last = max((earlier for earlier in done if earlier < window), default=None)
        # A step shows in one comparison only, so windows that were skipped since the last run are checked now.
        # A monitor's first run looks back only to learn when its alerts began.
        if last or verdict.alerts:
            for skipped in (earlier for earlier in stored[:-1] if not last or earlier > last):
                write_verdict(db, monitor, self._verdict(skipped), channels if last else [], replace=False)
        return write_verdict(db, monitor, verdict, channels)

    def _verdict(self, window: Window) -> Verdict:
        rate = self._job.monitor.alerts.false_alarm_rate * len(self._needs_labels) / 2
        found = judge_window(self._job, window, rate, labels=True in self._needs_labels)
        made = [alert for alert in found if alert.needs_labels in self._needs_labels]
        return Verdict(window, self._needs_labels, self._marked(made))

    def _with_schema(self, verdict: Verdict, *, is_replay: bool) -> Verdict:
        db, monitor, window = self._job.history, self._job.monitor, verdict.window
        since = monitor.windows.calendar.before(window).start
        recent = [part.scores for part in read_windows(db, monitor, self._as_of, since=since, until=window.end)]
        # Unreadable values in the reference alone were an earlier window's alert.
        changes = status_alerts(recent[-1].query("unreadable_rows > 0 or status != 'type_changed'"))
        if is_replay:  # the source has today's columns, so what was found at the time stands
            now = last_columns(db, monitor, window.end)
            changes += [
                alert for alert in read_alerts(db, monitor, self._as_of, since=window.start) if alert.kind == "schema"
            ]
        else:
            now = column_kinds(recent[-1])
            changes += column_alerts(last_columns(db, monitor, window.start) or column_kinds(recent[0]), now)
        found = with_schema(list(verdict.alerts), self._marked(changes), monitor.alerts)
        return replace(verdict, alerts=found, columns=now)

    def _marked(self, alerts: list[Alert]) -> list[Alert]:
        db, monitor = self._job.history, self._job.monitor
        if not (alerts and (in_use := selection_in_use(db, monitor, monitor.windows.mature(self._as_of)))):
            return alerts
        return [replace(alert, selected=alert.feature in in_use.features) for alert in alerts]


def _senders(job: Job, send: Sequence[Sender]) -> dict[str, Sender]:
    senders = {f"notifier {number}": sender for number, sender in enumerate(send, 1)}
    if url := job.monitor.alerts.webhook:
        from fsops.outputs.webhook import post_digest

        senders["webhook"] = partial(post_digest, url, job.monitor.alerts.webhook_headers)
    return senders


def _deliver(job: Job, window: Window, senders: dict[str, Sender], review_url: str | None) -> None:
    """A channel that fails holds back no other."""
    monitor, failures = job.monitor, []
    review_url = review_url or review_link(job, window)
    for channel, sender in senders.items():
        try:
            with owed(job.history, monitor, channel, window) as alerts:
                if alerts:
                    sender(build_digest(monitor.name, window, monitor.windows.zone, alerts, review_url))
        except Exception as error:  # a notifier may raise anything
            cause = str(error) if isinstance(error, FsopsError) else f"{type(error).__name__}: {error}"
            failures.append(f"Alerts were not delivered to {channel}: {cause.rstrip('.')}.")
    if failures:
        raise UnavailableError(" ".join([*failures, "They are stored, and the next try or run sends them."]))
