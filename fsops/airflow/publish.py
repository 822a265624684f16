"""The task that logs a window to MLflow."""

from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context
from airflow.sdk.bases.xcom import BaseXCom

from fsops.airflow.links import MLflowRunLink
from fsops.airflow.stage import StageOperator
from fsops.errors import SettingsError

if TYPE_CHECKING:
    from fsops.pipeline.job import Job


class LogToMLflowOperator(StageOperator):
    """Log the window's scores, selection, model and report as one MLflow run. A retry finds that run again."""

    reads = ("fsops_windows", "fsops_selections", "fsops_alerts")

    def run_stage(self, job: "Job", as_of: datetime, context: Context) -> dict[str, Any]:
        from fsops.pipeline.publish import publish

        publication = publish(job, as_of)
        if not publication:
            raise SettingsError("There is nowhere to log to. Give mlflow_conn_id, or the monitor an mlflow section.")
        self.mlflow_url = publication.url
        self.tell([f"Logged to MLflow: {publication.url or publication.run_id}"])
        if publication.url:
            self._link_upstream_tasks(context["ti"], publication.url)
        return asdict(publication)

    def _link_upstream_tasks(self, ti: Any, url: str) -> None:
        """They ended before the run existed, so their buttons are filled in from here."""
        for task in self.get_flat_relatives(upstream=True):
            if isinstance(task, StageOperator) and task.monitor.name == self.monitor.name:
                place = {"dag_id": ti.dag_id, "run_id": ti.run_id, "task_id": task.task_id, "map_index": ti.map_index}
                BaseXCom.delete(MLflowRunLink().xcom_key, **place)
                BaseXCom.set(MLflowRunLink().xcom_key, url, **place)
