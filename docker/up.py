"""`make up`: the stack of compose.yaml as plain processes on loopback, until Ctrl-C."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import click

START = Path(__file__).resolve().with_name("start")
START_SECONDS, STOP_SECONDS = 300, 20


class Stack(ExitStack):
    """Leaving it ends every process that it started."""

    def __init__(self, folder: Path, settings: dict[str, str]) -> None:
        super().__init__()
        self.logs = folder / "logs"
        self.logs.mkdir(parents=True, exist_ok=True)
        # The user's own Airflow and MLflow have no say here.
        foreign = ("AIRFLOW", "MLFLOW", "OPENLINEAGE", "POSTGRES", "FLIGHTS")
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        self._env |= settings | {"STACK_DIR": str(folder), "LISTEN": "127.0.0.1", "NO_COLOR": "1"}
        self._env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self.callback(self._stop)

    def start(self, part: str) -> None:
        with (self.logs / f"{part}.log").open("ab") as log:
            self._processes[part] = subprocess.Popen(
                [START, part], env=self._env, cwd=self.logs, stdout=log, stderr=log, start_new_session=True
            )

    def run(self, part: str) -> None:
        self.start(part)
        if self._processes[part].wait() == 0:
            del self._processes[part]
        self.check()

    def check(self) -> None:
        for part, process in self._processes.items():
            if process.poll() is not None:
                raise click.ClickException(f"{part} has stopped. See {self.logs / part}.log")

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise click.ClickException(f"Not healthy after {START_SECONDS} s. See {self.logs}")
            time.sleep(1)

    def _stop(self) -> None:
        for process in self._processes.values():
            process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # and whatever it left behind


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def is_healthy(airflow: str, mlflow: str, *parts: str) -> bool:
    get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with suppress(OSError), get(f"{mlflow}/health", timeout=10):
        health = json.load(get(f"{airflow}/api/v2/monitor/health", timeout=10))
        return all(health[part]["status"] == "healthy" for part in parts)
    return False


@click.command()
@click.option(
    "--dir", "folder", type=click.Path(resolve_path=True, path_type=Path), default=".stack", show_default=True
)
@click.option("--airflow-port", default=8080, envvar="AIRFLOW_PORT", show_default=True, show_envvar=True)
@click.option("--mlflow-port", default=5000, envvar="MLFLOW_PORT", show_default=True, show_envvar=True)
@click.option("--postgres", metavar="HOST:PORT", default="", help="Use this server, which must trust `postgres`.")
def up(folder: Path, airflow_port: int, mlflow_port: int, postgres: str) -> None:
    """Start Airflow and MLflow with the demo loaded."""
    for name, port in (("AIRFLOW_PORT", airflow_port), ("MLFLOW_PORT", mlflow_port)):
        if not is_free(port):
            raise click.ClickException(f"Port {port} is in use. Choose another: {name}={port + 1} make up")
    airflow, mlflow = f"http://127.0.0.1:{airflow_port}", f"http://127.0.0.1:{mlflow_port}"
    settings = {"AIRFLOW_PORT": str(airflow_port), "MLFLOW_PORT": str(mlflow_port), "POSTGRES_ADDRESS": postgres}
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit())

    with Stack(folder, settings) as stack:
        click.echo(f"Starting, which takes about a minute. The logs are in {stack.logs}")
        stack.run("secrets")
        stack.run("init")
        for server in ("mlflow", "api-server", "dag-processor", "triggerer"):
            stack.start(server)
        stack.wait_until(lambda: is_healthy(airflow, mlflow, "metadatabase"))
        stack.start("scheduler")  # last, because its first task needs the others
        stack.wait_until(lambda: is_healthy(airflow, mlflow, "scheduler", "triggerer", "dag_processor"))
        click.echo(f"Airflow  {airflow}  (the login is in {folder / 'secrets/logins.json'})")
        click.echo(f"MLflow   {mlflow}/#/experiments?workflowType=machine_learning")
        click.echo("The DAG `flights` now works through 2013, month by month. Ctrl-C stops everything.")
        click.echo(f"To add a table of your own: fsops init FILE --dag -o {folder / 'dags/NAME.yaml'}")
        click.echo(f"and in that file, set mlflow.tracking_uri to {mlflow}")
        while True:
            stack.check()
            time.sleep(1)


if __name__ == "__main__":
    up()
