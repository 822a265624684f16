"""The measurements of the selection benchmark. Windows are trained on and scored by the code of `fsops backtest`."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import real_tables
from selection_cache import OF_PEERS, OF_SCORES, cached
from selection_data import NUMERIC, WINDOWS, load, windows_of, with_faults
from selection_peers import PEERS, judging_model

import fsops
from fsops.data.columns import plan_columns
from fsops.data.frames import to_table
from fsops.models.label import Label
from fsops.models.metrics import Metric
from fsops.selection.backtest import Trial, replay, score_list
from fsops.selection.sample import Fold, TimedSample
from fsops.settings.scoring import ScoringSettings
from fsops.settings.source import FeatureSettings


def _trials(table: pd.DataFrame) -> Iterator[Trial]:
    """The fourth window to the last, each with a model of the two before it."""
    rows, window, order = to_table(table), windows_of(table), np.arange(len(table))
    columns = plan_columns(rows.schema, FeatureSettings(), label="label", time="ts")
    label, starts = Label.of(rows, "label", ScoringSettings()), window.searchsorted(range(WINDOWS))
    sample = TimedSample(rows, columns, label, np.ones(len(table)), order, starts)
    for scored in range(3, WINDOWS):
        past = replace(sample.take(order[window < scored]), window_starts=starts[:scored])
        fold = Fold(order[(scored - 2 <= window) & (window < scored)], order[window == scored], 1)
        yield Trial(table["ts"][starts[scored]], past, sample, fold)


def next_window(name: str, seed: int, faults: str | None) -> pd.DataFrame:
    """Each selection is made afresh, with no list in use. Lists of a fixed size are tried on untouched tables."""
    table, numeric, seconds = load(name, seed), name in NUMERIC, []
    size = int(np.clip((table.shape[1] - 2) // 4, 3, 10))
    table, first_change = with_faults(table, numeric, faults, seed) if faults else (table, {})

    def choose(trial: Trial) -> dict[str, list[str]]:
        names, past = trial.past.names, table[: len(trial.past.times)]
        recent = past[trial.fold.train[0] :].reset_index(drop=True)

        def ours(n_features: int | None) -> list[str]:
            return fsops.FGESSelector(n_features).fit(past[names], past["label"], time=past["ts"]).features_

        started = time.process_time()
        lists = {"all": names, "default": ours(None)}
        seconds.append(time.process_time() - started)
        if faults:
            scored = len(trial.past.window_starts)
            return lists | {"oracle": [each for each in names if first_change.get(each, WINDOWS) >= scored]}
        for peer, run in PEERS.items():
            key = (peer, name, seed, len(past))
            lists[peer] = cached(OF_PEERS, key, partial(run, recent[names], recent["label"], numeric, size))
        return lists | {"fsops": ours(size)}

    def score(trial: Trial, features: list[str], estimator: Any, metric: Metric) -> float:
        key = (name, seed, faults, len(trial.past.times), features)
        return cached(OF_SCORES, key, partial(score_list, trial, features, estimator, metric))

    rows = replay(_trials(table), choose, judging_model(numeric), None, score)
    step = rows.groupby("method").cumcount()
    return rows.assign(step=step, seconds=np.array(seconds)[step])


def monitored(name: str) -> pd.DataFrame:
    """A monitor with default settings on the table's own calendar, from its fifth window on."""
    windows, every = real_tables.load(name), real_tables.TABLES[name][0]
    table, starts = pd.concat(windows.values()), list(windows)
    with TemporaryDirectory() as folder:
        table.to_parquet(path := Path(folder, "rows.parquet"), index=False)
        monitor = fsops.Monitor(
            name=name,
            source={"path": str(path), "time": "ts", "label": "label"},
            windows={"every": every},
            selection={"scorer": "neg_mean_absolute_error" if table["label"].nunique() > 20 else None},
        )
        return fsops.backtest(monitor, starts[4], table["ts"].max())


def wide(features: int) -> tuple[int, float]:
    """The list's length and the CPU seconds on 4,000 rows, in which a fifth of the features tell the label."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=4000)
    X = rng.normal(size=(4000, features)) + np.outer(y, rng.uniform(0, 0.3, features) * (np.arange(features) % 5 == 0))
    started = time.process_time()
    return len(fsops.FGESSelector().fit(X, y).features_), time.process_time() - started


def steady(rows: int, positives: float | None, strengths: tuple[float, ...], draws: int) -> tuple[int, int]:
    """The generated tables in which a feature is called unstable, and those that give a list. None makes a number."""
    unstable = listed = 0
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        y = rng.normal(size=rows) / 2 if positives is None else (rng.random(rows) < positives).astype(int)
        selection = (
            fsops.FGESSelector().fit(np.outer(y, strengths) + rng.normal(size=(rows, len(strengths))), y).selection_
        )
        unstable += not {"failed", "reversed", "changed", "keeps_breaking"}.isdisjoint(selection.reason_codes.values())
        listed += bool(selection.features)
    return unstable, listed
