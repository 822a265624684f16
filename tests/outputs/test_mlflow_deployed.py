import mlflow
import pytest

import fsops
from fsops.outputs.mlflow.deployed import load_model
from fsops.settings.mlflow import MlflowSettings
from tests.support.programs import free_port


def test_a_model_that_fsops_registered_is_fetched_from_the_server_by_every_kind_of_uri(make_monitor, client, tmp_path):
    monitor = make_monitor({"registered_model": "watched", "alias": "champion"}, selection={"search": "none"})
    first = fsops.run(monitor, "2024-01-03")
    global_address = mlflow.get_tracking_uri()

    uris = (first.publication.model_uri, f"runs:/{first.publication.run_id}/model", "models:/watched/1")
    assert [len(load_model(uri, monitor.mlflow).classes) for uri in uris] == [2, 2, 2]
    model = monitor.model.model_copy(update={"uri": "models:/watched@champion"})
    result = fsops.run(monitor.model_copy(update={"model": model}), "2024-01-04", select=False)

    assert (result.performance.model_version, result.performance.why_not_estimated) == ("1", "trained_on")
    logged = client.get_run(result.publication.run_id).data
    assert logged.metrics["model.realised"] == result.performance.realised > 0.7
    assert logged.tags["fsops.model_version"] == "1"
    assert mlflow.get_tracking_uri() == global_address
    assert not (tmp_path.cwd() / "mlflow.db").exists()


def test_a_server_that_is_down_is_named():
    with pytest.raises(fsops.InputError, match=r"cannot be fetched\. MLflow at http://127\.0\.0\.1"):
        load_model("models:/a@b", MlflowSettings(tracking_uri=f"http://127.0.0.1:{free_port()}", timeout_seconds=0.5))
