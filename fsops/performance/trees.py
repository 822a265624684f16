"""Gradient-boosted trees on binned features, for the small fits of every run.

Importing scikit-learn would take longer than all those fits together. The trees are symmetric, as in CatBoost: all
nodes of one depth share a split, so a depth takes one histogram to find and one look-up to apply.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

_ROUNDS = 60
_PENALTY = 10  # in rows: a leaf's value is shrunk as if that many more rows had no error
# A fit keeps the features that say most by themselves. Each tree then looks for its splits in a random part of them.
_KEPT_FEATURES, _SEARCHED_FEATURES, _SEARCHED_ROWS = 48, 16, 3000
_PATIENCE = 4  # the fit ends when this many trees in a row find no split


class Growth(NamedTuple):
    depth: int
    learning_rate: float
    least_gain: float
    """A split must gain about this many times what a random one would."""


# A model's predictions hold no noise, so trees may follow them more closely than labels.
FOR_LABELS, FOR_PREDICTIONS = Growth(4, 0.25, 6), Growth(6, 0.45, 0)


class _Split(NamedTuple):
    feature: int
    goes_right: np.ndarray
    """For each code."""


class Trees:
    """Fitted to (features, rows) `codes` and to `targets`, which are (rows,) or (rows, outputs).

    With `are_chances` the outputs are classes, and the targets 0 or 1. The trees correct `start`, which holds
    numbers or the logarithms of chances. By default it is the mean.
    """

    def __init__(
        self,
        codes: np.ndarray,
        is_category: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        *,
        are_chances: bool = False,
        start: np.ndarray | None = None,
        growth: Growth = FOR_LABELS,
    ) -> None:
        self._are_chances, self._is_category, self._growth = are_chances, is_category, growth
        self._trees: list[tuple[list[_Split], np.ndarray]] = []
        weights, random = weights / weights.mean(), np.random.default_rng(0)
        self._shape, targets = targets.shape[1:], _by_output(targets)
        means = np.average(targets, axis=1, weights=weights)[:, None]
        self._mean = np.log(means.clip(1e-9)) if are_chances else means
        margins = (self._mean if start is None else _by_output(start)) + np.zeros(targets.shape)
        kept = most_telling(codes, (weights * (targets - self._link(margins))).T)
        failures = 0
        for _ in range(_ROUNDS):
            predicted = self._link(margins)
            errors = weights * (targets - predicted)
            # The splits serve one output, drawn by its share of the error. The leaves serve all.
            sizes = (errors**2).sum(axis=1)
            if failures == _PATIENCE or not sizes.any():
                break
            features = random.permutation(kept)[:_SEARCHED_FEATURES]
            rows = slice(random.integers(step := -(-len(weights) // _SEARCHED_ROWS)), None, step)
            searched = errors[random.choice(len(sizes), p=sizes / sizes.sum()), rows]
            splits = list(self._splits(codes[features, rows], features, searched))
            failures = 0 if splits else failures + 1
            leaves = _leaves(splits, codes)
            curvatures = weights * predicted * (1 - predicted) * 2 if are_chances else weights[None]
            slopes, totals = (_sums(leaves, each, 2 ** len(splits)) for each in (errors, curvatures))
            values = growth.learning_rate * slopes / (totals + _PENALTY * (0.5 if are_chances else 1))
            margins += values.take(leaves, axis=1)
            self._trees.append((splits, values))
        self.features = {split.feature for splits, _ in self._trees for split in splits}
        """Those that the trees use."""

    def predict(self, codes: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """In the shape of the targets."""
        margins = (self._mean if start is None else _by_output(start)) + np.zeros(codes.shape[1])
        for splits, values in self._trees:
            margins += values.take(_leaves(splits, codes), axis=1)
        return self._link(margins).T.reshape(-1, *self._shape)

    def _link(self, margins: np.ndarray) -> np.ndarray:
        return softmax(margins, axis=0) if self._are_chances else margins

    def _splits(self, codes: np.ndarray, features: np.ndarray, errors: np.ndarray) -> Iterator[_Split]:
        """Each depth's split, for as long as one explains more of the errors than noise would."""
        count, width = len(features), int(codes.max()) + 1
        cells, repeated = codes + width * np.arange(count)[:, None], np.tile(errors - errors.mean(), count)
        is_category, variance = self._is_category[features], errors.var()
        order, luck = np.tile(np.arange(width), (count, 1)), np.zeros((count, 1))
        for depth in range(self._growth.depth if variance and width > 1 else 0):
            sums, rows = (
                np.bincount(cells.ravel(), each, 2**depth * count * width).reshape(-1, count, width)
                for each in (repeated, None)
            )
            if is_category.any():
                if not depth:  # levels are cut in the order of their mean error, which by itself gains something
                    order[is_category] = np.argsort(sums[0] / (rows[0] + _PENALTY))[is_category]
                    luck[is_category, 0] = np.count_nonzero(rows[0], axis=1)[is_category] / 2
                sums, rows = (each[:, np.arange(count)[:, None], order] for each in (sums, rows))
            sums, rows = sums.cumsum(axis=2), rows.cumsum(axis=2)
            fits = sums**2 / (rows + _PENALTY) + (sums[..., -1:] - sums) ** 2 / (rows[..., -1:] - rows + _PENALTY)
            gains = (fits - fits[..., -1:]).sum(axis=0) / variance - luck
            at, cut = divmod(int(gains.argmax()), width)
            if gains[at, cut] < self._growth.least_gain + 2**depth:
                return
            goes_right = np.full(256, not is_category[at], np.uint8)
            goes_right[order[at]] = np.arange(width) > cut
            cells += goes_right.take(codes[at]).astype(np.intp) * (2**depth * count * width)
            yield _Split(features[at], goes_right)


def _by_output(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.atleast_2d(values.T))


def _leaves(splits: list[_Split], codes: np.ndarray) -> np.ndarray:
    leaves = np.zeros(codes.shape[1], np.uint8)
    for depth, split in enumerate(splits):
        leaves += (split.goes_right << depth).take(codes[split.feature])
    return leaves.astype(np.intp)


def _sums(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    return np.array([np.bincount(groups, each, count) for each in values])


def most_telling(codes: np.ndarray, errors: np.ndarray) -> np.ndarray:
    if len(codes) <= _KEPT_FEATURES:
        return np.arange(len(codes))
    return np.argsort(-explained(codes, errors), kind="stable")[:_KEPT_FEATURES]


def explained(codes: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """For each feature, how much its bins differ in their mean errors, beyond what their number explains."""
    errors, gains = _by_output(errors), []
    for own in codes:
        rows = np.bincount(own)
        gains.append(((_sums(own, errors, 0) ** 2 / rows.clip(1)).sum(), np.count_nonzero(rows)))
    squares, bins = np.transpose(gains)
    return (squares - bins * errors.var(axis=1).sum()) / np.sqrt(bins)
