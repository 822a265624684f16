"""Alerts: keyed writes and as-of reads."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from fsops.alerts.alert import CREEP, EXPECTED_FALL, Alert
from fsops.alerts.incident import Incident
from fsops.alerts.life import Tracked
from fsops.data.columns import MAX_NAME_LENGTH
from fsops.data.schema import ColumnKinds
from fsops.history.database import Database
from fsops.history.tables import (
    MAX_SEGMENT_LENGTH,
    key_values,
    metadata,
    of_monitor,
    of_window,
    window_key,
    window_of,
    windows,
)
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
    sa.Column("direction", Prose),
    sa.Column("sign", Name(16), nullable=False, server_default=""),
    sa.Column("cost", sa.Double),
    sa.Column("reason", Name(16), nullable=False, server_default=""),
    sa.Column("incident", Name(16), nullable=False, server_default=""),
    sa.Column("figures", Prose),  # a JSON list
)

# Tells a window without alerts from one not yet checked. Checks that need labels may come later than the others.
checks = sa.Table(
    "fsops_alert_checks",
    metadata,
    *window_key(),
    sa.Column("needs_labels", sa.Boolean, primary_key=True),
    # As the run saw them, in JSON. The window's scores cannot tell, as they may be counted again under a later schema.
    sa.Column("column_kinds", Prose),
    sa.Column("revision", sa.Integer, nullable=False, server_default="0"),  # of the window, when it was checked
    sa.Column("rhythms", Prose),  # a JSON list of the features that broke as the calendar has them do
)


_BOUNDS = ("window_start", "window_end")

# Which checks: those that need labels (True), the others (False), or both.
CheckGroups = tuple[bool, ...]


def write_alerts(
    connection: sa.Connection,
    monitor: Monitor,
    window: Window,
    groups: CheckGroups,
    found: Sequence[Tracked],
    *,
    revision: int,
    columns: ColumnKinds | None,
    rhythms: Collection[str | None] = (),
) -> None:
    """Replace what these checks found in the window."""
    key, kinds = key_values(monitor, window), columns and json.dumps(columns)
    for table in (alerts, checks):
        made = table.c.needs_labels.in_(groups)
        connection.execute(table.delete().where(of_monitor(table, monitor), of_window(table, window), made))
    seen = {"column_kinds": kinds, "rhythms": json.dumps(sorted(rhythms, key=str)) if rhythms else None}
    done = [{"needs_labels": labels} | (dict.fromkeys(seen) if labels else seen) for labels in groups]
    connection.execute(checks.insert(), [key | row | {"revision": revision} for row in done])
    if found:
        connection.execute(alerts.insert(), [key | _row(tracked) for tracked in found])


def _row(tracked: Tracked) -> dict[str, Any]:
    alert = tracked.alert
    named_alike = {name: value for name, value in vars(alert).items() if name in alerts.c and name not in _BOUNDS}
    own = {"since": tracked.since, "announced_severity": tracked.announced_severity}
    return named_alike | own | {"alert_key": alert.key, "check_name": alert.check, "figures": json.dumps(alert.figures)}


def _alert(row: Mapping[Any, Any]) -> Alert:
    values = {**row, "check": row["check_name"], "direction": row["direction"] or ""}
    values["figures"] = json.loads(row["figures"] or "[]")
    values |= {bound: row[bound].isoformat() for bound in _BOUNDS}
    return Alert(**{field.name: values[field.name] for field in fields(Alert)})


def _tracked(connection: sa.Connection, monitor: Monitor, where: sa.ColumnElement[bool]) -> list[Tracked]:
    """Oldest window first. Other settings' alerts count where the present ones have not checked the window."""
    own_check = sa.exists().where(
        of_monitor(checks, monitor),
        checks.c.window_end == alerts.c.window_end,
        checks.c.needs_labels == alerts.c.needs_labels,
    )
    query = alerts.select().where(alerts.c.monitor == monitor.name, where, of_monitor(alerts, monitor) | ~own_check)
    rows = connection.execute(query.order_by(alerts.c.window_end))
    return [Tracked(_alert(row._mapping), row.since, row.announced_severity) for row in rows]


def window_alerts(connection: sa.Connection, monitor: Monitor, window: Window, groups: CheckGroups) -> list[Tracked]:
    return _tracked(connection, monitor, of_window(alerts, window) & alerts.c.needs_labels.in_(groups))


def previous_alerts(connection: sa.Connection, monitor: Monitor, window: Window) -> list[Tracked]:
    """Those of the last window before this one that had rows. Creep may also resume after a longer break.

    A source may drop a window's rows before its labels are due. What needs labels then goes on from the window before.
    """
    oldest = monitor.windows.calendar.ending_with(window, monitor.alerts.memory + 1)[0]
    scored = (windows.c.monitor == monitor.name) & (windows.c.window_end <= window.start)
    last = sa.select(sa.func.max(windows.c.window_end)).where(scored).scalar_subquery()
    labelled = (checks.c.monitor == monitor.name) & (checks.c.window_end <= window.start) & checks.c.needs_labels
    last_labelled = sa.select(sa.func.max(checks.c.window_end)).where(labelled).scalar_subquery()
    may_go_on = (alerts.c.window_end == last) | alerts.c.check_name.endswith(CREEP, autoescape=True)
    may_go_on |= alerts.c.needs_labels & (alerts.c.window_end == last_labelled)
    return _tracked(connection, monitor, alerts.c.window_end.between(oldest.start, window.start) & may_go_on)


def later_expected_falls(connection: sa.Connection, monitor: Monitor, window: Window) -> list[Tracked]:
    """Those of the windows that were checked while this one waited for its labels."""
    last = monitor.windows.current(monitor.windows.labels_due(window))
    is_later = (alerts.c.window_end > window.end) & (alerts.c.window_end <= last.end)
    return _tracked(connection, monitor, is_later & (alerts.c.check_name == EXPECTED_FALL))


def incident_alerts(db: Database, monitor: Monitor, until: datetime, since: datetime | None = None) -> list[Alert]:
    """Those that kept an incident open, in the windows that end by `until` and after `since`."""
    where = (alerts.c.reason != "") & (alerts.c.window_end <= until)
    with db.connect() as connection:
        found = _tracked(connection, monitor, where & (alerts.c.window_end > since) if since else where)
    return [tracked.alert for tracked in found]


def with_alerts(db: Database, name: str, found: Iterable[Incident], until: datetime | None = None) -> list[Incident]:
    """The costliest first, each with the alerts of the last window in which it held, of those that end by `until`."""
    complete = []
    for incident in found:
        own = (alerts.c.monitor == name) & (alerts.c.incident == incident.id)
        is_known = alerts.c.window_end <= min(incident.until, until or incident.until)
        end = db.fetch(
            sa.select(alerts.c.window_end).where(own, is_known).order_by(alerts.c.window_end.desc()).limit(1)
        )
        rows = (
            db.fetch(alerts.select().where(own, alerts.c.window_end == end[0][0]).order_by(alerts.c.settings))
            if end
            else []
        )
        members = {row.alert_key: _alert(row._mapping) for row in rows}.values()
        complete.append(replace(incident, alerts=sorted(members, key=lambda alert: (not alert.reason, alert.urgency))))
    return sorted(complete, key=lambda incident: incident.urgency)


def move_alerts(connection: sa.Connection, name: str, incident: str, features: Collection[str], to: str) -> None:
    own = (alerts.c.monitor == name) & (alerts.c.incident == incident) & alerts.c.feature.in_(list(features))
    connection.execute(alerts.update().where(own).values(incident=to))


def read_rhythms(db: Database, monitor: Monitor, until: datetime) -> dict[Window, set[str | None]]:
    query = sa.select(checks.c.window_start, checks.c.window_end, checks.c.rhythms).where(checks.c.rhythms.is_not(None))
    rows = db.fetch(query.where(checks.c.monitor == monitor.name, checks.c.window_end <= until))
    return {window_of(row): set(json.loads(row.rhythms)) for row in rows}


def has_later_check(connection: sa.Connection, monitor: Monitor, window: Window, groups: CheckGroups) -> bool:
    later = (checks.c.monitor == monitor.name) & (checks.c.window_start >= window.end)
    return bool(connection.scalar(sa.select(sa.func.count()).where(later, checks.c.needs_labels == groups[0])))


def earlier_breaks(
    connection: sa.Connection, monitor: Monitor, window: Window, since: Mapping[str | None, datetime]
) -> list[Tracked]:
    """The incidents' alerts on features that have been broken `since` then. An edit may have hidden some windows."""
    if not since:
        return []
    where = (alerts.c.reason != "") & (alerts.c.window_end > min(since.values())) & (alerts.c.window_end <= window.end)
    found = _tracked(connection, monitor, where & ~of_window(alerts, window))
    return [each for each in found if each.alert.window.end > since.get(each.alert.feature, window.end)]


def read_alerts(db: Database, monitor: Monitor, as_of: datetime, *, since: datetime | None = None) -> list[Alert]:
    """The alerts that could be known at `as_of`, oldest window first, then worst first.

    `since` keeps the windows that end after it.
    """
    current, mature = monitor.windows.current(as_of), monitor.windows.mature(as_of)
    query = sa.select(alerts).where(of_monitor(alerts, monitor), alerts.c.window_end <= current.end)
    query = query.where(~alerts.c.needs_labels | (alerts.c.window_end <= mature.end))
    rows = db.fetch(query.where(alerts.c.window_end > since) if since else query)
    return sorted((_alert(row._mapping) for row in rows), key=lambda alert: (alert.window_end, alert.urgency))


def checked_windows(db: Database, monitor: Monitor, *, needs_labels: bool = False) -> dict[Window, int]:
    """Those that have had the checks that need no labels, or else those that do, with their revision at the time."""
    query = sa.select(checks.c.window_start, checks.c.window_end, checks.c.revision).where(of_monitor(checks, monitor))
    return {window_of(row): row.revision for row in db.fetch(query.where(checks.c.needs_labels == needs_labels))}


def checked_until(
    db: Database, monitor: Monitor, *, needs_labels: bool = False, by: datetime | None = None
) -> datetime | None:
    """The end of the newest window that has had these checks under any settings, of those that end `by` a time."""
    query = sa.select(checks.c.window_end).where(
        checks.c.monitor == monitor.name, checks.c.needs_labels == needs_labels
    )
    query = query.where(checks.c.window_end <= by) if by else query
    return next((end for (end,) in db.fetch(query.order_by(checks.c.window_end.desc()).limit(1))), None)


def last_columns(db: Database, monitor: Monitor, until: datetime) -> tuple[str, Window, ColumnKinds] | None:
    """The settings key, the window and the columns of the newest run for a window that ends by `until`."""
    query = checks.select().where(checks.c.monitor == monitor.name, checks.c.window_end <= until)
    newest_first = (checks.c.window_end.desc(), (checks.c.settings == monitor.settings_key).desc())
    rows = db.fetch(query.where(checks.c.column_kinds.is_not(None)).order_by(*newest_first).limit(1))
    return next(((row.settings, window_of(row), json.loads(row.column_kinds)) for row in rows), None)
