"""Faults that pipelines make, to plant in one window of a real table."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

Random = np.random.Generator
NOT_FEATURES = ["ts", "label"]


class Fault(NamedTuple):
    applies_to: Literal["number", "category", "any", "rows"]
    # (the window's rows, the feature, a generator) -> the rows with the fault in all of them
    spoil: Callable[[pd.DataFrame, str, Random], pd.DataFrame]
    share: float = 1.0  # of the rows that get it
    is_late: bool = False  # whether those are the window's last rows, and not random ones


def _column(change: Callable[[pd.Series, Random], object]) -> Callable[[pd.DataFrame, str, Random], pd.DataFrame]:
    return lambda rows, feature, random: rows.assign(**{feature: change(rows[feature], random)})


def _is_number(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values)


def _alike(rows: pd.DataFrame, feature: str, random: Random, count: int) -> list[str]:
    """Other features of the same kind."""
    others = [name for name in rows.columns.drop([*NOT_FEATURES, feature], errors="ignore") if rows[name].nunique() > 1]
    return random.permutation([name for name in others if _is_number(rows[name]) == _is_number(rows[feature])])[
        :count
    ].tolist()


def _swapped(rows: pd.DataFrame, feature: str, random: Random) -> pd.DataFrame:
    other = [*_alike(rows, feature, random, 1), feature][0]
    return rows.assign(**{feature: rows[other], other: rows[feature]})


def _most_alike(rows: pd.DataFrame, feature: str) -> str:
    """The other number whose quartiles are nearest to the feature's."""
    quartiles = rows.drop(columns=NOT_FEATURES, errors="ignore").select_dtypes("number").quantile([0.25, 0.5, 0.75])
    distances = quartiles.sub(quartiles[feature], axis=0).abs().sum(skipna=False).drop(feature).dropna()
    return distances.idxmin() if len(distances) else feature


def _swapped_with_alike(rows: pd.DataFrame, feature: str, _: Random) -> pd.DataFrame:
    other = _most_alike(rows, feature)
    return rows.assign(**{feature: rows[other], other: rows[feature]})


def _copied(rows: pd.DataFrame, feature: str, _: Random) -> pd.DataFrame:
    return rows.assign(**{feature: rows[_most_alike(rows, feature)]})


def _failed_join(rows: pd.DataFrame, feature: str, random: Random) -> pd.DataFrame:
    return rows.assign(**dict.fromkeys([feature, *_alike(rows, feature, random, 3)], np.nan))


def _wrong_join(rows: pd.DataFrame, feature: str, random: Random) -> pd.DataFrame:
    order = random.permutation(len(rows))
    return rows.assign(**{name: rows[name].to_numpy()[order] for name in [feature, *_alike(rows, feature, random, 2)]})


def _levels_mixed_up(values: pd.Series, _: Random) -> pd.Series:
    levels = values.value_counts().index
    return values.map(dict(zip(levels, np.roll(levels, 1), strict=True)))


def _commonest_exchanged(values: pd.Series, _: Random) -> pd.Series:
    levels = values.value_counts().index[:2]
    return values.replace(dict(zip(levels, levels[::-1], strict=True)))


def _round_offset(values: pd.Series, _: Random) -> pd.Series:
    """About 3 sd, to one digit, so that the values keep their decimals."""
    return values + float(f"{3 * values.std():.0e}")


def _time_zone_slip(rows: pd.DataFrame, feature: str, _: Random) -> pd.DataFrame:
    """Each row gets the value of nine hours later."""
    later = (rows["ts"] < rows["ts"].iloc[0] + pd.Timedelta(hours=9)).sum()
    is_hourly = rows["ts"].dt.hour.nunique() > 1
    return rows.assign(**{feature: np.roll(rows[feature].to_numpy(), -later * is_hourly)})


def _overflow(values: pd.Series, _: Random) -> pd.Series:
    return values.mask(values > values.median(), values - (values.max() - values.min()))


def _stale(values: pd.Series, _: Random) -> np.ndarray:
    rows = len(values) // 8 + 1
    return values.to_numpy()[np.arange(len(values)) // rows * rows]


def _frozen_late(values: pd.Series, _: Random) -> pd.Series:
    return values.mask(np.arange(len(values)) > 0.6 * len(values)).ffill()


def _stopped(rows: pd.DataFrame, *_: object) -> pd.DataFrame:
    return rows[rows["ts"] <= rows["ts"].min() + 0.75 * (rows["ts"].max() - rows["ts"].min())]


def _loaded_twice(share: float) -> Callable[[pd.DataFrame, str, Random], pd.DataFrame]:
    return lambda rows, *_: pd.concat([rows, rows.iloc[: round(share * len(rows))]]).sort_index(kind="stable")


_blank = _column(lambda values, _: values.mask(np.ones(len(values), bool)))
_sentinel = _column(lambda values, _: -999.0)
_default = _column(lambda values, _: 0.0 if _is_number(values) else "unknown")
_times_100 = _column(lambda values, _: values * 100.0)
_fahrenheit = _column(lambda values, _: values * 1.8 + 32)
_shuffled = _column(lambda values, random: random.permutation(values.to_numpy()))
_recoded = _column(lambda values, _: values.map(lambda level: f"code {level}", na_action="ignore"))

FAULTS = {
    "outage": Fault("any", _blank),
    "outage in 30%": Fault("any", _blank, 0.3),
    "failed join of 4 columns in 40%": Fault("any", _failed_join, 0.4),
    "sentinel in 15%": Fault("number", _sentinel, 0.15),
    "sentinel in 3%": Fault("number", _column(lambda values, _: 999_999.0), 0.03),
    "default": Fault("any", _default),
    "default in 40%": Fault("any", _default, 0.4),
    "frozen": Fault("any", _column(lambda values, _: values.dropna().iloc[0] if values.count() else values)),
    "unit x 100": Fault("number", _times_100),
    "unit / 1000": Fault("number", _column(lambda values, _: values / 1000)),
    "unit x 100 in 30%": Fault("number", _times_100, 0.3),
    "Celsius to Fahrenheit": Fault("number", _fahrenheit),
    "sign flipped": Fault("number", _column(lambda values, _: -values)),
    "capped at the median": Fault("number", _column(lambda values, _: values.clip(upper=values.median()))),
    "noise added": Fault("number", _column(lambda v, random: v + 2 * v.std() * random.standard_normal(len(v)))),
    "swapped columns": Fault("any", _swapped),
    "shuffled": Fault("any", _shuffled),
    "shuffled in 50%": Fault("any", _shuffled, 0.5),
    "wrong join of 3 columns": Fault("any", _wrong_join),
    "new code book": Fault("category", _recoded),
    "new code book in 40%": Fault("category", _recoded, 0.4),
    "levels mixed up": Fault("category", _column(_levels_mixed_up)),
    "loaded twice": Fault("rows", _loaded_twice(1)),
    "a third loaded twice": Fault("rows", _loaded_twice(1 / 3)),
    "load cut short": Fault("rows", lambda rows, *_: rows.iloc[: len(rows) // 3]),
    "offset of 3 sd": Fault("number", _column(lambda values, _: values + 3 * values.std())),
    "coarsely rounded": Fault("number", _column(lambda v, _: (v / (3 * v.std())).round() * 3 * v.std())),
    "the mean in 50%": Fault("number", _column(lambda values, _: values.mean()), 0.5),
    "logarithm taken": Fault("number", _column(lambda values, _: np.sign(values) * np.log1p(values.abs()))),
    "standardised": Fault("number", _column(lambda values, _: (values - values.mean()) / values.std())),
    "out of step": Fault("any", _column(lambda values, _: np.roll(values.to_numpy(), len(values) * 2 // 9))),
    "text cut short": Fault("category", _column(lambda values, _: values.str[:1])),
    "two levels merged": Fault("category", _column(lambda v, _: v.replace(v.value_counts().index[:2], v.mode()[0]))),
    "offset by a round number": Fault("number", _column(_round_offset)),
    "unit / 100 in the last 70%": Fault("number", _column(lambda values, _: values / 100), 0.7, is_late=True),
    "Celsius to Fahrenheit in the last 30%": Fault("number", _fahrenheit, 0.3, is_late=True),
    "time-zone slip": Fault("any", _time_zone_slip),
    "kilograms to pounds": Fault("number", _column(lambda values, _: values * 2.20462)),
    "squared": Fault("number", _column(lambda values, _: values**2)),
    "running total": Fault("number", _column(lambda values, _: values.cumsum())),
    "overflow at the median": Fault("number", _column(_overflow)),
    "missing above the median": Fault("number", _column(lambda values, _: values.mask(values > values.median()))),
    "sorted by itself": Fault("any", _column(lambda values, _: values.sort_values().to_numpy())),
    "in reverse order": Fault("any", _column(lambda values, _: values.to_numpy()[::-1])),
    "refreshed only 8 times": Fault("any", _column(_stale)),
    "padded with a space in 50%": Fault("category", _column(lambda values, _: values + " "), 0.5),
    "commonest level renamed": Fault(
        "category", _column(lambda values, _: values.replace(values.mode()[:1].tolist(), "other"))
    ),
    "swapped with a like column": Fault("number", _swapped_with_alike),
    "copy of a like column": Fault("number", _copied),
    "frozen in the last 40%": Fault("any", _column(_frozen_late)),
    "load stopped after 75% of the time": Fault("rows", _stopped),
    "shuffled in the last 50%": Fault("any", _shuffled, 0.5, is_late=True),
    "default in the last 25%": Fault("any", _default, 0.25, is_late=True),
    "inches to centimetres in the last 50%": Fault("number", _column(lambda v, _: (v * 2.54).round(1)), 0.5, True),
    "decimal point lost in 20%": Fault("number", _column(lambda values, _: values * 10), 0.2),
    "scale turned round": Fault("number", _column(lambda values, _: values.max() + values.min() - values)),
    "floored at the upper quartile": Fault("number", _column(lambda v, _: v.clip(lower=v.quantile(0.75)))),
    "difference in place of level": Fault("number", _column(lambda values, _: values.diff().bfill())),
    "moving average": Fault("number", _column(lambda v, _: v.rolling(len(v) // 5 + 1, min_periods=1).mean())),
    "rescaled to lie between 0 and 1": Fault("number", _column(lambda v, _: (v - v.min()) / (v.max() - v.min()))),
    "stale in 90%": Fault("any", _column(lambda values, random: values.mask(random.random(len(values)) < 0.9).ffill())),
    "levels numbered": Fault(
        "category", _column(lambda values, _: pd.Series(values.factorize()[0], values.index).astype(str))
    ),
    "other case in the last 50%": Fault("category", _column(lambda values, _: values.str.swapcase()), 0.5, True),
    "miles to whole kilometres": Fault("number", _column(lambda values, _: (values * 1.609).round())),
    "percent to fraction in the last 20%": Fault("number", _column(lambda values, _: values / 100), 0.2, is_late=True),
    "doubled in 50%": Fault("number", _column(lambda values, _: values * 2), 0.5),
    "reciprocal taken": Fault("number", _column(lambda values, _: (1 / values).where(values != 0, 0))),
    "the median in the last 60%": Fault("number", _column(lambda values, _: values.median()), 0.6, is_late=True),
    "three rows out of step": Fault("any", _column(lambda values, _: np.roll(values.to_numpy(), 3))),
    "two commonest levels exchanged": Fault("category", _column(_commonest_exchanged)),
    "only the commonest level kept": Fault("category", _column(lambda v, _: v.where(v.isin(v.mode()[:1])))),
}
# No rule was set on these, but for the sentinel. So they show how well the rules carry over to other kinds.
HELD_OUT = {
    "feet to whole metres": Fault("number", _column(lambda values, _: (values * 0.3048).round())),
    "seconds to minutes in the last 35%": Fault("number", _column(lambda v, _: (v / 60).round(1)), 0.35, is_late=True),
    "sentinel -1 in 10%": Fault("number", _column(lambda values, _: -1.0), 0.1),
    "a sixth loaded twice": Fault("rows", _loaded_twice(1 / 6)),
    "sign flipped in 40%": Fault("number", _column(lambda values, _: -values), 0.4),
    "rank in place of value": Fault("number", _column(lambda values, _: values.rank())),
    "shuffled in 70%": Fault("any", _shuffled, 0.7),
    "rarer levels lumped": Fault(
        "category", _column(lambda v, _: v.mask(v.notna() & ~v.isin(v.value_counts().index[:2]), "rest"))
    ),
}
FAULTS |= HELD_OUT


# An incident's `cause`, with words from the names of the faults that it rightly describes.
_CAUSES = {
    "missing": ("outage", "failed join", "missing", "level kept"),
    "fill": ("sentinel", "default", "frozen", "capped", "rounded", "the mean", "the median in", "merged", "text cut",
             "renamed", "refreshed", "floored"),
    "units": ("unit", "Celsius", "flipped", "offset", "logarithm", "standardised", "pounds", "squared",
              "total", "overflow", "noise", "inches", "decimal", "difference", "rescaled", "average", "turned",
              "kilometres", "fraction", "doubled", "reciprocal", "metres", "minutes", "rank"),
    "agreement": ("shuffled", "wrong join", "mixed up", "out of step", "slip", "sorted", "reverse",
                  "refreshed", "noise", "flipped", "turned", "average", "stale", "difference", "exchanged"),
    "categories": ("code book", "text cut", "merged", "padded", "renamed", "numbered", "other case", "lumped"),
    "swapped": ("swapped", "copy"),
    "rows": ("load",),
}  # fmt: skip


def causes_of(name: str) -> list[str]:
    return [cause for cause, words in _CAUSES.items() if any(word in name for word in words)]


def suits(name: str, values: pd.Series) -> bool:
    """Whether that fault can be planted in that feature."""
    return FAULTS[name].applies_to in ("any", "number" if _is_number(values) else "category")


def plant(name: str, rows: pd.DataFrame, feature: str, random: Random) -> tuple[pd.DataFrame, list[str]]:
    """The rows with the fault, and the features that it changed. Columns named `ts` and `label` are left alone."""
    fault = FAULTS[name]
    spoiled = fault.spoil(rows, feature, random)
    if fault.applies_to == "rows":
        return spoiled, []
    hit = (np.linspace(1, 0, len(rows) + 1)[1:] if fault.is_late else random.random(len(rows))) < fault.share
    columns = {}
    for column in (column for column in rows if not spoiled[column].equals(rows[column])):
        dtype = float if _is_number(rows[column]) else object
        columns[column] = rows[column].astype(dtype).mask(hit, spoiled[column].astype(dtype))
    changed = [column for column, values in columns.items() if not values.equals(rows[column].astype(values.dtype))]
    return rows.assign(**columns), changed
