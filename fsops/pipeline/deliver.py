"""Sends each channel what it is due. No transaction is open while a channel is waited for."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial

from fsops.alerts.alert import Alert
from fsops.alerts.digest import Digest, build_digest
from fsops.errors import FsopsError, UnavailableError
from fsops.history.alerts import with_alerts
from fsops.history.deliveries import announced_incidents, begin_digest, end_digest, has_due, has_sent
from fsops.history.incidents import is_open, named_incidents, read_incidents
from fsops.pipeline.job import Job
from fsops.pipeline.links import report_link

Sender = Callable[[Digest], object]


def channels_of(job: Job, send: Sequence[Sender]) -> dict[str, Sender]:
    senders = {f"notifier {number}": sender for number, sender in enumerate(send, 1)}
    if url := job.monitor.alerts.webhook:
        from fsops.outputs.webhook import post_digest

        senders["webhook"] = partial(post_digest, url, job.monitor.alerts.webhook_headers)
    return senders


def deliver(
    job: Job, as_of: datetime, senders: Mapping[str, Sender], others: Sequence[Alert], review_url: str | None
) -> None:
    """A channel that fails holds back no other. `others` are the findings that a digest only counts."""
    db, monitor, failures = job.history, job.monitor, []
    for channel, sender in senders.items():
        if has_due(db, monitor, channel, as_of):
            url = review_url or report_link(job, monitor.windows.current(as_of))
            with db.exclusive(monitor.name, f"send to {channel}"):
                if cause := _send_due(job, as_of, channel, sender, others, url):
                    failures.append(f"Alerts were not delivered to {channel}: {cause.rstrip('.')}.")
    if failures:
        raise UnavailableError(" ".join([*failures, "They are stored, and the next try or run sends them."]))


def _send_due(
    job: Job, as_of: datetime, channel: str, sender: Sender, others: Sequence[Alert], review_url: str | None
) -> str | None:
    """Why the channel failed, if it did."""
    db, monitor = job.history, job.monitor
    window, zone = monitor.windows.current(as_of), monitor.windows.zone
    others = () if has_sent(db, monitor, channel, window) else others
    while begun := begin_digest(db, monitor, channel, as_of):
        digest_id, alerts = begun
        ids = {alert.incident for alert in alerts}
        incidents = with_alerts(db, monitor.name, named_incidents(db, monitor.name, ids).values())
        ended = read_incidents(db, monitor.name, ~is_open(monitor.name)).values()
        alike = (other for other in ended if any(each.repeats(other) for each in incidents))
        digest = build_digest(
            monitor.name,
            window,
            zone,
            alerts,
            incidents,
            announced=announced_incidents(db, monitor, channel, ids),
            earlier=with_alerts(db, monitor.name, alike),
            others=others,
            review_url=review_url,
            known_id=digest_id,
        )
        try:
            sender(digest)
        except Exception as error:  # a notifier may raise anything
            end_digest(db, monitor, channel, digest_id, is_sent=False)
            return str(error) if isinstance(error, FsopsError) else f"{type(error).__name__}: {error}"
        end_digest(db, monitor, channel, digest_id, is_sent=True)
        others = ()
    return None
