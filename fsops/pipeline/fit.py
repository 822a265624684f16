"""The fitting stage: a model of the chosen features, for publishing."""

from collections.abc import Sequence
from datetime import datetime

from fsops.errors import SettingsError
from fsops.history.models import read_model, write_model
from fsops.pipeline.job import Job
from fsops.pipeline.select import timed_sample
from fsops.selection.result import Selection
from fsops.text import digest
from fsops.windows import Window


def fit_for_publishing(job: Job, as_of: datetime, selection: Selection | None) -> None:
    """Fit the selection's model while its rows are in memory, and leave it in history for the publishing stage."""
    if not (job.monitor.mlflow and selection and selection.features and selection.candidate):
        return
    window = job.monitor.windows.mature(as_of)
    try:
        outcome, content = _digest(selection), fit(job, window, selection.features)
    except SettingsError as error:
        # The selection stands and is announced without a model, so the error is left for publishing to raise.
        outcome, content = _digest(selection, "failed"), str(error).encode()
    write_model(job.history, job.monitor, window, outcome, content)


def fitted_model(job: Job, window: Window, selection: Selection) -> bytes | None:
    """The model that `fit_for_publishing` left, if any. Raises the error that it left in its place."""
    if failure := read_model(job.history, job.monitor, window, _digest(selection, "failed")):
        raise SettingsError(failure.decode())
    return read_model(job.history, job.monitor, window, _digest(selection))


def _digest(selection: Selection, *outcome: str) -> str:
    return digest([selection.features, selection.score, *outcome])


def fit(job: Job, window: Window, features: Sequence[str]) -> bytes | None:
    """A scikit-learn pipeline, packed for MLflow.

    None where the source no longer has the rows or the columns, as it may not for a window that is published late.
    """
    # scikit-learn takes longer to load than a small run takes.
    from mlflow import MlflowException

    from fsops.outputs.mlflow.model_folder import pack_model
    from fsops.selection.broken_rows import find_episodes, without_broken_rows
    from fsops.selection.validation import fit_model

    settings, windows = job.monitor.selection, job.monitor.windows.model_windows(window)
    if job.columns.label is None or not set(features) <= set(job.columns.features):
        return None
    drawn = job.samples.labelled(windows, settings.max_rows)
    if not len(drawn):
        return None
    sample = timed_sample(job, drawn, windows)
    sample = without_broken_rows(sample, find_episodes(sample, features) if settings.search == "auto" else {})
    model = fit_model(sample, features, slice(None), settings.estimator, spellings=job.source.spellings)
    try:
        return pack_model(model.pipeline(), model.encode.frame(sample.rows[:1])[list(features)])
    except (MlflowException, TypeError, ValueError) as error:
        raise SettingsError(
            f"selection.estimator cannot be saved for MLflow: {error}. Choose one that skops saves, and select again."
        ) from None
