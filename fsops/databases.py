"""Opens SQLAlchemy engines, for sources and history alike, without letting a password out."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from fsops.errors import SettingsError, require_extra
from fsops.redaction import SECRET_NAME, keep_secret, redact

_REFUSED = {
    "mssql": "SQL Server is not supported, as fsops writes standard SQL and not T-SQL.",
    "redshift": "Amazon Redshift is not supported, as it lacks parts of PostgreSQL that fsops needs.",
}

# A dialect that is missing, or was written for another version of SQLAlchemy.
DIALECT_ERRORS = (sa.exc.ArgumentError, ImportError, AttributeError)

_CONNECT_SECONDS = 20
_REDSHIFTS_VERSION = 80002


def parse_url(url: str | sa.URL, setting: str) -> sa.URL:
    """The URL with its driver named. `setting` is what to call it in errors, which never quote it."""
    mend = "Write it as dialect://user:password@host/database, with any @ / % in the password as %40 %2F %25."
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        raise SettingsError(f"{setting} is not a database URL. {mend}") from None
    if parsed.host and "@" in f"{parsed.host}{parsed.database}":
        raise SettingsError(f"{setting} has a stray @. {mend}")
    keep_secret(parsed.password)
    for name, values in parsed.normalized_query.items():
        for value in values if SECRET_NAME.search(name) else ():
            keep_secret(value)
    # SQLAlchemy 2.0 and 2.1 differ on the default driver.
    return parsed.set(drivername="postgresql+psycopg") if parsed.drivername in ("postgres", "postgresql") else parsed


def create_engine(url: sa.URL, setting: str, **options: Any) -> sa.Engine:
    """An engine that connects on first use, and keeps rows out of its error messages."""
    if url.drivername == "postgresql+psycopg":
        require_extra("psycopg", "postgres")
        # Behind a pooler such as PgBouncer, the next transaction may be on another server connection.
        options["connect_args"] = {"prepare_threshold": None}
    if url.get_backend_name() in ("postgresql", "mysql", "mariadb") and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(_CONNECT_SECONDS)})
    try:
        engine = sa.create_engine(url, hide_parameters=True, pool_pre_ping=True, **options)
    except DIALECT_ERRORS as error:
        raise SettingsError(
            f"{setting} cannot be opened as {url.drivername!r}: {error}. "
            "Check the spelling, and install that database's driver, and a dialect that suits this SQLAlchemy."
        ) from None
    if url.get_backend_name() == "postgresql" and url.get_driver_name() in ("psycopg", "psycopg2"):
        sa.event.listen(engine, "connect", _refuse_redshift, insert=True)  # before SQLAlchemy's own first statements
    return engine


def refuse_unsupported(kind: str | None) -> None:
    """`kind` is SQLAlchemy's name for a database, or the type of an Airflow connection."""
    if reason := _REFUSED.get(kind or ""):
        raise SettingsError(f"{reason} Export its rows to Parquet files and set source.path, or read it through Trino.")


def _refuse_redshift(connection: Any, _: object) -> None:
    if connection.info.server_version == _REDSHIFTS_VERSION:
        connection.close()
        refuse_unsupported("redshift")


def class_names_of(error: BaseException) -> set[str]:
    """Its class and all that it inherits from. Names tell a driver's errors apart without importing the driver."""
    return {kind.__name__ for kind in type(error).__mro__}


@contextmanager
def quiet_alembic() -> Iterator[None]:
    """Alembic logs each step of a migration, and Airflow would show those lines as the task's own."""
    loggers = [logging.getLogger(name) for name in ("alembic", "alembic.runtime.migration", "alembic.runtime.plugins")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def driver_message(error: BaseException) -> str:
    """The first line of what the driver said, without the statement or any secret."""
    lines = str(getattr(error, "orig", None) or error).strip().splitlines()
    return redact(lines[0]).rstrip(".") if lines else type(error).__name__
