"""What each settings key of a monitor stands for, and which ran last."""

import json
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from fsops.history.database import Database
from fsops.history.tables import metadata, of_monitor
from fsops.history.types import Name, Prose
from fsops.monitor import Monitor

monitors = sa.Table(
    "fsops_monitors",
    metadata,
    sa.Column("monitor", Name(120), primary_key=True),
    sa.Column("settings", Name(16), primary_key=True),
    sa.Column("definition", Prose, nullable=False),
    # Counts the monitor's runs, so the highest marks the settings that ran last.
    sa.Column("run_number", sa.BigInteger, nullable=False, server_default="0"),
    # Where the rows were, without credentials. Null in a history of format 0001, which so adopts any source.
    sa.Column("location", Prose),
)


@dataclass(frozen=True)
class Definition:
    key: str
    settings: dict[str, Any]
    location: str | None

    @property
    def label(self) -> str:
        """Without regard to case, as columns are matched."""
        return (self.settings["source"]["label"] or "").casefold()


def read_definitions(db: Database, name: str) -> list[Definition]:
    """The settings that ran last come first."""
    query = monitors.select().where(monitors.c.monitor == name).order_by(monitors.c.run_number.desc())
    return [Definition(row.settings, json.loads(row.definition), row.location) for row in db.fetch(query)]


def record_run(connection: sa.Connection, monitor: Monitor, location: str) -> bool:
    """Make these the settings that ran last, and say whether others were until now."""
    query = sa.select(monitors.c.settings, monitors.c.run_number).where(monitors.c.monitor == monitor.name)
    last = connection.execute(query.order_by(monitors.c.run_number.desc()).limit(1)).first()
    connection.execute(monitors.delete().where(of_monitor(monitors, monitor)))
    connection.execute(
        monitors.insert().values(
            monitor=monitor.name,
            settings=monitor.settings_key,
            definition=json.dumps(monitor.public_settings()),
            run_number=last.run_number + 1 if last else 1,
            location=location,
        )
    )
    return bool(last and last.settings != monitor.settings_key)
