"""The addresses at which people review a window."""

from contextlib import suppress

from fsops.errors import FsopsError, SettingsError
from fsops.history import publications
from fsops.outputs.mlflow.address import REPORT_FILE, Address
from fsops.pipeline.job import Job
from fsops.windows import Window

# A message does not wait longer for its link.
_RESERVING_SECONDS = 3


def review_link(job: Job, window: Window, artifact: str | None = None) -> str | None:
    """The window's run or, until there is one, the place where it will be listed. MLflow is not asked."""
    if not (address := _address(job)):
        return None
    experiment_id, run_id = publications.known_ids(job.history, job.monitor, window)
    if experiment_id and run_id:
        return address.run_link(experiment_id, run_id, artifact)
    if experiment_id:
        return address.runs_link(experiment_id)
    return address.experiments_link(job.monitor.experiment)


def report_link(job: Job, window: Window) -> str | None:
    """For a message, which is sent before the window is logged. So its run is made now, if MLflow answers at once."""
    if (address := _address(job)) and address.ui and not publications.known_ids(job.history, job.monitor, window)[1]:
        with suppress(FsopsError):  # publishing will report it
            _reserve_run(job, address, window)
    return review_link(job, window, REPORT_FILE)


def _address(job: Job) -> Address | None:
    try:
        return Address.of(job.monitor.mlflow) if job.monitor.mlflow else None
    except SettingsError:  # publishing will report it, and it must not hold back an alert
        return None


def _reserve_run(job: Job, address: Address, window: Window) -> None:
    from fsops.outputs.mlflow.client import connect
    from fsops.outputs.mlflow.content import identity_tags
    from fsops.outputs.mlflow.runs import open_experiment, reserve_run

    client = connect(address, _RESERVING_SECONDS)
    experiment_id = open_experiment(client, address, job.monitor.experiment)
    run_id = reserve_run(client, experiment_id, window, identity_tags(job.monitor, window))
    publications.record(job.history, job.monitor, [window], "owed", experiment_id=experiment_id, run_id=run_id)
