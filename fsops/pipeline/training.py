"""`fsops.training_rows`: the rows and features that a training task needs."""

from collections.abc import Sequence
from os import PathLike

import pandas as pd

from fsops.data.columns import find_column
from fsops.errors import InputError, SettingsError
from fsops.history.scores import stored_windows
from fsops.history.selections import selection_in_use
from fsops.monitor import Monitor
from fsops.pipeline.job import Job
from fsops.windows import Moment

TrainingRows = tuple[pd.DataFrame, pd.Series, pd.Series]


def training_rows(
    monitor: Monitor | str | PathLike[str], as_of: Moment | None = None, features: Sequence[str] | None = None
) -> TrainingRows:
    """The features, the labels and the weights of a sample of the windows that the selection was made on.

    Args:
        monitor: A monitor, or the path of its YAML file.
        as_of: The sample ends with the newest scored window whose labels were due at this time. By default, now.
        features: By default, the selection in use at that time.
    """
    with Job(Monitor.load(monitor)) as job:
        return read_training_rows(job, as_of, features)


def read_training_rows(job: Job, as_of: Moment | None, features: Sequence[str] | None) -> TrainingRows:
    windows, label = job.monitor.windows, job.columns.label
    if label is None:
        raise SettingsError("There is nothing to train for. Set source.label.")
    mature = windows.mature(job.instant(as_of))
    newest = max(stored_windows(job.history, job.monitor, mature.end), default=mature)
    if features is None:
        if not (in_use := selection_in_use(job.history, job.monitor, windows.calendar.containing(newest.end))):
            raise InputError(f"{job.monitor.name!r} has selected no features by then. Run it, or name the features.")
        features = in_use.features
    names = [find_column(name, job.columns.features, "features") for name in features]
    sample = job.samples.labelled(windows.model_windows(newest), job.monitor.selection.max_rows)
    inputs = sample.rows.select(names).to_pandas(strings_to_categorical=True)
    return inputs, sample.rows[label].to_pandas().rename(label), pd.Series(sample.weights, name="weight")
