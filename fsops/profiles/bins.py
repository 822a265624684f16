"""The bins that both sides of a comparison share. Every row falls in exactly one."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from fsops.profiles.classes import Classes

MISSING = 0
RARE = 1


@dataclass(frozen=True)
class NumberBins:
    """In order: missing, -inf, below edges[0], [edges[0], edges[1]), ..., from edges[-1] up, +inf."""

    edges: tuple[float, ...]
    # The reference's least and greatest finite value. Values beyond them are counted as unseen, beside their bin.
    span: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def within(cls, edges: tuple[float, ...], span: tuple[float, float]) -> Self:
        """With that span, unless it is the empty one of a reference without values."""
        return cls(edges, span) if span[0] <= span[1] else cls(edges)

    @property
    def size(self) -> int:
        return len(self.edges) + 4

    def names(self) -> list[str]:
        for digits in (4, 8, 12, 17):
            edges = [f"{float(f'{edge:.{digits}g}'):.15g}" for edge in self.edges]
            if len(set(edges)) == len(edges):
                break
        inner = [f"{low} to <{high}" for low, high in pairwise(edges)]
        return ["(missing)", "-inf", *([f"<{edges[0]}", *inner, f">={edges[-1]}"] if edges else ["any"]), "+inf"]


@dataclass(frozen=True)
class CategoryBins:
    """In order: missing, all rare levels together, then `levels`, the most frequent first."""

    levels: tuple[str, ...]
    identifier: bool = False

    @property
    def size(self) -> int:
        return len(self.levels) + 2

    def names(self) -> list[str]:
        return ["(missing)", "(rare)", *self.levels]


FeatureBins = NumberBins | CategoryBins


@dataclass(frozen=True)
class Bins:
    """All features' bins laid end to end on one axis, so that one array operation serves every feature."""

    features: dict[str, FeatureBins]
    classes: Classes

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([bins.size for bins in self.features.values()], np.intp)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each feature begins. That is also its bin for missing values."""
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def is_number(self) -> np.ndarray:
        return np.array([isinstance(bins, NumberBins) for bins in self.features.values()], bool)

    @cached_property
    def is_present(self) -> np.ndarray:
        """Per bin: whether it holds values, rather than missing ones."""
        present = np.ones(self.sizes.sum(), bool)
        present[self.starts] = False
        return present

    @cached_property
    def places(self) -> dict[str, slice]:
        return {
            name: slice(start, start + size)
            for name, start, size in zip(self.features, self.starts.tolist(), self.sizes.tolist(), strict=True)
        }

    def total(self, per_bin: np.ndarray) -> np.ndarray:
        """(..., bins) -> (..., features): the sum over each feature's bins."""
        return np.add.reduceat(per_bin, self.starts, axis=-1, dtype=np.result_type(per_bin, np.int64))

    def spread(self, per_feature: np.ndarray) -> np.ndarray:
        """(..., features) -> (..., bins): each feature's value for each of its bins."""
        return np.repeat(per_feature, self.sizes, axis=-1)
