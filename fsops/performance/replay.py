"""Does to labelled rows what happened to the current ones, whatever the fault was.

A broken feature's current values can have come from the true ones in a few ways: some rows were overwritten, the
values are unrelated, their order was kept or reversed, or they are another column's. Each way leaves its own pattern
in how the feature agrees with the intact ones. The replay is the mixture of ways whose pattern is nearest to that of
the current rows. It only ever writes values that the current rows hold.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from fsops.performance.agreement import Agreement, terms
from fsops.performance.pool import Donors, Pool

# A value is foreign once its share has grown by this much beyond noise, or it lies this far outside the earlier range.
_GROWN_SHARE, _OUTSIDE_RANGE = 0.03, 0.25
# In units of correlation: a weaker pattern than this does not outweigh the likeliest way.
_PRIOR = 0.08
_NOISE = 3  # a pattern counts in full once it is this many times what sampling gives
_USUAL_CHANGE = 0.3  # patterns change by this share of their size with no fault at all
_MOST_SWAPPED = 4


class _Feature:
    """One feature's values in the `earlier` and `current` rows. Its methods give a donor for each earlier row."""

    def __init__(self, pool: Pool, name: str, earlier: np.ndarray, current: np.ndarray) -> None:
        self._earlier, self._current, self._random = earlier, current, np.random.default_rng(1)
        self.is_category = pool.kinds[name] == "category"
        values = pool.values(name)[np.concatenate([earlier, current])]
        self._distinct, codes = np.unique(values, return_inverse=True)
        self._before, self._after = np.split(codes, [len(earlier)])
        self._was, self._now = (
            np.bincount(own, minlength=len(self._distinct)) / len(own) for own in (self._before, self._after)
        )
        # Levels are ranked by their frequency, so one that is renamed keeps its place.
        self.ranks, self._current_ranks = (
            np.argsort(np.argsort(-shares, kind="stable"))[own] if self.is_category else self._distinct[own]
            for own, shares in ((self._before, self._was), (self._after, self._now))
        )

    def in_order(self, ranks: np.ndarray) -> np.ndarray:
        """The current values, handed out in the order of these ranks."""
        return self._current[self._same_quantile(ranks, self._current_ranks)]

    def moved(self) -> np.ndarray:
        """The current distribution, with the least change."""
        if not self.is_category:
            return self.in_order(self.ranks)
        donors, grown = self._earlier.copy(), np.maximum(1 - self._was[self._after] / self._now[self._after], 0)
        leaving = self._random.random(len(donors)) * self._was[self._before] > self._now[self._before]
        if grown.any():
            donors[leaving] = self._random.choice(self._current, leaving.sum(), p=grown / grown.sum())
        return donors

    def overwritten(self, agreement: Agreement, luck: np.ndarray, *, range_may_grow: bool) -> np.ndarray:
        """Some rows take the foreign values, in the order of their own. The others keep theirs.

        They are the rows most like those that the fault has hit, such as one partner's, or else those of least `luck`.
        """
        foreign = self._foreign(range_may_grow=range_may_grow)
        donors = self._earlier.copy()
        # Only a fill shows which rows were hit. After an offset, the values out of range are just the largest.
        hit = np.argsort(luck - agreement.carried_back(self._foreign(range_may_grow=True)))[
            : round(foreign.mean() * len(donors))
        ]
        (lenders,) = np.nonzero(self._random.random(len(foreign)) < foreign)
        if len(lenders):
            donors[hit] = self._current[lenders[self._same_quantile(self.ranks[hit], self._current_ranks[lenders])]]
        return donors

    def _foreign(self, *, range_may_grow: bool) -> np.ndarray:
        """For each current row, the chance that its value was written over the true one."""
        was, now, distinct = self._was, self._now, self._distinct
        grown = now - was > _GROWN_SHARE + 4 * np.sqrt(was / len(self._after))
        known = distinct[np.isfinite(distinct) & (was > 0)]
        if self.is_category or not len(known):
            grown |= was == 0
        elif not range_may_grow:
            margin = _OUTSIDE_RANGE * np.ptp(known)
            grown |= (distinct < known.min() - margin) | (distinct > known.max() + margin)
        intact = min(now[~grown].sum() / max(was[~grown].sum(), 1e-9), 1)
        return grown[self._after] * (1 - intact * was[self._after] / now[self._after])

    def _same_quantile(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        """For each value, the position of the one among `others` that is as far along. Ties are split at random."""
        ranks = np.argsort(np.lexsort((self._random.random(len(values)), values)))
        return np.argsort(others, kind="stable")[((ranks + 0.5) * len(others) / len(values)).astype(int)]


def replay_move(pool: Pool, earlier: np.ndarray, current: np.ndarray, name: str) -> np.ndarray:
    """Donors that give the earlier rows the feature's current distribution with the least change."""
    return _Feature(pool, name, earlier, current).moved()


def replay_breaks(
    agreement: Agreement, broken: Sequence[str], shuffled: Mapping[str, float], shifted: Collection[str]
) -> Donors:
    """Donors for the earlier rows that make the `broken` features look as they do in the current rows.

    `shuffled` has the share of rows for those that were found by their lost agreement. Those in `shifted` have
    truly shifted, so only what else happened to them is replayed.
    """
    earlier, current, random = agreement.earlier, agreement.current, np.random.default_rng(0)
    features = {name: _Feature(agreement.pool, name, earlier, current) for name in broken}
    # All features share these draws, so that columns which failed together are replayed on the same rows.
    luck, choice = random.random((2, len(earlier)))
    unrelated = random.choice(current, len(earlier))
    donors = {}
    for name, feature in features.items():
        is_real = name in shifted
        overwritten = feature.overwritten(agreement, luck, range_may_grow=is_real)
        ways = [overwritten, unrelated, earlier if is_real else feature.in_order(feature.ranks)]
        if not feature.is_category:
            ways.append(feature.in_order(-feature.ranks))
        for other in features.values() if len(broken) <= _MOST_SWAPPED else ():
            if other is not feature and other.is_category == feature.is_category:
                ways.append(feature.in_order(other.ranks))
        is_overwritten = feature.is_category or np.mean(overwritten != earlier) > _GROWN_SHARE / 2
        likeliest, lost = np.zeros(len(ways)), min(shuffled.get(name, 0), 1)
        likeliest[[0 if is_overwritten else 2, 1]] = 1 - lost, lost
        # Rows of another kind have other patterns, so those show nothing after a real shift.
        shares = likeliest if is_real else _mixture(agreement, name, ways, likeliest)
        donors[name] = np.choose(np.searchsorted(shares.cumsum()[:-1], choice), ways)
    return donors


def _mixture(agreement: Agreement, name: str, ways: list[np.ndarray], likeliest: np.ndarray) -> np.ndarray:
    """The shares of the ways, by non-negative least squares. They stay the `likeliest` unless others fit far better."""
    from scipy.optimize import nnls  # slow to import, and only one task of a DAG needs it

    earlier, current = agreement.earlier, agreement.current
    before, after = agreement.expected(name)

    def pattern(expected: np.ndarray, rows: np.ndarray, levels_of: np.ndarray = current) -> np.ndarray:
        """The correlation of each expected term with each term of those rows' values."""
        return (expected @ terms(agreement.pool, name, rows, levels_of).T).ravel() / len(rows)

    # A feature that the others say little about has patterns of noise, which must not choose among the ways.
    usual = pattern(before, earlier, earlier)
    noise, size = np.sqrt(np.count_nonzero(usual) * (1 / len(earlier) + 1 / len(current))), np.linalg.norm(usual)
    trust = _PRIOR * max(_NOISE * noise / max(size, 1e-9), 1) ** 3
    # The last equation holds the sum of the shares at 1.
    patterns = np.transpose([pattern(before, way) for way in ways])
    equations = np.vstack([patterns, trust * np.eye(len(ways)), np.full(len(ways), 10)])
    observed = np.concatenate([pattern(after, current), trust * likeliest, [10]])
    shares, misfit = nnls(equations, observed)
    gain = np.sum((equations @ likeliest - observed) ** 2) - misfit**2
    return shares / shares.sum() if gain > (_USUAL_CHANGE * size) ** 2 else likeliest
