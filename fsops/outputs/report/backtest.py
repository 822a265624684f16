"""A back-test for people: a summary of each method, and a page with a chart."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fsops.outputs.report.page import fill
from fsops.windows import Calendar

_WIDTH, _HEIGHT = 720, 300
_DATES_SHOWN = 5


def by_window(table: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    """The scores with a column for each method, and a row for each window under its name."""
    scores = table.pivot(index="window_start", columns="method", values="score")[table["method"].unique()]
    return scores.rename(index=lambda start: calendar.name(calendar.containing(start)))


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """For each method: its mean score, its mean gain over all features with a 95% interval, its size and changes."""
    scores, rows = table.pivot(index="window_start", columns="method", values="score"), {}
    for method, lists in table.groupby("method", sort=False)["features"]:
        gains = (scores[method] - scores["all"]).dropna()
        margin = stdtrit(len(gains) - 1, 0.975) * gains.sem() if len(gains) > 1 else np.nan
        beyond_noise = "better" if gains.mean() > margin else "worse" if gains.mean() < -margin else "within noise"
        rows[method] = {
            "windows": int(scores[method].count()),
            "mean score": scores[method].mean(),
            "gain over all": gains.mean(),
            "±": margin,
            "verdict": "" if method == "all" or np.isnan(margin) else beyond_noise,
            "features": round(lists.map(len).mean()),
            "changes": sum(set(old) != set(new) for old, new in pairwise(lists)),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def render(name: str, table: pd.DataFrame, calendar: Calendar) -> str:
    """One HTML file that needs no network and no script."""
    scores = by_window(table, calendar)
    low, high = np.nan_to_num([scores.min(axis=None), scores.max(axis=None)]) + np.array([-1e-3, 1e-3])
    across = (np.arange(len(scores)) + 0.5) * _WIDTH / len(scores)

    def down(score: float) -> float:
        return round(_HEIGHT * (high - score) / (high - low), 1)

    points = {
        method: [(round(x, 1), down(score)) for x, score in zip(across, column, strict=True) if np.isfinite(score)]
        for method, column in scores.items()
    }
    return fill(
        "backtest.html",
        name=name,
        metric=table.attrs["metric"],
        width=_WIDTH,
        height=_HEIGHT,
        points=points,
        levels=[(down(score), f"{score:.3g}") for score in np.linspace(low, high, 5)],
        dates=list(zip(across.round(1), scores.index, strict=True))[:: -(-len(scores) // _DATES_SHOWN)],
        tables=[
            each.to_html(float_format="{:.4g}".format, na_rep="", border=0)
            for each in (summary(table), scores.rename_axis(index=None, columns=None))
        ],
    )
