"""Finds or makes a window's run, and brings it up to date. Callers must not do so for one monitor at once."""

import hashlib
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag

from fsops.errors import SettingsError
from fsops.outputs.mlflow.address import Address
from fsops.outputs.mlflow.client import AlreadyExistsError
from fsops.outputs.mlflow.content import (
    CURVE,
    DESCRIPTION_TAG,
    DIGEST_TAG,
    KEY_TAG,
    LABELS_TAG,
    NAME_TAG,
    REPLACED_TAG,
    WINDOW_TAGS,
    RunContent,
    is_setting,
)
from fsops.outputs.mlflow.databricks import check_experiment_name, every_page
from fsops.outputs.mlflow.ownership import WRITTEN_TAG, Ownership
from fsops.outputs.mlflow.registry import retire_models
from fsops.outputs.mlflow.sqlite_store import artifact_root
from fsops.windows import Window

_EXPERIMENT_TAGS = {
    "mlflow.experimentKind": "custom_model_development",  # or the UI may open it on traces, not runs
    DESCRIPTION_TAG: "Drift and feature selection by fsops: one run a window, each with a report.html.",
}


def open_experiment(client: MlflowClient, address: Address, name: str) -> str:
    """The id of the experiment of that name, which is made if need be."""
    check_experiment_name(address, name)
    if not (experiment := client.get_experiment_by_name(name)):
        folder = hashlib.sha256(name.encode()).hexdigest()[:12]
        location = (artifact_root(address.file) / folder).as_uri() if address.file else None
        with suppress(AlreadyExistsError):
            client.create_experiment(name, location, _EXPERIMENT_TAGS)
        experiment = client.get_experiment_by_name(name)
    if not experiment or experiment.lifecycle_stage != "active":
        raise SettingsError(
            f"The MLflow experiment {name!r} was deleted, and its name stays taken. "
            "Restore it with `mlflow experiments restore`, or set mlflow.experiment to another name."
        )
    return str(experiment.experiment_id)


def reserve_run(client: MlflowClient, experiment_id: str, window: Window, tags: Mapping[str, str]) -> str:
    """The id of the run that `log_run` will fill. Should the two race, the next `log_run` retires the spare one."""
    standing = (run for run in _find_runs(client, experiment_id, tags) if REPLACED_TAG not in run.data.tags)
    return str((next(standing, None) or _create_run(client, experiment_id, window, tags, [])).info.run_id)


def log_run(
    client: MlflowClient, experiment_id: str, content: RunContent, log_model: Callable[[Run], str | None]
) -> tuple[str, str | None]:
    """The ids of the run and of its model. The run is FINISHED only once it holds everything."""
    began = time.monotonic()
    found = _find_runs(client, experiment_id, content.tags)
    standing = [run for run in found if REPLACED_TAG not in run.data.tags]
    for run in standing:
        if run.data.tags.get(LABELS_TAG) == "complete" and content.tags[LABELS_TAG] == "awaited":
            return run.info.run_id, None  # a replay of the past must not take from a run what it has gained since
    fitting = [run for run in standing if content.agrees_with(run.data.params)]
    run = fitting[0] if fitting else _create_run(client, experiment_id, content.window, content.tags, standing)
    run_id, is_new = run.info.run_id, DIGEST_TAG not in run.data.tags
    for other in found:
        # One that is marked already was kept or restored on purpose, unless the publisher was killed just then.
        successor = other.data.tags.get(REPLACED_TAG)
        if other is not run and (successor is None or (successor == run_id and is_new)):
            _retire_run(client, other, run_id)

    outdated = run.data.tags.get(DIGEST_TAG) != content.digest or run.info.status != "FINISHED"
    if outdated:
        if run.info.status != "RUNNING":
            client.update_run(run_id, status="RUNNING")
        _log_content(client, run, content)
    model_id = log_model(run)
    retire_models(client, experiment_id, content.tags, model_id)
    if outdated:
        client.set_terminated(run_id, end_time=run.info.start_time + round(1000 * (time.monotonic() - began)))
    return run_id, model_id


def _find_runs(client: MlflowClient, experiment_id: str, tags: Mapping[str, str]) -> list[Run]:
    search = f"tags.`{KEY_TAG}` = '{tags[KEY_TAG]}'"
    found = client.search_runs([experiment_id], search, order_by=["attributes.run_id"])
    return [run for run in found if not Ownership(client, run).is_a_copy]


def _create_run(
    client: MlflowClient, experiment_id: str, window: Window, given: Mapping[str, str], replaced: list[Run]
) -> Run:
    """It takes over the name, the tags and the notes that people gave to the runs that it replaces."""
    tags = {key: given[key] for key in (*WINDOW_TAGS, KEY_TAG, NAME_TAG)}
    for run in replaced:
        tags |= Ownership(client, run).users_tags()
    tags = {key: value for key, value in tags.items() if not key.startswith("mlflow.log")}  # lists of their files
    # Dated by its window, so that lists and charts are in the order of the windows after any backfill.
    return client.create_run(experiment_id, round(1000 * window.end.timestamp()), tags)


def _retire_run(client: MlflowClient, run: Run, successor: str) -> None:
    """Mark it, and delete it unless people have logged something to it."""
    run_id, owned = run.info.run_id, Ownership(client, run)
    client.set_tag(run_id, REPLACED_TAG, successor, synchronous=True)
    models = every_page(client.search_logged_models, [run.info.experiment_id])
    holds_users_work = (
        run.data.metrics.keys() - owned.own_metrics()
        or not all(map(is_setting, run.data.params))
        or any(model.source_run_id == run_id and DIGEST_TAG not in model.tags for model in models)
        or owned.files()[1]
    )
    if not holds_users_work:
        client.delete_run(run_id)


def _log_content(client: MlflowClient, run: Run, content: RunContent) -> None:
    run_id, owned = run.info.run_id, Ownership(client, run)
    content = replace(content, tags=content.tags | {DIGEST_TAG: content.digest})
    own_files, users_files = owned.files()
    # First, so that what a killed publisher wrote is not taken for someone else's.
    client.set_tag(run_id, WRITTEN_TAG, owned.record(content, own_files), synchronous=True)
    with TemporaryDirectory() as folder:
        for name in content.files.keys() - users_files:
            Path(folder, name).write_bytes(content.files[name].encode())
        client.log_artifacts(run_id, folder)

    users_tags = owned.users_tags().keys() - {DIGEST_TAG}
    tags = {key: value for key, value in content.tags.items() if key not in users_tags}
    tags |= {DESCRIPTION_TAG: owned.description(content.tags[DESCRIPTION_TAG]), WRITTEN_TAG: owned.record(content)}
    client.log_batch(
        run_id,
        _changed_metrics(client, run, content, owned.own_metrics()),
        [Param(*param) for param in content.params.items()],
        [RunTag(*tag) for tag in tags.items()],
        synchronous=True,
    )


def _changed_metrics(client: MlflowClient, run: Run, content: RunContent, own: set[str]) -> list[Metric]:
    """Logging appends, so what the run already says is left out. It cannot erase, so what no longer holds gets NaN."""
    curve = client.get_metric_history(run.info.run_id, CURVE) if CURVE in own else []
    logged = {(key, 0): run.data.metrics[key] for key in own - {CURVE}}
    logged |= {(CURVE, point.step): point.value for point in sorted(curve, key=lambda point: point.timestamp)}
    wanted = {point: math.nan for point, value in logged.items() if not math.isnan(value)}
    wanted |= {(key, 0): value for key, value in content.metrics.items()}
    wanted |= {(CURVE, size): score for size, score in content.curve.items()}
    now = round(1000 * time.time())
    return [Metric(key, value, now, step) for (key, step), value in wanted.items() if logged.get((key, step)) != value]
