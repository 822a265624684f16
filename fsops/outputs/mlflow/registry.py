"""Registers a window's model, moves the alias, and retires the models that it replaces."""

import logging
from collections.abc import Mapping
from contextlib import suppress

from mlflow import MlflowClient
from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion

from fsops.outputs.mlflow.address import WINDOW_END_TAG
from fsops.outputs.mlflow.client import AlreadyExistsError
from fsops.outputs.mlflow.content import DIGEST_TAG, MONITOR_TAG, REPLACED_TAG, WINDOW_TAGS
from fsops.outputs.mlflow.databricks import catalog_versions, is_unity_catalog, version_key, version_tags

_log = logging.getLogger(__name__)

_MODEL_TAG = "fsops.model_id"
# On a logged model: the name under which fsops registered it.
_REGISTERED_TAG = "fsops.registered_model"
# The alias that fsops has put on a version. One that stands elsewhere was put there by someone.
_ALIAS_TAG, _NO_ALIAS = "fsops.alias", "(none)"


def window_models(client: MlflowClient, experiment_id: str, tags: Mapping[str, str]) -> list[LoggedModel]:
    """fsops's standing models of the window that these tags name, from any run, newest first."""
    search = f"tags.`{WINDOW_END_TAG}` = '{tags[WINDOW_END_TAG]}'"
    return [
        model
        for model in client.search_logged_models([experiment_id], search)
        if DIGEST_TAG in model.tags and REPLACED_TAG not in model.tags
        if all(model.tags.get(key) == tags.get(key) for key in WINDOW_TAGS)
    ]


def retire_models(client: MlflowClient, experiment_id: str, tags: Mapping[str, str], model_id: str | None) -> None:
    """Delete the window's models but `model_id`. One that is in use, or has no successor, is only marked."""
    for model in window_models(client, experiment_id, tags):
        if model.model_id == model_id:
            continue
        versions = _versions_of(client, model, model.tags.get(_REGISTERED_TAG))
        for version in filter(_is_own, versions):
            _set_tag(client, version, REPLACED_TAG, "true")
        has_users_tags = any(not key.startswith("fsops.") for key in model.tags)
        if model.status == "READY" and (versions or has_users_tags or model_id is None):
            client.set_logged_model_tags(model.model_id, {REPLACED_TAG: "true"})
        else:
            client.delete_logged_model(model.model_id)


def register(client: MlflowClient, name: str, alias: str | None, model: LoggedModel) -> None:
    with suppress(AlreadyExistsError):
        client.create_registered_model(name)
    if model.tags.get(_REGISTERED_TAG) != name:
        client.set_logged_model_tags(model.model_id, {_REGISTERED_TAG: name})
    own = (each for each in _versions_of(client, model, name) if each.name == name and _is_own(each))
    version = next(own, None) or _create_version(client, name, model)
    if alias:
        _advance_alias(client, alias, version)


def _create_version(client: MlflowClient, name: str, model: LoggedModel) -> ModelVersion:
    tags = {key: model.tags[key] for key in WINDOW_TAGS} | {_MODEL_TAG: model.model_id, _ALIAS_TAG: _NO_ALIAS}
    tags = {version_key(client, key): value for key, value in tags.items()}
    # Given a models:/ source, a database store would look it up at the caller's global tracking URI.
    source = model.artifact_location
    return client.create_model_version(name, source, model.source_run_id, tags, model_id=model.model_id)


def _advance_alias(client: MlflowClient, alias: str, version: ModelVersion) -> None:
    name, tags = version.name, version_tags(version)
    number = client.get_registered_model(name).aliases.get(alias)
    if str(number) == str(version.version):
        return
    if holder := number and client.get_model_version(name, number):
        held = version_tags(holder)
        is_monitors = _is_own(holder) and held.get(MONITOR_TAG) == tags[MONITOR_TAG]
        if not is_monitors or held.get(_ALIAS_TAG, alias) != alias:
            _log.warning(
                "The alias %r of the model %r stays on version %s, where this monitor did not put it. The new version "
                "is %s. To let fsops move the alias, delete it in MLflow; or set mlflow.alias to another name.",
                *(alias, name, number, version.version),
            )
            return
        if held[WINDOW_END_TAG] > tags[WINDOW_END_TAG]:
            return
    # In this order, a run that is killed halfway leaves the alias on a version that says so.
    _set_tag(client, version, _ALIAS_TAG, alias)
    client.set_registered_model_alias(name, alias, version.version)
    if holder:
        _set_tag(client, holder, _ALIAS_TAG, _NO_ALIAS)


def _set_tag(client: MlflowClient, version: ModelVersion, key: str, value: str) -> None:
    client.set_model_version_tag(version.name, version.version, version_key(client, key), value)


def _versions_of(client: MlflowClient, model: LoggedModel, name: str | None) -> list[ModelVersion]:
    """Those that may need the model. People register one by its id, by its run or by its folder."""
    if is_unity_catalog(client):  # which copies a model's files, so that versions under other names need nothing
        found = catalog_versions(client, name, model.source_run_id) if name else []
    else:
        searches = (f"run_id = '{model.source_run_id}'", f"source_path LIKE '%{model.model_id}%'")
        found = [each for search in searches for each in client.search_model_versions(search)]
    return [each for each in found if version_tags(each).get(_MODEL_TAG, model.model_id) == model.model_id]


def _is_own(version: ModelVersion) -> bool:
    """A copy that someone made has the original's tags, but the original for its source."""
    return _MODEL_TAG in version_tags(version) and not str(version.source).startswith("models:/")
