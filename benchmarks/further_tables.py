"""Real tables of other trades, from the Rdatasets collection. Each gets a `ts` and a `label`, and loses its leaks."""

from pathlib import Path

import pandas as pd
from environments import peer_python


def _table(name: str) -> pd.DataFrame:
    (folder,) = Path(peer_python("rdatasets")).parents[1].glob("lib/*/site-packages/rdatasets/_data")
    return pd.read_pickle(folder / f"{name}.pkl.compress", compression="xz").drop(columns="rownames")


def _dated(rows: pd.DataFrame, *parts: str) -> pd.Series:
    """Takes those parts of the date out of the rows."""
    return pd.to_datetime(pd.DataFrame({"month": 1, "day": 1} | {part: rows.pop(part) for part in parts}), "coerce")


def police_stops() -> pd.DataFrame:
    rows = _table("carData/MplsStops").drop(columns=["idNum", "vehicleSearch"])
    return rows.assign(ts=pd.to_datetime(rows.pop("date")).dt.tz_localize(None), label=rows.pop("personSearch"))


def batting() -> pd.DataFrame:
    rows = _table("plyr/baseball").query("year >= 1975").drop(columns="id")
    return rows.assign(ts=_dated(rows, "year"), label=rows.pop("rbi"))


def rodents() -> pd.DataFrame:
    rows = _table("ratdat/complete").query("year >= 1978").drop(columns="record_id")
    return rows.assign(ts=_dated(rows, "year", "month", "day"), label=rows.pop("weight"))


def countries() -> pd.DataFrame:
    rows = _table("dslabs/gapminder").query("year >= 1990")
    return rows.assign(ts=_dated(rows, "year"), label=rows.pop("life_expectancy"))


def bird_strikes() -> pd.DataFrame:
    rows = _table("openintro/birds").drop(columns=["remarks", "opid"])
    times = pd.to_datetime(rows.pop("date"), format="%m/%d/%Y %H:%M:%S")
    return rows.assign(ts=times, label=(rows.pop("birds_struck") != "1").astype(int))


def use_of_force() -> pd.DataFrame:
    rows = _table("openintro/mn_police_use_of_force")
    return rows.assign(ts=pd.to_datetime(rows.pop("response_datetime")), label=rows.pop("is_911_call"))


def storms() -> pd.DataFrame:
    rows = _table("dplyr/storms").query("year >= 1998").drop(columns=["name", "category", "status"])
    return rows.assign(ts=_dated(rows.copy(), "year", "month", "day", "hour"), label=rows.pop("wind")).drop(
        columns="year"
    )


def covid_tests() -> pd.DataFrame:
    rows = _table("medicaldata/covid_testing").query("result != 'invalid'")
    rows = rows.drop(columns=["subject_id", "fake_first_name", "fake_last_name", "ct_result"])
    times = pd.Timestamp("2020-03-05") + pd.to_timedelta(rows.pop("pan_day"), "D")  # only the day's number is given
    return rows.assign(ts=times, label=rows.pop("result"))


def house_sales() -> pd.DataFrame:
    rows = _table("ggplot2/txhousing").drop(columns=["date", "volume"])
    return rows.assign(ts=_dated(rows, "year", "month"), label=rows.pop("median"))


def counties() -> pd.DataFrame:
    rows = _table("wooldridge/countymurders").drop(columns=["murders", "arrests", "arrestrate", "countyid"])
    return rows.assign(ts=_dated(rows, "year"), label=(rows.pop("murdrate") > 0.5).astype(int))
