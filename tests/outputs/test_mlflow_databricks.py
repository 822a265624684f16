"""A real MLflow server, held to the limits that Databricks documents."""

import pytest
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersionSearch
from mlflow.store.entities import PagedList

from fsops.errors import SettingsError
from fsops.outputs.mlflow import databricks, registry
from fsops.outputs.mlflow.address import Address
from fsops.outputs.mlflow.runs import open_experiment
from tests.support.publishing import prepare, publish_at


@pytest.fixture
def as_on_databricks(monkeypatch):
    real = {name: getattr(MlflowClient, name) for name in dir(MlflowClient)}

    def search_logged_models(client, experiments, search=None, **options):
        assert "source_run_id" not in (search or "")
        return real["search_logged_models"](client, experiments, search, **options)

    def search_model_versions(client, search, **options):
        assert search.startswith("name = ")
        page = real["search_model_versions"](client, search, max_results=1, **options)
        return PagedList(
            [ModelVersionSearch(each.name, each.version, 0, run_id=each.run_id) for each in page], page.token
        )

    def create_model_version(client, name, source, run_id, tags, **options):
        assert not set("".join(tags)) & set(".,-=/:")
        return real["create_model_version"](client, name, source, run_id, tags, **options)

    def set_model_version_tag(client, name, version, key, value):
        assert not set(key) & set(".,-=/:")
        real["set_model_version_tag"](client, name, version, key, value)

    for method in (search_logged_models, search_model_versions, create_model_version, set_model_version_tag):
        monkeypatch.setattr(MlflowClient, method.__name__, method)
    for module in (databricks, registry):
        monkeypatch.setattr(module, "is_unity_catalog", lambda client: True)


@pytest.mark.usefixtures("as_on_databricks")
def test_versions_are_registered_once_replaced_and_aliased_in_unity_catalog(make_monitor, client):
    section = {"registered_model": (name := "main.shop.orders"), "alias": "champion"}
    for selection in ({}, {}, {"n_features": 1}, {"n_features": 1}):
        prepare(
            monitor := make_monitor(section, selection=selection), "2024-01-03", ("strong", "weak")[len(selection) :]
        )
        publish_at(monitor, "2024-01-03")
    assert [each.version for each in client.get_registered_model(name).latest_versions] == ["2"]
    assert client.get_model_version_by_alias(name, "champion").version == "2"
    assert client.get_model_version(name, "1").tags["fsops_replaced"] == "true"


def test_an_experiment_that_is_no_path_is_refused_before_any_request():
    with pytest.raises(SettingsError, match=r"Set mlflow\.experiment to one such as /Users/"):
        open_experiment(None, Address("databricks"), "shop")
