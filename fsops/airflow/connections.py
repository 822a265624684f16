"""Turns Airflow connections into the addresses and engines that a job takes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa
from airflow.sdk import BaseHook, Connection

from fsops.airflow.compat import AirflowException, AirflowNotFoundException
from fsops.airflow.store_connections import store_credentials
from fsops.databases import parse_url
from fsops.errors import SettingsError
from fsops.monitor import Monitor
from fsops.pipeline.job import Job
from fsops.redaction import keep_secret


@contextmanager
def open_job(monitor: Monitor, **options: Any) -> Iterator[Job]:
    """A job on the connections that the monitor names. No server is reached yet."""
    if monitor.mlflow and monitor.mlflow.conn_id:
        monitor = _updated(monitor, "mlflow", **_mlflow_settings(_connection(monitor.mlflow.conn_id)))
    with ExitStack() as cleanup:
        for section, argument in (("source", "warehouse"), ("history", "history")):
            if conn_id := getattr(monitor, section).conn_id:
                if section == "source" and monitor.source.path:
                    credentials = {**monitor.source.credentials, **store_credentials(_connection(conn_id), cleanup)}
                    monitor = _updated(monitor, section, credentials=credentials)
                    continue
                database = _database(_connection(conn_id))
                if isinstance(database, sa.Engine):
                    cleanup.callback(database.dispose)
                    options[argument] = database
                else:
                    monitor = _updated(monitor, section, url=database)
        yield cleanup.enter_context(Job(monitor, **options))


def _mlflow_settings(connection: Connection) -> dict[str, str]:
    """From an HTTP connection: host, schema and port, login and password, and the extras `token` and `ui_url`."""
    if not (host := connection.host):
        raise SettingsError(f"The connection {connection.conn_id!r} has no host. Give it MLflow's address.")
    scheme = connection.schema or ("https" if connection.conn_type == "https" else "http")
    address = host if "://" in host else f"{scheme}://{host}"
    if connection.port:
        parts = urlsplit(address)
        address = parts._replace(netloc=f"{parts.netloc}:{connection.port}").geturl()
    extra = connection.extra_dejson
    keep_secret(extra.get("token"))
    found = {"tracking_uri": address, "username": connection.login, "password": connection.password}
    found |= {name: extra.get(name) for name in ("token", "ui_url")}
    return {name: value for name, value in found.items() if value}


def _updated(monitor: Monitor, section: str, **values: object) -> Monitor:
    return monitor.model_copy(update={section: getattr(monitor, section).model_copy(update=values)})


def _connection(conn_id: str) -> Connection:
    try:
        connection = BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        raise SettingsError(f"There is no Airflow connection {conn_id!r}. Add it under Admin > Connections.") from None
    keep_secret(connection.password)
    return connection


def _database(connection: Connection) -> str | sa.Engine:
    """A URL where one can say it all, because fsops then adds its time limits and opens files read-only."""
    host = connection.host or ""
    if connection.conn_type in ("sqlite", "duckdb"):
        # Written as a URI, sqlite:////data/file.db, the connection holds its path as the schema.
        return f"{connection.conn_type}:///{host or connection.schema or ''}"
    if connection.conn_type == "generic" and "://" in host:
        url = parse_url(host, f"The host of the connection {connection.conn_id!r}")
        url = url.set(username=connection.login or None, password=connection.password or None)
        return _with_options(url, connection.extra_dejson)
    hook = _hook(connection)
    if connection.conn_type != "postgres":
        return hook.get_sqlalchemy_engine({"hide_parameters": True, "pool_pre_ping": True})
    # This hook gives the extras, sslmode among them, to its own connections but not to its engine.
    extras = {name: value for name, value in connection.extra_dejson.items() if name not in hook.ignored_extra_options}
    return _with_options(hook.sqlalchemy_url, extras)


def _hook(connection: Connection) -> Any:
    try:
        hook = connection.get_hook()
    except (AirflowException, AttributeError, ImportError):
        hook = None
    if not hasattr(hook, "get_sqlalchemy_engine"):
        raise SettingsError(
            f"The connection {connection.conn_id!r} is of type {connection.conn_type!r}, which has no SQL hook here. "
            "Install its provider, such as apache-airflow-providers-postgres, or use a connection of type 'generic' "
            "with a SQLAlchemy URL as its host."
        )
    return hook


def _with_options(url: sa.URL, options: dict[str, Any]) -> str:
    query = {name: str(value) for name, value in options.items() if value is not None}
    return url.update_query_dict(query).render_as_string(hide_password=False)
