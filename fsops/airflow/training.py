"""The rows for a training task, through the Airflow connections that the monitor names."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fsops.airflow.base import MonitorLike, load_monitor
from fsops.windows import Moment

if TYPE_CHECKING:
    from fsops.pipeline.training import TrainingRows


def training_rows(
    monitor: MonitorLike, as_of: Moment | None = None, features: Sequence[str] | None = None
) -> "TrainingRows":
    """As `fsops.training_rows`. Call it inside a task."""
    # These load pandas, which parsing a DAG must not pay for.
    from fsops.airflow.connections import open_job
    from fsops.pipeline.training import read_training_rows

    with open_job(load_monitor(monitor, None)) as job:
        return read_training_rows(job, as_of, features)
