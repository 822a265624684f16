"""The button on a task's page that opens its window in MLflow."""

from typing import Any

from airflow.sdk import BaseOperatorLink


class MLflowRunLink(BaseOperatorLink):
    @property
    def name(self) -> str:
        return "MLflow run"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        """The worker asks as the task ends, and keeps the answer in XCom. Airflow shows no button for ''."""
        return getattr(operator, "mlflow_url", None) or ""
