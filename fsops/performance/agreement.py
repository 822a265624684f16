"""What the intact features say about a broken one, in the earlier rows and in the current ones."""

from collections.abc import Sequence

import numpy as np

from fsops.performance.pool import Pool

_LEVELS, _FOLDS, _RIDGE = 8, 4, 0.05
# A shift is real if this share of the shifts that it foretells came about. Those count from a tenth of a deviation.
_FORETOLD_SHARE, _LEAST_SHIFT = 0.6, 0.1


class Agreement:
    """`earlier` and `current` are positions in the pool."""

    def __init__(self, pool: Pool, earlier: np.ndarray, current: np.ndarray, intact: Sequence[str]) -> None:
        self.pool, self.earlier, self.current = pool, earlier, current

        def of_intact(rows: np.ndarray) -> np.ndarray:
            return np.vstack([np.zeros(len(rows), np.float32), *(terms(pool, name, rows, earlier) for name in intact)])

        # Each side is ranked by itself, so that a mere shift changes no agreement.
        self._before, self._after = of_intact(earlier), of_intact(current)
        self._folds = np.array_split(self._before, _FOLDS, axis=1)
        covariances = _of_other_folds([fold @ fold.T for fold in self._folds]) / len(earlier)
        self._inverses = np.linalg.inv(covariances + _RIDGE * np.eye(len(self._before)))

    def expected(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The feature's terms as a ridge regression predicts them, in the earlier and in the current rows.

        Each fold of the earlier rows is predicted from the others, or the agreement would look stronger than it is.
        """
        own = np.array_split(terms(self.pool, name, self.earlier, self.earlier), _FOLDS, axis=1)
        slopes = self._inverses @ _of_other_folds([fold @ each.T for fold, each in zip(self._folds, own, strict=True)])
        before = np.hstack([each.T @ fold for each, fold in zip(slopes, self._folds, strict=True)])
        return standardised(before), standardised(slopes.mean(axis=0).T @ self._after)

    def carried_back(self, values: np.ndarray) -> np.ndarray:
        """How far the earlier rows' values would lie from the mean, if they followed the features as these do now."""
        return self._inverses.mean(axis=0) @ (self._after @ values / len(values)) @ self._before


def real_shifts(
    pool: Pool, earlier: np.ndarray, current: np.ndarray, names: Sequence[str], witnesses: Sequence[str]
) -> set[str]:
    """Those of the features whose shift foretells, by their correlations, how the witnesses have shifted.

    When summer comes, the dew point rises with the temperature. When Celsius becomes Fahrenheit, it stays.
    """
    joint = {name: terms(pool, name, np.concatenate([earlier, current]), earlier) for name in witnesses}
    if not joint:
        return set()
    owners = np.repeat(list(joint), [len(each) for each in joint.values()])
    was, now = np.split(np.vstack(list(joint.values())), [len(earlier)], axis=1)
    seen, real = now.mean(axis=1) - was.mean(axis=1), set()
    for name in names:
        values = pool.values(name)
        if pool.kinds[name] == "category":  # its shift is that of the level which has grown most
            before, after = (
                np.bincount(values[rows], minlength=values.max() + 1) / len(rows) for rows in (earlier, current)
            )
            values = values == np.argmax(after - before)
        before, after = (np.ma.masked_invalid(values[rows]) for rows in (earlier, current))
        with np.errstate(all="ignore"):  # a constant or an overflow foretells NaN, which nothing bears out
            centred, shift = (before - before.mean()).filled(0), np.ma.filled(after.mean() - before.mean(), 0)
            foretold = was @ centred.astype(np.float32) / (centred @ centred) * shift
            foretold *= (np.abs(foretold) > _LEAST_SHIFT) & (owners != name)
            if foretold @ (seen - _FORETOLD_SHARE * foretold) > 0:
                real.add(name)
    return real


def terms(pool: Pool, name: str, rows: np.ndarray, levels_of: np.ndarray) -> np.ndarray:
    """(terms, rows), standardised: a number's rank, the rank's distance from the middle, and whether it is missing.

    A category's terms are the indicators of the levels that are commonest in the rows `levels_of`.
    """
    column = pool.binned[pool.positions[name]]
    codes = column[rows]
    shares = np.bincount(codes, minlength=int(column.max()) + 1) / len(rows)
    bins = np.arange(len(shares))
    if pool.kinds[name] == "category":
        by_bin = bins == np.argsort(-np.bincount(column[levels_of]), kind="stable")[:_LEVELS, None]
    else:
        present = shares * (bins > 0) / max(1 - shares[0], 1e-9)
        ranks = (present.cumsum() - present / 2 - 0.5) * (bins > 0)
        by_bin = np.array([ranks, np.abs(ranks) - (bins > 0) / 4, bins == 0])
    return standardised(by_bin, shares).take(codes, axis=1)


def standardised(values: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
    centred = values - np.average(values, axis=1, weights=shares, keepdims=True)
    spread = np.sqrt(np.average(centred**2, axis=1, weights=shares, keepdims=True))
    return (centred / np.where(spread > 1e-6, spread, np.inf)).astype(np.float32)


def _of_other_folds(sums: Sequence[np.ndarray]) -> np.ndarray:
    return np.sum(sums, axis=0) - np.array(sums)
