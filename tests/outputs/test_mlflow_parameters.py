"""A run's parameters are those that made its results."""

import json

import pytest
import sqlalchemy as sa

import fsops
from tests.support.mlflow import artifact, models_of, runs_of
from tests.support.publishing import prepare, publish_at

AS_OF = "2024-01-03"
LINEAR = "sklearn.linear_model.LogisticRegression"


@pytest.mark.parametrize("history_knows", [True, False], ids=["format 0002", "format 0001"])
def test_an_edit_without_a_new_selection_keeps_the_run_and_its_model(make_monitor, client, history_knows):
    prepare(monitor := make_monitor(selection={"n_features": 3}), AS_OF)
    first = publish_at(monitor, AS_OF)
    if not history_knows:
        with sa.create_engine(monitor.history.url, poolclass=sa.NullPool).begin() as connection:
            connection.exec_driver_sql("UPDATE fsops_selections SET selection_settings = NULL")

    edited = make_monitor(selection={"n_features": 1, "estimator": LINEAR}, segments=["shop"])
    assert publish_at(edited, AS_OF) == first
    (run,) = runs_of(client, monitor.name)
    assert run.data.params["selection.n_features"] == "3"
    assert not {"selection.estimator", "segments"} & set(run.data.params)
    logged = json.loads(artifact(client, run, "settings.json"))["selection"]
    assert logged == (monitor.public_settings()["selection"] if history_knows else None)


def test_a_late_run_shows_the_settings_of_its_selection_and_no_model_of_others(make_monitor, client, caplog):
    prepare(monitor := make_monitor(selection={"n_features": 3}), AS_OF)
    publish_at(make_monitor(selection={"estimator": LINEAR}), AS_OF)
    (run,) = runs_of(client, monitor.name)
    assert (run.data.params["selection.n_features"], models_of(client, run)) == ("3", [])
    assert "selection.estimator has changed" in caplog.text


def test_new_scores_are_not_shown_beside_a_selection_from_the_old_ones(make_monitor, client):
    prepare(monitor := make_monitor(), AS_OF)
    publish_at(monitor, AS_OF)
    second = fsops.run(edited := make_monitor(scoring={"bins": 5}), AS_OF, select=False).publication
    (run,) = runs_of(client, monitor.name)
    assert run.data.params["scoring.bins"] == "5"
    assert not {"score", "selection.n_features"} & {*run.data.metrics, *run.data.params}

    prepare(edited, AS_OF)
    assert publish_at(edited, AS_OF).run_id == second.run_id
    assert client.get_run(second.run_id).data.params["selection.n_features"] == "20"


def test_dropping_a_setting_is_a_change_too(make_monitor, client):
    for selection in ({"exclude": ["noise"]}, {}):
        prepare(monitor := make_monitor(selection=selection), AS_OF)
        run = client.get_run(publish_at(monitor, AS_OF).run_id)
        assert ("selection.exclude" in run.data.params) == bool(selection)
