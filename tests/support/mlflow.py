"""A real MLflow server on loopback."""

import os
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.programs import free_port, running, wait_until


@contextmanager
def mlflow_server(folder, store=None):
    """The address of a server that keeps its runs and artifacts in `folder`, or serves the store at that URI."""
    folder, port = Path(folder), free_port()
    folder.mkdir(parents=True, exist_ok=True)
    url, log = f"http://127.0.0.1:{port}", folder / "server.log"
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", store or f"sqlite:///{folder / 'mlflow.db'}"]
    command += ["--artifacts-destination", str(folder / "artifacts")]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}

    def healthy():
        assert process.poll() is None, log.read_text()
        with suppress(OSError), urllib.request.urlopen(f"{url}/health", timeout=5):
            return True
        return False

    with running(command, log, cwd=folder, env=environment) as process:
        wait_until(healthy, "the MLflow server")
        yield url


def runs_of(client, experiment):
    """The experiment's runs that are not deleted, oldest window first."""
    found = client.get_experiment_by_name(experiment)
    return client.search_runs([found.experiment_id], order_by=["attributes.start_time"])


def models_of(client, run):
    return client.search_logged_models([run.info.experiment_id], f"source_run_id = '{run.info.run_id}'")


def artifact(client, run, name):
    with TemporaryDirectory() as folder:
        return Path(client.download_artifacts(run.info.run_id, name, folder)).read_bytes().decode()


@contextmanager
def tracking_at(uri):
    """MLflow's global address, by which users load a model."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", uri)
        yield
