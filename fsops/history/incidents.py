"""Incidents: one row for each, under any of the monitor's settings."""

import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from fsops.alerts.incident import Incident
from fsops.history.database import Database
from fsops.history.tables import metadata
from fsops.history.types import Instant, Name, Prose
from fsops.windows import Window

incidents = sa.Table(
    "fsops_incidents",
    metadata,
    sa.Column("monitor", Name(120), primary_key=True),
    sa.Column("id", Name(16), primary_key=True),
    sa.Column("state", Name(16), nullable=False),
    sa.Column("summary", Prose, nullable=False),
    sa.Column("features", Prose, nullable=False),  # a JSON list
    sa.Column("cost", sa.Double),
    sa.Column("cause", Name(16), nullable=False),
    sa.Column("since", Instant, nullable=False),
    sa.Column("window_end", Instant, nullable=False),  # of the last window in which it held
    sa.Column("needs_labels", sa.Boolean, nullable=False),
    sa.Column("snoozed_until", Instant),
    sa.Column("is_new_normal", sa.Boolean, nullable=False),
)

# Either of a connection inside a write, or of the database outside one.
Reader = Database | sa.Connection


def is_open(name: str) -> sa.ColumnElement[bool]:
    return (incidents.c.monitor == name) & incidents.c.state.in_(["open", "snoozed"])


def held_since(name: str, window: Window, needs_labels: bool) -> sa.ColumnElement[bool]:
    """Those that are still open, and those that had begun by this window and closed only after it."""
    spans_it = (incidents.c.since < window.end) & (incidents.c.window_end >= window.end)
    return (is_open(name) | ((incidents.c.state == "closed") & spans_it)) & (incidents.c.needs_labels == needs_labels)


def read_incidents(reader: Reader, name: str, where: sa.ColumnElement[bool] | None = None) -> dict[str, Incident]:
    """By id, without their alerts."""
    query = incidents.select().where(incidents.c.monitor == name, sa.true() if where is None else where)
    rows = reader.fetch(query) if isinstance(reader, Database) else reader.execute(query)
    return {row.id: _incident(row) for row in rows}


def named_incidents(reader: Reader, name: str, ids: Collection[str]) -> dict[str, Incident]:
    return read_incidents(reader, name, incidents.c.id.in_(sorted(ids)))


def accepted_incidents(reader: Reader, name: str) -> dict[str, Incident]:
    return read_incidents(reader, name, incidents.c.state == "accepted")


def _incident(row: sa.Row[Any]) -> Incident:
    values = {name: value for name, value in row._mapping.items() if name not in ("monitor", "window_end")}
    return Incident(**values | {"features": json.loads(row.features), "until": row.window_end})


def write_incidents(connection: sa.Connection, name: str, changed: Iterable[Incident]) -> None:
    for incident in changed:
        values = {column: value for column, value in vars(incident).items() if column in incidents.c}
        values |= {"monitor": name, "features": json.dumps(incident.features), "window_end": incident.until}
        connection.execute(incidents.delete().where(incidents.c.monitor == name, incidents.c.id == incident.id))
        connection.execute(incidents.insert(), values)


def with_snooze(incident: Incident, moment: datetime) -> Incident:
    """An open incident with the state that it has at that moment."""
    is_snoozed = incident.snoozed_until is not None and moment < incident.snoozed_until
    return replace(incident, state="snoozed" if is_snoozed else "open")
