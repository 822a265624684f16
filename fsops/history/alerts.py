"""Alerts: keyed writes and as-of reads."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from fsops.alerts.alert import CREEP, WORSE, Alert
from fsops.alerts.checks.schema import ColumnKinds
from fsops.data.columns import MAX_NAME_LENGTH
from fsops.history import deliveries
from fsops.history.database import Database
from fsops.history.tables import MAX_SEGMENT_LENGTH, key_values, metadata, of_monitor, of_window, window_key, windows
from fsops.history.types import Instant, Name, Prose
from fsops.monitor import Monitor
from fsops.windows import Window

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

# Tells a window without alerts from one not yet checked. Checks that need labels may come later than the others.
checks = sa.Table(
    "fsops_alert_checks",
    metadata,
    *window_key(),
    sa.Column("needs_labels", sa.Boolean, primary_key=True),
    # As the run saw them, in JSON. The window's scores cannot tell, as they may be counted again under a later schema.
    sa.Column("column_kinds", Prose),
)


@dataclass(frozen=True)
class Verdict:
    """What the checks of one window found."""

    window: Window
    needs_labels: tuple[bool, ...]  # which checks were made: those that need labels, the others, or both
    alerts: Sequence[Alert]
    columns: ColumnKinds | None = None


def write_verdict(
    db: Database, monitor: Monitor, verdict: Verdict, channels: Sequence[str], *, replace: bool = True
) -> list[Alert]:
    """Replace the window's alerts, and queue for each channel those that it has not had, in one transaction.

    Returns the alerts, each with its state against the window before. Without `replace`, a window that another run
    has checked meanwhile is left as it is.
    """
    window, key = verdict.window, key_values(monitor, verdict.window)
    with db.write(monitor.name) as connection:
        checked = checks.select().where(of_monitor(checks, monitor), of_window(checks, window))
        if not replace and connection.scalar(checked.where(checks.c.needs_labels.in_(verdict.needs_labels))):
            return []
        previous = _previous(connection, monitor, window)
        rows = [key | _row(alert, window, previous.get(alert.key)) for alert in verdict.alerts]
        for table in (alerts, checks):
            made = table.c.needs_labels.in_(verdict.needs_labels)
            connection.execute(table.delete().where(of_monitor(table, monitor), of_window(table, window), made))
        kinds = verdict.columns and json.dumps(verdict.columns)
        done = [{"needs_labels": labels, "column_kinds": None if labels else kinds} for labels in verdict.needs_labels]
        connection.execute(checks.insert(), [key | row for row in done])
        if not rows:
            return []
        connection.execute(alerts.insert(), rows)
        stored = [(_alert(row), row["since"]) for row in rows]
        for channel in channels:
            deliveries.queue(connection, monitor, window, channel, stored)
    return [alert for alert, _ in stored]


def _previous(connection: sa.Connection, monitor: Monitor, window: Window) -> dict[str, sa.Row[Any]]:
    """The alerts of the last window before this one that had rows. Creep may also resume after a longer break."""
    oldest = monitor.windows.calendar.ending_with(window, monitor.alerts.memory + 1)[0]
    query = alerts.select().where(of_monitor(alerts, monitor), alerts.c.window_end.between(oldest.start, window.start))
    scored = of_monitor(windows, monitor) & (windows.c.window_end <= window.start)
    last = sa.select(sa.func.max(windows.c.window_end)).where(scored).scalar_subquery()
    query = query.where((alerts.c.window_end == last) | alerts.c.check_name.endswith(CREEP, autoescape=True))
    return {row.alert_key: row for row in connection.execute(query.order_by(alerts.c.window_end))}


def _row(alert: Alert, window: Window, previous: sa.Row[Any] | None) -> dict[str, Any]:
    lasting = previous is not None and alert.severity < WORSE * previous.announced_severity
    return {
        **{name: getattr(alert, name) for name in ("segment", "feature", "kind", "message", "severity", "selected")},
        "alert_key": alert.key,
        "check_name": alert.check,
        "needs_labels": alert.needs_labels,
        "state": "lasting" if lasting else "worse" if previous else "new",
        "since": previous.since if previous else window.start,
        "announced_severity": previous.announced_severity if previous and lasting else alert.severity,
    }


def _alert(row: Mapping[Any, Any]) -> Alert:
    values = {**row, "check": row["check_name"]}
    values |= {bound: row[bound].isoformat() for bound in ("window_start", "window_end")}
    return Alert(**{field.name: values[field.name] for field in fields(Alert)})


def read_alerts(db: Database, monitor: Monitor, as_of: datetime, *, since: datetime | None = None) -> list[Alert]:
    """The alerts that could be known at `as_of`, oldest window first, then worst first.

    `since` keeps the windows that end after it.
    """
    current, mature = monitor.windows.current(as_of), monitor.windows.mature(as_of)
    query = sa.select(alerts).where(of_monitor(alerts, monitor), alerts.c.window_end <= current.end)
    query = query.where(~alerts.c.needs_labels | (alerts.c.window_end <= mature.end))
    rows = db.fetch(query.where(alerts.c.window_end > since) if since else query)
    return sorted((_alert(row._mapping) for row in rows), key=lambda alert: (alert.window_end, alert.urgency))


def checked_windows(db: Database, monitor: Monitor, *, needs_labels: bool = False) -> set[Window]:
    """Those that have had the checks that need no labels, or else those that do."""
    query = sa.select(checks.c.window_start, checks.c.window_end).where(of_monitor(checks, monitor))
    return {
        Window(row.window_start, row.window_end) for row in db.fetch(query.where(checks.c.needs_labels == needs_labels))
    }


def last_columns(db: Database, monitor: Monitor, until: datetime) -> ColumnKinds | None:
    """As seen by the run for the newest window that ends by `until`."""
    query = sa.select(checks.c.column_kinds).where(of_monitor(checks, monitor), checks.c.window_end <= until)
    query = query.where(checks.c.column_kinds.is_not(None)).order_by(checks.c.window_end.desc()).limit(1)
    return next((json.loads(kinds) for (kinds,) in db.fetch(query)), None)
