"""`fsops check`: what a run would find and do, with nothing written anywhere."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa

from fsops.data.columns import match_columns
from fsops.databases import create_engine, driver_message, parse_url
from fsops.engines import choose_engine, counting_sql
from fsops.errors import EmptyWindowError, FsopsError, SettingsError, UnavailableError
from fsops.history.database import Database
from fsops.history.scores import stored_windows
from fsops.monitor import Monitor
from fsops.onboarding.check_columns import ColumnReport, describe_columns, numbers_as_text
from fsops.onboarding.check_windows import WindowCount, best_window, count_windows, present, sample_of, window_warnings
from fsops.pipeline.job import Job
from fsops.pipeline.score import score
from fsops.pipeline.stored_performance import raise_model_failure
from fsops.redaction import redact
from fsops.scoring.status import OF_THE_WINDOW
from fsops.scoring.window import ScoredWindow
from fsops.sources.base import describe_skipped
from fsops.windows import Moment


@dataclass(frozen=True)
class Connection:
    name: str
    ok: bool | None
    """None where it cannot be tested from here."""
    detail: str


@dataclass
class Check:
    monitor: str
    connections: list[Connection] = field(default_factory=list)
    windows: list[WindowCount] = field(default_factory=list)
    as_of: datetime | None = None
    """Of the trial run, whose findings are in `columns`."""
    columns: list[ColumnReport] = field(default_factory=list)
    engine: str | None = None
    sql: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[FsopsError] = field(default_factory=list)
    """What would stop a run."""


def check_monitor(
    monitor: Monitor, as_of: Moment | None = None, windows: int = 24, progress: Callable[[str], None] = lambda _: None
) -> Check:
    """Test every connection, count the newest `windows` up to `as_of`, and score one of them into memory."""
    check = Check(monitor.name)
    trial = monitor.model_copy(update={"windows": monitor.windows.model_copy(update={"lookback": 1})})
    scratch = sa.create_engine("sqlite://", poolclass=sa.StaticPool)
    with Job(trial, history=scratch, progress=progress) as job:
        moment = None if as_of is None else job.instant(as_of)
        if _connect(check, "source", lambda: _source(job)):
            try:
                _try_out(check, job, moment, windows)
            except FsopsError as error:
                check.errors.append(error)
    scratch.dispose()
    _connect(check, "history", lambda: _history(monitor))
    if monitor.mlflow:
        _connect(check, "mlflow", lambda: _mlflow(monitor))
    if monitor.alerts.webhook:
        check.connections.append(Connection("webhook", None, "a test would post a message"))
    return check


class _NotHere(Exception):
    """The connection is Airflow's."""


def _connect(check: Check, name: str, test: Callable[[], str]) -> bool:
    try:
        connection = Connection(name, True, test())
    except _NotHere:
        connection = Connection(name, None, f"{name}.conn_id is known only inside Airflow")
    except FsopsError as error:
        check.errors.append(error)
        connection = Connection(name, False, "see the error")
    check.connections.append(connection)
    return bool(connection.ok)


def _source(job: Job) -> str:
    return f"{job.source.name}, {len(job.source.schema):,} columns"


def _history(monitor: Monitor) -> str:
    if monitor.history.conn_id and not monitor.history.url:
        raise _NotHere
    url = parse_url(monitor.history.address, "history.url")
    with closing(Database(url)) as database:
        if url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query:
            _check_writable(Path(url.database), "history.url")
        return (
            f"{url.get_backend_name()}, {len(stored_windows(database, monitor)):,} windows stored under these settings"
        )


def _mlflow(monitor: Monitor) -> str:
    from fsops.outputs.mlflow.address import Address

    assert monitor.mlflow
    if not (address := Address.of(monitor.mlflow)):
        if monitor.mlflow.conn_id:
            raise _NotHere
        raise SettingsError("There is no mlflow.tracking_uri. Set it, or MLFLOW_TRACKING_URI.")
    # On a database, MLflow's own client would create its tables.
    if address.file:
        _check_writable(address.file, "mlflow.tracking_uri")
    elif address.uri.startswith(("postgres", "mysql", "mssql")):
        _check_reachable(address.uri, "mlflow.tracking_uri")
    else:
        from fsops.outputs.mlflow.client import connect

        connect(address, monitor.mlflow.timeout_seconds).search_experiments(max_results=1)
    return redact(address.uri)


def _check_reachable(url: str, setting: str) -> None:
    try:
        create_engine(parse_url(url, setting), setting, poolclass=sa.NullPool).connect().close()
    except sa.exc.DBAPIError as error:
        raise UnavailableError(f"{setting}: Cannot connect: {driver_message(error)}. Check the address.") from None


def _check_writable(file: Path, setting: str) -> None:
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise SettingsError(f"{setting}: Cannot write {file}. Create its folder, or choose one that you may write in.")


def _try_out(check: Check, job: Job, asked: datetime | None, windows: int) -> None:
    settings = job.monitor.windows
    check.columns = describe_columns(job, None)
    # A run lets these pass, so that a column that has gone still alerts.
    match_columns(job.monitor.alerts.features, job.source.schema.names, "alerts.features")
    _ = job.rules  # raises on a rule that could never work
    job.progress("Counting rows")
    check.warnings += map(describe_skipped, job.source.skipped_rows())
    if not (span := job.source.time_range()):
        raise EmptyWindowError(f"No row of {job.source.name} has a time. Check source.time and source.where.")
    as_of = asked or present(settings, span)
    check.windows = count_windows(job.source, settings, span, as_of, windows)
    check.warnings += window_warnings(job, check.windows, span, as_of)
    best = best_window(check.windows, span)
    check.as_of = (as_of if asked or not best else settings.due(best)).astimezone(settings.zone)
    check.engine = choose_engine(job.monitor, job.source, job.columns)
    scored = score(job, check.as_of)
    check.sql = counting_sql(job.engine, scored.window)
    check.columns = describe_columns(job, scored)
    check.warnings += _column_warnings(job, scored)
    raise_model_failure(job, check.as_of)
    if uri := job.monitor.model.uri:
        check.connections.append(Connection("model", True, redact(uri)))


def _column_warnings(job: Job, scored: ScoredWindow) -> Iterator[str]:
    shared = scored.scores[scored.scores["status"].isin(OF_THE_WINDOW)]["reason"].dropna()
    if len(shared) and job.columns.label:
        yield f"In {job.describe(scored.window)}: {shared.iloc[0]}."
    categories = [name for name, kind in job.columns.features.items() if kind == "category"]
    if names := numbers_as_text(sample_of(job.source, [scored.window], categories), job.monitor.features):
        yield (
            f"Text that reads as numbers is scored as categories in {', '.join(map(repr, names[:10]))}. List each "
            "under features.numeric, or under features.categorical if it holds codes."
        )
    if names := list(scored.scores.index[scored.scores["status"] == "type_changed"]):
        yield (
            f"Some values are not numbers in {', '.join(map(repr, names[:10]))}. Mend them, list the column under "
            "features.categorical, or for a CSV file list those values under source.csv.missing."
        )
