"""Turns Airflow connections into the addresses and engines that a job takes."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pkgutil import resolve_name
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa
from airflow.sdk import BaseHook, Connection

from fsops.airflow.compat import AirflowException, AirflowNotFoundException
from fsops.airflow.store_connections import store_credentials
from fsops.databases import DIALECT_ERRORS, driver_message, parse_url, refuse_unsupported
from fsops.errors import SettingsError
from fsops.monitor import Monitor
from fsops.pipeline.job import Job
from fsops.redaction import keep_secret

# The usual hook of these connection types is for the provider's other services.
_SQL_HOOKS = {
    "databricks": "databricks.hooks.databricks_sql:DatabricksSqlHook",
    "google_cloud_platform": "google.cloud.hooks.bigquery:BigQueryHook",
}
_ENGINE_OPTIONS: dict[str, Any] = {"hide_parameters": True, "pool_pre_ping": True}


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
    refuse_unsupported(connection.conn_type)
    try:
        return _through_hook(connection, _hook(connection))
    except (*DIALECT_ERRORS, AirflowException) as error:
        raise SettingsError(
            f"The connection {connection.conn_id!r} cannot be opened: {driver_message(error)}. "
            "Check its fields, and install that database's Airflow provider, SQLAlchemy dialect and driver."
        ) from None


def _hook(connection: Connection) -> Any:
    if name := _SQL_HOOKS.get(connection.conn_type or ""):
        kind = resolve_name(f"airflow.providers.{name}")
        return kind(**{kind.conn_name_attr: connection.conn_id})
    with suppress(AttributeError):  # some types have no hook at all
        if hasattr(hook := connection.get_hook(), "get_sqlalchemy_engine"):
            return hook
    raise SettingsError(
        f"The connection {connection.conn_id!r} is of type {connection.conn_type!r}, which has no SQL hook here. "
        "Use a database's own type, or the type 'generic' with a SQLAlchemy URL as its host."
    )


def _through_hook(connection: Connection, hook: Any) -> str | sa.Engine:
    """Some hooks apply the extras, TLS and authentication among them, to their own connections but not to engines."""
    extras = connection.extra_dejson
    if connection.conn_type == "postgres":
        options = {name: value for name, value in extras.items() if name not in hook.ignored_extra_options}
        return _with_options(hook.sqlalchemy_url, options)
    if connection.conn_type == "trino":
        place = f"{extras.get('catalog', 'hive')}/{connection.schema or ''}"
        url = sa.URL.create("trino", connection.login, None, connection.host, connection.port, place)
        return sa.create_engine(url, creator=hook.get_conn, **_ENGINE_OPTIONS)
    if connection.conn_type == "mysql":
        # The hook puts every extra in the URL as text, even those that are meant for the hook itself.
        url = sa.make_url(hook.get_uri()).difference_update_query(["cursor", "ssl", "iam", "aws_conn_id"])
        url = url.set(password=hook.get_iam_token(connection)[0] if extras.get("iam") else connection.password)
        ssl = json.loads(extras["ssl"]) if isinstance(extras.get("ssl"), str) else extras.get("ssl")
        return sa.create_engine(url, connect_args={"ssl": ssl} if ssl else {}, **_ENGINE_OPTIONS)
    return hook.get_sqlalchemy_engine(dict(_ENGINE_OPTIONS))


def _with_options(url: sa.URL, options: dict[str, Any]) -> str:
    query = {name: str(value) for name, value in options.items() if value is not None}
    return url.update_query_dict(query).render_as_string(hide_password=False)
