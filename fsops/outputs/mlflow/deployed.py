"""Fetches the model that a URI names, and says which version that is."""

import atexit
import re
import shutil
from pathlib import Path
from tempfile import mkdtemp

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion

from fsops.errors import FsopsError
from fsops.models.deployed import DeployedModel, ModelError, describe_error
from fsops.models.deployed_loading import load_folder
from fsops.outputs.mlflow.address import WINDOW_END_TAG, Address
from fsops.outputs.mlflow.client import connect, download
from fsops.settings.mlflow import MlflowSettings

_REGISTERED = re.compile(r"models:/+(?P<name>[^/@]+)(?:@(?P<alias>[^/]+)|/(?P<stage>[^/]+))")
_LOGGED = re.compile(r"models:/+(?P<id>[^/@]+)")
_OF_RUN = re.compile(r"runs:/+(?P<id>\w+)/(?P<name>.+?)/*")


def load_model(uri: str, settings: MlflowSettings, version: str | None = None) -> DeployedModel:
    """With `version`, that version of the registered model that `uri` names, wherever its alias points now."""
    if not re.match(r"\w\w+:/", uri):
        return load_folder(Path(uri), uri)
    address = Address.of(settings)
    if address is None and uri.startswith(("models:", "runs:")):
        raise ModelError(f"The model {uri} is in MLflow. Set mlflow.tracking_uri or MLFLOW_TRACKING_URI to say where.")
    # A model may read its files whenever it predicts, so they stay until the process ends.
    folder = mkdtemp(prefix="fsops-model-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    found = None
    try:
        if address:
            source, found = _locate(connect(address, settings.timeout_seconds), uri, version)
            path = download(address, settings.timeout_seconds, source, folder)
        else:
            path = download_artifacts(uri, dst_path=folder)
    except Exception as error:  # each artifact store has errors of its own
        cause = error if isinstance(error, FsopsError) else f"{describe_error(error)}."
        raise ModelError(f"The model {uri} cannot be fetched. {cause} Check that model.uri names one.") from None
    if found is None:
        return load_folder(Path(path), uri)
    return load_folder(
        Path(path), uri, str(found.version), found.tags.get("trained_until", found.tags.get(WINDOW_END_TAG))
    )


def _locate(client: MlflowClient, uri: str, version: str | None) -> tuple[str, ModelVersion | None]:
    """Where the files are. MLflow would look these URIs up at its global address, not at ours."""
    found = None
    if registered := _REGISTERED.fullmatch(uri):
        found = _registered_version(client, registered, version)
        uri = client.get_model_version_download_uri(found.name, found.version)
    if logged := _LOGGED.fullmatch(uri):
        uri = client.get_logged_model(logged["id"]).artifact_location
    if of_run := _OF_RUN.fullmatch(uri):
        run = client.get_run(of_run["id"]).info
        models = client.search_logged_models([run.experiment_id], f"source_run_id = '{run.run_id}'")  # newest first
        named = (model.artifact_location for model in models if model.name == of_run["name"])
        uri = next(named, f"{run.artifact_uri}/{of_run['name']}")
    return uri, found


def _registered_version(client: MlflowClient, named: re.Match[str], version: str | None) -> ModelVersion:
    name, stage = named["name"], named["stage"] or ""
    if version or stage.isdigit():
        return client.get_model_version(name, version or stage)
    if named["alias"]:
        return client.get_model_version_by_alias(name, named["alias"])
    newest = client.get_latest_versions(name, None if stage.lower() == "latest" else [stage])
    if not newest:
        raise ModelError(f"No version of {name} is in the stage {stage}.")
    return max(newest, key=lambda each: int(each.version))
