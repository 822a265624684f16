import json

import mlflow
import pandas as pd
import pytest
import yaml

import fsops
from tests.airflow.support import DRIFT_DAY, HOSTILE, daily_rows

LINK = "_link_MLflowRunLink"


def history(monitor):
    return fsops.History(monitor["history"]["url"]).scores("orders")


def test_a_run_leaves_task_instances_history_rows_and_one_mlflow_run_even_when_repeated(airflow, monitor, tmp_path):
    monitor["mlflow"] = {"tracking_uri": f"sqlite:///{tmp_path / 'mlflow.db'}", "ui_url": "http://mlflow.example"}
    (airflow.dags / "orders.yaml").write_text(yaml.safe_dump(monitor))
    airflow.write("FeatureMonitorTaskGroup(monitor='orders.yaml')")

    first, stored = airflow.run(), history(monitor)
    again = airflow.run()

    tasks = [f"orders.{task}" for task in ("score", "alert", "select", "log_to_mlflow")]
    assert first.states == again.states == dict.fromkeys([*tasks, "orders.done"], "success")
    assert {first.returned[task]["window_start"] for task in tasks} == {"2024-01-04T00:00:00+00:00"}
    assert list(stored["feature"][stored["window_start"] == "2024-01-04T00:00Z"]) == ["a", "b", HOSTILE]
    pd.testing.assert_frame_equal(history(monitor), stored)
    assert first.returned["orders.select"]["features"] == ["a", "b"]
    assert "is deprecated" not in first.log
    client = mlflow.MlflowClient(monitor["mlflow"]["tracking_uri"])
    (run,) = client.search_runs([client.get_experiment_by_name("orders").experiment_id])
    assert (run.info.run_id, run.info.status) == (again.returned["orders.log_to_mlflow"]["run_id"], "FINISHED")
    link = f"http://mlflow.example/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}"
    assert {first.xcoms[task][LINK] for task in tasks} == {f"{link}?workflowType=machine_learning"}


def test_alerts_wait_for_scoring_alone_and_the_group_has_only_the_tasks_that_its_monitor_needs(airflow, monitor):
    unlabelled = monitor | {"name": "no label", "source": monitor["source"] | {"label": None}}
    airflow.write(
        f"""
        FeatureMonitorTaskGroup("full", monitor={monitor}, mlflow_conn_id="mlflow", wait_for_rows=True)
        FeatureMonitorTaskGroup(monitor=Monitor(**{unlabelled}))
    """,
        imports="from fsops import Monitor",
    )

    assert airflow.parse().dags[airflow.dag_id]["upstream"] == {
        "full.wait_for_rows": [],
        "full.score": ["full.wait_for_rows"],
        "full.alert": ["full.score"],
        "full.select": ["full.score"],
        "full.log_to_mlflow": ["full.alert", "full.score", "full.select"],
        "full.done": ["full.alert", "full.log_to_mlflow", "full.select"],
        "no_label.score": [],
        "no_label.alert": ["no_label.score"],
    }


@pytest.mark.parametrize(
    ("operator", "key", "value"),
    [("SelectFeaturesOperator", "features", ["a", "b"]), ("DriftAlertOperator", "alert_count", 1)],
)
def test_an_operator_works_alone(airflow, monitor, operator, key, value):
    run = airflow.write(f"{operator}(task_id='alone', monitor={monitor})").run(DRIFT_DAY)

    assert run.returned["alone"][key] == value


def test_drift_fails_the_run_without_retries_after_the_scores_are_stored_and_logged(airflow, monitor, tmp_path):
    monitor["mlflow"] = {"tracking_uri": f"sqlite:///{tmp_path / 'mlflow.db'}"}
    airflow.write(
        f"FeatureMonitorTaskGroup(monitor={monitor}, fail_on_drift=True) >> EmptyOperator(task_id='train')",
        imports="from airflow.providers.standard.operators.empty import EmptyOperator",
    )

    run = airflow.run(DRIFT_DAY)

    assert (run.state, run.states["orders.alert"], run.tries["orders.alert"]) == ("failed", "failed", 1)
    assert (run.states["orders.log_to_mlflow"], run.states["train"]) == ("success", "upstream_failed")
    assert history(monitor)["window_end"].max() == pd.Timestamp(DRIFT_DAY)


def test_the_asset_gets_an_event_only_for_a_new_selection_of_the_newest_window(airflow, monitor):
    rows = daily_rows()
    rows.loc[rows["ts"] >= "2024-01-07", "a"] = 0.0
    rows.to_parquet(monitor["source"]["path"])
    monitor |= {"name": "a shop/é", "selection": {"search": "none", "n_features": 1}}
    fsops.backfill(fsops.Monitor(**monitor), since="2024-01-02", as_of="2024-01-04")
    airflow.write(f"SelectFeaturesOperator(task_id='select', monitor={monitor})")

    events = [airflow.run(f"2024-01-0{day}T00:00Z").events for day in (5, 6, 9, 5)]

    # The first is what the backfill chose and never announced. The last run is an old one, cleared.
    announced = [[event["features"] for event in run] for run in events]
    assert announced in ([[["a"]], [], [["b"]], []], [['["a"]'], [], ['["b"]'], []])  # as text before Airflow 3.1.3
    assert events[0][0]["uri"] == "fsops://a%20shop%2F%C3%A9/selection"
    assert events[0][0]["score"] == events[0][0]["score_in_use"] > 0.5


def test_xcom_stays_small_plain_json_with_thousands_of_long_names(airflow, monitor):
    rows = daily_rows(days=3, rows=150)
    drifting = rows[HOSTILE].to_numpy()
    wide = pd.DataFrame({f"{at:_>60}": drifting + rows["a"].to_numpy() + at for at in range(1000)})
    pd.concat([rows[["ts", "y"]], wide], axis=1).to_parquet(monitor["source"]["path"])
    monitor["selection"] = {"search": "none", "n_features": 1000, "keep": "*"}

    run = airflow.write(f"FeatureMonitorTaskGroup(monitor={monitor})").run("2024-01-04T00:00Z")

    assert run.state == "success"
    assert len(json.dumps([run.xcoms, run.events], allow_nan=False)) < 48_000
    assert run.returned["orders.alert"]["alert_count"] > 100
    assert (run.returned["orders.select"]["features"], run.returned["orders.select"]["feature_count"]) == (None, 1000)


def test_an_estimators_worker_pool_does_not_outlive_the_task(airflow, monitor):
    bagging = {"class": "sklearn.ensemble.BaggingClassifier", "params": {"n_estimators": 2, "n_jobs": 2}}
    monitor["selection"] = {"search": "prefix", "n_features": 1, "estimator": bagging}
    imports = """
from multiprocessing import active_children
from fsops.airflow import SelectFeaturesOperator
class Watched(SelectFeaturesOperator):
    def run_stage(self, *arguments):
        return super().run_stage(*arguments) | {"during": len(active_children())}
    def execute(self, context):
        return [super().execute(context)["during"], len(active_children())]
"""

    run = airflow.write(f"Watched(task_id='select', monitor={monitor})", imports=imports).run()

    assert run.returned["select"] == [2, 0]
