"""The tables that every contender gets: a fifth of the features text, 2% missing, a weak tie to two classes."""

import numpy as np
import pandas as pd

LEVELS = np.array([f"level_{number}" for number in range(20)], object)
START = pd.Timestamp("2024-01-01")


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


def days(count: int, rows: int, features: int, part_rows: int = 250_000):
    """Frames that together hold `rows` for each of `count` days, in time order."""
    for day in range(count):
        for start in range(0, rows, part_rows):
            size = min(part_rows, rows - start)
            times = (
                START + pd.Timedelta(days=day) + pd.to_timedelta(np.arange(start, start + size) * 86400 // rows, "s")
            )
            yield pd.DataFrame({"ts": times, **columns(size, features, seed=day * rows + start)})
