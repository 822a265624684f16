"""Alembic migrations, under a version table of their own so that Airflow or MLflow can share the database."""

import threading
from pathlib import Path

import sqlalchemy as sa

from fsops.databases import quiet_alembic
from fsops.errors import SettingsError

VERSION_TABLE = "fsops_alembic_version"
_FOLDER = Path(__file__).parent
# Alembic keeps the migration under way in module globals.
_ALEMBIC = threading.Lock()
# From the files' names, because importing Alembic to ask would slow every run.
VERSIONS = sorted(path.name[:4] for path in _FOLDER.glob("versions/[0-9]*.py"))


def stored_version(connection: sa.Connection) -> str | None:
    """None for a database without history. One from a newer fsops is refused."""
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    version: str | None = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if version is not None and version not in VERSIONS:
        raise SettingsError(
            f"This history was written by a newer fsops (format {version}, where this one knows up to "
            f"{VERSIONS[-1]}). Nothing was changed. Upgrade fsops, or point history.url at another database."
        )
    return version


def upgrade(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    with _ALEMBIC, quiet_alembic():
        command.upgrade(config, "head")
