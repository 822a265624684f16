"""Pairs of synthetic windows in which it is known what changed."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import ndtr

LABEL, TARGET = "label", "target"
_NAMES = pa.array([f"v{level}" for level in range(300)])
_ZIPF = np.cumsum(1 / np.arange(1, 301)) / np.sum(1 / np.arange(1, 301))

# Each turns a standard normal into one kind of column, keeping its order.
SHAPES = {
    "normal": lambda z: z,
    "skewed": np.exp,
    "zero-inflated": lambda z: np.expm1(np.maximum(z - 0.25, 0)),
    "count": lambda z: np.floor(np.exp(0.6 * z + 0.7)),
    "10 levels": lambda z: (ndtr(z) * 9.999).astype(int),
    "300 levels": lambda z: np.searchsorted(_ZIPF[:-1], ndtr(z)),
    "rare flag": lambda z: (z > 2.05).astype(float),
}


@dataclass(frozen=True)
class Scenario:
    """Only the feature TARGET changes, or else the class mix. A third of the others are related to the label."""

    rows: int = 2000
    features: int = 100
    change: str = "none"  # or move, reversed, vanished, missing, class mix
    separation: float = 0.8  # of TARGET's first and last class, in standard deviations before shaping
    mix: tuple[float, ...] = (0.7, 0.3)

    def windows(self, seed: int) -> tuple[pa.Table, pa.Table]:
        random = np.random.default_rng([seed, self.rows, self.features])
        return self._window(random, seed, "none"), self._window(random, seed, self.change)

    def _window(self, random: np.random.Generator, seed: int, change: str) -> pa.Table:
        labels = random.choice(len(self.mix), self.rows, p=self.mix[::-1] if change == "class mix" else self.mix)
        signal = (labels - np.arange(len(self.mix)) @ self.mix) / (len(self.mix) - 1)

        def column(shape: str, separation: float, missing: float, move: float = 0.0) -> pa.Array:
            values = SHAPES[shape](separation * signal + random.standard_normal(self.rows))
            gaps = random.random(self.rows) < missing
            if "levels" in shape:
                return _NAMES.take(pa.array(values, mask=gaps))
            return pa.array(values + move * values.std(), mask=gaps)

        shapes = list(SHAPES)
        columns = {
            f"f{at}": column(shapes[at % len(shapes)], (0, 0, 0.5 + at % 4 / 2)[at % 3], 0.02 * (at % 2))
            for at in range(self.features - 1)
        }
        # The target takes each shape in turn: the numbers for a move, and otherwise the categories too.
        shape = shapes[seed % (4 if self.change == "move" else 6)]
        separation = self.separation * {"reversed": -1, "vanished": 0}.get(change, 1)
        target = column(shape, separation, 0.3 if change == "missing" else 0.02, 0.5 * (change == "move"))
        return pa.table({**columns, TARGET: target, LABEL: labels})
