"""The outbox: what each channel is due and what it has had, under any of the monitor's settings."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from fsops.alerts.alert import Alert
from fsops.alerts.digest import digest_id
from fsops.alerts.life import Delivery
from fsops.history.database import Database
from fsops.history.incidents import incidents
from fsops.history.tables import key_values, metadata, of_window, window_key, window_of
from fsops.history.types import Instant, Name, Prose
from fsops.monitor import Monitor
from fsops.windows import Window

deliveries = sa.Table(
    "fsops_deliveries",
    metadata,
    *window_key(),
    sa.Column("channel", Name(32), primary_key=True),
    sa.Column("alert_key", Name(16), primary_key=True),
    sa.Column("since", Instant, nullable=False),
    sa.Column("severity", sa.Double, nullable=False),
    sa.Column("alert", Prose, nullable=False),  # JSON
    sa.Column("sent_at", Instant),  # null while it is pending
    sa.Column("withdrawn", sa.Boolean, nullable=False, server_default=sa.false()),
    # The id of the digest that carried it. Without `sent_at`, a run was killed while sending that digest.
    sa.Column("digest_id", Name(16)),
    sa.Column("incident", Name(16), nullable=False, server_default=""),
)


def read_deliveries(connection: sa.Connection, monitor: Monitor, since: datetime) -> list[Delivery]:
    """Those of the windows that end at `since` or later."""
    query = deliveries.select().where(deliveries.c.monitor == monitor.name, deliveries.c.window_end >= since)
    return list(map(_delivery, connection.execute(query)))


def _delivery(row: sa.Row[Any]) -> Delivery:
    alert = Alert(**json.loads(row.alert))
    return Delivery(row.channel, window_of(row), alert, row.since, row.sent_at is not None, row.withdrawn)


def write_deliveries(
    connection: sa.Connection,
    monitor: Monitor,
    old: Sequence[Delivery],
    kept: Sequence[Delivery],
    new: Sequence[Delivery],
) -> None:
    """Of the `old` ones, update those that are `kept` and delete the rest. A `new` one replaces any in its place."""
    places = {_place(delivery) for delivery in kept}
    for delivery in [*(delivery for delivery in old if _place(delivery) not in places), *new]:
        connection.execute(deliveries.delete().where(_is(monitor, delivery)))
    for delivery in set(kept) - set(old):
        connection.execute(deliveries.update().where(_is(monitor, delivery)).values(_values(delivery)))
    if new:
        connection.execute(deliveries.insert(), [key_values(monitor, each.window) | _values(each) for each in new])


def _place(delivery: Delivery) -> tuple[str, Window, str]:
    return delivery.channel, delivery.window, delivery.alert.key


def _is(monitor: Monitor, delivery: Delivery) -> sa.ColumnElement[bool]:
    own = (deliveries.c.monitor == monitor.name) & (deliveries.c.channel == delivery.channel)
    return own & of_window(deliveries, delivery.window) & (deliveries.c.alert_key == delivery.alert.key)


def _values(delivery: Delivery) -> dict[str, Any]:
    return {
        "channel": delivery.channel,
        "alert_key": delivery.alert.key,
        "since": delivery.since,
        "severity": delivery.alert.severity,
        "alert": json.dumps(asdict(delivery.alert)),
        "withdrawn": delivery.is_withdrawn,
        "incident": delivery.alert.incident,
    }


def _pending(monitor: Monitor, channel: str) -> sa.ColumnElement[bool]:
    return (deliveries.c.monitor == monitor.name) & (deliveries.c.channel == channel) & deliveries.c.sent_at.is_(None)


def _due(monitor: Monitor, channel: str, as_of: datetime) -> sa.ColumnElement[bool]:
    """What concerns a snoozed incident waits."""
    snoozed = sa.select(incidents.c.id).where(incidents.c.monitor == monitor.name, incidents.c.snoozed_until > as_of)
    is_known = deliveries.c.window_end <= monitor.windows.current(as_of).end
    return _pending(monitor, channel) & is_known & deliveries.c.incident.not_in(snoozed)


def has_due(db: Database, monitor: Monitor, channel: str, as_of: datetime) -> bool:
    return bool(db.fetch(sa.select(deliveries.c.alert_key).where(_due(monitor, channel, as_of)).limit(1)))


def has_sent(db: Database, monitor: Monitor, channel: str, window: Window) -> bool:
    own = (deliveries.c.monitor == monitor.name) & (deliveries.c.channel == channel) & of_window(deliveries, window)
    return bool(db.fetch(sa.select(deliveries.c.alert_key).where(own, deliveries.c.sent_at.is_not(None)).limit(1)))


def announced_incidents(db: Database, monitor: Monitor, channel: str, ids: Collection[str]) -> set[str]:
    """Of these, the ones that the channel has been sent something of."""
    own = (deliveries.c.monitor == monitor.name) & (deliveries.c.channel == channel) & deliveries.c.sent_at.is_not(None)
    query = sa.select(deliveries.c.incident).where(own, deliveries.c.incident.in_(sorted(ids))).distinct()
    return {incident for (incident,) in db.fetch(query)}


def drop_pending(connection: sa.Connection, name: str, incident: str) -> None:
    own = (deliveries.c.monitor == name) & (deliveries.c.incident == incident)
    connection.execute(deliveries.delete().where(own, deliveries.c.sent_at.is_(None)))


def begin_digest(db: Database, monitor: Monitor, channel: str, as_of: datetime) -> tuple[str, list[Alert]] | None:
    """The id and the alerts of the next digest to send: one that a killed run left, or else all that is pending."""
    pending = _due(monitor, channel, as_of)
    with db.write(monitor.name) as connection:
        rows = connection.execute(deliveries.select().where(pending)).all()
        if not rows:
            return None
        if interrupted := max(row.digest_id or "" for row in rows):
            return interrupted, [_delivery(row).alert for row in rows if row.digest_id == interrupted]
        alerts = [_delivery(row).alert for row in rows]
        connection.execute(
            deliveries.update().where(pending).values(digest_id=(new := digest_id(monitor.name, alerts)))
        )
        return new, alerts


def end_digest(db: Database, monitor: Monitor, channel: str, digest: str, *, is_sent: bool) -> None:
    """One that failed is dissolved, so that its alerts join whatever is pending at the next try."""
    outcome = {"sent_at": datetime.now(UTC)} if is_sent else {"digest_id": None}
    with db.write(monitor.name) as connection:
        carried = _pending(monitor, channel) & (deliveries.c.digest_id == digest)
        connection.execute(deliveries.update().where(carried).values(outcome))
