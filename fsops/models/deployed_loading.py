"""Loads an MLflow model from a folder. That runs the model's code."""

from pathlib import Path
from typing import Any

import mlflow.pyfunc

from fsops.models.deployed import DeployedModel, ModelError, describe_error

# Through MLflow's common interface, a classifier of these libraries gives its classes and hides its chances.
_LIBRARIES = {"sklearn", "lightgbm", "xgboost"}


def load_folder(folder: Path, uri: str, version: str | None = None, trained_until: str | None = None) -> DeployedModel:
    """`uri` is what the user called it. Without a `version`, the model's own id serves as one."""
    if not (folder / "MLmodel").is_file():
        raise ModelError(
            f"There is no MLflow model at {uri}: it has no file named MLmodel. "
            "Save one there with mlflow.sklearn.save_model, or write a URI such as models:/name@champion."
        )
    try:
        loaded = mlflow.pyfunc.load_model(str(folder), suppress_warnings=True)
    except Exception as error:
        if missing := _missing_module(error):
            raise ModelError(
                f"The model {uri} needs the package {missing}, which is not installed. Install the packages in its "
                "requirements.txt, or log its predictions and name their column in model.prediction."
            ) from None
        raise ModelError(
            f"The model {uri} cannot be loaded: {describe_error(error)}. "
            "Install the versions in its requirements.txt, or save it again."
        ) from None
    metadata = loaded.metadata
    model = loaded.get_raw_model() if _LIBRARIES & set(metadata.flavors) else loaded
    return DeployedModel(model, version or metadata.model_uuid, trained_until, _signature(metadata.get_input_schema()))


def _missing_module(error: BaseException | None) -> str | None:
    while error and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__ or error.__context__
    return error.name.partition(".")[0] if isinstance(error, ModuleNotFoundError) and error.name else None


def _signature(schema: Any) -> dict[str, Any]:
    if schema is None or schema.is_tensor_spec() or not schema.has_input_names():
        return {}
    return {str(each.name): each.type.to_numpy() if hasattr(each.type, "to_numpy") else None for each in schema.inputs}
