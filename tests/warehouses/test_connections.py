"""Airflow's connections, through their providers' own hooks."""

import json
import os
import tempfile
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

import fsops
from fsops.errors import SettingsError
from tests.engines.test_agreement import FIRST, rows
from tests.support.databases import execute
from tests.warehouses import trino_server
from tests.warehouses.bigquery_server import json_server

os.environ.update(AIRFLOW_HOME=(HOME := tempfile.TemporaryDirectory()).name)
ROWS = rows(3, y=[0, 1], x=[1.5])


@pytest.fixture
def connect(monkeypatch):
    @contextmanager
    def opened(connection, **source):
        from fsops.airflow.connections import open_job

        monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", json.dumps(connection))
        source = {"conn_id": "warehouse", "table": "events", "time": "ts", "label": "y", **source}
        with open_job(fsops.Monitor(name="test", source=source, windows={"every": "1d"})) as job:
            yield job

    return opened


def test_trino_keeps_its_catalog_schema_and_session_properties(connect, trino_port):
    trino_server.run(trino_port, "CREATE SCHEMA sales")
    trino_server.load(trino_port, "sales.events", ROWS)
    extra = {"catalog": "memory", "session_properties": {"query_max_run_time": "77m"}}
    connection = {"conn_type": "trino", "host": "127.0.0.1", "port": trino_port, "login": "ada", "schema": "sales"}
    with connect(connection | {"extra": extra}) as job:
        assert job.compare([], FIRST)[None].current.total_rows == 3
        with job.source.warehouse.connect() as session:
            assert session.exec_driver_sql("SHOW SESSION LIKE 'query_max_run_time'").one()[1] == "77m"


def test_trino_keeps_its_tls_and_its_token(connect):
    extra = {"protocol": "https", "auth": "jwt", "jwt__token": "Kx7qZ-token", "verify": False}
    with json_server(lambda *_: (200, {})) as port:
        connection = {"conn_type": "trino", "host": "127.0.0.1", "port": port, "login": "ada", "extra": extra}
        with connect(connection) as job:
            with job.source.warehouse.connect() as session:
                assert session.connection.driver_connection.auth.token == "Kx7qZ-token"
            with pytest.raises(fsops.errors.FsopsError, match="SSL"):  # as this server speaks only HTTP
                job.source.count(FIRST)


@pytest.mark.parametrize(
    "extra",
    [
        {"cursor": "dictcursor", "charset": "utf8mb4"},
        {"cursor": "SSCursor", "ssl": {"cipher": "ECDHE-RSA-AES128-GCM-SHA256"}},
        {"client": "mysql-connector-python", "cursor": "dictcursor"},
    ],
)
def test_mysql_takes_its_documented_extras(connect, mariadb_url, extra):
    execute(mariadb_url, "CREATE TABLE events AS SELECT TIMESTAMP '2024-01-01 12:00:00' AS ts, 1 AS y, 1.5 AS x")
    url = sa.make_url(mariadb_url)
    connection = {"conn_type": "mysql", "host": url.host, "port": url.port, "login": "root", "schema": url.database}
    with connect(connection | {"extra": extra}) as job:
        assert job.compare([], FIRST)[None].current.total_rows == 1


@pytest.mark.parametrize("kind", ["google_cloud_platform", "gcpbigquery"])
def test_both_of_googles_connection_types_reach_bigquery(connect, bigquery, kind):
    bigquery.load("events", ROWS)
    with connect({"conn_type": kind, "extra": {"project": "shop"}}, table="sales.events") as job:
        assert job.source.count(FIRST) == (3, 3)


def test_databricks_is_opened_through_its_sql_hook(connect):
    connection = {"conn_type": "databricks", "host": "127.0.0.1", "password": "Kx7qZ-token"}
    with connect(connection | {"extra": {"http_path": "/sql/1.0/warehouses/ab12"}}) as job:
        url = job.source.warehouse.engine.url
    assert (url.drivername, url.query["http_path"]) == ("databricks", "/sql/1.0/warehouses/ab12")


@pytest.mark.parametrize(
    ("kind", "message"),
    [("redshift", "Amazon Redshift is not supported"), ("mssql", "SQL Server"), ("oracle", "Airflow provider")],
)
def test_what_cannot_work_is_refused_by_name(connect, kind, message):
    with pytest.raises(SettingsError, match=message), connect({"conn_type": kind, "host": "127.0.0.1"}):
        pass
