"""The tables that every contender gets: a fifth of the features text, 2% missing, a weak tie to two classes."""

import numpy as np
import pandas as pd

LEVELS = np.array([f"level_{number}" for number in range(20)], object)
START = pd.Timestamp("2024-01-01")
PART_ROWS = 250_000


def columns(rows: int, features: int, seed: int) -> dict[str, np.ndarray]:
    """Text is shared Python strings, with None for missing."""
    random = np.random.default_rng(seed)
    table = {"y": random.integers(0, 2, rows)}
    for number in range(features):
        missing = random.random(rows) < 0.02
        if number % 5:
            table[f"x{number}"] = np.where(missing, np.nan, random.normal(size=rows) + 0.1 * table["y"])
        else:
            table[f"text{number}"] = np.where(missing, None, LEVELS[random.integers(0, len(LEVELS), rows)])
    return table


def parts(days: int, rows: int) -> list[tuple[int, int]]:
    """The day and the first row of each part of a table with `rows` a day, in time order."""
    return [(day, start) for day in range(days) for start in range(0, rows, PART_ROWS)]


def part(day: int, start: int, rows: int, features: int):
    import pyarrow as pa  # not every peer's environment has it

    seconds = np.arange(start, min(start + PART_ROWS, rows)) * 86400 // rows
    times = START + pd.Timedelta(days=day) + pd.to_timedelta(seconds, "s")
    return pa.table(pd.DataFrame({"ts": times, **columns(len(times), features, seed=day * rows + start)}))
