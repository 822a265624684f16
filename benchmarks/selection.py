"""Does a model of the chosen features do better on the next window than one of all features?"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import pandas as pd
from pages import write_table
from selection_cache import OF_FSOPS, cached
from selection_data import FAULTS, MAX_ROWS, NUMERIC, TUNED, load, table_names
from selection_methods import monitored, next_window, steady, wide

PAGE = "docs/benchmarks-selection.md"
MONITORED = ["seoul_bikes", "air_quality", "appliances_energy", "bike_sharing", "elec2", "noaa_weather", "ozone"]
WIDTHS = [625, 1250, 2500, 5000]
STRENGTHS = (1, 0.6, 0.6, 0.4, 0.8, 1.5, 0.6, 0.3)
GENERATED = {
    "2 steady features, 1,500 rows": (1500, 0.5, STRENGTHS[:2], 500),
    "8 steady features, 400 rows": (400, 0.5, STRENGTHS, 100),
    "8 steady features, 6,000 rows, 5% positives": (6000, 0.05, STRENGTHS, 100),
    "8 steady features, 3,000 rows, a numeric label": (3000, None, STRENGTHS, 100),
    "20 features of noise, 600 rows": (600, 0.5, (0,) * 20, 500),
}


def measured(measure: Callable[..., Any], *case: object) -> Any:
    return cached(OF_FSOPS, (measure.__name__, *case), partial(measure, *case))


def steps(seeds: list[int], faults: str | None) -> pd.DataFrame:
    """A row for each window scored, and columns by measure and method. A selection of nothing scores as chance does."""
    parts = []
    for seed in seeds:
        for name in table_names():
            # A table that is used whole and untouched is the same under every seed.
            rows = measured(next_window, name, seed if faults or len(load(name, seed)) == MAX_ROWS else 0, faults)
            scores = 100 * rows["score"].fillna(0 if name in NUMERIC else 0.5)
            parts.append(rows.assign(table=name, seed=seed, score=scores, size=rows["features"].map(len)))
    return pd.concat(parts).pivot_table(["score", "size", "seconds"], ["table", "seed", "step"], "method")


def untouched(seeds: list[int]) -> None:
    means = steps(seeds, None).groupby("table").mean()
    score, size = means["score"], means["size"]
    columns = {"All features": score["all"], "Default": score["default"] - score["all"]}
    columns |= {"Features": size["all"], "Kept, %": 100 * size["default"] / size["all"]}
    write("all features", with_means(pd.DataFrame(columns | {"CPU s": means["seconds"]["default"]})))
    gains = score[["fsops", "importances", "all"]].sub(score["mutual information"], axis=0)
    write("fixed size", with_means(gains.set_axis(["fsops", "Importances", "All features"], axis=1)))


def fault_costs(group: str, seeds: list[int]) -> pd.DataFrame:
    """A fault helps for as long as its relation holds, so its cost is that of the windows in which it hurts."""
    score = steps(seeds, group)["score"]
    lost = steps(seeds, None)["score"]["all"] - score["all"]
    gain, best = (score[method] - score["all"] for method in ("default", "oracle"))
    columns = {
        "Cost": lost.clip(0),
        "Won back": gain.clip(upper=lost).where(lost > 0, 0),
        "Won back by the oracle": best.clip(upper=lost).where(lost > 0, 0),
        "Net cost": lost,
        "Over all features": gain,
    }
    return with_means(pd.DataFrame(columns).groupby("table").mean())


def faults(seeds: list[int]) -> None:
    tables = {group: fault_costs(group, seeds if group == "held-out" else seeds[:1]) for group in reversed(FAULTS)}
    write("held-out faults", tables["held-out"])
    means = pd.DataFrame({group.capitalize(): table.loc["Mean"] for group, table in tables.items()}).T
    for column in ("Won back", "Won back by the oracle"):
        means[column] = (means[column] / means["Cost"]).map("{:.0%}".format)
    write("faults", means, "Group")


def monitors(_: list[int]) -> None:
    rows = {}
    for name in MONITORED:
        table = measured(monitored, name)
        lists, scores = table.query("method == 'selected'")["features"], table.groupby("method")["score"].mean()
        changes = sum(set(old) != set(new) for old, new in pairwise(lists))
        rows[name] = [len(lists) - 1, changes, *scores[["selected", "all", "mutual_info"]].map("{:.4g}".format)]
    total, changes = (sum(row[at] for row in rows.values()) for at in (0, 1))
    rows["All"] = [total, f"{changes} ({changes / total:.0%})", "", "", ""]
    columns = ["Steps", "Changes", "Selected", "All features", "Mutual information"]
    write("monitors", pd.DataFrame.from_dict(rows, "index", columns=columns))


def generated(_: list[int]) -> None:
    rows = {title: [case[-1], *measured(steady, *case)] for title, case in GENERATED.items()}
    columns = ["Draws", "With a feature called unstable", "With a list"]
    write("generated", pd.DataFrame.from_dict(rows, "index", columns=columns))


def widths(_: list[int]) -> None:
    rows = {f"{width:,}": measured(wide, width) for width in WIDTHS}
    write("widths", pd.DataFrame.from_dict(rows, "index", columns=["Kept", "CPU s"]), "Features")


def with_means(table: pd.DataFrame) -> pd.DataFrame:
    means = {
        "Mean": table.mean(),
        "Mean of the tables with classes": table.drop(list(NUMERIC)).mean(),
        "Mean of the tables not tuned on": table.drop(TUNED).mean(),
    }
    return pd.concat([table.rename(index={name: f"{name} †" for name in TUNED}), pd.DataFrame(means).T])


def write(name: str, table: pd.DataFrame, corner: str = "Table") -> None:
    rows = ([f"{cell:z.2f}" if isinstance(cell, float) else cell for cell in row] for row in table.itertuples())
    write_table(PAGE, name, [[corner, *table.columns], *rows])


PARTS = {part.__name__: part for part in (untouched, faults, monitors, generated, widths)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        PARTS[part](arguments.seeds)


if __name__ == "__main__":
    main()
