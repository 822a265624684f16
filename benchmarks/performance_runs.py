"""Whole runs with a deployed model. `performance_runs.py [hotel|falls|intervals|time]` prints Markdown tables."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from environments import ROOT
from lightgbm import LGBMClassifier
from performance_data import _boosted
from real_tables import _read, load

import fsops

ROWS_A_WINDOW, SERIES = 5000, 7


def monitor(folder: Path, rows: pd.DataFrame, every: str, delay: str = "0", **sections) -> fsops.Monitor:
    rows.to_parquet(folder / "rows.parquet")
    return fsops.Monitor(
        name="benchmark",
        source={"path": str(folder / "rows.parquet"), "time": "ts", "label": "label"},
        windows={"every": every, "label_delay": delay},
        history={"url": f"sqlite:///{folder}/history.db"},
        **{"model": {"prediction": "p"}} | sections,
    )


def with_predictions(rows: pd.DataFrame, training: pd.Series) -> pd.DataFrame:
    """The rows that did not train a LightGBM model, with its chances."""
    features = rows.drop(columns=["ts", "label"]).rename(columns=lambda name: name.replace(".", "_"))
    model = _boosted(numeric=False, seed=0).fit(features[training], rows["label"][training])
    return rows.assign(p=model.predict_proba(features)[:, 1])[~training]


def score_alerts(result: fsops.Result) -> list[str]:
    return [alert.message for alert in result.alerts if alert.kind == "performance" and alert.reason]


def table(rows: list[dict]) -> None:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    cells = ([f"{cell:.3f}" if isinstance(cell, float) else str(cell or "") for cell in line] for line in lines)
    print(*(f"| {' | '.join(line)} |" for line in cells), "", sep="\n")


def hotel(folder: Path) -> None:
    """LightGBM, trained on the bookings up to March 2016 and deployed from a folder. Labels come a month late."""
    import mlflow.lightgbm

    rows = _read("hotel_bookings")
    features = rows.drop(columns=["ts", "label"])
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    training = rows["ts"] < "2016-04-01"
    model = LGBMClassifier(n_jobs=1, verbose=-1, random_state=0).fit(features[training], rows["label"][training])
    mlflow.lightgbm.save_model(model.booster_, folder / "model", pip_requirements=[])
    watched = monitor(folder, rows, "1mo", "1mo", model={"uri": str(folder / "model"), "trained_until": "2016-04-01"})
    results = fsops.backfill(watched, "2016-04-01", "2017-09-01", select=False)
    stored = fsops.History(watched.history.url).performance(watched.name).set_index("window_start")
    table(
        [
            {
                "Month": f"{result.window.start:%Y-%m}",
                "Estimated": result.performance.estimated,
                "Realised": stored["realised"].astype(object).where(pd.notna, None)[result.window.start],
                "Alert, on the month before": "; ".join(score_alerts(result)),
                "Retraining gains": result.performance.worth_retraining and result.performance.retraining_gain,
            }
            for result in results
        ]
    )


def falls(folder: Path) -> None:
    """Steady windows are rows drawn at random. After five or more, one has labels shuffled until it loses 5 points."""
    from sklearn.metrics import roc_auc_score

    results = []
    for name in ("hotel_bookings", "nyc_flights", "weather_aus"):
        rows = _read(name)
        rows = with_predictions(rows.iloc[:, :12], pd.Series(rows.index % 10 == 0, rows.index))
        level = roc_auc_score(rows["label"], rows["p"])
        steady, sent = [], []
        for seed in range(SERIES):
            random, count = np.random.default_rng(seed), 6 + seed % 7
            drawn = rows.sample(count * ROWS_A_WINDOW, random_state=seed, ignore_index=True)
            drawn["ts"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(drawn.index // ROWS_A_WINDOW, "D")
            spoiled = drawn.index[-ROWS_A_WINDOW:][random.random(ROWS_A_WINDOW) < 0.05 / (level - 0.5)]
            drawn.loc[spoiled, "label"] = random.permutation(drawn["label"][spoiled])
            (own := folder / f"{name}{seed}").mkdir()
            *before, last = fsops.backfill(monitor(own, drawn, "1d"), "2024-01-01", "2024-02-01", select=False)
            steady += [bool(score_alerts(result)) for result in before[1:]]
            sent.append(bool(score_alerts(last)))
        counts = {"Steady runs that send": steady, "Falls that are sent": sent}
        results.append({"Table": name, **{title: f"{sum(each)} of {len(each)}" for title, each in counts.items()}})
    table(results)


def intervals(folder: Path) -> None:
    """Calendar windows with labels one window late, so that the interval learns from earlier errors."""
    results = []
    for name, every in (("hotel_bookings", "1mo"), ("weather_aus", "1mo"), ("elec2", "1mo"), ("nyc_flights", "1w")):
        windows = load(name)
        rows = pd.concat(windows.values(), ignore_index=True)
        rows = with_predictions(rows, rows["ts"] < list(windows)[4])
        (own := folder / name).mkdir()
        fsops.backfill(watched := monitor(own, rows, every, every), rows["ts"].min(), rows["ts"].max(), select=False)
        found = fsops.History(watched.history.url).performance(watched.name).dropna(subset=["realised", "estimated"])
        results.append(
            {
                "Table": name,
                "In the interval": f"{found['realised'].between(found['low'], found['high']).sum()} of {len(found)}",
                "Mean error": (found["estimated"] - found["realised"]).abs().mean(),
                "Mean half-width": (found["estimated"] - found["low"]).mean(),
            }
        )
    table(results)


def time(folder: Path) -> None:
    """CPU seconds of `fsops run` on two windows of 100,000 rows and 100 features, of which one is broken."""
    random, rows = np.random.default_rng(0), 200_000
    values = pd.DataFrame(random.standard_normal((rows, 100))).add_prefix("x")
    values.insert(0, "ts", pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows) * 2 // rows, "D"))
    values["p"] = 1 / (1 + np.exp(-values.iloc[:, 1:11].sum(axis=1) / 2))
    values["label"] = (random.random(rows) < values["p"]).astype(int)
    values.loc[rows // 2 :, "x0"] = np.nan
    values.to_parquet(folder / "rows.parquet")
    common = "name: a\nsource: {path: rows.parquet, time: ts, label: label}\nwindows: {every: 1d}\n"
    cases = {
        "No performance stage": ("features: {exclude: p}", "fsops.pipeline.score.judge_model = lambda *_: None"),
        "fsops's own model": ("features: {exclude: p}", "pass"),
        "Logged predictions": ("model: {prediction: p}", "pass"),
    }
    results = []
    for at, (title, (settings, patch)) in enumerate(cases.items()):
        results.append({"Monitor": title})
        for select in (True, False):
            history = f"history: {{url: 'sqlite:///{at}{select}.db'}}"
            (file := folder / "a.yaml").write_text(f"{common}{history}\n{settings}")
            code = f"import fsops.pipeline.score; {patch}; fsops.run({str(file)!r}, '2024-01-03', select={select})"
            before = sum(os.times()[2:4])
            subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
            results[-1]["Whole run" if select else "With --no-select"] = f"{sum(os.times()[2:4]) - before:.1f}"
    table(results)


if __name__ == "__main__":
    for benchmark in (hotel, falls, intervals, time):
        if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
