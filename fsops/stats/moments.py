"""Count, mean and spread of finite values, in a form that adds up without losing precision."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np


class Moments(NamedTuple):
    """Arrays of one shape. Where `n` is 0, the mean is 0 and the range is from +inf to -inf."""

    n: np.ndarray
    mean: np.ndarray
    m2: np.ndarray  # the sum of squared distances from the mean
    low: np.ndarray
    high: np.ndarray
    # The true mean less `mean`. Where values are large beside their spread, pooling would take it for spread.
    rounding: np.ndarray

    @classmethod
    def around(
        cls,
        n: np.ndarray,
        centre: np.ndarray | float,
        offset: np.ndarray,
        m2: np.ndarray,
        low: np.ndarray,
        high: np.ndarray,
    ) -> Self:
        """For values whose mean is `offset` away from `centre`."""
        with np.errstate(over="ignore", invalid="ignore"):
            mean = centre + offset
            rounding = offset - (mean - centre)
        return cls(n, mean, m2, low, high, np.where(np.isfinite(rounding), rounding, 0.0))

    @classmethod
    def none(cls, *shape: int) -> Self:
        return cls(*(np.full(shape, value) for value in (0.0, 0.0, 0.0, np.inf, -np.inf, 0.0)))

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        return cls(*np.stack(parts, axis=1))

    def at(self, index: Any) -> Self:
        return type(self)(*(array[index] for array in self))

    def pooled(self) -> Self:
        """All the parts along the first axis as one (Chan, Golub and LeVeque)."""
        n, low, high = self.n.sum(axis=0), self.low.min(axis=0), self.high.max(axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            shares = self.n / np.maximum(n, 1)
            # A constant is known by its range, because rounding gives it a tiny spread.
            centre = np.where(low == high, low, (shares * self.mean).sum(axis=0))
            distances = self.mean - centre + self.rounding
            offset = (shares * distances).sum(axis=0)
            offset = np.where(np.isfinite(offset) & (low < high), offset, 0.0)
            m2 = (self.m2 + self.n * (distances - offset) ** 2).sum(axis=0)
        return self.around(n, centre, offset, np.where(low < high, m2, 0.0), low, high)

    def mean_and_variance(self) -> tuple[np.ndarray, np.ndarray]:
        """The variance is the population's. Both are NaN where there are no values."""
        n = np.where(self.n > 0, self.n, np.nan)
        return np.where(self.n > 0, self.mean, np.nan), self.m2 / n
