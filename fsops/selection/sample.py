"""The labelled rows that a search works on, and how they are cut in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from fsops.data.columns import Columns
from fsops.models.label import Label
from fsops.profiles.matrix import Matrix

# Rows times features. The search holds a few copies of its sample, at 8 bytes a cell.
_MOST_CELLS = 20_000_000
_RARE_CLASS_ROWS = 300
_PERIODS = 6
_FEWEST_NEWEST_ROWS = 200
_TRAINING_PERIODS = 2
_FOLD_DECAY = 0.8
_HELD_OUT_EVERY = 3
_FEWEST_HELD_OUT = 20
_FEWEST_HELD_OUT_PER_CLASS = 3


def rows_to_sample(max_rows: int, features: int) -> int:
    return min(max_rows, _MOST_CELLS // features)


def equal_starts(times: np.ndarray, count: int) -> np.ndarray:
    """The first times of at most `count` consecutive stretches with about as many rows each."""
    return np.unique(times[np.arange(count) * len(times) // count])


class Fold(NamedTuple):
    """Positions in a sample. Every training row is earlier than every validation row."""

    train: np.ndarray
    validate: np.ndarray
    weight: float


@dataclass(frozen=True, eq=False)
class TimedSample:
    """Labelled rows in time order. All times are numbers in one unit."""

    rows: pa.Table
    columns: Columns
    label: Label
    weights: np.ndarray
    """How many of the source's rows each row stands for."""
    times: np.ndarray
    window_starts: np.ndarray
    gap: float = 0
    """How long a row waits for its label. So long before a validation row, the training rows end."""
    zone: tzinfo | None = None
    """Set where the times are instants, in microseconds since 1970."""

    @cached_property
    def names(self) -> list[str]:
        return list(self.columns.features)

    @cached_property
    def position(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix.of_table(self.rows, self.columns.features)

    def matrix_of(self, names: Sequence[str], rows: np.ndarray | slice = slice(None)) -> Matrix:
        features = [self.position[name] for name in names]
        return Matrix(self.matrix.values[:, rows][features], self.matrix.is_category[features])

    def varies(self, name: str) -> bool:
        return len(np.unique(self.matrix.values[self.position[name]])) > 1

    def take(self, rows: np.ndarray) -> Self:
        taken = {"weights": self.weights[rows], "times": self.times[rows]}
        return replace(self, rows=self.rows.take(rows), label=self.label.take(rows), **taken)

    def thinned(self, rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """About `most` of those rows, and their weights. A rare class keeps more than its share.

        They are drawn at random, as a fixed step could meet a rhythm such as the hours of a day.
        """
        classes = self.label.classes[rows]
        rare_rows = 0 if self.label.numeric else min(_RARE_CLASS_ROWS, most / len(self.label.names))
        chances = np.maximum(most / len(rows), rare_rows / np.bincount(classes)[classes]).clip(max=1)
        drawn = np.random.default_rng(0).random(len(rows)) < chances
        return rows[drawn], (self.weights[rows] / chances)[drawn]

    def describe_time(self, row: int) -> str:
        if self.zone is None:
            return f"time {self.times[row]:.10g}"
        return f"{pd.Timestamp(int(self.times[row]), unit='us', tz=self.zone):%Y-%m-%d %H:%M}".removesuffix(" 00:00")

    @cached_property
    def windows(self) -> list[slice]:
        """Those that have rows."""
        bounds = np.unique([*self.times.searchsorted(self.window_starts), len(self.times)]).tolist()
        return list(map(slice, bounds, bounds[1:]))

    @property
    def newest_rows(self) -> slice:
        """The last eighth of the rows, or the newest window where that is shorter."""
        rows = len(self.times)
        return slice(rows - min(-(-rows // 8), max(rows - self.windows[-1].start, _FEWEST_NEWEST_ROWS)), rows)

    def folds(self) -> list[Fold]:
        """Newest first: each sixth of the rows, with a model of the two sixths before it. Recent ones weigh more."""
        bounds = [*self.times.searchsorted(equal_starts(self.times, _PERIODS)), len(self.times)]
        folds = (
            self._fold(np.arange(bounds[at], bounds[at + 1]), _FOLD_DECAY**age)
            for age, at in enumerate(range(len(bounds) - 2, 0, -1))
        )
        return [fold for fold in folds if fold]

    def held_out(self) -> Fold | None:
        """A third of each class in the newest rows, for the reported score. None where they are too few for one.

        The search keeps the other two thirds, because the newest rows are those that tell it most.
        """
        starts = [bounds[-1] for bounds in (self.window_starts, equal_starts(self.times, _PERIODS))]
        first = self.times.searchsorted(min((start for start in starts if start > self.times[0]), default=starts[1]))
        by_class = first + np.argsort(self.label.classes[first:], kind="stable")
        held = np.sort(by_class[1::_HELD_OUT_EVERY])
        usable = np.bincount(self.label.classes[held]) >= _FEWEST_HELD_OUT_PER_CLASS
        return self._fold(held, 1, first) if len(held) >= _FEWEST_HELD_OUT and usable.sum() >= 2 else None

    @property
    def usable_gap(self) -> float:
        """Past a third of the sample's time, a gap would leave too few folds."""
        return min(self.gap, (self.times[-1] - self.times[0]) // 3)

    def _fold(self, validate: np.ndarray, weight: float, first: int | None = None) -> Fold | None:
        end = self.times.searchsorted(self.times[validate[0] if first is None else first] - self.usable_gap)
        train = np.arange(max(0, end - _TRAINING_PERIODS * len(self.times) // _PERIODS), end)
        classes = self.label.classes
        trained, validated = (np.bincount(classes[rows], minlength=classes.max() + 1) for rows in (train, validate))
        if np.count_nonzero(trained) < 2 or np.count_nonzero(validated) < 2 or not (trained * validated).any():
            return None
        # A fold with a handful of the rarer classes says little.
        rarer = len(validate) - validated.max()
        return Fold(train, validate, weight * rarer / (rarer + 20))
