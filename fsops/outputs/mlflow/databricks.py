"""Where MLflow on Databricks differs from the open-source server."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from fsops.errors import SettingsError
from fsops.outputs.mlflow.address import Address


def check_experiment_name(address: Address, name: str) -> None:
    if address.uri.startswith("databricks") and not name.startswith("/"):
        raise SettingsError(
            f"On Databricks an experiment's name is a path in the workspace, and {name!r} is none. "
            "Set mlflow.experiment to one such as /Users/you@example.com/monitors."
        )


def every_page(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    """For a search that must be filtered here, because Databricks lacks the filter."""
    yield from (page := search(*arguments))
    while page.token:
        yield from (page := search(*arguments, page_token=page.token))


def version_key(client: MlflowClient, key: str) -> str:
    """Unity Catalog allows no dot in the key of a version's tag."""
    return key.replace(".", "_") if is_unity_catalog(client) else key


def version_tags(version: ModelVersion) -> Mapping[str, str]:
    """Under the keys that they have outside Unity Catalog."""
    return {key.replace("fsops_", "fsops.", 1): value for key, value in version.tags.items()}


def is_unity_catalog(client: MlflowClient) -> bool:
    return str(client._registry_uri).startswith(("databricks-uc", "uc:"))


def catalog_versions(client: MlflowClient, name: str, run_id: str | None) -> list[ModelVersion]:
    """Unity Catalog searches by name alone, and leaves the tags out of what it finds."""
    found = every_page(client.search_model_versions, f"name = '{name}'")
    return [client.get_model_version(name, each.version) for each in found if each.run_id == run_id]
