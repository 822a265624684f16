"""A fitted model as MLflow's folder, in one ZIP file, which another task can upload without loading the model."""

import shutil
from importlib.metadata import packages_distributions, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.sklearn
import pandas as pd
import skops.io
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

_PREDICTED_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
_REQUIREMENTS = ("scikit-learn", "skops", "pandas", "numpy", "scipy")


def pack_model(estimator: Any, rows: pd.DataFrame) -> bytes:
    """`rows` are raw ones that it was fitted on. They give the signature, and are not kept."""
    with TemporaryDirectory() as folder:
        mlflow.sklearn.save_model(
            estimator,
            path := str(Path(folder, "model")),
            serialization_format="skops",
            # Trusted because it was fitted here a moment ago. MLflow keeps the list for loading it back.
            skops_trusted_types=skops.io.get_untrusted_types(data=skops.io.dumps(estimator)),
            signature=_signature(estimator, rows),
            pip_requirements=_requirements(estimator),  # MLflow would take seconds to infer them
        )
        return Path(shutil.make_archive(path, "zip", path)).read_bytes()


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
