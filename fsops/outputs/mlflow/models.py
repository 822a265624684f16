"""Logs a run's model once, and registers it."""

import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import packages_distributions, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.sklearn
import pandas as pd
import skops.io
from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, Run
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from fsops.outputs.mlflow.address import WINDOW_END_TAG
from fsops.outputs.mlflow.client import AlreadyExistsError
from fsops.outputs.mlflow.content import ModelContent
from fsops.settings.mlflow import MlflowSettings

# A scikit-learn model and the raw rows that it was fitted on. None where there are no rows to fit on.
Fit = Callable[[], tuple[Any, pd.DataFrame] | None]

_NAME = "model"
_DIGEST_TAG = "fsops.digest"
_MODEL_TAG = "fsops.model_id"
_PREDICTED_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
_REQUIREMENTS = ("scikit-learn", "skops", "pandas", "numpy", "scipy")


def log_model(client: MlflowClient, settings: MlflowSettings, content: ModelContent, fit: Fit, run: Run) -> str | None:
    """The id of the run's model. One that a killed or an outdated attempt left is deleted, unless it is registered."""
    run_id = run.info.run_id
    found = client.search_logged_models([run.info.experiment_id], f"source_run_id = '{run_id}'")
    ours = [model for model in found if _DIGEST_TAG in model.tags]  # newest first
    if ours and ours[0].status == "READY" and ours[0].tags[_DIGEST_TAG] == content.digest:
        model = ours.pop(0)
    elif fitted := fit():
        model = _upload(client, run, content, *fitted)
    else:
        return None

    versions = client.search_model_versions(f"run_id = '{run_id}'") if ours or settings.registered_model else []
    registered = {(entry.tags.get(_MODEL_TAG), entry.name): entry.version for entry in versions}
    for unused in {earlier.model_id for earlier in ours} - {model_id for model_id, _ in registered}:
        client.delete_logged_model(unused)
    if name := settings.registered_model:
        number = registered.get((model.model_id, name)) or _register(client, name, model, content)
        if settings.alias:
            _advance_alias(client, name, settings.alias, number, content.tags[WINDOW_END_TAG])
    return str(model.model_id)


def _upload(client: MlflowClient, run: Run, content: ModelContent, estimator: Any, rows: pd.DataFrame) -> LoggedModel:
    run_id, now = run.info.run_id, round(1000 * time.time())
    # Trusted because it was fitted here a moment ago. MLflow keeps the list for loading it back.
    trusted = skops.io.get_untrusted_types(data=skops.io.dumps(estimator))
    tags = content.tags | {_DIGEST_TAG: content.digest}
    model = client.create_logged_model(run.info.experiment_id, _NAME, run_id, tags)
    with TemporaryDirectory() as folder:
        mlflow.sklearn.save_model(
            estimator,
            path := Path(folder, _NAME),
            mlflow_model=Model(model.artifact_location, run_id, model_uuid=model.model_id, model_id=model.model_id),
            serialization_format="skops",
            skops_trusted_types=trusted,
            signature=_signature(estimator, rows),
            pip_requirements=_requirements(estimator),  # MLflow would take seconds to infer them
        )
        client.log_model_artifacts(model.model_id, str(path))
    metrics = [Metric(key, value, now, 0, model.model_id) for key, value in content.metrics.items()]
    client.log_batch(run_id, metrics, synchronous=True)
    client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])
    return client.finalize_logged_model(model.model_id, "READY")


def _signature(estimator: Any, rows: pd.DataFrame) -> ModelSignature:
    """Only fractions get a type. pandas changes that of any other column once a value is missing, and MLflow
    would then refuse rows that the model reads well."""
    fractional = [name for name, values in rows.select_dtypes("floating").items() if (values % 1 > 0).any()]
    inputs = Schema([ColSpec("double" if name in fractional else AnyType(), name) for name in rows.columns])
    predicted = _PREDICTED_TYPES.get(estimator.predict(rows.head(1)).dtype.kind, "string")
    return ModelSignature(inputs, Schema([ColSpec(predicted)]))


def _requirements(estimator: Any) -> list[str]:
    parts = [part for part in estimator.get_params().values() if hasattr(part, "fit")]
    modules = {type(part).__module__.partition(".")[0] for part in parts} - {"sklearn"}
    others = [name for module in sorted(modules) for name in packages_distributions().get(module, ())]
    return [f"{name}=={version(name)}" for name in (*_REQUIREMENTS, *others)]


def _register(client: MlflowClient, name: str, model: LoggedModel, content: ModelContent) -> str:
    with suppress(AlreadyExistsError):
        client.create_registered_model(name)
    tags = content.tags | {_MODEL_TAG: model.model_id}
    # Given a models:/ source, a database store would look it up at the caller's global tracking URI.
    source = model.artifact_location
    return client.create_model_version(name, source, model.source_run_id, tags, model_id=model.model_id).version


def _advance_alias(client: MlflowClient, name: str, alias: str, number: str, window_end: str) -> None:
    holder = client.get_registered_model(name).aliases.get(alias)
    if holder is None or client.get_model_version(name, holder).tags.get(WINDOW_END_TAG, "") <= window_end:
        client.set_registered_model_alias(name, alias, number)
