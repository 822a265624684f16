"""Draws the values that a broken feature may truly have in the current rows, given their intact features."""

import numpy as np

from fsops.performance.pool import generator
from fsops.performance.regression import Regression
from fsops.performance.terms import deviations, standardised

# A row's match is drawn from about this share of the earlier rows, those whose expected value is nearest to its own.
_NEAREST = 0.02
_LEVELS = 12
_MOST_CORRELATION = 0.99


class Imputation:
    """Predictive mean matching: each current row takes the value of an earlier row with a like expected value."""

    def __init__(self, regression: Regression, name: str, may_lend: np.ndarray) -> None:
        """`may_lend` marks some of the earlier rows."""
        pool, earlier, current = regression.pool, regression.earlier, regression.current
        values, is_category = pool.values(name), pool.kinds[name] == "category"
        self._numbers = _level_scores(regression, name) if is_category else deviations(values, values[earlier])
        before, self._expected = regression.expected(self._numbers[earlier])
        before, earlier = before[may_lend], earlier[may_lend]
        usual, now = self._numbers[earlier] - before, self._numbers[current] - self._expected
        self.error_ratio = float(np.mean(now**2) / max(np.mean(usual**2), 1e-9))
        """The squared distance of the current values from the expected ones, against that in the earlier rows."""
        order = np.argsort(before)
        steps = generator("matches").normal(0, _NEAREST * len(earlier), len(current))
        places = (before[order].searchsorted(self._expected) + steps).astype(int)
        last = len(earlier) - 1
        self.donors = earlier[order[(last - np.abs(last - np.abs(places))).clip(0)]]
        """For each current row, the position of a row with a value that it may truly have."""
        if not is_category:
            # When summer comes, the dew point rises with the temperature, beyond all earlier values.
            beyond = self._expected - self._expected.clip(*np.quantile(before, [_NEAREST, 1 - _NEAREST]))
            self._extrapolate(values, earlier, beyond)
        self._usual = self._correlation(self.donors)
        self.noise = 1 / np.sqrt(min(len(earlier), len(current))) / max(self._usual, 1e-9)
        """The standard error of `agreement`."""
        self.error = float(np.sqrt(max(1 - self._usual**2, 0)))
        """That of the expected values, in standard deviations."""

    def agreement(self, donors: np.ndarray) -> float:
        """How well these donors' values fit the current rows: 1 as usual, and 0 if no better than at random."""
        return self._correlation(donors) / max(self._usual, 1e-9)

    def misfits(self, donors: np.ndarray) -> np.ndarray:
        """For each current row: the log odds, up to a constant, that its donor's value is unrelated to it."""
        values, usual = standardised(self._numbers[donors]), np.clip(self._usual, 0, _MOST_CORRELATION)
        return ((values - usual * standardised(self._expected)) ** 2 / (1 - usual**2) - values**2) / 2

    def _correlation(self, donors: np.ndarray) -> float:
        return float(standardised(self._expected) @ standardised(self._numbers[donors]) / len(donors))

    def _extrapolate(self, values: np.ndarray, earlier: np.ndarray, beyond: np.ndarray) -> None:
        """Moves the donors' values by so many standard deviations, to the nearest that any row holds."""
        (finite,), (moving,) = np.nonzero(np.isfinite(values)), np.nonzero(beyond * np.isfinite(values[self.donors]))
        if len(moving):
            finite = finite[np.argsort(values[finite])]
            with np.errstate(all="ignore"):
                spread = np.ma.masked_invalid(values[earlier]).std()
                wanted, middles = values[self.donors[moving]] + beyond[moving] * spread, values[finite] / 2
            self.donors[moving] = finite[(middles[:-1] + middles[1:]).searchsorted(wanted)]


def _level_scores(regression: Regression, name: str) -> np.ndarray:
    """For all of the pool's rows: a number for each level, so chosen that the intact features predict it well."""
    codes, earlier = regression.pool.binned[regression.pool.positions[name]], regression.earlier
    is_level = codes == np.argsort(-np.bincount(codes[earlier]), kind="stable")[:_LEVELS, None]
    expected = regression.expected(is_level[:, earlier].astype(np.float32))[0]
    scores = np.linalg.eigh(np.atleast_2d(np.cov(expected)))[1][:, -1] @ is_level
    return deviations(scores, scores[earlier])
