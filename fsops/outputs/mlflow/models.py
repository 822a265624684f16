"""Logs a run's model once."""

import time
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, Run
from mlflow.models import Model
from mlflow.models.model import MLMODEL_FILE_NAME

from fsops.outputs.mlflow.content import DIGEST_TAG, ModelContent
from fsops.outputs.mlflow.registry import register, window_models
from fsops.settings.mlflow import MlflowSettings

# Gives the model as `pack_model` does, or None where there are no rows to fit one on.
Fit = Callable[[], bytes | None]

_NAME = "model"


def log_model(client: MlflowClient, settings: MlflowSettings, content: ModelContent, fit: Fit, run: Run) -> str | None:
    """The id of the run's model, which is fitted only if the run does not have it yet."""
    found = window_models(client, run.info.experiment_id, content.tags)
    newest = next((model for model in found if model.source_run_id == run.info.run_id), None)
    if newest and newest.status == "READY" and newest.tags[DIGEST_TAG] == content.digest:
        model = newest
    elif fitted := fit():
        model = _upload(client, run, content, fitted)
    else:
        return None
    if settings.registered_model:
        register(client, settings.registered_model, settings.alias if content.no_worse else None, model)
    return str(model.model_id)


def _upload(client: MlflowClient, run: Run, content: ModelContent, packed: bytes) -> LoggedModel:
    run_id, now = run.info.run_id, round(1000 * time.time())
    tags = content.tags | {DIGEST_TAG: content.digest}
    model = client.create_logged_model(run.info.experiment_id, _NAME, run_id, tags)
    with TemporaryDirectory() as folder:
        ZipFile(BytesIO(packed)).extractall(folder)
        described = Model.load(folder)
        described.artifact_path, described.run_id = model.artifact_location, run_id
        described.model_uuid = described.model_id = model.model_id
        described.save(str(Path(folder, MLMODEL_FILE_NAME)))
        client.log_model_artifacts(model.model_id, folder)
    metrics = [Metric(key, value, now, 0, model.model_id) for key, value in content.metrics.items()]
    client.log_batch(run_id, metrics, synchronous=True)
    client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])
    return client.finalize_logged_model(model.model_id, "READY")
