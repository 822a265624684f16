"""Opens SQLAlchemy engines, for sources and history alike, without letting a password out."""

from typing import Any

import sqlalchemy as sa

from fsops.errors import SettingsError, require_extra
from fsops.redaction import SECRET_NAME, keep_secret, redact

_CONNECT_SECONDS = 20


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
    if url.get_backend_name() in ("postgresql", "mysql", "mariadb") and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(_CONNECT_SECONDS)})
    try:
        return sa.create_engine(url, hide_parameters=True, pool_pre_ping=True, **options)
    except (sa.exc.ArgumentError, ImportError) as error:
        raise SettingsError(
            f"{setting} cannot be opened as {url.drivername!r}: {error}. "
            "Check the spelling, and install that database's SQLAlchemy dialect and driver."
        ) from None


def driver_message(error: BaseException) -> str:
    """The first line of what the driver said, without the statement or any secret."""
    lines = str(getattr(error, "orig", None) or error).strip().splitlines()
    return redact(lines[0]).rstrip(".") if lines else type(error).__name__
