from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import fsops
from fsops.engines import choose_engine, counting_sql
from fsops.engines.sql import remote
from fsops.errors import SettingsError
from fsops.pipeline.job import Job
from fsops.sources.sql.warehouse import Warehouse as Connection
from fsops.windows import Window
from tests.support.warehouses import KINDS, Warehouse

DAY = Window(datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 2, tzinfo=UTC))


@pytest.fixture(params=KINDS)
def warehouse(request):
    return Warehouse(request.param, request)


def only(*kinds):
    return pytest.mark.parametrize("warehouse", kinds, indirect=True)


def fill(warehouse, size):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, size).tolist()
    rows = [(f"2024-01-0{1 + at % 2} 12:00:00", y, y + rng.normal(), f"c{at % 5}") for at, y in enumerate(labels)]
    warehouse.create({"ts": "TIMESTAMP", "y": "INTEGER", "x": "FLOAT8", "c": "TEXT"}, rows)


def counted(warehouse, engine, **source):
    with Job(warehouse.monitor({"label": "y", **source}, engine=engine)) as job:
        return job.engine.compare([], DAY)[None].current


def test_as_many_features_as_the_database_allows(warehouse, monkeypatch):
    monkeypatch.setattr(remote, "FIT_ROWS", 4)
    # PostgreSQL allows a table 1,600 columns. SQLite allows 2,000 in any step of a query, and sampling adds a few.
    width = {"postgres": 1598, "sqlite": 1990}.get(warehouse.kind, 2000)
    if warehouse.kind == "mariadb":
        warehouse.run("SET GLOBAL default_storage_engine = MyISAM")  # InnoDB stops at 1,017
    columns = {"ts": "TIMESTAMP", "y": "SMALLINT", **{f"x{at}": "SMALLINT" for at in range(width)}}
    try:
        warehouse.create(columns, [("2024-01-01 12:00:00", row % 2, *range(row, row + width)) for row in range(8)])
    finally:
        if warehouse.kind == "mariadb":
            warehouse.run("SET GLOBAL default_storage_engine = DEFAULT")
    profile = counted(warehouse, "pushdown")
    assert profile.counts.sum(axis=1).tolist() == [4 * width, 4 * width, 0]
    assert sorted(profile.overall.mean) == pytest.approx(np.arange(width) + 3.5)


@only("postgres")
def test_only_a_bounded_sample_of_rows_leaves_the_warehouse(warehouse, monkeypatch):
    fill(warehouse, 6000)
    fetched, batches = [], Connection.batches
    monkeypatch.setattr(remote, "FIT_ROWS", 200)
    monkeypatch.setattr(Connection, "batches", lambda *given: [fetched.append(len(b)) or b for b in batches(*given)])
    assert counted(warehouse, "pushdown").total_rows == 3000
    assert 200 < sum(fetched) < 400


@only("postgres")
@pytest.mark.parametrize(("values", "features"), [(2, 100), (150, 0)])
@pytest.mark.parametrize(("fit_rows", "scans"), [(50_000, 1), (100, 2)])
def test_each_side_is_scanned_twice_at_most(warehouse, monkeypatch, values, features, fit_rows, scans):
    monkeypatch.undo()
    monkeypatch.setattr(remote, "FIT_ROWS", fit_rows)
    fill(warehouse, 6000)
    more = "".join(f", x + {at} AS x{at}" for at in range(features))
    query = f"SELECT *, abs(hashfloat8(x)) % {values} AS shop{more} FROM events"
    statements, render = [], Connection.render
    with Job(warehouse.monitor({"label": "y", "query": query}, engine="pushdown", segments=["c", "shop"])) as job:
        assert job.source.time_filter
        monkeypatch.setattr(Connection, "render", lambda *given: statements.append(render(*given)) or statements[-1])
        found = job.engine.compare([DAY], second := Window(DAY.end, DAY.end + timedelta(days=1)))
        assert len(job.engine.samples([second], 100)[0]) == 100
    assert len(found) == 1 + 5 + values
    assert sum(part.current.total_rows for part in found.values()) == 3 * 3000
    # Each side also has one statement that reads no feature.
    assert [sql.count("FROM events") for sql in statements] == [1] * 2 * (scans + 1)
    assert sum('"x"' in sql for sql in statements) == 2 * scans


@only("postgres")
def test_a_whole_run_scores_and_selects_as_the_local_engine_does(warehouse, tmp_path):
    fill(warehouse, 1000)
    there, here = (
        fsops.run(
            warehouse.monitor(
                {"label": "y", "where": "c <> 'c4'"},
                engine=engine,
                history={"url": f"sqlite:///{tmp_path}/{engine}.db"},
            ),
            as_of="2024-01-03",
        )
        for engine in ("pushdown", "local")
    )
    np.testing.assert_allclose(there.scores[["frs", "fss", "fges"]], here.scores[["frs", "fss", "fges"]])
    assert there.selected == here.selected
    assert "x" in there.selected


@only("postgres", "duckdb", "mariadb")
def test_durations_are_counted_in_seconds(warehouse):
    rows = [("2024-01-01 12:00:00", 1, wait) for wait in ("-00:00:01.5", "100:00:00.25", None)]
    wait = "TIME(6)" if warehouse.kind == "mariadb" else "INTERVAL"
    warehouse.create({"ts": "TIMESTAMP", "y": "INTEGER", "wait": wait}, rows)
    for engine in ("pushdown", "local"):
        overall = counted(warehouse, engine).overall
        assert (overall.n[0], overall.low[0], overall.high[0]) == (2, -1.5, 360_000.25)


@only("sqlite")
def test_text_in_a_column_of_numbers_is_counted_as_unreadable(warehouse):
    rows = [("2024-01-01 12:00:00", 1, value) for value in (1, 2.5, "oops", "", None)]
    warehouse.create({"ts": "TEXT", "y": "INTEGER", "x": "REAL"}, rows)
    there, here = counted(warehouse, "pushdown"), counted(warehouse, "local")
    assert there.unreadable.tolist() == here.unreadable.tolist() == [2]
    assert there.counts.tolist() == here.counts.tolist()


@only("duckdb")
def test_the_sql_that_is_shown_runs_as_it_stands(warehouse):
    fill(warehouse, 100)
    with Job(warehouse.monitor({"label": "y"}, engine="pushdown")) as job:
        (statement,) = counting_sql(job.engine, DAY)
        assert counting_sql(job.engine, Window(DAY.start - timedelta(days=1), DAY.start)) == []
    assert sum(row[2] for row in warehouse.run(statement)) == 50
    with Job(warehouse.monitor()) as job:
        assert counting_sql(job.engine, DAY) == []


def test_a_database_that_gives_rows_quickly_is_read_by_default(warehouse):
    fill(warehouse, 2)
    with Job(warehouse.monitor()) as job:
        assert choose_engine(job.monitor, job.source, job.columns) == "local"


@only("sqlite")
def test_a_remote_warehouse_counts_by_default_unless_a_column_forbids_it(warehouse):
    fill(warehouse, 2)
    for features, expected in [({}, "pushdown"), ({"numeric": "c"}, "local")]:
        with Job(warehouse.monitor(features=features)) as job:
            job.source.warehouse.dialect.prefers_pushdown = True
            assert choose_engine(job.monitor, job.source, job.columns) == expected


@only("sqlite")
def test_what_cannot_be_pushed_down_is_refused_with_a_mend(warehouse, tmp_path):
    fill(warehouse, 2)
    (tmp_path / "rows.csv").write_text("ts,x\n2024-01-01,1\n")
    from_file = {"url": None, "table": None, "path": str(tmp_path / "rows.csv")}
    for monitor, message in [
        (warehouse.monitor(engine="pushdown", features={"numeric": "c"}), "'c' is text.*Cast it"),
        (warehouse.monitor(from_file, engine="pushdown"), "needs a database"),
        (warehouse.monitor(engine="spark"), "not a database"),
    ]:
        with Job(monitor) as job, pytest.raises(SettingsError, match=message):
            job.engine.compare([], DAY)
