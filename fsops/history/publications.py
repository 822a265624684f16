"""Which windows MLflow has, and which it is still owed."""

import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Literal

import sqlalchemy as sa

from fsops.errors import UnavailableError
from fsops.history.database import Database
from fsops.history.tables import key_values, metadata, of_monitor, of_window, window_key
from fsops.history.types import Name
from fsops.monitor import Monitor
from fsops.windows import Window

# owed: asked for, and not yet logged in full. early: logged before its labels were due.
State = Literal["owed", "early", "complete"]

_WAIT_SECONDS = 900
_POLL_SECONDS = 0.3
# "fspu", apart from the locks of history's writers.
_LOCK_CLASS = 0x66737075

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


def outstanding(db: Database, monitor: Monitor, as_of: datetime) -> list[Window]:
    """The windows that are owed at `as_of`, or whose labels have come due since they were logged."""
    column, windows = publications.c, monitor.windows
    owed = (column.state == "owed") & (column.window_end <= windows.current(as_of).end)
    matured = (column.state == "early") & (column.window_end <= windows.mature(as_of).end)
    query = sa.select(column.window_start, column.window_end).where(of_monitor(publications, monitor), owed | matured)
    return [Window(row.window_start, row.window_end) for row in db.fetch(query)]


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


@contextmanager
def sole_publisher(db: Database, monitor: Monitor, while_waiting: Callable[[], object]) -> Iterator[None]:
    """Wait until no other process publishes this monitor, because MLflow has no unique keys to settle a race.

    The lock holds up no writer of history, and ends with its process. `while_waiting` may raise to give up.
    """
    deadline = time.monotonic() + _WAIT_SECONDS
    with _lock(db, zlib.crc32(monitor.name.encode()) >> 1) as try_lock:
        while not try_lock():
            if time.monotonic() > deadline:
                raise UnavailableError(f"Another run has been publishing for {_WAIT_SECONDS} s. Try again.")
            while_waiting()
            time.sleep(_POLL_SECONDS)
        yield


@contextmanager
def _lock(db: Database, key: int) -> Iterator[Callable[[], object]]:
    """A function that tries to take the lock, which is then held to the end of the block."""
    if file := db.file:
        from filelock import FileLock, Timeout

        def try_file() -> bool:
            with suppress(Timeout):
                return bool(held.enter_context(FileLock(f"{file}.{key:08x}.lock", timeout=0)))
            return False

        with ExitStack() as held:
            yield try_file
        return
    with db.connect() as connection:
        match connection.dialect.name:
            case "sqlite":  # in memory, so no other process has it
                attempt: sa.ColumnElement[bool] = sa.true()
            case "postgresql":
                attempt = sa.func.pg_try_advisory_xact_lock(_LOCK_CLASS, key)
            case _:
                connection.detach()  # the lock lasts as long as the connection, so keep it out of the pool
                attempt = sa.func.get_lock(f"fsops_publish_{key}", 0)
        yield partial(connection.scalar, sa.select(attempt))
