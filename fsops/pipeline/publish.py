"""The publishing stage. MLflow and scikit-learn load only for a monitor that publishes."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from fsops.errors import InputError, SettingsError, UnavailableError
from fsops.history import publications
from fsops.history.models import delete_model
from fsops.history.scores import stored_windows
from fsops.history.selections import read_selection
from fsops.outputs.mlflow.address import Address
from fsops.pipeline.fit import fit, fitted_model
from fsops.pipeline.job import Job
from fsops.pipeline.review import review
from fsops.settings.mlflow import MlflowSettings
from fsops.windows import Window

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from fsops.outputs.review import Review

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Publication:
    run_id: str
    url: str | None
    """None for a store without a server, unless `mlflow.ui_url` is set."""
    model_uri: str | None = None
    """Of the newest window whose labels are in, if features were chosen on it."""


def publish(job: Job, as_of: datetime) -> Publication | None:
    """Log the window to MLflow. None for a monitor without an `mlflow` section.

    Also logs the windows that an outage left out, and brings up to date those whose labels have come due.
    """
    monitor, settings = job.monitor, job.monitor.mlflow
    if settings is None:
        return None
    if not (address := Address.of(settings)):
        outside = " mlflow.conn_id works only inside Airflow." if settings.conn_id else ""
        raise SettingsError(
            f'There is no mlflow.tracking_uri.{outside} Add one such as "sqlite:///mlflow.db", or set '
            "MLFLOW_TRACKING_URI."
        )
    current, mature = monitor.windows.current(as_of), monitor.windows.mature(as_of)
    asked_for = mark_pending(job, as_of)
    try:
        logged = _log_windows(job, as_of, settings, address, asked_for)
    except UnavailableError as error:
        raise UnavailableError(
            f"{error} {job.describe(current)} is not logged to MLflow yet: a retry or any later run will log it."
        ) from None
    return Publication(logged[current].run_id, logged[current].url, logged.get(mature, logged[current]).model_uri)


def mark_pending(job: Job, as_of: datetime) -> set[Window]:
    """Record the windows to be logged for `as_of`, so that whichever run next reaches it logs them."""
    db, monitor, current = job.history, job.monitor, job.monitor.windows.current(as_of)
    stored = stored_windows(db, monitor, until=current.end).keys()
    if current not in stored:
        raise InputError(f"History has no scores of {job.describe(current)} to publish. Score that window first.")
    windows = {current, monitor.windows.mature(as_of)} & stored
    publications.record(db, monitor, sorted(windows), "owed")
    return windows


def _log_windows(
    job: Job, as_of: datetime, settings: MlflowSettings, address: Address, asked_for: set[Window]
) -> dict[Window, Publication]:
    from fsops.outputs.mlflow.client import connect
    from fsops.outputs.mlflow.runs import open_experiment

    db, monitor, logged = job.history, job.monitor, {}
    client = connect(address, settings.timeout_seconds)
    experiment_id = open_experiment(client, address, monitor.experiment)
    # One at a time, because MLflow has no unique keys to settle a race.
    # Asking while waiting, so that runs in a queue learn of a stall together, and not one after another.
    with db.exclusive(monitor.name, "publish", while_waiting=lambda: client.get_experiment(experiment_id)):
        for window in sorted({*asked_for, *publications.outstanding(db, monitor, as_of)}):
            try:
                run_id, model_id = _log_window(job, as_of, window, client, settings, experiment_id)
            except (InputError, SettingsError) as error:
                if window in asked_for:
                    raise
                _log.warning("%s is still not logged to MLflow: %s", job.describe(window), error)
            else:
                link = address.run_link(experiment_id, run_id)
                logged[window] = Publication(run_id, link, model_id and f"models:/{model_id}")
    return logged


def _log_window(
    job: Job, as_of: datetime, window: Window, client: "MlflowClient", settings: MlflowSettings, experiment_id: str
) -> tuple[str, str | None]:
    from fsops.outputs.mlflow.content import model_content, run_content
    from fsops.outputs.mlflow.runs import log_run

    job.progress(f"Logging {job.describe(window)} to MLflow")
    reviewed = review(job, as_of, window)
    if read_selection(job.history, job.monitor, window) is None:  # one that other settings made is not this run's
        reviewed = replace(reviewed, selections={at: made for at, made in reviewed.selections.items() if at != window})

    def log_its_model(run: Any) -> str | None:
        if not (content := model_content(reviewed)):
            return None
        from fsops.outputs.mlflow.models import log_model

        return log_model(client, settings, content, partial(_fit_as_selected, job, reviewed), run)

    run_id, model_id = log_run(client, experiment_id, run_content(reviewed), log_its_model)
    if model_id:
        delete_model(job.history, job.monitor, window)
    state: publications.State = "early" if reviewed.awaits_labels else "complete"
    publications.record(job.history, job.monitor, [window], state, experiment_id=experiment_id, run_id=run_id)
    return run_id, model_id


def _fit_as_selected(job: Job, reviewed: "Review") -> bytes | None:
    """The model that selecting left, or else a new one.

    None if the model's settings have changed since the selection, whose parameters and score the run shows.
    """
    selection = reviewed.selections[reviewed.window]
    if model := fitted_model(job, reviewed.window, selection):
        return model
    then, now = reviewed.selection_settings, job.monitor.public_settings()["selection"]
    if then and (changed := [name for name in ("estimator", "max_rows") if then[name] != now[name]]):
        _log.warning(
            "%s gets no model, because selection.%s has changed since its features were chosen. Select it again.",
            *(job.describe(reviewed.window), changed[0]),
        )
        return None
    return fit(job, reviewed.window, selection.features)
