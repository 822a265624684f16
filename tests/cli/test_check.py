import json

import pandas as pd
import pytest
import sqlalchemy as sa
import yaml
from click.testing import CliRunner

from fsops.cli import main
from tests.support.programs import free_port
from tests.support.tables import daily_rows


@pytest.fixture
def check(tmp_path):
    def check(rows=None, *options, code=0, source=None, **sections):
        (daily_rows() if rows is None else rows).to_parquet(tmp_path / "rows.parquet")
        source = {
            "time": "ts",
            "label": "y",
            **({} if "url" in (source or {}) else {"path": "rows.parquet"}),
            **(source or {}),
        }
        monitor = {"name": "shop", "source": source, "windows": {"every": "1d"}, "history": {"url": "sqlite:///h.db"}}
        (tmp_path / "shop.yaml").write_text(yaml.safe_dump(monitor | sections))
        before = set(tmp_path.rglob("*"))
        done = CliRunner().invoke(main, ["check", str(tmp_path / "shop.yaml"), *options])
        assert done.exit_code == code, done.output
        assert set(tmp_path.rglob("*")) == before
        return json.loads(done.stdout) if "--json" in options else done.output

    return check


def test_lists_windows_with_rows_coverage_and_gaps(check):
    rows = daily_rows(days=4).astype({"y": float}).query("ts.dt.day != 2")
    rows.loc[1200:1499, "y"] = None
    found = check(rows, "--json", mlflow={"tracking_uri": "sqlite:///mlflow.db"})
    assert [(one["start"][:10], one["rows"], one["label_coverage"]) for one in found["windows"]] == [
        *(("2024-01-01", 400, 1), ("2024-01-02", 0, None), ("2024-01-03", 400, 1), ("2024-01-04", 400, 0.25))
    ]
    assert [(one["name"], one["ok"]) for one in found["connections"]] == [
        ("source", True),
        ("history", True),
        ("mlflow", True),
    ]
    assert (found["ok"], found["as_of"], found["sql"]) == (True, "2024-01-05T00:00:00+00:00", [])
    warnings = "\n".join(found["warnings"])
    assert "1 of these 4 windows are empty" in warnings
    assert "Only 25% of the rows of 2024-01-04 to 2024-01-05 have a label" in warnings


def test_says_how_each_column_is_treated_and_why(check):
    rows = daily_rows()
    rows = rows.assign(zip=rows.index % 5, token=[f"t{at}" for at in rows.index], born=rows.ts, flat=7)
    found = check(rows, "--json", features={"categorical": "zip", "exclude": "no*"}, segments="shop")
    columns = {one["name"]: (one["role"], one["reason"]) for one in found["columns"]}
    assert list(columns) == list(rows)
    assert columns["y"] == ("label", "source.label; classes '0' and '1' (positive)")
    assert columns["strong"] == ("number", "by its type")
    assert columns["zip"] == ("category", "features.categorical")
    assert columns["noise"] == ("left out", "features.exclude")
    assert columns["shop"] == ("category", "by its type; each value is a segment")
    assert columns["flat"] == ("number", "by its type; one value throughout")
    assert columns["token"] == ("left out", "by its type; nearly every row has a value of its own")
    assert columns["born"][0] == "left out"


def test_warns_of_numbers_stored_as_text_until_they_are_declared(check):
    rows = daily_rows().astype({"weak": str})
    assert "scored as categories in 'weak'" in check(rows)
    assert "scored as categories" not in check(rows, features={"numeric": "weak"})


def test_ends_with_the_command_for_the_newest_whole_window(check):
    assert check(daily_rows()[:-350]).rstrip().endswith("shop.yaml --as-of 2024-01-08")


def test_rows_that_all_lie_ahead_are_checked_as_of_their_end(check):
    rows = daily_rows()
    assert check(rows.assign(ts=rows.ts + pd.DateOffset(years=200))).rstrip().endswith("--as-of 2224-01-09")


def test_fails_as_the_run_would(check):
    assert "Did you mean 'strong'?" in check(code=2, features={"exclude": "strog"})
    assert "only one class" in check(daily_rows().assign(y=1), code=2)
    assert "no rows in file 'rows.parquet' from 2024-02-01" in check(None, "--as-of", "2024-02-02", code=2)


def test_reports_every_broken_connection_without_its_password(check):
    nowhere = f"postgresql://user:hunter2-secret@127.0.0.1:{free_port()}/db"
    found = check(
        None,
        "--json",
        code=2,
        source={"url": nowhere, "table": "t"},
        history={"url": "sqlite:///no/h.db"},
        mlflow={"tracking_uri": nowhere},
    )
    assert [one["ok"] for one in found["connections"]] == [False, False, False]
    assert len(found["errors"]) == 3
    assert "hunter2" not in json.dumps(found)


def test_airflow_connections_and_the_webhook_are_not_tested(check):
    hook = {"webhook": f"http://127.0.0.1:{free_port()}/hook"}
    found = check(None, "--json", history={"conn_id": "history"}, mlflow={"conn_id": "mlflow"}, alerts=hook)
    assert [one["ok"] for one in found["connections"]] == [True, None, None, None]


def test_shows_the_sql_that_counts_and_leaves_the_database_as_it_was(check, postgres_url):
    engine = sa.create_engine(postgres_url, poolclass=sa.NullPool)
    daily_rows(days=2).to_sql("orders", engine, index=False)
    found = check(
        None,
        "--json",
        source={"url": postgres_url, "table": "orders"},
        history={"url": postgres_url},
        engine="pushdown",
    )
    assert found["engine"] == "pushdown"
    with engine.connect() as connection:
        assert all(
            connection.exec_driver_sql(sql, execution_options={"no_parameters": True}).all() for sql in found["sql"]
        )
    assert found["sql"]
    assert sa.inspect(engine).get_table_names() == ["orders"]


def test_the_window_after_a_gap_has_the_reference_that_a_run_finds(check):
    found = check(daily_rows(days=4).query("ts.dt.day != 3"), "--json")
    assert {one["status"] for one in found["columns"] if one["name"] == "strong"} == {"ok"}
    assert "compared with the last one before it" in "".join(found["warnings"])
