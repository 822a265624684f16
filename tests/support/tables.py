"""Small tables whose right answers are known, and monitors over them."""

import numpy as np
import pandas as pd

import fsops


def daily_rows(days=8, rows=400, seed=0):
    """From 2024-01-01: `strong` and `weak` tell the label, `flips` does with the sign of the day, `noise` never."""
    random = np.random.default_rng(seed)
    day = np.repeat(np.arange(days), rows)
    y = random.integers(0, 2, len(day))
    return pd.DataFrame(
        {
            "ts": pd.Timestamp("2024-01-01") + pd.to_timedelta(day * 86400 + random.integers(0, 86400, len(day)), "s"),
            "y": y,
            "strong": 2.0 * y + random.normal(size=len(day)),
            "weak": 0.8 * y + random.normal(size=len(day)),
            "flips": 3.0 * (y - 0.5) * (-1) ** day + random.normal(size=len(day)),
            "noise": random.normal(size=len(day)),
            "shop": random.choice(["north", "south", "west"], len(day)),
        }
    )


def daily_monitor(folder, rows=None, history=None, windows=None, **sections):
    """A monitor with daily windows over `rows`, which are written to the folder as Parquet."""
    path = folder / "rows.parquet"
    (daily_rows() if rows is None else rows).to_parquet(path)
    return fsops.Monitor(
        name=sections.pop("name", "shop"),
        source={"path": str(path), "time": "ts", "label": "y", **sections.pop("source", {})},
        windows={"every": "1d", **(windows or {})},
        history={"url": history or f"sqlite:///{folder / 'history.db'}"},
        **sections,
    )


def stored_scores(monitor):
    return fsops.History(monitor.history.url).scores(monitor.name, segment=None)
