import csv
import io
import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from fsops.cli import main
from tests.support.tables import daily_rows

MONITOR = """\
name: shop
source: {path: rows.parquet, time: ts, label: y}
windows: {every: 1d}
history: {url: "sqlite:///history.db"}
"""
HOSTILE = "=[red]\x1b[2J:smile:"


@pytest.fixture
def fsops(tmp_path):
    rows = daily_rows().drop(columns="flips").rename(columns={"noise": HOSTILE})
    rows.loc[rows.ts >= "2024-01-08", "weak"] += 3
    rows.to_parquet(tmp_path / "rows.parquet")

    def call(command, *options, monitor=MONITOR):
        (tmp_path / "shop.yaml").write_text(monitor)
        return CliRunner().invoke(main, [command, str(tmp_path / "shop.yaml"), *options])

    return call


def test_run_prints_the_ranking_and_the_selection(fsops):
    done = fsops("run", "--as-of", "2024-01-06")
    assert done.exit_code == 0
    assert "shop, 2024-01-05 to 2024-01-06: 400 rows, against 400 of 2024-01-04 to 2024-01-05" in done.stdout
    assert "Selected: strong" in done.stdout
    assert "=[red]\\x1b[2J:smile:" in done.stdout


def test_json_is_strict_and_alone_on_standard_output(fsops):
    result = json.loads(fsops("run", "--as-of", "2024-01-02", "--json").stdout, parse_constant=pytest.fail)
    assert (result["window_start"], result["selected"][0]) == ("2024-01-01T00:00:00+00:00", "strong")
    assert result["scores"][0].items() >= {"feature": "strong", "rank": 1, "fss": None}.items()


@pytest.mark.parametrize(("as_of", "code"), [("2024-01-07", 0), ("2024-01-09", 3)])
def test_drift_fails_the_command_on_request_after_the_scores_are_stored(fsops, as_of, code):
    assert fsops("run", "--as-of", as_of, "--no-select", "--fail-on-drift").exit_code == code
    assert json.loads(fsops("history", "--json").stdout)[-1]["window_end"].startswith(as_of)


def test_a_backfill_then_its_history(fsops):
    backfill = ["--since", "2024-01-03", "--as-of", "2024-01-06", "--no-select"]
    assert "2024-01-03 to 2024-01-04" in fsops("run", *backfill).stdout
    assert [run["window_start"][:10] for run in json.loads(fsops("run", *backfill, "--json").stdout)] == [
        f"2024-01-0{day}" for day in (3, 4, 5)
    ]
    lines = fsops("history", "--score", "rank").stdout.splitlines()
    assert (lines[1].split()[-1], lines[3].split()) == ("2024-01-05", ["strong", *"11111"])
    assert fsops("history", "--feature", "weak", "--since", "2024-01-04").stdout.count("2024-") == 2
    exported = list(csv.DictReader(io.StringIO(fsops("history", "--csv").stdout)))
    assert {row["feature"] for row in exported} == {"strong", "weak", "shop", r"'=[red]\x1b[2J:smile:"}
    assert (
        fsops("prune", "--before", "2024-01-03").stdout
        == "Dropped the counts of 0 windows. Those that alerts still need are kept.\n"
    )


@pytest.mark.parametrize(
    ("arguments", "monitor", "words"),
    [
        (["run"], MONITOR, "Its rows run from 2024-01-01"),
        (["run", "--as-of", "soon"], MONITOR, "'soon' is not a date"),
        (["run", "--since", "2024-02-01", "--as-of", "2024-01-05"], MONITOR, "Start earlier"),
        (["run"], MONITOR.replace("every", "evry"), "Did you mean 'every'"),
        (["run"], MONITOR.replace("rows.", "gone."), "gone.parquet"),
        (["run"], MONITOR.replace("url", "conn_id"), "only inside Airflow"),
        (["history"], MONITOR, "no scores of 'shop'"),
    ],
)
def test_bad_input_gets_one_message_and_exit_code_2(fsops, tmp_path, arguments, monitor, words):
    done = fsops(*arguments, monitor=monitor)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert words in done.stderr
    assert not (tmp_path / "history.db").exists()


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("from fsops.cli import main; main(['--help'], standalone_mode=False)", "numpy pandas pydantic sqlalchemy"),
        ("import fsops; fsops.compare; fsops.run", "airflow alembic mlflow sklearn scipy.stats"),
    ],
)
def test_nothing_heavy_loads_before_it_is_needed(code, heavy):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert not set(heavy.split()) & set(loaded.splitlines()[-1].split())


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_terminal_that_lacks_a_letter_fails_no_command(tmp_path, encoding):
    daily_rows().rename(columns={"strong": "wartość"}).to_parquet(tmp_path / "rows.parquet")
    (tmp_path / "m.yaml").write_text(
        "name: 价格\nsource: {path: rows.parquet, time: ts, label: y}\nwindows: {every: 1d}\n"
        "history: {url: 'sqlite:///history.db'}\n",
        encoding="utf-8",
    )
    for words in (["run", "--as-of", "2024-01-05", "--no-select"], ["history"], ["history", "--csv"]):
        command = [sys.executable, "-m", "fsops", words[0], tmp_path / "m.yaml", *words[1:]]
        done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": encoding})
        assert (done.returncode, b"warto" in done.stdout) == (0, True), done.stderr
    assert "wartość".encode() in done.stdout
