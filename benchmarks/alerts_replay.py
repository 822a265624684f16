"""Replays the real tables window by window, as they are and with planted faults. Prints Markdown tables.

`alerts_replay.py [--lines] [TABLE...]`: --lines also prints every alert that would have been sent.
"""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from environments import ROOT

import fsops

DATA = Path(os.environ.get("FSOPS_DATA", ROOT.parent / "shared/data")) / "drift"
WINDOWS, MOST_ROWS, MOST_FEATURES = 16, 80_000, 200
# A monitor's first run scores this many windows, so it never starts without a past.
FIRST = 6
FAULT_WINDOWS = (7, 11, 15)
START = pd.Timestamp("2024-01-01")


def _shuffled(values: pd.Series) -> pd.Series:
    return pd.Series(np.random.default_rng(0).permutation(values), values.index)


def _mirrored(values: pd.Series) -> pd.Series:
    """The same values, with the largest where the smallest was."""
    order = _shuffled(pd.Series(values.index, values.index)).to_numpy()
    ranked = values[order].dropna().sort_values(kind="stable")
    return pd.Series(ranked.to_numpy()[::-1], ranked.index).reindex(values.index)


# Each with the kind that should name it. Those on the relation go to the features that have the strongest.
FAULTS = {
    "relation reversed": ("relationship", _mirrored),
    "relation vanished": ("relationship", _shuffled),
    "30% missing": ("distribution", lambda values: values.mask(np.random.default_rng(0).random(len(values)) < 0.3)),
    "unit x 100": ("distribution", lambda values: values * 100),
    "frozen": ("distribution", lambda values: values * 0 + values.median()),
    "move of 1 sd": ("distribution", lambda values: values + values.std()),
}


def load(path: Path) -> pd.DataFrame:
    """Cut into equal windows of one day each, as several tables have an order but no dates."""
    table = pd.read_parquet(path).iloc[:, : MOST_FEATURES + 2]
    table = table.sample(min(len(table), MOST_ROWS), random_state=0).sort_index(ignore_index=True)
    table["ts"] = START + pd.to_timedelta(np.arange(len(table)) * WINDOWS // len(table), "D")
    return table.astype(dict.fromkeys(table.select_dtypes("number").columns.drop("label", errors="ignore"), float))


def replay(table: pd.DataFrame, windows: range) -> Iterator[list]:
    """For each window, the alerts that are new or worse."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_parquet(path := f"{folder}/table.parquet")
        monitor = fsops.Monitor(
            name="replay",
            source={"path": path, "time": "ts", "label": "label"},
            windows={"every": "1d", "lookback": windows[0] + 1},
            history={"url": f"sqlite:///{folder}/history.db"},
        )
        for window in windows:
            alerts = fsops.run(monitor, START + pd.Timedelta(days=window + 1), select=False).alerts
            yield [alert for alert in alerts if alert.state != "lasting"]


def day(table: pd.DataFrame, window: int) -> pd.DataFrame:
    return table[table["ts"] == START + pd.Timedelta(days=window)].drop(columns="ts")


def plant(table: pd.DataFrame, window: int) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table with each fault in a feature of its own, and the feature of each fault."""
    before, rows = day(table, window - 1), day(table, window)
    scores = fsops.compare(before, rows, label="label")
    usable = scores[(scores["kind"] == "number") & (scores["variance"] > 0) & (scores["missing_share"] < 0.1)]
    strongest = list(usable.sort_values("reference_mutual_info", ascending=False).index)
    targets = dict(
        zip(FAULTS, [*strongest[:2], *np.random.default_rng(window).permutation(strongest[2:])], strict=False)
    )
    planted = table.copy()
    for fault, name in targets.items():
        planted.loc[rows.index, name] = FAULTS[fault][1](rows[name].astype(float))
    return planted, targets


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    chosen = [name for name in sys.argv[1:] if name != "--lines"]
    tried, caught, named = Counter(), Counter(), Counter()
    print(
        "| Table | Rows a window x features | PSI over 0.1 | `compare` | Monitor | Digests |\n|---|---|---|---|---|---|"
    )
    for path in (path for path in sorted(DATA.glob("*.parquet")) if path.stem in chosen or not chosen):
        table, windows = load(path), range(FIRST, WINDOWS)
        pairs = [fsops.compare(day(table, window - 1), day(table, window), label="label") for window in windows]
        sent = list(replay(table, windows))
        counts = [sum((pair["psi"] > 0.1).sum() for pair in pairs), sum(pair["drifted"].sum() for pair in pairs)]
        size = f"{len(table) // WINDOWS:,} x {table.shape[1] - 2}"
        print_row(path.stem, size, *counts, sum(map(len, sent)), sum(map(bool, sent)))
        if "--lines" in sys.argv:
            print(
                *(
                    f"    {window} {alert.message}\n"
                    for window, alerts in zip(windows, sent, strict=True)
                    for alert in alerts
                )
            )
        for window in FAULT_WINDOWS:
            planted, targets = plant(table, window)
            (alerts,) = replay(planted, range(window, window + 1))
            for fault, name in targets.items():
                kinds = {alert.kind for alert in alerts if alert.feature == name}
                tried[fault] += 1
                caught[fault] += bool(kinds)
                named[fault] += FAULTS[fault][0] in kinds
    print("\n| Planted fault | Planted | Caught | As the right kind |\n|---|---|---|---|")
    for fault in FAULTS:
        print_row(fault, tried[fault], caught[fault], named[fault])


if __name__ == "__main__":
    main()
