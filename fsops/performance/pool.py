"""The earlier rows and the current ones as one table, in which a row can borrow another's values."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from fsops.data.columns import Kind
from fsops.data.values import encode
from fsops.profiles.matrix import Matrix

# For some features, the position of the row that lends its value to each of the rows in question.
Donors = Mapping[str, np.ndarray]

_ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS, _MOST_LEVELS = 12, 4, 32, 63


@dataclass(frozen=True, eq=False)
class Pool:
    rows: pa.Table
    """In time order."""
    weights: np.ndarray
    is_current: np.ndarray
    kinds: Mapping[str, Kind]
    """The features that the model may use."""
    truth: np.ndarray
    """Class positions or numbers. Meaningless where `is_labelled` is false."""
    is_labelled: np.ndarray
    class_values: np.ndarray | None
    """None for a numeric label."""

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix.of_table(self.rows, self.kinds)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Of each feature in `matrix` and `binned`."""
        return {name: at for at, name in enumerate(self.kinds)}

    def values(self, feature: str) -> np.ndarray:
        """Numbers with NaN for missing, or a code for each level, however rare, and one for missing."""
        if self.kinds[feature] == "number":
            return self.matrix.values[self.positions[feature]]
        codes, levels = encode(self.rows[feature])
        return encode(levels)[0][codes]

    def codes(self, rows: np.ndarray, donors: Donors | None = None) -> np.ndarray:
        """`binned` for those rows, had the donors' values been theirs."""
        codes = self.binned.take(rows, axis=1)
        for name, lenders in (donors or {}).items():
            codes[self.positions[name]] = self.binned[self.positions[name], lenders]
        return codes

    @cached_property
    def binned(self) -> np.ndarray:
        """(features, rows): each value's bin. 0 is missing."""
        return self.matrix.codes(
            int(np.clip(len(self.weights) // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS)), _MOST_LEVELS
        )


def at_most(count: int, rows: np.ndarray) -> np.ndarray:
    """That many of the rows, in order. They are drawn at random, as a fixed step could fall in with a cycle."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]


def generator(purpose: str) -> np.random.Generator:
    """The same draws in every run. A small seed could be the very one that a table was shuffled or sampled with."""
    return np.random.default_rng(list(purpose.encode()))
