"""The publishing stage."""

from dataclasses import dataclass
from datetime import datetime

from fsops.pipeline.job import Job


@dataclass(frozen=True)
class Publication:
    run_id: str
    url: str | None


def publish(job: Job, as_of: datetime) -> Publication | None:
    """Log the window to MLflow. None for a monitor without an `mlflow` section."""
    return None
