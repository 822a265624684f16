import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import fsops
from fsops.cli import main


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """Eight days, on which `flips` changes its sign every other day."""
    monkeypatch.chdir(tmp_path)
    rng, day = np.random.default_rng(0), np.arange(4000) // 500
    y = rng.integers(2, size=4000)
    slopes = {"a": 1, "b": 0.7, "<noise>": 0, "flips": np.where(day // 2 % 2, -2.5, 2.5)}
    table = pd.DataFrame({name: slope * (y - 0.5) + rng.normal(size=4000) for name, slope in slopes.items()})
    table = table.assign(y=y, ts=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(4000) / 500, "D"))
    table.to_parquet("rows.parquet")
    return table


def monitor(windows=None, **selection):
    settings = {
        "name": "<shop>",
        "source": {"path": "rows.parquet", "time": "ts", "label": "y"},
        "windows": {"every": "1d", "lookback": 3, **(windows or {})},
        "selection": selection,
        "history": {"url": "sqlite:///history.db"},
        "mlflow": {"tracking_uri": "sqlite:///mlflow.db"},
    }
    with open("shop.yaml", "w") as file:  # noqa: PTH123
        json.dump(settings, file)
    return "shop.yaml"


def test_each_window_is_scored_for_each_method_and_nothing_is_written(rows, tmp_path):
    table = fsops.backtest(monitor(current=["b"]), "2024-01-05", "2024-01-09")
    assert list(table) == ["window_start", "method", "score", "features"]
    assert table["method"].tolist() == ["selected", "all", "current", "mutual_info"] * 4
    last = table.iloc[-4:].set_index("method")
    assert last["features"].map(sorted).tolist()[:3] == [["a", "b"], ["<noise>", "a", "b", "flips"], ["b"]]
    assert last["score"]["selected"] > last["score"]["current"] + 0.05
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rows.parquet", "shop.yaml"]


@pytest.mark.parametrize(("delay", "first_day"), [("0", 3), ("1d", 2)])
def test_a_score_is_that_of_the_users_estimator_trained_on_the_labels_that_were_due(rows, delay, first_day):
    as_of = pd.Timestamp("2024-01-08") + pd.Timedelta(days=3 - first_day)
    table = fsops.backtest(monitor({"label_delay": delay}), "2024-01-07", as_of, estimator=LogisticRegression())
    (everything,) = table.query("method == 'all'").itertuples()
    days, names = rows["ts"].dt.day, everything.features
    train, test = rows[days.between(first_day, first_day + 3)], rows[days == 7]
    expected = roc_auc_score(
        test["y"], LogisticRegression().fit(train[names], train["y"]).decision_function(test[names])
    )
    assert everything.score == pytest.approx(expected, abs=1e-4)


def test_it_chooses_what_the_monitor_would_have(rows):
    table = fsops.backtest(monitor(), "2024-01-05", "2024-01-08").query("method == 'selected'")
    results = fsops.backfill(
        fsops.Monitor.from_yaml("shop.yaml").model_copy(update={"mlflow": None}), "2024-01-04", "2024-01-07"
    )
    assert list(map(set, table["features"])) == [set(result.selected) for result in results]


def test_too_few_windows_are_refused(rows):
    with pytest.raises(fsops.InputError, match="Too few windows"):
        fsops.backtest(monitor(), "2024-01-01", "2024-01-03")


def test_the_command_prints_a_table_and_writes_a_chart(rows, tmp_path):
    command = ["backtest", monitor(), "--since", "2024-01-07", "--as-of", "2024-01-09"]
    printed = CliRunner().invoke(main, command)
    assert printed.exit_code == 0, printed.output
    assert all(words in printed.stdout for words in ("roc_auc", "2024-01-08", "gain over all", "mutual_info"))
    page = (tmp_path / "backtest.html").read_text()
    assert (page.count("<circle"), "&lt;shop&gt;" in page) == (6, True)
    assert len(json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)) == 6
