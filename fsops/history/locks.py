"""Named locks on a history database. Each ends with its connection or its process, so a kill leaves none behind."""

import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from fsops.errors import UnavailableError

WAIT_SECONDS = 900
_FIRST_PAUSE, _LONGEST_PAUSE = 0.005, 0.3
# "fsop", which sets these advisory locks apart from Airflow's in a shared database.
_LOCK_CLASS = 0x66736F70


@contextmanager
def hold_lock(
    connection: sa.Connection, file: Path | None, name: str, while_waiting: Callable[[], object] = lambda: None
) -> Iterator[None]:
    """Wait for the lock. The connection must have begun no transaction. `while_waiting` may raise to give up.

    SQLite has no named locks, so there it is a file beside the database's `file`.
    """
    key, deadline = zlib.crc32(name.encode()) >> 1, time.monotonic() + WAIT_SECONDS
    with ExitStack() as held:
        attempt = partial(_try_file, held, file, key) if file else _server_attempt(connection, key)
        pause = _FIRST_PAUSE
        while not attempt():
            if time.monotonic() > deadline:
                raise UnavailableError(f"Another run of this monitor has held history for {WAIT_SECONDS} s. Try again.")
            while_waiting()
            time.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
        yield


def _try_file(held: ExitStack, file: Path, key: int) -> bool:
    from filelock import FileLock, Timeout

    with suppress(Timeout):
        return bool(held.enter_context(FileLock(f"{file}.{key:08x}.lock", timeout=0)))
    return False


def _server_attempt(connection: sa.Connection, key: int) -> Callable[[], object]:
    if connection.dialect.name == "sqlite":  # in memory, so no other process has it
        return lambda: True
    # Under a stricter level, PostgreSQL's snapshot would date from before the wait, and MySQL's gap locks could
    # deadlock two monitors.
    connection.execution_options(isolation_level="READ COMMITTED")
    if connection.dialect.name == "postgresql":
        return partial(_try_postgres, connection, key)
    connection.detach()  # MySQL's lock lasts as long as the connection, so keep that out of the pool
    return partial(connection.scalar, sa.select(sa.func.get_lock(f"fsops_{key}", 0)))


def _try_postgres(connection: sa.Connection, key: int) -> bool:
    connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    if connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(_LOCK_CLASS, key))):
        return True
    connection.rollback()  # or those who wait could take all of a pooler's connections from the one who holds the lock
    return False
