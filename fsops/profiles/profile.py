"""What one pass over a window leaves behind. Every score is a function of two profiles."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fsops.profiles.bins import Bins
from fsops.profiles.classes import Classes
from fsops.stats.moments import Moments


@dataclass(frozen=True, eq=False)
class Profile:
    """Counts under given bins. Groups are the classes in order, then the unlabelled rows. Profiles add up."""

    rows: np.ndarray  # (groups,)
    counts: np.ndarray  # (groups, bins)
    moments: Moments  # (groups, features), empty for a category
    unreadable: np.ndarray  # (features,) text in a column of numbers; also counted as missing
    outside: np.ndarray  # (features,) finite values beyond the span of their NumberBins

    @classmethod
    def empty(cls, bins: Bins) -> Self:
        groups, features = len(bins.classes.names) + 1, len(bins.features)
        return cls(
            rows=np.zeros(groups, np.int64),
            counts=np.zeros((groups, bins.sizes.sum()), np.int64),
            moments=Moments.none(groups, features),
            unreadable=np.zeros(features, np.int64),
            outside=np.zeros(features, np.int64),
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.rows + other.rows,
            self.counts + other.counts,
            Moments.stack([self.moments, other.moments]).pooled(),
            self.unreadable + other.unreadable,
            self.outside + other.outside,
        )

    @property
    def total_rows(self) -> int:
        return int(self.rows.sum())

    @property
    def labelled_rows(self) -> int:
        return int(self.rows[:-1].sum())

    @cached_property
    def marginal(self) -> np.ndarray:
        """(bins,): all rows, labelled or not."""
        return self.counts.sum(axis=0)

    @cached_property
    def overall(self) -> Moments:
        """(features,): all rows, labelled or not."""
        return self.moments.pooled()

    def without_labels(self) -> Self:
        return replace(
            self, rows=self.rows.sum(keepdims=True), counts=self.marginal[None], moments=self.overall.at(None)
        )


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two profiles under the same bins. A reference of no rows means that there is none yet."""

    bins: Bins
    reference: Profile
    current: Profile

    @property
    def sides(self) -> tuple[Profile, Profile]:
        return self.reference, self.current

    @property
    def class_sizes(self) -> np.ndarray:
        """(2, classes): the labelled rows of each window."""
        return np.array([side.rows[:-1] for side in self.sides], float)

    @cached_property
    def shared_classes(self) -> np.ndarray:
        """The classes that both windows hold."""
        return np.flatnonzero((self.reference.rows[:-1] > 0) & (self.current.rows[:-1] > 0))

    @property
    def shared_tables(self) -> np.ndarray:
        """(2, classes, bins): each window's counts of the classes that both hold."""
        return np.array([side.counts[self.shared_classes] for side in self.sides])

    def without_labels(self) -> Self:
        bins = replace(self.bins, classes=Classes())
        return type(self)(bins, self.reference.without_labels(), self.current.without_labels())
