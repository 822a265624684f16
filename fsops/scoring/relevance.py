"""FRS: what a feature says about the label. Tables are (classes, bins); results are (features,), larger is better."""

from functools import cache

import numpy as np

from fsops.profiles.bins import Bins
from fsops.stats.contingency import information_terms

PSEUDO_ROWS = 10


def class_totals(table: np.ndarray, bins: Bins) -> np.ndarray:
    """(classes, 1). Every feature counts every row, so the first one tells."""
    return table[:, : bins.sizes[:1].sum()].sum(axis=1, keepdims=True)


def mutual_info(table: np.ndarray, bins: Bins) -> np.ndarray:
    """Mutual information in nats, less what chance gives a table of these margins. From 0 to the label's entropy."""
    per_class, per_bin = class_totals(table, bins), table.sum(axis=0)
    rows = per_class.sum()
    expected = per_class * per_bin / rows
    observed = bins.total(information_terms(table, expected).sum(axis=0))
    chance = bins.total(_excess(expected).sum(axis=0) - _excess(per_bin)) - _excess(per_class).sum() + _excess(rows)
    return np.maximum(observed - np.maximum(chance, 0), 0) / rows


def _excess(expected: np.ndarray) -> np.ndarray:
    """E[X log(X / mean)] for a Poisson count. It tends to 1/2, the textbook bias, which is far off in sparse cells."""
    scale, excess = _excess_curve()
    position = np.minimum(np.log1p(expected * 1e3) * scale, len(excess) - 2)
    whole = position.astype(np.intp)
    return excess[whole] + (position - whole) * (excess[whole + 1] - excess[whole])


@cache
def _excess_curve() -> tuple[float, np.ndarray]:
    """The curve on an even grid of log(1 + 1000 mean), which needs no search to look up."""
    scale, counts = 20.0, np.arange(1, 160)[:, None]
    means = np.expm1(np.arange(1, 400) / scale) / 1e3
    chances = np.exp(counts * np.log(means) - means - np.log(counts).cumsum(axis=0))
    excess = (chances * counts * np.log(counts / means)).sum(axis=0)
    return scale, np.append(0.0, np.where(means < 50, excess, 0.5 + 1 / (12 * means)))


def class_shares(table: np.ndarray, bins: Bins) -> np.ndarray:
    """The one-feature model: each bin's class shares, shrunk toward the overall ones."""
    per_class = class_totals(table, bins)
    return (table + PSEUDO_ROWS * per_class / per_class.sum()) / (table.sum(axis=0) + PSEUDO_ROWS)


def auc(train: np.ndarray, test: np.ndarray, bins: Bins) -> np.ndarray:
    """AUC on `test` of the shares fitted on `train`: one class against the rest, averaged. Chance is 0.5."""
    shares, everything = class_shares(train, bins).round(12), test.sum(axis=0)
    feature = bins.spread(np.arange(len(bins.sizes)))
    areas = []
    for share, positive in list(zip(shares, test, strict=True))[len(test) == 2 :]:
        order = np.lexsort((share, feature))
        new_score = (np.diff(share[order], prepend=-1) != 0) | (np.diff(feature, prepend=-1) != 0)
        # Bins with equal shares are tied, so their rows all move into the first of them.
        leader = np.flatnonzero(new_score)[new_score.cumsum() - 1]
        others, own = (np.bincount(leader, side[order], len(order)) for side in (everything - positive, positive))
        areas.append(_area(others, own, bins))
    return np.mean(areas, axis=0)


def accuracy(train: np.ndarray, test: np.ndarray, bins: Bins) -> np.ndarray:
    """1 - error on `test` of the shares fitted on `train`. Chance is the largest class's share."""
    shares = class_shares(train, bins).round(12)
    predicted = shares == shares.max(axis=0)
    return bins.total((test * predicted).sum(axis=0) / predicted.sum(axis=0)) / class_totals(test, bins).sum()


def signed_auc(table: np.ndarray, bins: Bins) -> np.ndarray:
    """AUC of the binned values themselves: above 0.5 where the positive class has the larger ones.

    NaN for a category, for other than two classes, and where a class has no values.
    """
    if len(table) != 2:
        return np.full(len(bins.sizes), np.nan)
    negative, positive = table * bins.is_present
    return np.where(bins.is_number, _area(negative, positive, bins), np.nan)


def _area(negative: np.ndarray, positive: np.ndarray, bins: Bins) -> np.ndarray:
    """The chance that a positive row lies in a later bin than a negative one. Ties count half."""
    before = negative.cumsum() - negative
    before = before - bins.spread(before[bins.starts])
    pairs = bins.total(negative) * bins.total(positive).astype(float)
    return bins.total(positive * (before + negative / 2)) / np.where(pairs > 0, pairs, np.nan)
