"""The fitting stage: a model of the chosen features, for publishing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fsops.pipeline.job import Job
from fsops.pipeline.select import model_windows, timed_sample
from fsops.windows import Window

if TYPE_CHECKING:
    import pandas as pd


def fit(job: Job, window: Window, features: Sequence[str]) -> "tuple[Any, pd.DataFrame] | None":
    """A scikit-learn pipeline, and the rows that it was fitted to.

    None where the source no longer has the rows or the columns, as it may not for a window that is published late.
    """
    # scikit-learn takes longer to load than a small run takes.
    from fsops.selection.broken_rows import find_episodes, without_broken_rows
    from fsops.selection.validation import fit_model

    settings, windows = job.monitor.selection, model_windows(job.monitor, window)
    if job.columns.label is None or not set(features) <= set(job.columns.features):
        return None
    drawn = job.engine.sample(windows, settings.max_rows, features, labelled_only=True)
    if not len(drawn):
        return None
    sample = timed_sample(job, drawn, windows)
    sample = without_broken_rows(sample, find_episodes(sample, features) if settings.search == "auto" else {})
    model = fit_model(sample, features, slice(None), settings.estimator, spellings=job.source.spellings)
    return model.pipeline(), model.encode.frame(sample.rows)[list(features)]
