"""Transactions on a history database: one writer a monitor at a time, and the schema brought up to date first."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from fsops.databases import create_engine, driver_message, parse_url
from fsops.errors import FsopsError, SettingsError, UnavailableError
from fsops.history import migrations

_SETTING = "history.url"
_LOCK_SECONDS = 300
_BACKENDS = ("sqlite", "postgresql", "mysql", "mariadb")
# No monitor has an empty name, so this lock is free for the schema.
_SCHEMA_LOCK = ""
# "fsop", which sets these advisory locks apart from Airflow's in a shared database.
_LOCK_CLASS = 0x66736F70


class Database:
    """Opens nothing until it is used. Reading never creates a file or a table."""

    def __init__(self, url: str | sa.URL | sa.Engine) -> None:
        self._owns_engine = not isinstance(url, sa.Engine)
        self._engine = url if isinstance(url, sa.Engine) else _open(parse_url(url, _SETTING))
        self._up_to_date = False

    @property
    def url(self) -> sa.URL:
        return self._engine.url

    @property
    def file(self) -> Path | None:
        """Where a SQLite database is kept. None for any other."""
        url = self.url
        is_file = url.get_backend_name() == "sqlite" and url.database != ":memory:" and "uri" not in url.query
        return Path(url.database) if is_file and url.database else None

    def close(self) -> None:
        if self._owns_engine:
            self._engine.dispose()

    def fetch(self, statement: sa.Executable) -> Sequence[sa.Row[Any]]:
        """The rows of one SELECT, or none where nothing has been stored yet."""
        if not self._prepare(create=False):
            return []
        with self.connect() as connection:
            return connection.execute(statement).all()

    @contextmanager
    def write(self, monitor: str) -> Iterator[sa.Connection]:
        """A transaction that no other writer of this monitor overlaps. Do not call `fetch` or `write` inside it."""
        self._prepare(create=True)
        with self._locked(monitor) as connection:
            yield connection

    def _prepare(self, *, create: bool) -> bool:
        """Whether the tables are there. Those of an earlier version are migrated."""
        if self._up_to_date:
            return True
        if not create and self.file and not self.file.exists():
            return False
        with self.connect() as connection:
            version = migrations.stored_version(connection)
        if version is None and not create:
            return False
        if version != migrations.VERSIONS[-1]:
            with self._locked(_SCHEMA_LOCK) as connection:
                migrations.upgrade(connection)
        self._up_to_date = True
        return True

    @contextmanager
    def _locked(self, name: str) -> Iterator[sa.Connection]:
        key = zlib.crc32(name.encode()) >> 1
        with self.connect() as connection:
            match connection.dialect.name:
                case "sqlite":
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                case "postgresql":
                    # Under a stricter level, the snapshot would date from before the wait for the lock.
                    connection.execution_options(isolation_level="READ COMMITTED")
                    connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'")
                    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {key})")
                case _:
                    # This level takes no gap locks, on which two monitors' writes could deadlock.
                    connection.execution_options(isolation_level="READ COMMITTED")
                    connection.detach()  # the lock lasts as long as the connection, so keep it out of the pool
                    if not connection.scalar(sa.select(sa.func.get_lock(f"fsops_{key}", _LOCK_SECONDS))):
                        raise UnavailableError(f"Another run has held history for {_LOCK_SECONDS} s. Try again.")
            yield connection
            connection.commit()

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """A bare connection, whose failures become errors that users can read."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise _explain(error) from None


def _open(url: sa.URL) -> sa.Engine:
    if url.get_backend_name() not in _BACKENDS:
        raise SettingsError(f"{_SETTING}: History cannot be kept in {url.drivername}. Use SQLite, PostgreSQL or MySQL.")
    options = {"connect_args": {"timeout": _LOCK_SECONDS}} if url.get_backend_name() == "sqlite" else {}
    return create_engine(url, _SETTING, **options)


def _explain(error: sa.exc.DBAPIError) -> FsopsError:
    said = driver_message(error)
    wrong_address = ("unable to open", "not a database", "readonly", "authentication", "denied", "does not exist")
    if any(words in said.lower() for words in (*wrong_address, "unknown database")):
        return SettingsError(
            f"Cannot use the history database: {said}. Check {_SETTING}, and the right to write there."
        )
    if error.connection_invalidated or isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError):
        return UnavailableError(f"The history database failed: {said}. Nothing was half written, so try again.")
    return FsopsError(f"The history database refused a statement: {said}. Nothing was half written.")
