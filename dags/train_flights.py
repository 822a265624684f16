"""Train a model whenever the flights monitor changes its selection."""

from pathlib import Path

from airflow.sdk import DAG, task

from fsops.airflow import selection_asset, training_rows

with DAG("train_flights", schedule=[selection_asset("flights")], description=__doc__):

    @task
    def train():
        from sklearn.ensemble import HistGradientBoostingClassifier

        # The selection in use, whether an event or a person started this run.
        X, y, weights = training_rows(Path(__file__).with_name("flights.yaml"))

        # From here on, put your own training code.
        model = HistGradientBoostingClassifier().fit(X, y, sample_weight=weights)
        return {"features": list(model.feature_names_in_), "rows": len(X)}

    train()
