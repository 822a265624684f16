"""A feature's values on both sides, and the terms in which it is compared with other features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fsops.performance.pool import Pool

_LEVELS = 8


@dataclass(frozen=True, eq=False)
class Feature:
    """One feature's values in the earlier rows and then in the current ones. Donors are positions among them."""

    values: np.ndarray
    split: int
    is_category: bool

    @classmethod
    def of(cls, pool: Pool, name: str, rows: np.ndarray, split: int) -> Self:
        return cls(pool.values(name, rows), split, pool.kinds[name] == "category")

    @property
    def before(self) -> np.ndarray:
        return self.values[: self.split]

    @property
    def after(self) -> np.ndarray:
        return self.values[self.split :]

    def order(self, values: np.ndarray) -> np.ndarray:
        """What to sort by. A level that is renamed keeps its place by frequency."""
        if not self.is_category:
            return values
        return np.argsort(np.argsort(-np.bincount(values), kind="stable"))[values]

    def terms(self, values: np.ndarray, levels_of: np.ndarray) -> np.ndarray:
        """(rows, terms), standardised: the commonest levels, or the rank, its distance from the middle and absence."""
        if self.is_category:
            return standardised(values[:, None] == np.argsort(-np.bincount(levels_of), kind="stable")[:_LEVELS])
        ranks = pd.Series(values).rank(pct=True).to_numpy()
        missing = np.isnan(ranks)
        ranks = np.nan_to_num(ranks - (0 if missing.all() else np.nanmean(ranks)))
        return standardised(np.column_stack([ranks, np.abs(ranks) - ~missing / 4, missing]))


def standardised(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0)
    spread = centred.std(axis=0)
    return (centred / np.where(spread > 1e-9, spread, np.inf)).astype(np.float32)
