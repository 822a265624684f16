"""How many rows a steady DAG run takes from the warehouse, by PostgreSQL's own count."""

import time

import mlflow
import pytest
import sqlalchemy as sa

from tests.airflow.support import daily_rows
from tests.support.databases import execute
from tests.support.mlflow import tracking_at

ROWS = 600


def rows_read(engine):
    """A session reports what it has read as it ends."""
    others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        for _ in range(200):
            if not connection.scalar(sa.text(others)):
                break
            time.sleep(0.05)
        scanned = connection.scalar(sa.text("SELECT seq_tup_read FROM pg_stat_user_tables"))
        return scanned + connection.scalar(sa.text("SELECT idx_tup_read FROM pg_stat_user_indexes"))


@pytest.mark.parametrize(
    ("samples", "label_delay", "windows"), [(False, "0", 9), (True, "0", 2), (False, "3d", 11), (True, "3d", 4)]
)
def test_a_steady_run_reads_few_windows(airflow, postgres_url, tmp_path, samples, label_delay, windows):
    engine = sa.create_engine(postgres_url, poolclass=sa.NullPool)
    daily_rows(days=16, rows=ROWS).to_sql("orders", engine, index=False)
    # A table this small would be scanned whole, whatever the window.
    only_indexes = f"ALTER DATABASE {engine.url.database} SET enable_seqscan = off"
    execute(postgres_url, "CREATE INDEX ON orders (ts)", "ANALYZE orders", only_indexes)
    monitor = {
        "name": "orders",
        "source": {"url": postgres_url, "table": "orders", "time": "ts", "label": "y"},
        "windows": {"every": "1d", "label_delay": label_delay},
        "history": {"url": f"sqlite:///{tmp_path}/history.db", "samples": f"{tmp_path}/samples" if samples else None},
        "mlflow": {"tracking_uri": f"sqlite:///{tmp_path}/mlflow.db"},
    }
    airflow.write(f"FeatureMonitorTaskGroup(monitor={monitor})").run("2024-01-14T00:00Z")
    before, run = rows_read(engine), airflow.run("2024-01-15T00:00Z")

    assert set(run.states.values()) == {"success"}
    assert 2 * ROWS <= rows_read(engine) - before <= windows * ROWS + 20  # an index is also asked for its two ends
    with tracking_at(monitor["mlflow"]["tracking_uri"]):
        model = mlflow.pyfunc.load_model(run.returned["orders.log_to_mlflow"]["model_uri"])
    assert set(model.predict(daily_rows())) == {0, 1}
