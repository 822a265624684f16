"""What a row's other features say about one of them."""

from collections.abc import Collection, Sequence

import numpy as np

from fsops.performance.pool import Pool
from fsops.performance.terms import terms

FOLDS, _RIDGE = 4, 0.08


class Regression:
    """Ridge regressions on the features `names`. `earlier` and `current` are positions in the pool.

    Neighbouring rows are alike, so the earlier rows are cut into `runs` of them, which are dealt out to the folds.
    """

    def __init__(self, pool: Pool, earlier: np.ndarray, current: np.ndarray, names: Sequence[str], runs: int) -> None:
        self.pool, self.earlier, self.current = pool, earlier, current
        rows = np.concatenate([earlier, current])
        found = [np.ones((1, len(rows)), np.float32), *(terms(pool, name, rows, with_values=True) for name in names)]
        self._owners = np.repeat(np.array([None, *names]), [len(each) for each in found])
        self._before, self._after = np.split(np.vstack(found), [len(earlier)], axis=1)
        self.fold = np.arange(len(earlier)) * runs // len(earlier) % FOLDS
        self._parts = [self._before[:, self.fold == fold] for fold in range(FOLDS)]
        penalties = np.diag([1e-6, *[_RIDGE * len(earlier)] * (len(self._before) - 1)])
        self._inverses = np.linalg.inv(_of_other_folds([part @ part.T for part in self._parts]) + penalties)

    def expected(self, targets: np.ndarray, without: Collection[str] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Of the earlier rows' (rows,) or (targets, rows): what is expected of those rows, and of the current ones.

        Each earlier row is predicted by a fit that has not seen it.
        """
        slopes = self._slopes(np.atleast_2d(targets), without)
        before, after = np.choose(self.fold, slopes @ self._before), slopes.mean(axis=0) @ self._after
        return (before, after) if targets.ndim > 1 else (before[0], after[0])

    def effects(self, targets: np.ndarray) -> dict[str, float]:
        """For each feature, the spread of its part in what is expected of these (targets, rows)."""
        slopes = self._slopes(targets).mean(axis=0)
        owned = {name: self._owners == name for name in self._owners[1:]}
        return {name: float((slopes[:, own] @ self._before[own]).std(axis=1).sum()) for name, own in owned.items()}

    def _slopes(self, targets: np.ndarray, without: Collection[str] = ()) -> np.ndarray:
        """(folds, targets, terms)."""
        products = _of_other_folds([targets[:, self.fold == fold] @ part.T for fold, part in enumerate(self._parts)])
        slopes = products @ self._inverses
        if without:  # the best slopes among those that are 0 for their terms
            own = np.array([owner in without for owner in self._owners])
            slopes -= slopes[..., own] @ np.linalg.solve(self._inverses[:, own][..., own], self._inverses[:, own])
        return slopes.astype(np.float32)


def _of_other_folds(sums: Sequence[np.ndarray]) -> np.ndarray:
    return np.sum(sums, axis=0, dtype=float) - np.array(sums)
