"""The selection stage: choose features for the newest window whose labels are in, and store the choice."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import pyarrow as pa

from fsops.data.sampling import Sample
from fsops.errors import InputError
from fsops.history.scores import features_ever_scored, mark_outdated, read_windows, stored_windows
from fsops.history.selections import read_selection, selection_in_use, write_selection
from fsops.models.label import Label
from fsops.pipeline.job import Job
from fsops.pipeline.replacement import source_has_dropped
from fsops.scoring.status import COMPETING
from fsops.selection.result import Selection, no_selection
from fsops.selection.sample import TimedSample, rows_to_sample
from fsops.selection.wording import Note
from fsops.settings.selection import SelectionSettings
from fsops.windows import Length, Window


def select(job: Job, as_of: datetime) -> Selection | None:
    """None for a monitor without a label. Where nothing can be selected, the selection in use stays."""
    monitor = job.monitor
    if monitor.source.label is None:
        return None
    window = monitor.windows.mature(as_of)
    # A rerun on what is left of the rows must not replace a selection that was made on all of them.
    made, stored = read_selection(job.history, monitor, window), stored_windows(job.history, monitor).get(window)
    if made and stored and source_has_dropped(job, window, stored):
        return made
    job.progress(f"Selecting for {job.describe(window)}")
    selection = _select(job, as_of, window, features_before(job, as_of) or ())
    write_selection(job.history, monitor, window, selection)
    _note_late_rows(job)
    return selection


def _note_late_rows(job: Job) -> None:
    """The selection has read windows that scoring had no cause to ask about. The next run counts those that grew."""
    stored = stored_windows(job.history, job.monitor)
    grown = [
        window for window, rows in job.samples.rows_seen.items() if window in stored and rows > stored[window].rows
    ]
    mark_outdated(job.history, job.monitor, grown)


def features_before(job: Job, as_of: datetime) -> tuple[str, ...] | None:
    """The list that the selection at `as_of` takes over from, if fsops has made one before."""
    in_use = selection_in_use(job.history, job.monitor, job.monitor.windows.mature(as_of))
    return in_use.features if in_use else None


def timed_sample(job: Job, sample: Sample, windows: Sequence[Window]) -> TimedSample:
    """The labelled rows of a sample of those windows."""
    monitor, columns = job.monitor, job.columns
    assert columns.label is not None
    label = Label.of(sample.rows, columns.label, monitor.scoring, monitor.selection.estimator)
    sample, label = sample.filter(label.known), label.take(label.known)
    times = sample.rows[columns.time].cast(pa.int64()).to_numpy()
    starts = pa.array([each.start for each in windows], pa.timestamp("us", "UTC")).cast(pa.int64()).to_numpy()
    gap = Length.parse(monitor.windows.label_delay).typical / timedelta.resolution
    return TimedSample(sample.rows, columns, label, sample.weights, times, starts, gap, monitor.windows.zone)


def _settings(job: Job) -> SelectionSettings:
    """Without the names of features that the source has since dropped. Any other unknown name stays an error."""
    settings = job.monitor.selection
    lists = {setting: getattr(settings, setting) for setting in ("keep", "exclude", "allow_leaks", "current")}
    gone = {name for names in lists.values() for name in names} - set(job.source.schema.names)
    gone = gone and gone & features_ever_scored(job.history, job.monitor)
    kept = {setting: tuple(name for name in names if name not in gone) for setting, names in lists.items()}
    return settings.model_copy(update=kept)


def _select(job: Job, as_of: datetime, window: Window, in_use: Sequence[str]) -> Selection:
    # scikit-learn takes longer to load than a small run takes.
    from fsops.selection.search import search

    monitor, columns = job.monitor, job.columns
    scored = read_windows(job.history, monitor, as_of, since=window.start, until=window.end)
    if not scored:
        if not job.source.count(window)[0]:
            return no_selection(Note.EMPTY_WINDOW(window=job.describe(window)), [], in_use)
        if monitor.windows.current(as_of) in stored_windows(job.history, monitor):  # so scoring has left it out
            return no_selection(Note.DROPPED_ROWS(window=job.describe(window)), [], in_use)
        raise InputError(f"History has no scores of {job.describe(window)}. Score it before selecting.")
    ranking = scored[0].scores
    # Where two windows hold too few rows of a class for a ranking, the default search may find enough in all.
    usable = [*COMPETING, "insufficient_data"] if monitor.selection.search == "auto" else COMPETING
    if not ranking["status"].isin(usable).any():
        return no_selection(Note.UNRANKED(cause=ranking["reason"].mode()[0]), ranking.index, in_use)

    windows = monitor.windows.model_windows(window)
    most = rows_to_sample(monitor.selection.max_rows, len(columns.features))
    sample = timed_sample(job, job.samples.labelled(windows, most), windows)
    return search(sample, _settings(job), monitor.scoring, in_use, ranking)
