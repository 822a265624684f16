"""Transactions on a history database: one writer a monitor at a time, and the schema brought up to date first."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from fsops.databases import create_engine, driver_message, parse_url
from fsops.errors import FsopsError, SettingsError, UnavailableError
from fsops.history import migrations
from fsops.history.locks import WAIT_SECONDS, hold_lock

_SETTING = "history.url"
_BACKENDS = ("sqlite", "postgresql", "mysql", "mariadb")
# No monitor has an empty name, so this lock is free for the schema.
_SCHEMA_LOCK = ""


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
        with self.connect() as connection, hold_lock(connection, None, name):
            if connection.dialect.name == "sqlite":  # its own lock on the whole file is all that a write needs
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def exclusive(self, monitor: str, task: str, while_waiting: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Wait until no other run does this task for the monitor. It holds up no reader or writer of history."""
        with self.connect() as connection, hold_lock(connection, self.file, f"{task}\0{monitor}", while_waiting):
            yield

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
    options = {"connect_args": {"timeout": WAIT_SECONDS}} if url.get_backend_name() == "sqlite" else {}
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
