"""Finds or makes a window's run, and brings it up to date. Callers must not do so for one monitor at once."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag

from fsops.errors import SettingsError
from fsops.outputs.mlflow.address import Address
from fsops.outputs.mlflow.client import AlreadyExistsError
from fsops.outputs.mlflow.content import CURVE, KEY_TAG, LABELS_TAG, RunContent
from fsops.outputs.mlflow.sqlite_store import artifact_root

_DIGEST_TAG = "fsops.digest"
_EXPERIMENT_TAGS = {
    "mlflow.experimentKind": "custom_model_development",  # or the UI may open it on traces, not runs
    "mlflow.note.content": "Drift and feature selection by fsops: one run a window, each with a report.html.",
}


def open_experiment(client: MlflowClient, address: Address, name: str) -> str:
    """The id of the experiment of that name, which is made if need be."""
    if not (experiment := client.get_experiment_by_name(name)):
        folder = hashlib.sha256(name.encode()).hexdigest()[:12]
        location = (artifact_root(address.file) / folder).as_uri() if address.file else None
        with suppress(AlreadyExistsError):
            client.create_experiment(name, location, _EXPERIMENT_TAGS)
        experiment = client.get_experiment_by_name(name)
    if not experiment or experiment.lifecycle_stage != "active":
        raise SettingsError(
            f"The MLflow experiment {name!r} was deleted, and its name stays taken. "
            "Restore it with `mlflow experiments restore`, or set mlflow.experiment to another name."
        )
    return str(experiment.experiment_id)


def log_run(
    client: MlflowClient, experiment_id: str, content: RunContent, log_model: Callable[[Run], str | None]
) -> tuple[str, str | None]:
    """The ids of the run and of its model. The run is FINISHED only once it holds everything."""
    began = time.monotonic()
    run = _open_run(client, experiment_id, content)
    run_id, tags = run.info.run_id, run.data.tags
    if tags.get(LABELS_TAG) == "complete" and content.tags[LABELS_TAG] == "awaited":
        return run_id, None  # a replay of the past must not take from a run what it has gained since
    outdated = tags.get(_DIGEST_TAG) != content.digest or run.info.status != "FINISHED"
    if outdated:
        if run.info.status != "RUNNING":
            client.update_run(run_id, status="RUNNING")
        _log_content(client, run, content)
    model_id = log_model(run)
    if outdated:
        client.set_terminated(run_id, end_time=run.info.start_time + round(1000 * (time.monotonic() - began)))
    return run_id, model_id


def _open_run(client: MlflowClient, experiment_id: str, content: RunContent) -> Run:
    search = f"tags.`{KEY_TAG}` = '{content.tags[KEY_TAG]}'"
    found = client.search_runs([experiment_id], search, order_by=["attributes.run_id"])
    # A parameter can never change, so other settings need another run.
    fitting = (
        run for run in found if all(run.data.params.get(key, value) == value for key, value in content.params.items())
    )
    current = next(fitting, None)
    for run in found:
        if run is not current:
            client.delete_run(run.info.run_id)
    # Dated by its window, so that lists and charts are in the order of the windows after any backfill.
    start = round(1000 * content.window.end.timestamp())
    return current or client.create_run(experiment_id, start, content.tags)


def _log_content(client: MlflowClient, run: Run, content: RunContent) -> None:
    run_id, now = run.info.run_id, round(1000 * time.time())
    with TemporaryDirectory() as folder:
        for name, text in content.files.items():
            Path(folder, name).write_bytes(text.encode())
        client.log_artifacts(run_id, folder)

    # Logging appends, so leave out what the run already says.
    points = [(key, value, 0) for key, value in content.metrics.items() if run.data.metrics.get(key) != value]
    earlier = client.get_metric_history(run_id, CURVE) if CURVE in run.data.metrics else []
    curve = {point.step: point.value for point in sorted(earlier, key=lambda point: point.timestamp)}
    points += [(CURVE, score, size) for size, score in content.curve.items() if curve.get(size) != score]
    client.log_batch(
        run_id,
        [Metric(key, value, now, step) for key, value, step in points],
        [Param(*param) for param in content.params.items()],
        [RunTag(*tag) for tag in (content.tags | {_DIGEST_TAG: content.digest}).items()],
        synchronous=True,
    )
