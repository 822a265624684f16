"""Alerts: keyed writes and as-of reads."""

from collections.abc import Mapping
from dataclasses import fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from fsops.history.database import Database
from fsops.history.tables import MAX_SEGMENT_LENGTH, metadata, of_monitor, window_key
from fsops.history.types import Instant, Name, Prose
from fsops.monitor import Monitor
from fsops.scoring.alert import Alert
from fsops.scoring.columns import MAX_NAME_LENGTH

# Each column's kind, by name. A column that is not scored has None.
ColumnKinds = Mapping[str, str | None]

# For dashboards: one row for each alert of each window, whether or not it was sent.
alerts = sa.Table(
    "fsops_alerts",
    metadata,
    *window_key(),
    sa.Column("alert_key", Name(16), primary_key=True),
    sa.Column("segment", Name(MAX_SEGMENT_LENGTH), nullable=False),
    sa.Column("feature", Name(MAX_NAME_LENGTH)),
    sa.Column("kind", Name(16), nullable=False),
    sa.Column("check_name", Name(32), nullable=False),
    sa.Column("message", Prose, nullable=False),
    sa.Column("severity", sa.Double, nullable=False),
    sa.Column("state", Name(16), nullable=False),
    sa.Column("selected", sa.Boolean, nullable=False),
    sa.Column("needs_labels", sa.Boolean, nullable=False),
    # The start of the first window in this unbroken run of the alert, and its severity when last new or worse.
    sa.Column("since", Instant, nullable=False),
    sa.Column("announced_severity", sa.Double, nullable=False),
)


def read_alerts(db: Database, monitor: Monitor, as_of: datetime, *, since: datetime | None = None) -> list[Alert]:
    """The alerts that could be known at `as_of`, oldest window first, then worst first.

    `since` keeps the windows that end after it.
    """
    current, mature = monitor.windows.current(as_of), monitor.windows.mature(as_of)
    query = sa.select(alerts).where(of_monitor(alerts, monitor), alerts.c.window_end <= current.end)
    query = query.where(~alerts.c.needs_labels | (alerts.c.window_end <= mature.end))
    rows = db.fetch(query.where(alerts.c.window_end > since) if since else query)
    return sorted(map(_alert, rows), key=lambda alert: (alert.window_end, alert.urgency))


def _alert(row: sa.Row[Any]) -> Alert:
    window = {"window_start": row.window_start.isoformat(), "window_end": row.window_end.isoformat()}
    values = {**row._mapping, **window, "check": row.check_name}
    return Alert(**{field.name: values[field.name] for field in fields(Alert)})
