"""The tables of the selection benchmark, and the unstable features that it plants in them."""

from collections.abc import Callable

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


def table_names() -> list[str]:
    return [*sorted(path.stem for path in (DATA / "drift").glob("*.parquet")), *NUMERIC]


def load(name: str, seed: int) -> pd.DataFrame:
    """`ts`, `label` and the features, in time order."""
    table = NUMERIC[name]() if name in NUMERIC else _drift(name)
    return table.sample(min(len(table), MAX_ROWS), random_state=seed).sort_index(ignore_index=True)


def windows_of(table: pd.DataFrame) -> np.ndarray:
    return np.arange(len(table)) * WINDOWS // len(table)


class Planter:
    """Each method makes the columns of one kind of fault. They tell the label, and then fail to."""

    def __init__(self, table: pd.DataFrame, numeric: bool, seed: int) -> None:
        self.rng, self.window = np.random.default_rng([seed, *table.shape]), windows_of(table)
        label = table["label"]
        self.signal = np.asarray(
            (label - label.mean()) / label.std() / 2 if numeric else pd.factorize(label)[0] % 2 - 0.5
        )

    def noisy(self, strength: np.ndarray | float) -> np.ndarray:
        return strength * self.signal + self.rng.normal(size=len(self.signal))

    def each_window(self, options: list[float]) -> np.ndarray:
        return self.rng.choice(options, WINDOWS)[self.window]

    def until_some_window(self) -> np.ndarray:
        return self.window < self.rng.integers(2, WINDOWS - 1)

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


# The search was tuned with the first group, and never run on the second until it was final.
FAULTS = {
    "known": [
        Planter.flipping_sign,
        Planter.leak_that_stops,
        Planter.going_dead,
        Planter.refitted_clusters,
        Planter.switching_units,
        Planter.filled_after_the_outcome,
    ],
    "new": [
        Planter.retrained_embedding,
        Planter.unreliable_join,
        Planter.moving_band,
        Planter.swapped_columns,
        Planter.recalibrated_sensor,
    ],
}


def with_faults(table: pd.DataFrame, numeric: bool, group: str, seed: int) -> pd.DataFrame:
    """With one fault of each kind in the group, and three columns of noise."""
    planter = Planter(table, numeric, seed)
    faults = {
        f"fault_{kind.__name__}_{at}": values for kind in FAULTS[group] for at, values in enumerate(kind(planter))
    }
    noise = {f"noise_{at}": planter.noisy(0) for at in range(3)}
    return pd.concat([table, pd.DataFrame(faults | noise)], axis=1)
