"""What a person decides about an incident. A decision that is refused changes nothing."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from fsops.alerts.incident import Incident
from fsops.errors import InputError, did_you_mean
from fsops.history.alerts import move_alerts
from fsops.history.database import Database
from fsops.history.deliveries import drop_pending
from fsops.history.incidents import Reader, read_incidents, write_incidents
from fsops.text import digest, listed

_NAMES = 10


def accept_incident(db: Database, name: str, id_: str, features: Collection[str] = ()) -> Incident:
    """Its windows then count as good ones. If it was open, they take the place of those before it.

    If only some of its `features` are accepted, they become an incident of their own, which is returned.
    """
    _find(db, name, id_)  # before the write, which would create a history
    with db.write(name) as connection:
        incident = _find(connection, name, id_)
        if features := {features} if isinstance(features, str) else set(features):
            incident = _part_of(connection, name, incident, features)
        is_new_normal = incident.is_open or incident.is_new_normal
        accepted = replace(incident, state="accepted", snoozed_until=None, is_new_normal=is_new_normal)
        write_incidents(connection, name, [accepted])
        drop_pending(connection, name, incident.id)
    return accepted


def _part_of(connection: sa.Connection, name: str, incident: Incident, features: set[str]) -> Incident:
    """Takes those features out of the incident, unless it has no others."""
    if unknown := sorted(features.difference(incident.features)):
        advice = did_you_mean(unknown[0], incident.features) if incident.features else "It concerns no single feature."
        raise InputError(f"Incident {incident.id} has no feature {unknown[0]!r}. {advice}")
    if not (rest := [each for each in incident.features if each not in features]):
        return incident
    taken = sorted(features)
    summary = f"The change of {listed(taken, _NAMES)}, which was a part of incident {incident.id}."
    part = replace(
        incident, id=digest([incident.id, taken])[: len(incident.id)], features=taken, summary=summary, cost=None
    )
    # The next check words it anew.
    remark = f"The change of {listed(taken, _NAMES)} has been accepted."
    write_incidents(connection, name, [replace(incident, features=rest, summary=f"{remark} {incident.summary}")])
    move_alerts(connection, name, incident.id, taken, part.id)
    return part


def snooze_incident(db: Database, name: str, id_: str, until: datetime) -> Incident:
    _find(db, name, id_)
    with db.write(name) as connection:
        incident = _find(connection, name, id_)
        if not incident.is_open:
            raise InputError(f"Incident {id_} is {incident.state}, and only an open one can be snoozed.")
        if until <= incident.until:
            checked = f"{incident.until:%Y-%m-%d %H:%M} UTC"
            raise InputError(f"Incident {id_} has been checked up to {checked}. Snooze it until a later time.")
        snoozed = replace(incident, state="snoozed", snoozed_until=until)
        write_incidents(connection, name, [snoozed])
    return snoozed


def _find(reader: Reader, name: str, id_: str) -> Incident:
    known = read_incidents(reader, name)
    if id_ not in known:
        open_ids = [each.id for each in known.values() if each.is_open]
        advice = did_you_mean(id_, open_ids) if open_ids else "None is open."
        raise InputError(f"{name!r} has no incident {id_!r}. {advice} `fsops incidents` lists them.")
    return known[id_]
