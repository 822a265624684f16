"""Gives the stack its DAGs, a model and the flights table, in PostgreSQL if it has one and else in a file."""

import os
import sys
from pathlib import Path

import sqlalchemy as sa

from fsops.demo.flights import read_flights
from fsops.demo.folder import DemoFolder


def load_postgres(server: sa.URL) -> None:
    from adbc_driver_postgresql import dbapi

    engine = sa.create_engine(server.set(database="postgres"), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        present = set(connection.scalars(sa.text("SELECT datname FROM pg_database")))
        for name in {"airflow", "warehouse", "history"} - present:
            connection.execute(sa.text(f"CREATE DATABASE {name}"))
    warehouse = server.set(drivername="postgresql", database="warehouse").render_as_string(hide_password=False)
    with dbapi.connect(warehouse) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass('flights') IS NULL")
        if cursor.fetchall() == [(True,)]:
            cursor.adbc_ingest("flights", read_flights())
            cursor.execute("CREATE INDEX ON flights (ts)")
            connection.commit()


if __name__ == "__main__":
    folder = DemoFolder(Path(sys.argv[1]))
    folder.add_dags()
    folder.add_model()
    if url := os.environ.get("POSTGRES_URL"):
        load_postgres(sa.make_url(url))
    else:
        folder.add_warehouse()
