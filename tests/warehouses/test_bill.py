"""What `engine: auto` does, and what it costs where scans are billed."""

import pyarrow as pa

import fsops
from fsops.engines import choose_engine
from fsops.onboarding.proposal import propose
from tests.support.tables import daily_rows

ROWS = pa.Table.from_pandas(daily_rows(days=9, rows=300).astype({"ts": "datetime64[us]", "shop": object}))


def test_only_trino_counts_in_the_warehouse_by_default(jobs, place):
    job, _ = jobs(ROWS, engine="auto")
    assert choose_engine(job.monitor, job.source, job.columns) == ("pushdown" if place == "trino" else "local")


def test_a_whole_run_scores_and_selects_as_it_does_from_a_file(jobs, tmp_path):
    histories = ({"history": {"url": f"sqlite:///{tmp_path}/{name}.db"}} for name in ("there", "here"))
    there, here = (
        fsops.run(job.monitor.model_validate(job.monitor.model_dump() | history), "2024-01-04")
        for job, history in zip(jobs(ROWS, engine="auto", segments="shop"), histories, strict=True)
    )
    assert there.scores.fges.round(9).equals(here.scores.fges.round(9))
    assert there.selected == here.selected


def scans_of_features(bigquery):
    scans = [sql for sql in bigquery.statements if "`strong`" in sql]
    bigquery.statements.clear()
    return scans


def test_bigquery_scans_a_windows_features_once_a_run(bigquery, tmp_path):
    bigquery.load("orders", ROWS)
    monitor = fsops.Monitor(
        name="test",
        source={"url": "bigquery://shop", "table": "sales.orders", "time": "ts", "label": "y"},
        windows={"every": "1d"},
        history={"url": f"sqlite:///{tmp_path}/history.db"},
    )
    for as_of, most in [("2024-01-09", 8), ("2024-01-10", 2)]:
        fsops.run(monitor, as_of, select=False)
        scans = scans_of_features(bigquery)
        assert 0 < len(scans) == len(set(scans)) <= most


def test_init_reads_features_only_from_a_few_windows(bigquery):
    bigquery.load("orders", ROWS)
    assert propose({"url": "bigquery://shop", "table": "sales.orders"}, "1d").source["time"] == "ts"
    scans = scans_of_features(bigquery)
    assert 0 < len(scans) <= 3
    assert all("`ts` >= DATETIME" in sql for sql in scans)
