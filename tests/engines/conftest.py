"""The same rows behind each engine."""

import os
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

import fsops
from fsops.engines.sql.reading import Side
from fsops.pipeline.job import Job
from tests.support.programs import need_module, need_program
from tests.support.warehouses import KINDS, Warehouse

SQL_TYPES = {
    pa.timestamp("us"): sa.DateTime(),
    pa.date32(): sa.Date(),
    pa.bool_(): sa.Boolean(),
    pa.int64(): sa.BigInteger(),
    pa.float32(): sa.REAL().with_variant(sa.FLOAT(), "mysql"),
    pa.float64(): sa.Double(),
    pa.decimal128(20, 10): sa.Numeric(20, 10),
    pa.string(): sa.Text().with_variant(sa.Text(collation="NOCASE"), "sqlite"),
}


def load(warehouse, table):
    if warehouse.kind == "duckdb":
        import duckdb

        with duckdb.connect(warehouse.path) as connection:
            connection.from_arrow(table).create("events")
        return
    engine = sa.create_engine(warehouse.url, poolclass=sa.NullPool)
    # Written under plain names and then renamed, as drivers take some names for placeholders.
    columns = [sa.Column(f"n{at}", SQL_TYPES[dtype]) for at, dtype in enumerate(table.schema.types)]
    plain = sa.Table("stored", sa.MetaData(), *columns, mysql_engine="MyISAM")
    with engine.begin() as connection:
        plain.create(connection)
        connection.execute(plain.insert(), table.rename_columns(plain.c.keys()).to_pylist())
    names = ", ".join('n{} AS "{}"'.format(at, name.replace('"', '""')) for at, name in enumerate(table.column_names))
    warehouse.run(
        f"CREATE VIEW events AS SELECT {names} FROM {'stored' if warehouse.kind != 'mariadb' else '`stored`'}"
    )


@pytest.fixture(autouse=True)
def counted_remotely(monkeypatch):
    """Tables as small as these would otherwise be counted in this process."""
    monkeypatch.setattr(Side, "is_sampled_whole", lambda side: False)


@pytest.fixture(scope="session")
def spark():
    need_module("pyspark")
    need_program("java")
    from pyspark.sql import SparkSession

    # So short a life never repays the optimising compiler, which takes half of the JVM's CPU time.
    os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    yield
    if session := SparkSession.getActiveSession():
        session.stop()


@pytest.fixture(params=[*KINDS, "spark"])
def place(request):
    return request.param


@pytest.fixture
def jobs(place, request, tmp_path):
    """Stores a table, and gives a job that counts it where it lies and one that counts it from a file."""

    def make(table, source=None, **sections):
        path = str(tmp_path / f"{uuid.uuid4().hex}.parquet")
        pq.write_table(table, path, row_group_size=len(table) // 3 + 1)
        source = {"time": "ts", "label": "y", **(source or {})}
        sections = {"name": "test", "windows": {"every": "1d"}, **sections}
        local = fsops.Monitor(source={"path": path, **source}, engine="local", **sections)
        if place == "spark":
            request.getfixturevalue("spark")
            remote = fsops.Monitor(source={"path": path, **source}, engine="spark", **sections)
        else:
            load(warehouse := Warehouse(place, request), table)
            source = {"url": warehouse.url, "table": "events", **source}
            remote = fsops.Monitor(source=source, engine="pushdown", **sections)
        for job in (opened := [Job(remote), Job(local)]):
            request.addfinalizer(job.__exit__)
        return opened

    return make
