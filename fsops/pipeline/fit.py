"""The fitting stage: a model of the chosen features, for publishing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fsops.pipeline.job import Job
from fsops.pipeline.select import model_windows
from fsops.windows import Window

if TYPE_CHECKING:
    import pandas as pd


def fit(job: Job, window: Window, features: Sequence[str]) -> "tuple[Any, pd.DataFrame] | None":
    """A scikit-learn pipeline, and the rows that it was fitted to.

    None where the source no longer has the rows or the columns, as it may not for a window that is published late.
    """
    # scikit-learn takes longer to load than a small run takes.
    from fsops.models.label import Label
    from fsops.models.model import Model

    monitor, columns, estimator = job.monitor, job.columns, job.monitor.selection.estimator
    if columns.label is None or not set(features) <= set(columns.features):
        return None
    sample = job.engine.sample(model_windows(monitor, window), monitor.selection.max_rows, features, labelled_only=True)
    if not len(sample):
        return None
    label = Label.of(sample.rows, columns.label, monitor.scoring, estimator)
    sample, label = sample.filter(label.known), label.take(label.known)
    kinds = {name: columns.features[name] for name in features}
    spellings = job.source.spellings
    model = Model(
        sample.rows, kinds, label.target, label.class_values, sample.weights, estimator=estimator, spellings=spellings
    )
    return model.pipeline(), model.encode.frame(sample.rows)
