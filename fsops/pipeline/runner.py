"""All the stages in one process: `fsops.run` and `fsops.backfill`."""

from collections.abc import Callable, Iterator
from datetime import datetime
from os import PathLike
from typing import TypeVar

from fsops.errors import EmptyWindowError, FsopsError, SettingsError, UnavailableError
from fsops.history.scores import stored_windows
from fsops.monitor import Monitor
from fsops.pipeline.alert import alert
from fsops.pipeline.fit import fit_for_publishing
from fsops.pipeline.job import Job
from fsops.pipeline.plan import past_repeated_hour
from fsops.pipeline.publish import Publication, mark_pending, publish
from fsops.pipeline.result import Result, gather_result
from fsops.pipeline.score import check_two_classes, score
from fsops.pipeline.select import select as select_stage
from fsops.pipeline.stored_performance import raise_model_failure
from fsops.windows import Moment, Window

Outcome = TypeVar("Outcome")

MAX_BACKFILL_WINDOWS = 20_000


def run(
    monitor: Monitor | str | PathLike[str], as_of: Moment | None = None, *, select: bool = True, replace: bool = False
) -> Result:
    """Score the last window complete at `as_of`, then alert, select and publish.

    Args:
        monitor: A monitor, or the path of its YAML file.
        as_of: By default, now. Without an offset it is in the monitor's time zone.
        select: False skips the search for a subset.
        replace: Replace the stored window even if the source has since dropped some of its rows, or is another one.
    """
    with Job(Monitor.load(monitor)) as job:
        return run_window(job, job.instant(as_of), select=select, replace=replace)


def backfill(
    monitor: Monitor | str | PathLike[str],
    since: Moment,
    as_of: Moment | None = None,
    *,
    select: bool = True,
    replace: bool = False,
) -> list[Result]:
    """`run` for each window from the one that holds `since`. It sends no alerts, and passes over empty windows."""
    with Job(Monitor.load(monitor)) as job:
        windows = backfill_windows(job, job.instant(since), job.instant(as_of))
        return [result for result in run_windows(job, windows, select=select, replace=replace) if result]


def run_window(
    job: Job,
    as_of: datetime,
    *,
    select: bool = True,
    replace: bool = False,
    backfill: bool = False,
    publisher: Callable[[Job, datetime], Publication | None] = publish,
) -> Result:
    """Once the scores are stored, a stage that fails holds back no other. Its error is raised at the end."""
    failures: list[FsopsError] = []

    def attempt(stage: Callable[[], Outcome]) -> Outcome | None:
        try:
            return stage()
        except FsopsError as error:
            failures.append(error)
            return None

    as_of = as_of if backfill else past_repeated_hour(job, as_of)
    scored = score(job, as_of, replace=replace, backfill=backfill)
    alerts = attempt(lambda: alert(job, as_of, backfill=backfill))
    selection = attempt(lambda: select_stage(job, as_of)) if select else None
    fit_for_publishing(job, as_of, selection)
    publication = attempt(lambda: publisher(job, as_of))
    attempt(lambda: raise_model_failure(job, as_of))
    if failures:
        causes = "\n".join(map(str, failures))
        raise type(failures[0])(f"{causes}\nThe scores of {job.describe(scored.window)} are stored.")
    return gather_result(job, as_of, scored, alerts or [], selection, publication)


def backfill_windows(job: Job, since: datetime, as_of: datetime) -> list[Window]:
    """The complete windows from the one that holds `since`, without those before the source's first row."""
    settings = job.monitor.windows
    last = settings.current(as_of)
    if since >= last.end:
        raise SettingsError(
            f"No window is complete between --since and --as-of: the last is {job.describe(last)}. Start earlier."
        )
    first_row, last_row = job.time_range or (last.start, last.start)
    start, end = max(since, first_row), min(last.end, settings.calendar.containing(last_row).end)
    if (end - start) / settings.calendar.every.typical > MAX_BACKFILL_WINDOWS:
        raise SettingsError(f"That is over {MAX_BACKFILL_WINDOWS:,} windows. Start later, or backfill in parts.")
    return settings.calendar.between(start, end) or [last]


def run_windows(job: Job, windows: list[Window], *, select: bool, replace: bool = False) -> Iterator[Result | None]:
    """Each window as of the time when it was due, and None for an empty one, unless all are.

    If MLflow is down, the remaining windows are still scored, without waiting for it again.
    """
    gaps, outages, scored = 0, list[UnavailableError](), []
    is_new_monitor = not stored_windows(job.history, job.monitor)

    def publish_until_outage(job: Job, as_of: datetime) -> Publication | None:
        try:
            if not outages:
                return publish(job, as_of)
        except UnavailableError as error:
            outages.append(error)
        mark_pending(job, as_of)
        return None

    for window in windows:
        try:
            as_of = job.monitor.windows.due(window)
            result = run_window(
                job, as_of, select=select, replace=replace, backfill=True, publisher=publish_until_outage
            )
            scored.append(result.scored)
            yield result
        except EmptyWindowError:
            if (gaps := gaps + 1) == len(windows):
                raise
            yield None
    if is_new_monitor:
        check_two_classes(job, scored)
    if outages:
        raise UnavailableError(f"{outages[0]} The same goes for the later windows. All their scores are stored.")
