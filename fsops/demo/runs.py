"""Runs the example monitor over consecutive months: through Airflow where it is installed, and else directly."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import distributions

from fsops.demo.folder import DemoFolder
from fsops.errors import FsopsError
from fsops.history.alerts import read_alerts
from fsops.history.publications import known_ids
from fsops.history.scores import read_windows, stored_windows
from fsops.history.selections import read_selection
from fsops.pipeline.job import Job
from fsops.pipeline.links import review_link
from fsops.pipeline.publish import Publication
from fsops.pipeline.result import Result, gather_result
from fsops.pipeline.runner import run_window
from fsops.pipeline.score import score

_FIRST_MONTHS = (5, 6)
# Each scores the month before it.
RUN_DATES = [datetime(2013 + month // 12, month % 12 + 1, 1, tzinfo=UTC) for month in range(7, 13)]


def score_first_months(job: Job) -> None:
    """From the model's first estimate to the first full run, unless history has them. That takes no Airflow task."""
    if not stored_windows(job.history, job.monitor):
        for month in _FIRST_MONTHS:
            score(job, datetime(2013, month + 1, 1, tzinfo=UTC), backfill=True)


def has_airflow() -> bool:
    return any(distributions(name="apache-airflow-core"))


def run_directly(job: Job) -> Iterator[datetime]:
    """Yields each date once its run is done."""
    for as_of in RUN_DATES:
        run_window(job, as_of)
        yield as_of


def run_through_airflow(folder: DemoFolder) -> Iterator[datetime]:
    """Yields each date once its run is done. No setting of the user's own Airflow applies, and none is changed."""
    home = folder.root / "airflow"
    home.mkdir(exist_ok=True)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "OPENLINEAGE"))}
    env |= {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(folder.dags),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": "1",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "NO_COLOR": "1",
    }
    command = [sys.executable, "-m", "fsops.airflow.replay", str(folder.dags / "flights.py"), "flights"]
    command += [as_of.isoformat() for as_of in RUN_DATES]
    log = home / "demo.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, env=env, cwd=home, stdout=subprocess.PIPE, stderr=errors, text=True) as airflow,
    ):
        assert airflow.stdout
        try:
            for as_of in RUN_DATES:
                states = json.loads(airflow.stdout.readline() or "{}")
                # A run without tasks reports success too.
                if set(states.values()) != {"success"}:
                    failed = ", ".join(task for task, state in states.items() if state == "failed") or "Airflow"
                    raise FsopsError(f"{failed} failed in the run of {as_of:%Y-%m-%d}. The reason is in {log}.")
                yield as_of
        finally:
            airflow.kill()


def last_result(job: Job) -> Result:
    """What the last run left in history."""
    monitor, as_of = job.monitor, RUN_DATES[-1]
    window = monitor.windows.current(as_of)
    (scored,) = read_windows(job.history, monitor, as_of, since=window.start)
    alerts = read_alerts(job.history, monitor, as_of, since=window.start)
    _, run_id = known_ids(job.history, monitor, window)
    publication = Publication(run_id, review_link(job, window)) if run_id else None
    selection = read_selection(job.history, monitor, monitor.windows.mature(as_of))
    return gather_result(job, as_of, scored, alerts, selection, publication)
