"""What Airflow lists under Providers."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    operators = [f"fsops.airflow.{module}" for module in ("score", "alert", "select", "publish")]
    return {
        "package-name": "fsops",
        "name": "fsops",
        "description": "Drift-aware feature selection and monitoring.",
        "operators": [{"integration-name": "fsops", "python-modules": operators}],
        "sensors": [{"integration-name": "fsops", "python-modules": ["fsops.airflow.sensor"]}],
        "extra-links": ["fsops.airflow.links.MLflowRunLink"],
    }
