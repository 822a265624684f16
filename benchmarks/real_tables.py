"""The real tables, each cut into the calendar windows in which a team would watch it."""

import os
from pathlib import Path

import further_tables
import numpy as np
import pandas as pd
from environments import ROOT

DATA = Path(os.environ.get("FSOPS_DATA", ROOT.parent / "shared/data"))
MOST_ROWS_A_WINDOW, MOST_FEATURES = 3000, 150

# The length of a window, and the most windows to take. Tables of one row a day need quarters or years.
TABLES = {
    "seoul_bikes": ("1w", 52),
    "air_quality": ("1w", 30),
    "appliances_energy": ("1w", 20),
    "bank_marketing": ("1mo", 26),
    "beijing_air": ("1mo", 30),
    "bike_sharing": ("1mo", 24),
    "chicago_ridership": ("6mo", 24),
    "elec2": ("1mo", 30),
    "gas_sensor": ("1mo", 8),
    "hotel_bookings": ("1mo", 26),
    "noaa_weather": ("12mo", 24),
    "nyc_flights": ("1w", 30),
    "ozone": ("3mo", 24),
    "secom": ("1w", 13),
    "spam_corpus": ("1mo", 12),
    "weather_aus": ("1mo", 30),
}
FURTHER = {
    "police_stops": ("1w", 26),
    "batting": ("12mo", 24),
    "rodents": ("6mo", 24),
    "countries": ("12mo", 22),
    "bird_strikes": ("3mo", 30),
    "use_of_force": ("3mo", 22),
    "storms": ("12mo", 24),
    "covid_tests": ("1w", 15),
    "house_sales": ("6mo", 30),
    "counties": ("12mo", 17),
    "film_ratings": ("6mo", 23),
    "airport_weather": ("1mo", 12),
    "incomes": ("12mo", 24),
    "wages": ("12mo", 15),
    "elections": ("12mo", 18),
    "room_rates": ("1w", 30),
    "infections": ("12mo", 16),
    "films": ("12mo", 24),
    "pizza_orders": ("1w", 26),
    "vocabulary": ("12mo", 20),
    "city_weather": ("1mo", 24),
    "voters": ("12mo", 16),
    "opinion_polls": ("1w", 17),
    "attitudes": ("12mo", 20),
    "births": ("1mo", 24),
    "diseases": ("12mo", 24),
    "stock_index": ("12mo", 24),
    "crashes": ("12mo", 18),
}
# No rule was set on these.
UNSEEN = {
    "restaurants": ("12mo", 15),
    "firms": ("12mo", 9),
    "rain_forecasts": ("6mo", 24),
    "pitches": ("1w", 26),
    "tweets": ("3mo", 24),
    "roadside_air": ("1mo", 12),
}
FURTHER |= UNSEEN
TABLES |= FURTHER


def _read(name: str) -> pd.DataFrame:
    if name in FURTHER:
        return getattr(further_tables, name)().dropna(subset="ts")
    if name == "seoul_bikes":
        table = pd.read_csv(DATA / "raw/SeoulBikeData.csv").rename(columns={"Rented Bike Count": "label"})
        return table.assign(ts=pd.to_datetime(table.pop("Date"), dayfirst=True) + pd.to_timedelta(table["Hour"], "h"))
    if name == "air_quality":
        table = pd.read_csv(DATA / "raw/AirQualityUCI.csv", sep=";", decimal=",").dropna(how="all").dropna(axis=1)
        times = pd.to_datetime(table.pop("Date") + table.pop("Time"), format="%d/%m/%Y%H.%M.%S")
        label = table.pop("CO(GT)")
        return table.assign(ts=times, label=label.mask(label == -200))
    table = pd.read_parquet(DATA / f"drift/{name}.parquet").iloc[:, : MOST_FEATURES + 2]
    return table[table["ts"] >= "2009"] if name == "weather_aus" else table  # before then, it holds a few places


def window_starts(times: pd.Series, every: str) -> pd.Series:
    if every == "1w":
        return times.dt.to_period("W").dt.start_time
    months = int(every.removesuffix("mo"))
    return pd.Series(
        (times.to_numpy("datetime64[M]").astype(int) // months * months).astype("datetime64[M]"), times.index
    )


def window_end(name: str, start: pd.Timestamp) -> pd.Timestamp:
    every = TABLES[name][0]
    return start + (pd.Timedelta(weeks=1) if every == "1w" else pd.DateOffset(months=int(every.removesuffix("mo"))))


def load(name: str) -> dict[pd.Timestamp, pd.DataFrame]:
    """The rows of each window by its start. Large tables are thinned evenly, which keeps counts in proportion."""
    every, most = TABLES[name]
    table = _read(name).sort_values("ts", kind="stable", ignore_index=True)
    numbers = table.select_dtypes("number").columns.drop("label", errors="ignore")
    table = table.astype(dict.fromkeys(numbers, float))
    starts = window_starts(table["ts"], every)
    table = table[starts.isin(starts.unique()[:most])]
    share = MOST_ROWS_A_WINDOW * min(most, starts.nunique()) / len(table)
    table = table[np.random.default_rng(0).random(len(table)) < share]
    return {pd.Timestamp(start): rows for start, rows in table.groupby(starts)}
