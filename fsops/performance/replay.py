"""Does to labelled rows what happened to the current ones, whatever the fault was.

A broken feature's current values can have come from the true ones in a few ways: some rows were overwritten, the
order of the values was kept or reversed, they are another column's, or they are unrelated. Each way leaves its own
pattern in how the feature agrees with the unbroken ones. The replay is the mixture of ways whose pattern is nearest
to that of the current rows. It only ever writes values that the current rows hold.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import nnls

from fsops.performance.feature import Feature, standardised
from fsops.performance.pool import Donors, Pool

# A value is foreign once its share has grown by this much beyond noise, or it lies this far outside the earlier range.
_GROWN_SHARE, _OUTSIDE_RANGE = 0.03, 0.25
# In units of correlation: a weaker pattern than this does not outweigh the likeliest way.
_PRIOR = 0.08
_NOISE = 3  # a pattern counts in full once it is this many times what sampling gives
_RIDGE = 0.05
_MOST_TERMS, _MOST_SWAPPED = 300, 4


def replay_breaks(
    pool: Pool, earlier: np.ndarray, current: np.ndarray, broken: Sequence[str], shuffled: Mapping[str, float]
) -> Donors:
    """Donors for the earlier rows that make the `broken` features look as they do in the current rows.

    `shuffled` has the share of rows for those that were found by their lost agreement.
    """
    rows, random = np.concatenate([earlier, current]), np.random.default_rng(0)
    features = {name: Feature.of(pool, name, rows, len(earlier)) for name in pool.kinds}
    intact = [feature for name, feature in features.items() if name not in broken]
    expected = _expected_terms([features[name] for name in broken], intact)
    numbers = [features[name] for name in broken if not features[name].is_category]
    # All features share these draws, so that columns which failed together are replayed on the same rows.
    hit, choice = random.random((2, len(earlier)))
    unrelated = random.integers(len(earlier), len(rows), len(earlier))
    donors = {}
    for name, (expected_before, expected_after) in zip(broken, expected, strict=True):
        feature = features[name]
        foreign = _foreign(feature)
        ways = [_overwritten(feature, foreign, hit, random), _in_order(feature, feature.before, random), unrelated]
        if not feature.is_category:
            others = [other.before for other in numbers if other is not feature and len(numbers) <= _MOST_SWAPPED]
            ways += [_in_order(feature, source, random) for source in (-feature.before, *others)]
        patterns = [_pattern(expected_before, feature, feature.values[way]) for way in ways]
        likeliest, lost = np.zeros(len(ways)), min(shuffled.get(name, 0), 1)
        likeliest[[0 if feature.is_category or foreign.mean() > _GROWN_SHARE / 2 else 1, 2]] = 1 - lost, lost
        # A feature that the others say little about has patterns of noise, which must not choose among the ways.
        usual = expected_before.T @ feature.terms(feature.before, feature.before) / len(earlier)
        noise = np.sqrt(np.count_nonzero(usual) * (1 / len(earlier) + 1 / len(current)))
        trust = _PRIOR * max(_NOISE * noise / max(np.linalg.norm(usual), 1e-9), 1) ** 3
        shares = _mixture(patterns, _pattern(expected_after, feature, feature.after), likeliest, trust)
        donors[name] = rows[np.choose(np.searchsorted(shares.cumsum()[:-1], choice), ways)]
    return donors


def replay_move(pool: Pool, earlier: np.ndarray, current: np.ndarray, name: str) -> np.ndarray:
    """Donors that give the earlier rows the feature's current distribution with the least change."""
    rows, random = np.concatenate([earlier, current]), np.random.default_rng(0)
    feature = Feature.of(pool, name, rows, len(earlier))
    if not feature.is_category:
        return rows[_in_order(feature, feature.before, random)]
    before, after = (np.bincount(side, minlength=len(rows)) / len(side) for side in (feature.before, feature.after))
    donors, grown = earlier.copy(), np.maximum(1 - before[feature.after] / after[feature.after], 0)
    leaving = random.random(len(earlier)) * before[feature.before] > after[feature.before]
    if grown.any():
        donors[leaving] = random.choice(current, leaving.sum(), p=grown / grown.sum())
    return donors


def _foreign(feature: Feature) -> np.ndarray:
    """For each current row, the chance that its value was written over the true one."""
    distinct, codes = np.unique(feature.values, return_inverse=True)
    before, after = (
        np.bincount(side, minlength=len(distinct)) / len(side) for side in np.split(codes, [feature.split])
    )
    grown = after - before > _GROWN_SHARE + 4 * np.sqrt(before / len(feature.after))
    finite = feature.before[np.isfinite(feature.before)]
    if feature.is_category or not len(finite):
        grown |= before == 0
    else:
        margin = _OUTSIDE_RANGE * np.ptp(finite)
        grown |= (distinct < finite.min() - margin) | (distinct > finite.max() + margin)
    intact = min(after[~grown].sum() / max(before[~grown].sum(), 1e-9), 1)
    current = codes[feature.split :]
    return grown[current] * (1 - intact * before[current] / after[current])


def _overwritten(feature: Feature, foreign: np.ndarray, hit: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Random rows take the foreign values, in the order of their own. The others keep theirs."""
    donors, rows = np.arange(feature.split), hit < foreign.mean()
    (lenders,) = np.nonzero(random.random(len(foreign)) < foreign)
    if len(lenders):
        before, after = feature.order(feature.before)[rows], feature.order(feature.after)[lenders]
        donors[rows] = feature.split + lenders[_same_quantile(before, after, random)]
    return donors


def _in_order(feature: Feature, source: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return feature.split + _same_quantile(feature.order(source), feature.order(feature.after), random)


def _same_quantile(values: np.ndarray, others: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each value, the position of the one among `others` that is as far along. Ties are split at random."""
    ranks = np.argsort(np.lexsort((random.random(len(values)), values)))
    return np.argsort(others, kind="stable")[((ranks + 0.5) * len(others) / len(values)).astype(int)]


def _expected_terms(broken: list[Feature], intact: list[Feature]) -> list[tuple[np.ndarray, np.ndarray]]:
    """What the intact features say of each broken one's terms, in the earlier and the current rows."""
    targets = [feature.terms(feature.before, feature.before) for feature in broken]
    target, (split, count) = np.hstack(targets), (broken[0].split, len(broken[0].values))
    blocks = [np.zeros((count, 1), np.float32)]
    for feature in intact:
        terms = np.vstack([feature.terms(side, feature.before) for side in (feature.before, feature.after)])
        blocks.append(terms if feature.is_category else terms[:, :1])
    inputs = np.hstack(blocks)
    inputs = inputs[:, np.argsort(-np.abs(inputs[:split].T @ target).max(axis=1))[:_MOST_TERMS]]
    # Each half of the earlier rows is predicted from the other, or their pattern would look stronger than it is.
    expected, first = np.zeros((count, target.shape[1])), np.arange(split) * 4 // split % 2 == 0
    for half in (first, ~first):
        fitted = inputs[:split][half].astype(float)
        penalty = _RIDGE * len(fitted) * np.eye(inputs.shape[1])
        predicted = inputs @ np.linalg.solve(fitted.T @ fitted + penalty, fitted.T @ target[half])
        expected += predicted * np.concatenate([~half, np.full(count - split, 0.5)])[:, None]
    parts = np.split(expected, np.cumsum([each.shape[1] for each in targets])[:-1], axis=1)
    return [(standardised(part[:split]), standardised(part[split:])) for part in parts]


def _pattern(expected: np.ndarray, feature: Feature, values: np.ndarray) -> np.ndarray:
    """The correlation of each expected term with each term of the values."""
    return (expected.T @ feature.terms(values, feature.after)).ravel() / len(values)


def _mixture(patterns: list[np.ndarray], observed: np.ndarray, likeliest: np.ndarray, trust: float) -> np.ndarray:
    """Shares of the ways, by non-negative least squares. The last equation holds their sum at 1."""
    prior = trust * np.eye(len(patterns))
    equations = np.vstack([np.transpose(patterns), prior, np.full(len(patterns), 10)])
    shares = nnls(equations, np.concatenate([observed, trust * likeliest, [10]]))[0]
    return shares / shares.sum()
