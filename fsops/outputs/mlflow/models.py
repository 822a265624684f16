"""Logs a run's model once."""

import time
from collections.abc import Callable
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

from fsops.outputs.mlflow.content import DIGEST_TAG, ModelContent
from fsops.outputs.mlflow.registry import register, window_models
from fsops.settings.mlflow import MlflowSettings

# A scikit-learn model and the raw rows that it was fitted on. None where there are no rows to fit on.
Fit = Callable[[], tuple[Any, pd.DataFrame] | None]

_NAME = "model"
_PREDICTED_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
_REQUIREMENTS = ("scikit-learn", "skops", "pandas", "numpy", "scipy")


def log_model(client: MlflowClient, settings: MlflowSettings, content: ModelContent, fit: Fit, run: Run) -> str | None:
    """The id of the run's model, which is fitted only if the run does not have it yet."""
    found = window_models(client, run.info.experiment_id, content.tags)
    newest = next((model for model in found if model.source_run_id == run.info.run_id), None)
    if newest and newest.status == "READY" and newest.tags[DIGEST_TAG] == content.digest:
        model = newest
    elif fitted := fit():
        model = _upload(client, run, content, *fitted)
    else:
        return None
    if settings.registered_model:
        register(client, settings.registered_model, settings.alias if content.no_worse else None, model)
    return str(model.model_id)


def _upload(client: MlflowClient, run: Run, content: ModelContent, estimator: Any, rows: pd.DataFrame) -> LoggedModel:
    run_id, now = run.info.run_id, round(1000 * time.time())
    # Trusted because it was fitted here a moment ago. MLflow keeps the list for loading it back.
    trusted = skops.io.get_untrusted_types(data=skops.io.dumps(estimator))
    tags = content.tags | {DIGEST_TAG: content.digest}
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
    """Inputs have names but no types. pandas and JSON change a column's type with its values, as when one is
    missing or all are whole, and MLflow would then refuse rows that the model reads well."""
    inputs = Schema([ColSpec(AnyType(), name) for name in rows.columns])
    predicted = _PREDICTED_TYPES.get(estimator.predict(rows.head(1)).dtype.kind, "string")
    return ModelSignature(inputs, Schema([ColSpec(predicted)]))


def _requirements(estimator: Any) -> list[str]:
    parts = [part for part in estimator.get_params().values() if hasattr(part, "fit")]
    modules = {type(part).__module__.partition(".")[0] for part in parts} - {"sklearn"}
    others = [name for module in sorted(modules) for name in packages_distributions().get(module, ())]
    return [f"{name}=={version(name)}" for name in (*_REQUIREMENTS, *others)]
