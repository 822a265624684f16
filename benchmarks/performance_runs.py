"""Whole runs with a deployed model. `performance_runs.py [hotel|falls|intervals|time]` rewrites their tables."""

import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from environments import ROOT
from lightgbm import LGBMClassifier
from pages import write_table
from performance_data import _boosted
from real_tables import TABLES, _read, load
from sklearn.metrics import roc_auc_score

import fsops

PAGE = "docs/benchmarks-performance.md"
ROWS_A_WINDOW, FALLS_A_TABLE, HEAVY_DAYS = 5000, 40, 201
INTERVAL_TABLES = (
    *("hotel_bookings", "weather_aus", "elec2", "nyc_flights", "bike_sharing", "noaa_weather", "beijing_air"),
    *("seoul_bikes", "air_quality"),
)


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
    """The rows that did not train a LightGBM model, with its predictions."""
    features = rows.drop(columns=["ts", "label"])
    features.columns, numeric = features.columns.str.replace(r"\W", "_", regex=True), rows["label"].nunique() > 2
    known = training & rows["label"].notna()
    model = _boosted(numeric, seed=0).fit(features[known], rows["label"][known])
    return rows.assign(p=model.predict(features) if numeric else model.predict_proba(features)[:, 1])[~training]


def score_alerts(result: fsops.Result) -> list[str]:
    return [alert.message for alert in result.alerts if alert.kind == "performance" and alert.reason]


def table(name: str, rows: list[dict]) -> None:
    cells = ([f"{cell:.3f}" if isinstance(cell, float) else cell or "" for cell in row.values()] for row in rows)
    write_table(PAGE, name, [list(rows[0]), *cells])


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
        "hotel",
        [
            {
                "Month": f"{result.window.start:%Y-%m}",
                "Estimated AUC": result.performance.estimated,
                "Realised AUC": stored["realised"].astype(object).where(pd.notna, None)[result.window.start],
                "Alert in that month's run": "; ".join(score_alerts(result)).replace("The model's ", ""),
                "Retraining is advised, and gains": result.performance.worth_retraining
                and result.performance.retraining_gain,
            }
            for result in results
        ],
    )


def falls(folder: Path) -> None:
    """Windows are rows drawn at random. After the first five, every fourth has labels shuffled to lose 5 points."""
    results, days = [], np.arange(5 + 4 * FALLS_A_TABLE)
    has_fallen = (days >= 5) & (days % 4 == 1)
    for seed, name in enumerate(("hotel_bookings", "nyc_flights", "weather_aus"), 9):
        rows, random = _read(name).iloc[:, :12], np.random.default_rng(seed)
        rows = with_predictions(rows, pd.Series(rows.index % 10 == 0, rows.index))
        level = roc_auc_score(rows["label"], rows["p"])
        drawn = pd.concat([rows.sample(ROWS_A_WINDOW, random_state=random) for _ in days], ignore_index=True)
        drawn["ts"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days.repeat(ROWS_A_WINDOW), "D")
        spoiled = has_fallen.repeat(ROWS_A_WINDOW) & (random.random(len(drawn)) < 0.05 / (level - 0.5))
        drawn.loc[spoiled, "label"] = random.permutation(drawn["label"][spoiled])
        (own := folder / name).mkdir()
        # The alert rests on the logged predictions, so a few features do, and keep the runs quick.
        watched = monitor(own, drawn[["ts", "label", "p", *drawn.columns[2:5]]], "1d")
        runs = fsops.backfill(watched, "2024-01-01", drawn["ts"].max() + pd.Timedelta(days=1), select=False)
        sent = {result.window.start.date(): bool(score_alerts(result)) for result in runs}
        sent = pd.Series([sent.get(day.date()) for day in drawn["ts"].unique()]).dropna().astype(bool)
        results.append((f"`{name}`", sent[has_fallen[sent.index]], sent[~has_fallen[sent.index]]))
    results.append(("All three", *(pd.concat(each) for each in list(zip(*results, strict=True))[1:])))
    results.append(("A log-normal label", pd.Series(), heavy_tail(folder)))
    table(
        "falls",
        [
            {"Table": name, "Falls that are sent": share(fell), "Steady runs that send one": share(steady)}
            for name, fell, steady in results
        ],
    )


def heavy_tail(folder: Path) -> pd.Series:
    """Whether each steady day of 1,000 rows holds a fall, for a label like revenue."""
    random, days = np.random.default_rng(0), np.arange(HEAVY_DAYS).repeat(1000)
    signal, noise = random.standard_normal((2, len(days)))
    rows = pd.DataFrame({"x": signal, "p": np.exp(signal + 0.5), "label": np.exp(signal + noise)})
    watched = monitor(folder, rows.assign(ts=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")), "1d")
    runs = fsops.backfill(
        watched, "2024-01-02", pd.Timestamp("2024-01-01") + pd.Timedelta(days=HEAVY_DAYS), select=False
    )
    return pd.Series([bool(score_alerts(result)) for result in runs])


def share(flags: pd.Series) -> str:
    return f"{flags.sum()} of {len(flags)}" if len(flags) else ""


def intervals(folder: Path) -> None:
    """Calendar windows with labels one window late, so that the interval learns from earlier errors."""
    results, held = [], []
    for name in INTERVAL_TABLES:
        windows, every = load(name), TABLES[name][0]
        rows = pd.concat(windows.values(), ignore_index=True)
        rows = with_predictions(rows, rows["ts"] < list(windows)[4])
        (own := folder / name).mkdir()
        fsops.backfill(watched := monitor(own, rows, every, every), rows["ts"].min(), rows["ts"].max(), select=False)
        found = fsops.History(watched.history.url).performance(watched.name).dropna(subset=["realised", "estimated"])
        held.append(found["realised"].between(found["low"], found["high"]))
        results.append(
            {
                "Table": f"`{name}`",
                "Metric": "R²" if found["metric"].iloc[0] == "r2" else "AUC",
                "In the interval": share(held[-1]),
                "Median error": (found["estimated"] - found["realised"]).abs().median(),
                "Median half-width": (found["estimated"] - found["low"]).median(),
            }
        )
    table(
        "intervals", [*results, dict.fromkeys(results[0]) | {"Table": "All", "In the interval": share(pd.concat(held))}]
    )


TIMED_RUN = """
import sys, time, fsops, fsops.pipeline.score as score
judge, spent = score.judge_model, []
def timed(*arguments, **options):
    start = time.process_time()
    notes = judge(*arguments, **options)
    spent.append(time.process_time() - start)
    return notes
score.judge_model = timed
fsops.run(sys.argv[1], "2024-01-03", select=sys.argv[2] == "True")
print(time.process_time(), sum(spent))
"""


def time(folder: Path) -> None:
    """CPU seconds of a first run in a new process, and of the stage in it. One feature breaks."""
    results = []
    for rows, features, selections in ((10_000, 50, [False]), (3000, 2000, [False]), (100_000, 100, [False, True])):
        random = np.random.default_rng(0)
        values = pd.DataFrame(random.standard_normal((2 * rows, features))).add_prefix("x")
        values.insert(0, "ts", pd.Timestamp("2024-01-01") + pd.to_timedelta(values.index // rows, "D"))
        values["p"] = 1 / (1 + np.exp(-values.iloc[:, 1:11].sum(axis=1) / 2))
        values["label"] = (random.random(2 * rows) < values["p"]).astype(int)
        values.loc[rows:, "x0"] = np.nan
        values.to_parquet(folder / "rows.parquet")
        models = {"fsops's own": "features: {exclude: p}", "Logged predictions": "model: {prediction: p}"}
        for select, (title, settings) in product(selections, models.items()):
            (file := folder / "a.yaml").write_text(
                "name: a\nsource: {path: rows.parquet, time: ts, label: label}\nwindows: {every: 1d}\n"
                f"history: {{url: 'sqlite:///{len(results)}.db'}}\n{settings}"
            )
            output = subprocess.check_output([sys.executable, "-c", TIMED_RUN, file, str(select)], cwd=ROOT)
            whole, stage = map(float, output.split())
            results.append(
                {
                    "Rows x features": f"{rows:,} x {features:,}",
                    "Model": title,
                    "Selection": "Yes" if select else "No",
                    "Whole run": f"{whole:.1f}",
                    "Model's stage": f"{stage:.2f}",
                    "Against a run without the stage": f"{whole / (whole - stage):.2f}x",
                }
            )
    table("time", results)


if __name__ == "__main__":
    for benchmark in (hotel, falls, intervals, time):
        if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
