"""fsops changes only what it made."""

import math

import pandas as pd
import pytest
from mlflow import pyfunc

from tests.support.mlflow import artifact, runs_of, tracking_at
from tests.support.publishing import prepare, publish_at

NOTE = "mlflow.note.content"


def publish(monitor, as_of="2024-01-03", features=("strong", "weak")):
    prepare(monitor, as_of, features)
    return publish_at(monitor, as_of)


def models(client, monitor):
    """Whether each of the experiment's models is marked as replaced, by its URI."""
    found = client.search_logged_models([client.get_experiment_by_name(monitor.name).experiment_id])
    return {model.model_uri: "fsops.replaced" in model.tags for model in found}


@pytest.mark.parametrize("has_record", [True, False])
def test_a_name_tags_and_notes_outlast_updates_and_other_settings(make_monitor, client, has_record):
    run_id = publish(monitor := make_monitor()).run_id
    if not has_record:
        client.delete_tag(run_id, "fsops.written")
    summary = client.get_run(run_id).data.tags[NOTE]
    client.set_tag(run_id, NOTE, f"Read this first.\n\n{summary}\n\nAda: known outage.\n\n- see the ticket")
    client.set_tag(run_id, "reviewed", "yes")
    client.update_run(run_id, name="Outage 2024-01-02")

    for settings in (monitor, make_monitor(selection={"n_features": 1})):
        for features in (("shop",), ("noise",)):
            publish(settings, features=features)
            (run,) = runs_of(client, monitor.name)
            note = run.data.tags[NOTE]
            assert (run.info.run_name, run.data.tags["reviewed"]) == ("Outage 2024-01-02", "yes")
            assert "Ada: known outage.\n\n- see the ticket" in note
            assert note.startswith("Read this first.")
            assert [line for line in note.splitlines() if "Selected" in line] == [f"- ` Selected: {features[0]} `"]
    assert run.info.run_id != run_id


def test_a_long_note_is_never_cut_for_the_summary(make_monitor, client):
    run_id = publish(monitor := make_monitor()).run_id
    client.set_tag(run_id, NOTE, note := "word " * 998 + "end")
    publish(monitor, features=("shop",))
    assert client.get_run(run_id).data.tags[NOTE] == note


def test_what_people_logged_stays_and_keeps_a_replaced_run_from_deletion(make_monitor, client):
    run_id = publish(monitor := make_monitor()).run_id
    client.log_text(run_id, '["mine"]', "features.json")
    client.log_metric(run_id, "profit", 3)
    client.set_tag(run_id, "mlflow.source.name", "my job")
    publish(monitor, features=("shop",))
    run = client.get_run(run_id)
    assert (artifact(client, run, "features.json"), run.data.metrics["profit"]) == ('["mine"]', 3)
    assert run.data.tags["mlflow.source.name"] == "my job"
    assert '"shop"' in artifact(client, run, "selection.json")
    assert math.isnan(client.get_metric_history(run_id, "search_score")[-1].value)  # of two features, as there were

    successor = publish(make_monitor(selection={"n_features": 1})).run_id
    run = client.get_run(run_id)
    assert (run.info.lifecycle_stage, run.data.tags["fsops.replaced"]) == ("active", successor)


def test_a_restored_run_and_a_copy_are_left_alone(make_monitor, client):
    first = client.get_run(publish(make_monitor()).run_id)
    copy = client.create_run(first.info.experiment_id, tags=first.data.tags)
    second = publish(monitor := make_monitor(selection={"n_features": 1}))
    client.restore_run(first.info.run_id)
    assert publish(monitor, features=("shop",)).run_id == second.run_id
    assert len(runs_of(client, monitor.name)) == 3
    assert client.get_run(copy.info.run_id).data.tags == copy.data.tags


def test_a_window_has_one_model_and_one_in_use_is_only_marked(make_monitor, client):
    publish(monitor := make_monitor())
    second = publish(make_monitor(selection={"n_features": 1}))
    assert models(client, monitor) == {second.model_uri: False}

    client.create_registered_model(monitor.name)
    folder = client.get_logged_model(model_id := second.model_uri.removeprefix("models:/")).artifact_location
    client.create_model_version(monitor.name, folder, second.run_id, model_id=model_id)
    third = publish(make_monitor(selection={"n_features": 2}))
    assert models(client, monitor) == {second.model_uri: True, third.model_uri: False}
    assert client.get_model_version(monitor.name, "1").tags == {}


@pytest.mark.parametrize("holder", ["their model", "a rollback", "a copy", "another monitor"])
def test_an_alias_that_someone_else_set_stays_until_it_is_deleted(make_monitor, client, caplog, holder):
    name = make_monitor().name
    monitor = make_monitor(section := {"registered_model": name, "alias": "champion"})
    if holder == "another monitor":
        publish(make_monitor(section, name=f"other {name}"))
        number = "1"
    else:
        first = client.get_run(publish(monitor).run_id)
        publish(monitor, "2024-01-04")
        number = {
            "their model": lambda: (
                client.create_model_version(name, first.info.artifact_uri, first.info.run_id).version
            ),
            "a rollback": lambda: "1",
            "a copy": lambda: client.copy_model_version(f"models:/{name}/2", name).version,
        }[holder]()
        client.set_registered_model_alias(name, "champion", number)

    newest = publish(monitor, "2024-01-05")
    assert client.get_model_version_by_alias(name, "champion").version == number
    assert f"stays on version {number}" in caplog.text
    client.delete_registered_model_alias(name, "champion")
    publish_at(monitor, "2024-01-05")
    assert client.get_model_version_by_alias(name, "champion").run_id == newest.run_id


def test_the_model_takes_whole_numbers_for_fractions(make_monitor, server):
    with tracking_at(server):
        model = pyfunc.load_model(publish(make_monitor()).model_uri)
    rows = pd.DataFrame({"strong": [-3, 5], "weak": [0, 1]})
    for dtype in ("int64", "int8", "Int64", "float32", "object"):
        assert list(model.predict(rows.astype(dtype))) == [0, 1]
    assert list(model.predict({"strong": [5], "weak": [1]})) == [1]
