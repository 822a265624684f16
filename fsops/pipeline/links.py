"""The address at which people review a window."""

from fsops.errors import SettingsError
from fsops.history import publications
from fsops.outputs.mlflow.address import Address
from fsops.pipeline.job import Job
from fsops.windows import Window


def review_link(job: Job, window: Window) -> str | None:
    """Where people will find the window's run, which need not exist yet. MLflow is not asked."""
    monitor, settings = job.monitor, job.monitor.mlflow
    try:
        address = settings and Address.of(settings)
    except SettingsError:  # publishing will report it, and it must not hold back an alert
        return None
    if not (settings and address):
        return None
    experiment_id, run_id = publications.known_ids(job.history, monitor, window)
    if experiment_id and run_id:
        return address.run_link(experiment_id, run_id)
    if experiment_id:
        return address.runs_link(experiment_id)
    return address.experiments_link(settings.experiment or monitor.name)
