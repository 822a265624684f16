"""The tables of the selection benchmark, and the unstable features that it plants in them."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from real_tables import DATA

WINDOWS = 8
MAX_ROWS = 16_000


def _seoul_bikes() -> pd.DataFrame:
    table = pd.read_csv(DATA / "raw/SeoulBikeData.csv").rename(columns={"Rented Bike Count": "label"})
    return table.assign(ts=pd.to_datetime(table.pop("Date"), dayfirst=True) + pd.to_timedelta(table["Hour"], "h"))


def _air_quality() -> pd.DataFrame:
    table = pd.read_csv(DATA / "raw/AirQualityUCI.csv", sep=";", decimal=",", na_values=[-200, "-200,0"])
    table = table.dropna(axis=1, how="all").dropna(subset="NO2(GT)").rename(columns={"NO2(GT)": "label"})
    times = pd.to_datetime(table.pop("Date") + table.pop("Time"), format="%d/%m/%Y%H.%M.%S")
    return table.assign(ts=times, hour=times.dt.hour)


def _drift(name: str) -> pd.DataFrame:
    return pd.read_parquet(DATA / "drift" / f"{name}.parquet")


def _predicting(name: str, column: str) -> pd.DataFrame:
    return _drift(name).drop(columns="label").rename(columns={column: "label"}).dropna(subset="label")


NUMERIC: dict[str, Callable[[], pd.DataFrame]] = {
    "seoul_bikes": _seoul_bikes,
    "air_quality_no2": _air_quality,
    "beijing_ozone": lambda: _predicting("beijing_air", "O3"),
    "weather_aus_humidity": lambda: _predicting("weather_aus", "Humidity3pm"),
}


# The defaults were tuned on these, under the seed 0.
TUNED = [
    *("bank_marketing", "beijing_ozone", "chicago_ridership", "elec2", "gas_sensor"),
    *("hotel_bookings", "noaa_weather", "ozone", "seoul_bikes"),
]


def table_names() -> list[str]:
    return [*sorted(path.stem for path in (DATA / "drift").glob("*.parquet")), *NUMERIC]


@cache
def load(name: str, seed: int) -> pd.DataFrame:
    """`ts`, `label` and the features, in time order."""
    table = NUMERIC[name]() if name in NUMERIC else _drift(name)
    return table.sample(min(len(table), MAX_ROWS), random_state=seed).sort_index(ignore_index=True)


def windows_of(table: pd.DataFrame) -> np.ndarray:
    return np.arange(len(table)) * WINDOWS // len(table)


class Planter:
    """Each method makes the columns of one kind of fault. They tell the label, and then fail to.

    `state` is the last fault's condition in each row. It is the window for one that changes in every window.
    """

    def __init__(self, table: pd.DataFrame, numeric: bool, seed: int) -> None:
        self.rng, self.window = np.random.default_rng([seed, *table.shape]), windows_of(table)
        label, self.state = table["label"], self.window
        self.signal = np.asarray(
            (label - label.mean()) / label.std() / 2 if numeric else pd.factorize(label)[0] % 2 - 0.5
        )

    def noisy(self, strength: np.ndarray | float) -> np.ndarray:
        return strength * self.signal + self.rng.normal(size=len(self.signal))

    def each_window(self, options: list[float]) -> np.ndarray:
        self.state = self.rng.choice(options, WINDOWS)[self.window]
        return self.state

    def until_some_window(self) -> np.ndarray:
        self.state = self.window < self.rng.integers(2, WINDOWS - 1)
        return self.state

    def flipping_sign(self) -> list[np.ndarray]:
        return [self.noisy(1.5 * self.each_window([-1, 1]))]

    def leak_that_stops(self) -> list[np.ndarray]:
        return [self.noisy(3.0 * self.until_some_window())]

    def going_dead(self) -> list[np.ndarray]:
        return [self.noisy(1.5) * self.until_some_window()]

    def refitted_clusters(self) -> list[np.ndarray]:
        """Cluster numbers that are dealt anew in each window."""
        names = self.rng.permuted(np.tile(list("abcde"), (WINDOWS, 1)), axis=1)
        return [names[self.window, np.digitize(self.noisy(2.0), [-1.2, -0.4, 0.4, 1.2])]]

    def switching_units(self) -> list[np.ndarray]:
        """Two producers take turns, one in Celsius and one in Fahrenheit."""
        celsius = 5 * self.noisy(2.0)
        return [np.where(self.each_window([0, 1]), 1.8 * celsius + 32, celsius)]

    def filled_after_the_outcome(self) -> list[np.ndarray]:
        """A field that is mostly filled for one outcome, until the process changes."""
        return [np.where(self.noisy(2.5 * self.until_some_window()) > 0, self.noisy(0), np.nan)]

    def retrained_embedding(self) -> list[np.ndarray]:
        """Two coordinates, turned by a new angle in each window."""
        angle = self.rng.uniform(0, 2 * np.pi, WINDOWS)[self.window]
        return [self.noisy(2.0 * np.cos(angle)), self.noisy(2.0 * np.sin(angle))]

    def unreliable_join(self) -> list[np.ndarray]:
        """In some windows the values belong to other rows."""
        values = self.noisy(2.5)
        return [np.where(self.each_window([0, 1]), self.rng.permutation(values), values)]

    def moving_band(self) -> list[np.ndarray]:
        """The values that go with the outcome lie in a band, such as a promotion's prices, which moves."""
        return [(0.12 * self.noisy(0) + 0.5 * self.signal.clip(-0.5, 0.5) + self.each_window([0, 0.25, 0.5, 0.75])) % 1]

    def swapped_columns(self) -> list[np.ndarray]:
        """In some windows two columns, of which one is noise, change places."""
        good, other, swapped = self.noisy(2.0), 1 + 2 * self.noisy(0), self.each_window([0, 1])
        return [np.where(swapped, other, good), np.where(swapped, good, other)]

    def recalibrated_sensor(self) -> list[np.ndarray]:
        """Its zero jumps in each window."""
        return [self.noisy(2.0) + self.rng.normal(0, 2, WINDOWS)[self.window]]

    def rehashed_ids(self) -> list[np.ndarray]:
        """Twelve hash buckets, under one of three salts."""
        buckets = self.rng.permuted(np.tile(list("abcdefghijkl"), (3, 1)), axis=1)
        return [buckets[self.each_window([0, 1, 2]), np.digitize(self.noisy(2.0), np.linspace(-2, 2, 11))]]

    def inverted_flag(self) -> list[np.ndarray]:
        """Two releases of a producer disagree on what true means."""
        return [(self.noisy(2.0) > 0) ^ (self.each_window([0, 1]) == 1)]

    def ageing_score(self) -> list[np.ndarray]:
        """Another model's score, which fades to noise over three windows and is then retrained."""
        age = (np.arange(len(self.signal)) * WINDOWS / len(self.signal) + self.rng.uniform(0, 3)) % 3
        return [self.noisy(3.0 - age)]

    def default_on_timeout(self) -> list[np.ndarray]:
        """In some windows most look-ups time out, and give a high default."""
        timed_out = self.rng.random(len(self.signal)) < self.each_window([0, 0.8])
        return [np.where(timed_out, 1.5, self.noisy(2.0))]

    def running_total(self) -> list[np.ndarray]:
        """A total that is never reset, and so outgrows all earlier values."""
        return [self.noisy(2.0) + 2 * WINDOWS * np.arange(len(self.signal)) / len(self.signal)]

    def changing_currency(self) -> list[np.ndarray]:
        """An amount that arrives in one of three currencies."""
        return [np.exp(self.noisy(2.0) / 2) * self.each_window([1, 7, 150])]


# The search was tuned with the first two groups, and never run on the third until it was final.
FAULTS = {
    "first": [
        Planter.flipping_sign,
        Planter.leak_that_stops,
        Planter.going_dead,
        Planter.refitted_clusters,
        Planter.switching_units,
        Planter.filled_after_the_outcome,
    ],
    "second": [
        Planter.retrained_embedding,
        Planter.unreliable_join,
        Planter.moving_band,
        Planter.swapped_columns,
        Planter.recalibrated_sensor,
    ],
    "held-out": [
        Planter.rehashed_ids,
        Planter.inverted_flag,
        Planter.ageing_score,
        Planter.default_on_timeout,
        Planter.running_total,
        Planter.changing_currency,
    ],
}


def with_faults(table: pd.DataFrame, numeric: bool, group: str, seed: int) -> tuple[pd.DataFrame, dict[str, int]]:
    """With one fault of each kind in the group and three columns of noise. Also, when each first changes."""
    planter, columns, first_change = Planter(table, numeric, seed), {}, {}
    for kind in FAULTS[group]:
        planter.state = planter.window
        for at, values in enumerate(kind(planter)):
            columns[name := f"fault_{kind.__name__}_{at}"] = values
            first_change[name] = planter.window[planter.state != planter.state[0]].min(initial=WINDOWS)
    columns |= {f"noise_{at}": planter.noisy(0) for at in range(3)}
    return pd.concat([table, pd.DataFrame(columns)], axis=1), first_change
