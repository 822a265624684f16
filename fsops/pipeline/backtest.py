"""`fsops.backtest`: what the selection would have earned on a monitor's own table. Nothing is stored or sent."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from fsops.data.sampling import Sample
from fsops.errors import InputError, SettingsError
from fsops.monitor import Monitor
from fsops.pipeline.job import Job
from fsops.pipeline.runner import backfill_windows
from fsops.pipeline.select import timed_sample
from fsops.selection.backtest import MonitorLists, Trial, replay
from fsops.selection.sample import Fold, rows_to_sample
from fsops.windows import Moment, Window

_FEWEST_EARLIER_WINDOWS = 2


def backtest(
    monitor: Monitor | str | PathLike[str], since: Moment, as_of: Moment | None = None, *, estimator: Any = None
) -> pd.DataFrame:
    """For each window from the one that holds `since`: select from the past, train on it, and score the window.

    Args:
        monitor: A monitor, or the path of its YAML file.
        as_of: The last window scored is the last whose labels are due at this time. By default, now.
        estimator: The model that is trained and scored. By default `selection.estimator`, or else boosted trees.

    Returns:
        `window_start`, `method`, `score` and `features`. The methods are "selected", "all", "mutual_info", and
        "current" where `selection.current` is set. A score that could not be measured is NaN.
    """
    with Job(Monitor.load(monitor)) as job:
        return backtest_windows(job, windows_to_score(job, job.instant(since), job.instant(as_of)), estimator)


def windows_to_score(job: Job, since: datetime, as_of: datetime) -> list[Window]:
    if job.monitor.source.label is None:
        raise SettingsError("A back-test scores models, so it needs a label. Set source.label.")
    last = job.monitor.windows.mature(as_of)
    return [window for window in backfill_windows(job, since, as_of) if window <= last]


def backtest_windows(job: Job, windows: Iterable[Window], estimator: Any = None) -> pd.DataFrame:
    settings = job.monitor.selection
    estimator = settings.estimator if estimator is None else estimator
    table = replay(_trials(job, windows), MonitorLists(settings, job.monitor.scoring), estimator, settings.scorer)
    if table.empty:
        raise InputError(
            f"Too few windows for a back-test. It scores a window of labelled rows that has {_FEWEST_EARLIER_WINDOWS} "
            "more before it whose labels were due by then, and none between --since and --as-of does. "
            "Widen that period, or shorten windows.every."
        )
    return table


def _trials(job: Job, windows: Iterable[Window]) -> Iterator[Trial]:
    monitor, time = job.monitor, job.columns.time
    assert time is not None
    span = monitor.windows.lookback + 1
    most = max(rows_to_sample(monitor.selection.max_rows, len(job.columns.features)) // span, 1)

    @lru_cache(2 * span + 2)  # so that each window is read once, and memory stays bounded
    def sample(window: Window) -> Sample:
        return job.engine.samples([window], most, labelled_only=True)[0]

    for window in windows:
        job.progress(f"Back-testing {job.describe(window)}")
        earlier = monitor.windows.model_windows(monitor.windows.mature(window.start))
        known = [each for each in map(sample, earlier) if len(each)]
        if len(known) >= _FEWEST_EARLIER_WINDOWS and len(sample(window)):
            past = timed_sample(job, Sample.merge(known, time), earlier)
            rows = timed_sample(job, Sample.merge([*known, sample(window)], time), [*earlier, window])
            train, validate = np.split(np.arange(len(rows.times)), [rows.windows[-1].start])
            yield Trial(window.start, past, rows, Fold(train, validate, 1))
