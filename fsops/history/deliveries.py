"""What each channel is owed and what it has had. An alert is queued with its verdict, and stays until it is sent."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime

import sqlalchemy as sa

from fsops.alerts.alert import WORSE, Alert
from fsops.history.database import Database
from fsops.history.tables import key_values, metadata, of_window, window_key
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
    sa.Column("sent_at", Instant),  # null while it is owed
)


def queue(
    connection: sa.Connection, monitor: Monitor, window: Window, channel: str, alerts: Sequence[tuple[Alert, datetime]]
) -> None:
    """Each alert comes with the start of its unbroken run of windows. One delivery serves a run, until it worsens.

    So an alert that began in a backfill is still sent once, and windows may be checked in any order. What was
    sent or is owed under other settings counts too, since it reaches the same people.
    """
    own = (deliveries.c.monitor == monitor.name) & (deliveries.c.channel == channel)
    touching = (deliveries.c.window_end >= min(since for _, since in alerts)) & (deliveries.c.since <= window.end)
    known = defaultdict(list)
    for row in connection.execute(deliveries.select().where(own, touching)):
        known[row.alert_key].append(row)
    for alert, since in alerts:
        if any(row.window_end >= since and alert.severity < WORSE * row.severity for row in known[alert.key]):
            continue
        if known[alert.key]:  # late rows can worsen a window that was announced already
            same = of_window(deliveries, window) & (deliveries.c.alert_key == alert.key)
            connection.execute(deliveries.delete().where(own, same))
        values = {"channel": channel, "alert_key": alert.key, "since": since, "severity": alert.severity}
        connection.execute(
            deliveries.insert(), key_values(monitor, window) | values | {"alert": json.dumps(asdict(alert))}
        )


@contextmanager
def owed(db: Database, monitor: Monitor, channel: str, until: Window) -> Iterator[list[Alert]]:
    """The alerts that a channel is owed. They count as sent if the block ends without an error.

    The monitor's lock is held throughout: no other run can send them too, and a killed run leaves no claim behind.
    """
    unsent = sa.and_(
        (deliveries.c.monitor == monitor.name),
        deliveries.c.channel == channel,
        deliveries.c.window_end <= until.end,
        deliveries.c.sent_at.is_(None),
    )
    with db.write(monitor.name) as connection:
        yield [Alert(**json.loads(text)) for text in connection.scalars(sa.select(deliveries.c.alert).where(unsent))]
        connection.execute(deliveries.update().where(unsent).values(sent_at=datetime.now(UTC)))
