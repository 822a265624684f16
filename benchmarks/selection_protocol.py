"""The next-window protocol: cut a table into 8 windows, select from the past, and judge on the window that follows."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

DATA = Path(os.environ.get("FSOPS_DATA", "../shared/data"))
WINDOWS = 8
MAX_ROWS = 24_000


@dataclass(frozen=True)
class Step:
    """All rows of a table, of which a selector may see the windows up to `newest`."""

    features: pd.DataFrame
    label: np.ndarray
    time: pd.Series
    window: np.ndarray
    newest: int
    n_features: int

    def last(self, count: int) -> np.ndarray:
        """A mask of the rows in the last `count` windows of the past."""
        return (self.window <= self.newest) & (self.window > self.newest - count)


def table_names() -> list[str]:
    return sorted(path.stem for path in (DATA / "drift").glob("*.parquet"))


def load(name: str, seed: int) -> pd.DataFrame:
    table = pd.read_parquet(DATA / "drift" / f"{name}.parquet")
    return table.sample(min(len(table), MAX_ROWS), random_state=seed).sort_index(ignore_index=True)


def steps(table: pd.DataFrame, faults: bool, seed: int) -> Iterator[Step]:
    features = table.drop(columns=["ts", "label"])
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    label = pd.factorize(table["label"], sort=True)[0]
    window = np.arange(len(table)) * WINDOWS // len(table)
    n_features = int(np.clip(features.shape[1] // 4, 3, 10))
    if faults:
        rng = np.random.default_rng([seed, len(table), features.shape[1]])
        features = pd.concat([features, planted_faults(label % 2 - 0.5, window, rng)], axis=1)
    for newest in range(2, WINDOWS - 1):
        yield Step(features, label, table["ts"], window, newest, n_features)


def planted_faults(signal: np.ndarray, window: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Two features whose sign is drawn anew each window, two leaks that stop, one that goes dead, and six of noise."""

    def noisy(strength: np.ndarray | float) -> np.ndarray:
        return strength * signal + rng.normal(size=len(signal))

    def alive() -> np.ndarray:
        return window < rng.integers(2, WINDOWS - 1)

    faults = {f"fault_flip_{i}": noisy(1.5 * rng.choice([-1, 1], WINDOWS)[window]) for i in range(2)}
    faults |= {f"fault_leak_{i}": noisy(3.0 * alive()) for i in range(2)}
    faults["fault_dead"] = noisy(1.5) * alive()
    faults |= {f"fault_noise_{i}": noisy(0) for i in range(6)}
    return pd.DataFrame(faults)


def fit_judge(step: Step, features: Sequence[str]) -> lightgbm.Booster:
    """A small LightGBM model of the last two windows. No search of fsops uses LightGBM."""
    rows, classes = step.last(2), step.label.max() + 1
    params = {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
    params |= {"num_leaves": 15, "lambda_l2": 1.0, "num_threads": 1, "force_col_wise": True, "verbose": -1}
    data = lightgbm.Dataset(_unnamed(step.features.loc[rows, list(features)]), step.label[rows])
    return lightgbm.train(params, data, num_boost_round=60)


def judge(step: Step, features: Sequence[str]) -> tuple[float, float]:
    """AUC and log loss on the next window. More classes are taken one against the rest, and averaged."""
    rows = step.window == step.newest + 1
    label = step.label[rows]
    if features:
        shares = fit_judge(step, features).predict(_unnamed(step.features.loc[rows, list(features)]))
        shares = np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares
    else:
        past = np.bincount(step.label[step.last(2)], minlength=step.label.max() + 1)
        shares = np.tile(past / past.sum(), (len(label), 1))
    auc = np.mean([roc_auc_score(label == value, shares[:, value]) for value in np.unique(label)])
    return float(auc), float(-np.log(shares[np.arange(len(label)), label].clip(1e-6)).mean())


def _unnamed(features: pd.DataFrame) -> pd.DataFrame:
    """LightGBM refuses some characters in names."""
    return features.set_axis(range(features.shape[1]), axis=1)
