import json
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa
import yaml
from click.testing import CliRunner

from fsops import Monitor
from fsops.cli import main
from tests.support.programs import need_module
from tests.support.stores import SECRET, upload
from tests.support.tables import daily_rows


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fsops(*arguments, code=0):
    done = CliRunner().invoke(main, list(map(str, arguments)))
    assert done.exit_code == code, done.output
    return done.output


def init(rows, *options, name="rows.parquet"):
    rows.to_parquet(name) if name.endswith("parquet") else rows.to_csv(name, index=False)
    fsops("init", name, *options)
    return Monitor.from_yaml("rows.yaml")


def follow(output):
    """Run the last command that init suggests."""
    return json.loads(fsops(*shlex.split(output.splitlines()[-1])[1:], "--no-select", "--json"))


def test_the_monitor_runs_at_once_and_fits_the_schema_that_it_names():
    daily_rows().to_parquet("shop.parquet")
    output = fsops("init", "shop.parquet", "-o", "monitors/shop.yaml")
    text = Path("monitors/shop.yaml").read_text()
    schema = Path(text.splitlines()[0].partition("$schema=file://")[2])
    jsonschema.validate(yaml.safe_load(text), json.loads(schema.read_text()))
    assert "path: ../shop.parquet" in text
    assert follow(output)["scores"][0]["feature"] == "strong"


def test_every_commented_setting_is_a_real_one(monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", "http://127.0.0.1/unused")
    init(daily_rows().drop(columns="y"))
    lines = Path("rows.yaml").read_text().splitlines()[2:]
    Path("rows.yaml").write_text(
        "\n".join(line.replace("# ", "", line.lstrip()[:1] == "#" and ":" in line) for line in lines)
    )
    monitor = Monitor.from_yaml("rows.yaml")
    assert (monitor.source.label, monitor.windows.label_delay, monitor.selection.n_features) == ("COLUMN", "30d", 10)


def test_proposes_what_to_leave_out_and_how_to_read_the_rest():
    rows = daily_rows(days=250, rows=10).rename(columns={"y": "is_fraud", "ts": "created_at"})
    rows = rows.assign(
        updated_at=rows.created_at,
        order_id=rows.index * 7,
        token=[f"t{at}" for at in rows.index],
        month=rows.created_at.dt.month,
        zip=rows.index % 50,
        amount=rows.weak.astype(str),
        member=rows.index % 2,
    )
    monitor = init(rows.iloc[:, ::-1])
    assert (monitor.source.time, monitor.source.label, monitor.windows.every) == ("created_at", "is_fraud", "1mo")
    assert set(monitor.features.exclude) == {"order_id", "token", "month"}
    assert (monitor.features.categorical, monitor.features.numeric) == (("zip",), ("amount",))


@pytest.mark.parametrize(
    ("span", "rows", "every"), [("20D", 50_000, "1d"), ("200D", 80_000, "7d"), ("12h", 6000, "1h"), ("30D", 3000, "7d")]
)
def test_the_window_is_the_shortest_with_enough_rows(span, rows, every):
    times = pd.date_range("2024-01-01", pd.Timestamp("2024-01-01") + pd.Timedelta(span), periods=rows, inclusive="left")
    assert init(pd.DataFrame({"ts": times, "x": 1.5})).windows.every == every


def test_numbers_are_not_proposed_as_categories_because_of_how_they_were_saved():
    rows = daily_rows()[["ts", "y"]].assign(visits=lambda rows: rows.index % 50).astype(str)
    assert init(rows).features.numeric == ("visits",)
    rows.loc[3000, "visits"] = "oops"
    assert init(rows, "--force", name="rows.csv").features.categorical == ()


def test_in_doubt_there_is_no_label_and_given_values_win():
    rows = daily_rows().rename(columns={"y": "a"}).assign(b=lambda rows: 1 - rows.a)
    assert init(rows).source.label is None
    monitor = init(rows, "--force", "--label", "B", "--every", "2d", "--name", "Shop: 1", "-o", "rows.yaml")
    assert (monitor.name, monitor.source.label, monitor.windows.every) == ("Shop: 1", "b", "2d")
    assert "Did you mean 'strong'?" in fsops("init", "rows.parquet", "--force", "--label", "strog", code=2)


def test_an_epoch_unit_is_written_down_for_review():
    rows = daily_rows()
    assert init(rows.assign(ts=rows.ts.dt.as_unit("ms").astype("int64"))).source.time_format == "epoch_ms"


def test_ambiguous_dates_say_how_to_settle_them_here():
    rows = daily_rows()
    rows.assign(ts=rows.ts.dt.strftime("%d/%m/%Y")).to_csv("rows.csv", index=False)
    assert "--set source." in fsops("init", "rows.csv", code=2)
    assert not Path("rows.yaml").exists()
    assert follow(fsops("init", "rows.csv", "--set", "source.time_format=%d/%m/%Y"))["rows"] == 400


def test_odd_names_stay_text_in_the_monitor():
    names = ["no", "a: b # c", "x\nengine: spark", "007", "[x], 'y'"]
    rows = daily_rows().rename(columns={"ts": "- time\n#"})
    monitor = init(rows.assign(**{name: [f"t{at}" for at in rows.index] for name in names}))
    assert (monitor.source.time, monitor.features.exclude, monitor.engine) == ("- time\n#", tuple(names), "auto")


def test_nothing_is_overwritten_without_force():
    daily_rows().to_parquet("rows.parquet")
    Path("rows_dag.py").write_text("mine")
    assert "rows_dag.py exists already" in fsops("init", "rows.parquet", "--dag", code=2)
    assert (Path("rows_dag.py").read_text(), Path("rows.yaml").exists()) == ("mine", False)
    fsops("init", "rows.parquet", "--dag", "--force")
    assert "rows.yaml exists already" in fsops("init", "rows.parquet", code=2)


def test_a_database_file_needs_a_table_only_if_it_has_several():
    engine = sa.create_engine("sqlite:///shop.db", poolclass=sa.NullPool)
    daily_rows().to_sql("orders", engine, index=False)
    assert follow(fsops("init", "shop.db", "-o", "sub/orders.yaml"))["rows"] == 400
    assert "url: sqlite:///../shop.db" in Path("sub/orders.yaml").read_text().replace("'", "")
    daily_rows(days=1).to_sql("returns", engine, index=False)
    assert "--table, as `name` or `schema.name`. Choose from: orders, returns." in fsops("init", "shop.db", code=2)


def test_a_password_is_never_written_or_shown(postgres_url, monkeypatch):
    daily_rows().to_sql("orders", sa.create_engine(postgres_url, poolclass=sa.NullPool), index=False)
    url = sa.make_url(postgres_url)
    password = url.password or "hunter2-secret"
    url = url.set(password=password).render_as_string(hide_password=False)
    output = fsops("init", url, "--table", "orders", "--dag")
    assert "export WAREHOUSE_URL=" in output
    assert password not in output + Path("orders.yaml").read_text() + Path("orders_dag.py").read_text()

    monkeypatch.setenv("SHOP_DB", url)
    output = fsops("init", url, "--table", "orders", "--force")
    assert "${SHOP_DB}" in Path("orders.yaml").read_text()
    assert follow(output)["rows"] == 400


def test_airflow_builds_the_dag(tmp_path):
    need_module("airflow")
    from tests.airflow.support import airflow_environment

    init(daily_rows(), "--dag")
    code = Path("rows_dag.py").read_text().replace(', default_args={"retries": 2}):', ") as dag:")
    Path("rows_dag.py").write_text(f"{code}print(dag.dag_id, dag.schedule, len(dag.tasks) >= 3)")
    done = subprocess.check_output([sys.executable, "rows_dag.py"], text=True, env=airflow_environment(tmp_path))
    assert done.splitlines()[-1] == "rows 0 0 * * * True"


@pytest.mark.parametrize(
    ("file", "every", "csv"),
    [
        ("raw/AirQualityUCI.csv", "1mo", {"time_of_day": "Time", "missing": ("-200",)}),
        ("raw/SeoulBikeData.csv", "1mo", {"time_of_day": "Hour"}),
        ("raw/ozone_eighthr.data", "1y", {"header": False}),
        ("drift/gas_sensor.parquet", "6mo", {}),
    ],
)
def test_published_files_run_as_proposed(real_data, file, every, csv):
    result = follow(fsops("init", real_data / file, "-o", "real.yaml"))
    monitor = Monitor.from_yaml("real.yaml")
    assert (monitor.windows.every, monitor.source.csv.model_dump(exclude_defaults=True)) == (every, csv)
    assert np.isfinite([row["psi"] for row in result["scores"] if row["status"] in ("ok", "no_labels")]).sum() > 9


def test_a_file_without_times_says_what_it_lacks(real_data):
    assert "No column holds dates or times" in fsops("init", real_data / "raw/bank-additional.csv", code=2)


@pytest.mark.parametrize(
    ("names", "label"),
    [
        (["clf_target", "y_pred", "y_pred_proba"], "clf_target"),
        (["y_true", "y_hat", "predicted_label"], "y_true"),
        (["isFraud", "isFlaggedFraud", "fraud_score"], "isFraud"),
        (["target", "late"], "target"),
        (["churn_prediction", "model_label"], None),
        (["member"], None),
        (["late_checkout"], None),
        (["private_label"], None),
        (["class", "survived"], None),
        (["label", "target"], None),
        (["target_1", "target_2"], None),
    ],
)
def test_a_label_is_proposed_only_where_one_name_leaves_no_doubt(names, label):
    rows = daily_rows(days=3, rows=50)
    assert init(rows.drop(columns="y").assign(**dict.fromkeys(names, rows.y))).source.label == label


def test_candidates_are_named_and_predictions_are_no_features():
    rows = daily_rows(days=3, rows=50).rename(columns={"y": "member"})
    monitor = init(rows.assign(y_pred=rows.member, predicted_rain=rows.weak))
    assert "Candidates: 'member'." in Path("rows.yaml").read_text()
    assert monitor.features.exclude == ("y_pred",)


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
@pytest.mark.parametrize("parts", ["year month day hour", "Sale_Year Sale_Month Sale_Day_Of_Month", "YR MO"])
def test_a_date_in_parts_is_found(name, parts):
    rows, parts = daily_rows(days=70, rows=24), parts.split()
    times = rows.pop("ts").dt
    columns = dict(zip(parts, (times.year, times.month, times.day, times.hour), strict=False))
    monitor = init(rows.assign(day_of_week=times.day_of_week + 1, **columns), "--every", "1mo", name=name)
    assert [monitor.source.time, *monitor.source.time_parts.values()] == parts
    assert set(monitor.features.exclude) == set(parts[1:3])
    assert follow("fsops run rows.yaml --as-of 2024-03-01")["rows"] == 29 * 24


@pytest.mark.parametrize(("last_day", "as_of"), [("2017-07-31", "2017-01-01"), ("2017-12-31", "2018-01-01")])
def test_the_first_run_is_of_a_window_that_the_rows_fill(last_day, as_of):
    pd.DataFrame({"ts": pd.date_range("2009-01-01", last_day), "x": 1.5}).to_parquet("rows.parquet")
    assert fsops("init", "rows.parquet", "--every", "1y").split()[-1] == as_of


def test_placeholders_do_not_stretch_the_calendar():
    rows = daily_rows().astype({"ts": str})
    rows.loc[:29, "ts"] = ["N/A"] * 28 + ["1900-01-01", "9999-12-31"]
    init(rows, name="rows.csv")
    assert "from 2024-01-01 to 2024-01-08" in Path("rows.yaml").read_text()
    assert "30 rows have a placeholder" in fsops("check", "rows.yaml")


@pytest.mark.parametrize("kind", ["folder", "pattern", "delta", "iceberg", "join"])
def test_lakes_are_proposed_checked_and_run(kind, s3_folder, tmp_path):
    from deltalake import write_deltalake

    from tests.support.lakes import iceberg_catalog

    rows, address, options = daily_rows().rename_axis("id").reset_index(), f"{s3_folder}/shop", []
    table = pa.table(rows.assign(ts=rows.ts.astype("datetime64[us]")))
    Path("up/shop").mkdir(parents=True)
    if kind == "delta":
        write_deltalake("up/shop", table)
    elif kind == "iceberg":
        (iceberg := iceberg_catalog(tmp_path).create_table("sales.shop", table.schema)).append(table)
        address = iceberg.location().removeprefix("file://")
    elif kind == "join":
        rows.drop(columns="y").to_parquet("up/shop/0.parquet")
        rows[["id", "y"]].to_csv("labels.csv", index=False)
        options = [
            "--set",
            "source.files.labels=labels.csv",
            "--set",
            "source.query=from data left join labels using (id)",
        ]
    else:
        rows.to_csv("up/shop/0.csv", index=False)
        address += "/*.csv" * (kind == "pattern")
    upload(Path("up"), s3_folder)
    output = fsops("init", address, *options)
    assert Monitor.from_yaml("shop.yaml").source.path == address
    assert SECRET not in Path("shop.yaml").read_text() + fsops("check", "shop.yaml")
    assert follow(output)["scores"][0]["feature"] == "strong"
