"""Sends each channel what it is due. No transaction is open while a channel is waited for."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from fsops.alerts.digest import Digest, build_digest
from fsops.errors import FsopsError, UnavailableError
from fsops.history.deliveries import begin_digest, end_digest, has_pending
from fsops.pipeline.job import Job
from fsops.pipeline.links import review_link
from fsops.windows import Window

Sender = Callable[[Digest], object]


def channels_of(job: Job, send: Sequence[Sender]) -> dict[str, Sender]:
    senders = {f"notifier {number}": sender for number, sender in enumerate(send, 1)}
    if url := job.monitor.alerts.webhook:
        from fsops.outputs.webhook import post_digest

        senders["webhook"] = partial(post_digest, url, job.monitor.alerts.webhook_headers)
    return senders


def deliver(job: Job, window: Window, senders: Mapping[str, Sender], review_url: str | None) -> None:
    """A channel that fails holds back no other."""
    db, monitor, failures = job.history, job.monitor, []
    for channel, sender in senders.items():
        if has_pending(db, monitor, channel):
            with db.exclusive(monitor.name, f"send to {channel}"):
                if cause := _send_pending(job, window, channel, sender, review_url or review_link(job, window)):
                    failures.append(f"Alerts were not delivered to {channel}: {cause.rstrip('.')}.")
    if failures:
        raise UnavailableError(" ".join([*failures, "They are stored, and the next try or run sends them."]))


def _send_pending(job: Job, window: Window, channel: str, sender: Sender, review_url: str | None) -> str | None:
    """Why the channel failed, if it did."""
    db, monitor = job.history, job.monitor
    while begun := begin_digest(db, monitor, channel, window):
        digest_id, alerts = begun
        try:
            sender(build_digest(monitor.name, window, monitor.windows.zone, alerts, review_url, digest_id))
        except Exception as error:  # a notifier may raise anything
            end_digest(db, monitor, channel, digest_id, is_sent=False)
            return str(error) if isinstance(error, FsopsError) else f"{type(error).__name__}: {error}"
        end_digest(db, monitor, channel, digest_id, is_sent=True)
    return None
