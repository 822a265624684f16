"""History and sources behind PgBouncer, and on servers that end idle transactions."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import sqlalchemy as sa

import fsops
from fsops.history.database import Database
from tests.support.databases import execute, pgbouncer
from tests.support.forks import exit_code, start_run
from tests.support.tables import daily_monitor, daily_rows, stored_scores


def test_parallel_runs_read_and_keep_history_through_pgbouncer(tmp_path, postgres_url):
    daily_rows().to_sql("orders", sa.create_engine(postgres_url, poolclass=sa.NullPool), index=False)
    days, from_file = ["2024-01-03", "2024-01-04", "2024-01-05"], daily_monitor(tmp_path)
    with pgbouncer(postgres_url, connections=4) as url:
        monitor = daily_monitor(tmp_path, history=url, source={"path": None, "url": url, "table": "orders"})
        assert [exit_code(run) for run in [start_run(monitor, day) for day in days]] == [0, 0, 0]
        stored = stored_scores(monitor)
    for day in days:
        fsops.run(from_file, day, select=False)
    pd.testing.assert_series_equal(stored.frs, stored_scores(from_file).frs)


def test_those_who_wait_for_a_lock_leave_the_pool_to_the_one_who_holds_it(postgres_url):
    def publish(url):
        with closing(Database(url)) as db, db.exclusive("shop", "publish"):
            time.sleep(0.2)
            with db.connect() as connection:
                return [connection.scalar(sa.select(sa.literal(1))) for _ in range(10)]  # enough to be prepared

    with pgbouncer(postgres_url, connections=2) as url, ThreadPoolExecutor(5) as threads:
        assert list(threads.map(publish, [url] * 5)) == [[1] * 10] * 5


def test_a_lock_outlasts_the_servers_limit_on_idle_transactions(postgres_url):
    name = sa.make_url(postgres_url).database
    execute(postgres_url, f"ALTER DATABASE {name} SET idle_in_transaction_session_timeout = '300ms'")
    held = sa.text(
        f"SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database "
        f"WHERE locktype = 'advisory' AND datname = '{name}'"
    )
    watcher = sa.create_engine(postgres_url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with closing(Database(postgres_url)) as db, watcher.connect() as watching:
        with db.exclusive("shop", "publish"):
            time.sleep(1)
            assert watching.scalar(held) == 1
        assert watching.scalar(held) == 0
