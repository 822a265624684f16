"""Keeps two sources from sharing one monitor's history, and still lets a source move."""

from datetime import datetime
from pathlib import Path

import numpy as np

from fsops.errors import SettingsError
from fsops.history.monitors import Definition, read_definitions
from fsops.history.scores import read_windows, stored_windows
from fsops.pipeline.job import Job
from fsops.scoring.window import ScoredWindow

# The newest windows may have gained rows since they were stored, so several are tried.
_WINDOWS_TRIED = 6


def is_new_source(job: Job, as_of: datetime, *, replace: bool) -> bool:
    """Whether the source has another address and other rows than those in history, which only `replace` allows."""
    monitor = job.monitor
    last = next(iter(read_definitions(job.history, monitor.name)), None)
    if not (last and last.location) or last.location == job.location or _holds_the_same_rows(job, last, as_of):
        return False
    if replace:
        return True
    raise SettingsError(
        f"The history of {monitor.name!r} is of {last.location}, and {job.location} holds other rows. Give this "
        "monitor another name. Or, if this source takes the place of that one, run once with --replace."
    )


def _holds_the_same_rows(job: Job, last: Definition, as_of: datetime) -> bool:
    db, monitor = job.history, job.monitor
    stored, newest = stored_windows(db, monitor, key=last.key), monitor.windows.current(as_of)
    nearest = sorted(stored, key=lambda window: (window > newest, abs(window.end - newest.end)))
    shared = [window for window in nearest[:_WINDOWS_TRIED] if job.row_counts(window)[0]]
    if not shared:  # with no rows to compare, only a file that has left its old place speaks for a move
        return not stored or ((old := Path(str(last.location))).is_absolute() and not old.exists())
    return any(
        _has_its_values(job, part)
        for window in shared
        if job.row_counts(window)[0] == stored[window].rows
        for part in read_windows(db, monitor, monitor.windows.due(window), since=window.start, key=last.key)
    )


def _has_its_values(job: Job, stored: ScoredWindow) -> bool:
    """Whether most numbers have the mean that they had. Without numbers, equal row counts have to do."""
    comparison = job.engine.compare([], stored.window)[None]
    means, variances = comparison.current.overall.mean_and_variance()
    before = stored.scores["mean"].reindex(list(comparison.bins.features)).to_numpy()
    comparable = np.isfinite(before) & (variances > 0)
    is_equal = np.abs(means - before)[comparable] <= 1e-6 * np.sqrt(variances[comparable])
    return bool(2 * is_equal.sum() >= len(is_equal))
