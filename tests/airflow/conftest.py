import json
import os
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.airflow.support import airflow_environment, daily_rows
from tests.support.programs import need_module, running

HEADER = """\
from pendulum import datetime
from airflow.sdk import DAG
from fsops.airflow import *
with DAG({dag_id!r}, schedule={schedule}, start_date=datetime(2013, 1, 1), default_args=dict(retries=1)) as dag:
"""


class Airflow:
    """Real Airflow in one long-lived process. It runs DAGs by `dag.test()`, without a scheduler."""

    def __init__(self, home, process, answers):
        self.dags, self._log = home / "dags", home / "log"
        self._process, self._answers = process, answers
        self.connections = {}

    def write(self, body, schedule="'@daily'", imports=""):
        """Make the only DAG file, with one retry for each task. `body` goes inside the DAG."""
        for old in self.dags.glob("*.py"):
            old.unlink()
        self.dag_id = f"dag_{uuid.uuid4().hex[:8]}"
        self.file = self.dags / f"{self.dag_id}.py"
        header = HEADER.format(dag_id=self.dag_id, schedule=schedule)
        self.file.write_text(f"{imports}\n{header}{textwrap.indent(textwrap.dedent(body), '    ')}\n")
        return self

    def parse(self):
        return self._ask("parse")

    def run(self, logical_date="2024-01-05T00:00Z", run_after=None, conf=None, dag_id=None):
        start = self._log.stat().st_size
        run = self._ask("run", dag_id=dag_id or self.dag_id, logical_date=logical_date, run_after=run_after, conf=conf)
        run.returned = {task: xcoms.get("return_value") for task, xcoms in run.xcoms.items()}
        run.log = self._log.read_bytes()[start:].decode()
        return run

    def _ask(self, do, **request):
        env = {f"AIRFLOW_CONN_{name.upper()}": json.dumps(fields) for name, fields in self.connections.items()}
        print(
            json.dumps({"do": do, "env": env, "file": str(self.file), **request}), file=self._process.stdin, flush=True
        )
        answer = json.loads(self._answers.readline() or json.dumps({"crash": self._log.read_text()[-3000:]}))
        assert "crash" not in answer, answer["crash"]
        return SimpleNamespace(**answer)


@pytest.fixture(scope="session")
def airflow_process(tmp_path_factory):
    need_module("airflow")
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    env = airflow_environment(home)
    read, write = os.pipe()
    command = [sys.executable, "-u", Path(__file__).with_name("driver.py"), str(write)]
    with running(command, home / "log", stdin=subprocess.PIPE, text=True, pass_fds=[write], env=env) as process:
        os.close(write)
        with os.fdopen(read) as answers, process.stdin:  # the end of its input ends it
            yield home, process, answers


@pytest.fixture
def airflow(airflow_process):
    return Airflow(*airflow_process)


@pytest.fixture
def monitor(tmp_path):
    """The settings of a daily monitor on `daily_rows`."""
    daily_rows().to_parquet(tmp_path / "rows.parquet")
    return {
        "name": "orders",
        "source": {"path": str(tmp_path / "rows.parquet"), "time": "ts", "label": "y"},
        "windows": {"every": "1d", "lookback": 2},
        "selection": {"search": "none", "n_features": 2},
        "history": {"url": f"sqlite:///{tmp_path / 'history.db'}"},
    }
