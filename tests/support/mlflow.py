"""A real MLflow server on loopback."""

import os
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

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
