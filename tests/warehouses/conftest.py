"""Trino itself, and the real drivers of Snowflake and BigQuery against emulators. `.ci/warehouses` runs these."""

import os
import sys
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

import fsops
from fsops.pipeline.job import Job
from tests.warehouses import trino_server
from tests.warehouses.bigquery_server import BigQuery, json_server

# Or the drivers would ask each cloud's metadata service where they are running.
os.environ.update(SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true", AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true")
SNOWFLAKE_URL = "snowflake://ada:secret@127.0.0.1:{port}/shop/sales?account=test"


@sa.event.listens_for(sa.Engine, "do_connect")
def _add_connect_args(dialect, _record, _arguments, options):
    """Snowflake's dialect takes these only as connect_args."""
    if dialect.name == "snowflake":
        options.update(protocol="http", disable_ocsp_checks=True, platform_detection_timeout_seconds=0, login_timeout=2)
        options.update(network_timeout=10)  # or it would retry for ever
        options.update(
            session_parameters={"CLIENT_TELEMETRY_ENABLED": False, "CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False}
        )


def _stay_on_loopback(event, arguments):
    host = arguments[0] if event == "socket.getaddrinfo" else None
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    assert host in (None, "127.0.0.1", "localhost", "::1"), f"a test tried to reach {host}"


sys.addaudithook(_stay_on_loopback)


@pytest.fixture(scope="session")
def trino_port(tmp_path_factory):
    with trino_server.trino_server(tmp_path_factory.mktemp("trino")) as port:
        yield port


@pytest.fixture(scope="session")
def snowflake_port():
    from fakesnow import server as serving
    from fakesnow.server import shared_fs

    shared_fs.duck_conn.execute("SET GLOBAL autoinstall_known_extensions = false")
    with serving() as server:
        yield server["port"]


@pytest.fixture
def bigquery(monkeypatch):
    from google.auth.credentials import AnonymousCredentials

    with json_server((emulator := BigQuery()).answer) as port:
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        monkeypatch.setattr("google.auth.default", lambda *_, **__: (AnonymousCredentials(), "shop"))
        yield emulator


@pytest.fixture(params=["trino", "snowflake", "bigquery"])
def place(request):
    return request.param


@pytest.fixture
def store(place, request):
    """Stores a table, and gives the `source` settings that name it."""

    def make(table):
        name = f"events_{uuid.uuid4().hex[:8]}"
        if place == "trino":
            trino_server.load(port := request.getfixturevalue("trino_port"), name, table)
            return {"url": f"trino://ada@127.0.0.1:{port}/memory/default", "table": name}
        # These two have no floats of 32 bits.
        table = table.cast(pa.schema(f.with_type(pa.float64()) if f.type == pa.float32() else f for f in table.schema))
        if place == "bigquery":
            request.getfixturevalue("bigquery").load(name, table)
            return {"url": "bigquery://shop", "table": f"sales.{name}"}
        port = request.getfixturevalue("snowflake_port")
        from fakesnow.server import shared_fs

        shared_fs.connect("SHOP", "SALES")
        shared_fs.duck_conn.cursor().from_arrow(table).create(f"SHOP.SALES.{name.upper()}")
        return {"url": SNOWFLAKE_URL.format(port=port), "table": name}

    return make


@pytest.fixture
def jobs(store, request, tmp_path):
    """As in tests/engines: a job that counts a table where it lies, and one that counts it from a file."""

    def make(table, source=None, engine="pushdown", **sections):
        pq.write_table(table, path := str(tmp_path / f"{uuid.uuid4().hex}.parquet"))
        source = {"time": "ts", "label": "y", **(source or {})}
        sections = {"name": "test", "windows": {"every": "1d"}, **sections}
        remote = fsops.Monitor(source=store(table) | source, engine=engine, **sections)
        for job in (opened := [Job(remote), Job(fsops.Monitor(source={"path": path, **source}, **sections))]):
            request.addfinalizer(job.__exit__)
        return opened

    return make
