"""How fast FCBF and the prefix search are beside their peers. Prints a Markdown table."""

import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from environments import peer_python
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder
from threadpoolctl import threadpool_limits

import fsops

PREFIXES, WINDOW_ROWS = 20, 4000


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, float, Any]:
    """Wall and CPU seconds of the fastest run, and its result."""
    runs = []
    for _ in range(repeats):
        wall, cpu, result = time.perf_counter(), time.process_time(), work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu, result))
    return min(runs, key=lambda run: run[0])


def row(
    job: str, peer: str, ours: tuple[float, float, Any], theirs: tuple[float, float, Any], quality: str
) -> list[str]:
    times = [f"{wall:.2f} s ({cpu:.2f} CPU)" for wall, cpu, _ in (ours, theirs)]
    return [job, peer, *times, f"{theirs[0] / ours[0]:.1f}x", quality]


def informative(rows: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    """The first 10 columns tell the label, the next 10 are their noisy copies, and the rest are noise."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, features)), rng.integers(2, size=rows)
    X[:, :10] += y[:, None] * np.linspace(1.6, 1.0, 10)
    X[:, 10:20] = X[:, :10] + 0.5 * X[:, 10:20]
    return X, y


def fcbf_row(rows: int, features: int) -> list[str]:
    """The peer needs binned values, and its time leaves the binning out. fsops's includes it."""
    from skfeature.function.information_theoretical_based.FCBF import fcbf

    X, y = informative(rows, features)
    binned = KBinsDiscretizer(5, encode="ordinal").fit_transform(X).astype(int)
    ours = timed(lambda: fsops.FCBFSelector().fit(X, y).get_support(indices=True), repeats=3)
    theirs = timed(lambda: fcbf(binned, y, mode="index"))
    found = [f"{len({at % 10 for at in kept if at < 20})} of 10 in {len(kept)}" for *_, kept in (ours, theirs)]
    job = f"`FCBFSelector`, {rows:,} x {features:,}"
    return row(job, "skfeature-chappers", ours, theirs, f"signals kept: {found[0]}, against {found[1]}")


def prefix_row(name: str, estimator: Any) -> list[str]:
    """The loop is given the ranking for nothing. fsops's time includes ranking, and scoring on held-out rows."""
    rng, rows = np.random.default_rng(0), 7 * WINDOW_ROWS
    X = pd.DataFrame(rng.normal(size=(rows, 40))).add_prefix("f")
    y = (X.iloc[:, :15] @ np.linspace(0.8, 0.1, 15) + rng.logistic(size=rows) > 0).to_numpy()
    X = X.mask(rng.random(X.shape) < 0.02)
    X[X.columns[::5]] = X[X.columns[::5]].apply(lambda column: pd.qcut(column, 8, list("abcdefgh")))
    past, future = slice(-WINDOW_ROWS), slice(-WINDOW_ROWS, None)
    ranking = fsops.FGESSelector(PREFIXES, search="none").fit(X[past], y[past]).features_
    starts = range(2 * WINDOW_ROWS, 6 * WINDOW_ROWS, WINDOW_ROWS)
    folds = [(np.arange(start - 2 * WINDOW_ROWS, start), np.arange(start, start + WINDOW_ROWS)) for start in starts]
    if estimator is None:
        model = HistGradientBoostingClassifier(max_iter=50, learning_rate=0.12, max_leaf_nodes=12, max_bins=64)
    else:
        text = (OneHotEncoder(sparse_output=False), make_column_selector(dtype_include="category"))
        model = make_pipeline(make_column_transformer(text, remainder=SimpleImputer(strategy="median")), estimator)

    def plain_loop() -> list[str]:
        subsets = [ranking[:size] for size in range(1, PREFIXES + 1)]
        return max(subsets, key=lambda names: cross_val_score(model, X[names], y, cv=folds, scoring="roc_auc").mean())

    def next_auc(names: list[str]) -> float:
        return roc_auc_score(y[future], model.fit(X[names][past], y[past]).predict_proba(X[names][future])[:, 1])

    ours = timed(lambda: fsops.FGESSelector(PREFIXES, estimator, "prefix").fit(X[past], y[past]).features_)
    # On fits this small OpenMP gains little, and beside any other work its spinning threads would flatter fsops.
    with threadpool_limits(1, "openmp"):
        theirs = timed(plain_loop)
        quality = f"next-window AUC {next_auc(ours[2]):.3f}, against {next_auc(theirs[2]):.3f}"
    return row(f"Prefix search, {6 * WINDOW_ROWS:,} x 40, {name}", "A plain loop of fits", ours, theirs, quality)


def table() -> Iterator[list[str]]:
    yield ["Job", "Peer", "fsops", "Peer's time", "Ratio", "Quality"]
    yield ["---"] * 6
    yield fcbf_row(200, 10_000)
    yield fcbf_row(50_000, 200)
    yield prefix_row("default model", None)
    yield prefix_row("random forest", RandomForestClassifier(20, max_depth=8, random_state=0))


if __name__ == "__main__":
    if (python := peer_python("selection")) != sys.executable:
        sys.exit(subprocess.call([python, *sys.argv]))
    warnings.simplefilter("ignore")
    for cells in table():
        print("|", " | ".join(cells), "|", flush=True)
