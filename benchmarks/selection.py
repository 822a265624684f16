"""Does a model of the chosen features do better on the next window than one of all features? Prints Markdown tables."""

import argparse
import hashlib
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import pandas as pd
from environments import ROOT, peer_python
from selection_data import FAULTS, MAX_ROWS, NUMERIC, load, table_names

MONITORED = ["seoul_bikes", "air_quality", "appliances_energy", "bike_sharing", "elec2", "noaa_weather", "ozone"]
WIDTHS = [625, 1250, 2500, 5000]


def results_folder() -> Path:
    """Named after the code, so that a stopped run goes on, and results of other code are never used."""
    sources = sorted([*ROOT.glob("fsops/**/*.py"), *ROOT.glob("benchmarks/*.py")])
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    return ROOT / ".peers/selection-results" / digest


def cached(measure: Callable[..., pd.DataFrame], *case: object) -> pd.DataFrame:
    path = FOLDER / f"{measure.__name__} {' '.join(map(str, case))}.parquet"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        measure(*case).to_parquet(unfinished := path.with_suffix(".part"))
        unfinished.rename(path)
    return pd.read_parquet(path).assign(size=lambda rows: rows["features"].map(len))


def steps(seeds: list[int], faults: str | None) -> pd.DataFrame:
    """A row for each window scored, and columns by measure and method. A selection of nothing scores as chance does."""
    from selection_methods import next_window

    parts = []
    for seed in seeds:
        for name in table_names():
            # A table that is used whole and untouched is the same under every seed.
            rows = cached(next_window, name, seed if faults or len(load(name, seed)) == MAX_ROWS else 0, faults)
            scores = 100 * rows["score"].fillna(0 if name in NUMERIC else 0.5)
            parts.append(rows.assign(table=name, seed=seed, score=scores, step=rows.groupby("method").cumcount()))
    return pd.concat(parts).pivot_table(["score", "size", "seconds"], ["table", "seed", "step"], "method")


def untouched(seeds: list[int]) -> None:
    means = steps(seeds, None).groupby("table").mean()
    score, size = means["score"], means["size"]
    columns = {"All features": score["all"], "Default": score["default"] - score["all"]}
    columns |= {"Features": size["all"], "Kept, %": 100 * size["default"] / size["all"]}
    show("Against all features", with_means(pd.DataFrame(columns | {"CPU s": means["seconds"]["default"]})))
    gains = score[["fsops", "importances", "all"]].sub(score["mutual information"], axis=0)
    show("A fixed size, over mutual information", with_means(gains.assign(**{"CPU s": means["seconds"]["fsops"]})))


def faulty(group: str, seeds: list[int]) -> None:
    """A fault helps for as long as its relation holds, so its cost is that of the windows in which it hurts."""
    planted = steps(seeds, group)
    score = planted["score"]
    cost, gain = (steps(seeds, None)["score"]["all"] - score["all"]).clip(0), score["default"] - score["all"]
    columns = {"Over all features": gain, "Cost": cost, "Won back": gain.clip(upper=cost).where(cost > 0, 0)}
    table = with_means(pd.DataFrame(columns | {"CPU s": planted["seconds"]["default"]}).groupby("table").mean())
    show(f"With {group} faults", table)
    print(f"Won back: {table['Won back']['Mean'] / table['Cost']['Mean']:.0%} of the cost.\n")


def monitors(_: list[int]) -> None:
    from selection_methods import monitored

    rows = {}
    for name in MONITORED:
        table = cached(monitored, name)
        lists, scores = table.query("method == 'selected'")["features"], table.groupby("method")["score"].mean()
        changes = sum(set(old) != set(new) for old, new in pairwise(lists))
        rows[name] = {"Steps": len(lists) - 1, "Changes": changes, **scores[["selected", "all", "mutual_info"]]}
    table = pd.DataFrame(rows).T
    show("In a monitor", table, "{:.4g}")
    print(f"The list changed in {table['Changes'].sum() / table['Steps'].sum():.0%} of the steps.\n")


def widths(_: list[int]) -> None:
    from selection_methods import wide

    show("By width", pd.DataFrame({width: cached(wide, width).loc[0, ["size", "seconds"]] for width in WIDTHS}).T)


def with_means(table: pd.DataFrame) -> pd.DataFrame:
    means = {"Mean": table.mean(), "Mean of the tables with classes": table.drop(list(NUMERIC)).mean()}
    return pd.concat([table, pd.DataFrame(means).T])


def show(title: str, table: pd.DataFrame, style: str = "{:z.2f}") -> None:
    lines = [["", *table.columns], ["---"] * (table.shape[1] + 1), *table.map(style.format).itertuples()]
    print(f"### {title}\n", *(f"| {' | '.join(map(str, cells))} |" for cells in lines), "", sep="\n", flush=True)


FOLDER = results_folder()
PARTS = {
    "untouched": untouched,
    **{group: partial(faulty, group) for group in FAULTS},
    "monitors": monitors,
    "widths": widths,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    if (python := peer_python("selection")) != sys.executable:
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}
        sys.exit(subprocess.call([python, *sys.argv], env=os.environ | one_thread))
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        PARTS[part](arguments.seeds)


if __name__ == "__main__":
    main()
