"""Each month of 2013: score the flights' features and model, alert, choose a subset and log it to MLflow."""

from airflow.sdk import DAG
from pendulum import datetime

from fsops.airflow import FeatureMonitorTaskGroup

# For a table that is still growing, leave out `end_date` and `catchup`.
year = {"start_date": datetime(2013, 2, 1), "end_date": datetime(2014, 1, 1), "catchup": True}
about = "Monitors the flights of 2013. To trigger it by hand, give a logical date in 2013: later ones run no task."

with DAG("flights", schedule="@monthly", description=about, max_active_runs=1, default_args={"retries": 2}, **year):
    FeatureMonitorTaskGroup(monitor="flights.yaml")
