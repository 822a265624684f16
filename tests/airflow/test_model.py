import numpy as np

from tests.airflow.support import DRIFT_DAY, daily_rows, http_server


def test_retraining_is_advised_once_a_window_and_not_while_the_newest_rows_are_broken(airflow, monitor):
    rows = daily_rows(days=6)
    rows["p"] = 1 / (1 + np.exp(-rows["b"]))  # it does without `a`, the better feature
    rows.loc[rows["ts"] >= "2024-01-06", "b"] = np.nan
    rows.to_parquet(monitor["source"]["path"])
    monitor["model"] = {"prediction": "p"}
    airflow.write(f"ScoreFeaturesOperator(task_id='score', monitor={monitor})")

    first, again, broken, old = (airflow.run(f"2024-01-0{day}T00:00Z") for day in (6, 6, 7, 5))

    (event,) = first.events
    assert event["uri"] == "fsops://orders/retrain"
    assert event["retraining_gain"] == first.returned["score"]["performance"]["retraining_gain"] > 0.05
    assert broken.state == old.state == "success"
    assert again.events == broken.events == old.events == []


def test_a_model_that_cannot_be_loaded_fails_the_run_after_the_alerts_are_sent(airflow, monitor, tmp_path):
    with http_server() as (url, requests):
        monitor |= {"model": {"uri": str(tmp_path / "nothing")}, "alerts": {"webhook": url}}
        run = airflow.write(f"FeatureMonitorTaskGroup(monitor={monitor}, select=False)").run(DRIFT_DAY)
    assert run.states == {"orders.score": "success", "orders.alert": "failed"}
    assert "There is no MLflow model at" in run.log
    assert len(requests) == 1
    assert airflow.write(f"ScoreFeaturesOperator(task_id='score', monitor={monitor})").run(DRIFT_DAY).state == "failed"
