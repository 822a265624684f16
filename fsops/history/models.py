"""Fitted models on their way from the task that selects to the one that logs. They are never loaded from here."""

import sqlalchemy as sa

from fsops.history.database import Database
from fsops.history.tables import key_values, metadata, of_monitor, of_window, window_key
from fsops.history.types import Blob, Name
from fsops.monitor import Monitor
from fsops.windows import Window

# MariaDB takes statements of 16 MB, and may need two bytes for each of these.
MAX_BYTES = 7 * 2**20

models = sa.Table(
    "fsops_models",
    metadata,
    *window_key(),
    sa.Column("selection", Name(16), nullable=False),  # a digest of the selection that it was fitted for
    sa.Column("model", Blob, nullable=False),  # MLflow's folder, as a ZIP file
)


def write_model(db: Database, monitor: Monitor, window: Window, selection: str, model: bytes | None) -> None:
    """None, or a model past `MAX_BYTES`, leaves the window without one."""
    delete_model(db, monitor, window)
    if model and len(model) <= MAX_BYTES:
        with db.write(monitor.name) as connection:
            connection.execute(models.insert(), key_values(monitor, window) | {"selection": selection, "model": model})


def delete_model(db: Database, monitor: Monitor, window: Window) -> None:
    with db.write(monitor.name) as connection:
        connection.execute(models.delete().where(models.c.monitor == monitor.name, of_window(models, window)))


def read_model(db: Database, monitor: Monitor, window: Window, selection: str) -> bytes | None:
    own = of_monitor(models, monitor) & of_window(models, window) & (models.c.selection == selection)
    return next((model for (model,) in db.fetch(sa.select(models.c.model).where(own))), None)
