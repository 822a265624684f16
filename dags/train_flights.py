"""Train a model whenever the flights monitor changes its selection."""

from datetime import datetime
from pathlib import Path

from airflow.sdk import DAG, task

from fsops.airflow import selection_asset

selection = selection_asset("flights")

with DAG("train_flights", schedule=[selection]):

    @task
    def train(triggering_asset_events=None):
        from sklearn.ensemble import HistGradientBoostingClassifier

        from fsops import Monitor
        from fsops.pipeline.job import Job

        # Several events may have queued up for one run.
        event = max((event.extra for event in triggering_asset_events[selection]), key=lambda extra: extra["as_of"])
        features = event["features"]

        # From here on, put your own training code.
        monitor = Monitor.from_yaml(Path(__file__).with_name("flights.yaml"))
        window = monitor.windows.mature(datetime.fromisoformat(event["as_of"]))
        with Job(monitor) as job:
            sample = job.engine.sample([window], 50_000, features, labelled_only=True)
        rows = sample.rows.to_pandas(strings_to_categorical=True)
        model = HistGradientBoostingClassifier().fit(rows[features], rows["late"], sample_weight=sample.weights)
        return {"features": list(model.feature_names_in_), "rows": len(rows)}

    train()
