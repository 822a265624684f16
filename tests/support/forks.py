"""Runs in processes of their own, forked from one that has already paid for the imports."""

import multiprocessing
import os
import signal
from itertools import count

import sqlalchemy as sa

import fsops

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        "alembic.command",
        "fsops.outputs.mlflow.models",
        "fsops.pipeline.runner",
        "fsops.models.model",
        "fsops.sources.files.source",
        "mlflow.store.tracking.sqlalchemy_store",
        "psycopg",
        "pytest",
    ]
)


def start_run(monitor, as_of, die_at=None):
    """With `die_at`, the process kills itself just before its statement or commit of that number."""
    process = processes.Process(target=_run, args=(monitor.model_dump(exclude_unset=True), as_of, die_at))
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


def _run(settings, as_of, die_at):
    steps = count(1)

    def step(*_):
        if next(steps) == die_at:
            os.kill(os.getpid(), signal.SIGKILL)

    for event in ("before_cursor_execute", "commit"):
        sa.event.listen(sa.Engine, event, step)
    fsops.run(fsops.Monitor(**settings), as_of, select=False)
