"""Which windows MLflow has, and which are still to be logged."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from fsops.history.database import Database
from fsops.history.tables import key_values, metadata, of_monitor, of_window, window_key, window_of
from fsops.history.types import Name
from fsops.monitor import Monitor
from fsops.windows import Window

# owed: asked for, and not yet logged in full. early: logged before its labels were due.
State = Literal["owed", "early", "complete"]

publications = sa.Table(
    "fsops_publications",
    metadata,
    *window_key(),
    sa.Column("state", Name(16), nullable=False),
    sa.Column("experiment_id", Name(64)),
    sa.Column("run_id", Name(64)),
)


def record(db: Database, monitor: Monitor, windows: Sequence[Window], state: State, **ids: str) -> None:
    """Set the state of these windows, and whichever of `experiment_id` and `run_id` are given."""
    values = {"state": state, **ids}
    with db.write(monitor.name) as connection:
        for window in windows:
            here = of_monitor(publications, monitor) & of_window(publications, window)
            if not connection.execute(publications.update().where(here).values(values)).rowcount:
                connection.execute(publications.insert(), key_values(monitor, window) | values)


def mark_outdated(connection: sa.Connection, monitor: Monitor, windows: Sequence[Window]) -> None:
    """Have those of these windows that MLflow has logged again."""
    logged = of_monitor(publications, monitor) & publications.c.window_end.in_([window.end for window in windows])
    connection.execute(publications.update().where(logged).values(state="owed"))


def outstanding(db: Database, monitor: Monitor, as_of: datetime) -> list[Window]:
    """The windows that are pending at `as_of`, or whose labels have come due since they were logged."""
    column, windows = publications.c, monitor.windows
    owed = (column.state == "owed") & (column.window_end <= windows.current(as_of).end)
    matured = (column.state == "early") & (column.window_end <= windows.mature(as_of).end)
    query = sa.select(column.window_start, column.window_end).where(of_monitor(publications, monitor), owed | matured)
    return [window_of(row) for row in db.fetch(query)]


def known_ids(db: Database, monitor: Monitor, window: Window) -> tuple[str | None, str | None]:
    """The monitor's experiment and the window's run, as far as either has been logged to."""
    column = publications.c
    logged = sa.select(column.experiment_id, column.run_id).where(
        of_monitor(publications, monitor), column.run_id.is_not(None)
    )
    if own := db.fetch(logged.where(of_window(publications, window))):
        return own[0].experiment_id, own[0].run_id
    newest = db.fetch(logged.order_by(column.window_end.desc()).limit(1))
    return (newest[0].experiment_id if newest else None), None
