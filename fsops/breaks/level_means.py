"""What the other features are like in each level of a many-level category.

When codes are handed out anew, as after a join on the wrong ids, the rows may form the same groups as before. Only
what each code stands for has changed.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Protocol

import numpy as np
import pandas as pd

from fsops.breaks.correlations import centred, decoded, encoded

# `term` is the position of the category's term as a whole.
LEVELS = np.dtype([("term", "i4"), ("key", "u8"), ("rows", "f4")])
_MOST_CATEGORIES, _MOST_LEVELS, _FEWEST_LEVELS = 20, 48, 7
_DEVIATIONS = 3  # means are stored as shares of so many


class HasLevelMeans(Protocol):
    @property
    def levels(self) -> np.ndarray: ...
    @property
    def level_means(self) -> np.ndarray: ...


def describe_levels(
    terms: np.ndarray, groupings: Mapping[int, np.ndarray], keys: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each category's commonest levels, and (levels, width): the means in them of the terms in its block."""

    @cache
    def standardised(block: int) -> np.ndarray:
        values = centred(terms[block * width :][:width])[0]
        return np.pad(values / values.std(axis=1, keepdims=True).clip(1e-9), [(0, width - len(values)), (0, 0)])

    levels, means = [np.zeros(0, LEVELS)], [np.zeros((0, width), np.int8)]
    for term, codes in list(groupings.items())[:_MOST_CATEGORIES]:
        counts = np.bincount(codes, minlength=len(keys))
        common = np.lexsort((keys, -counts))[: min(_MOST_LEVELS, np.count_nonzero(counts))]
        sums = (codes == common[:, None]).astype(np.float32) @ standardised(term // width).T
        levels.append(np.rec.fromarrays([np.full(len(common), term), keys[common], counts[common]], dtype=LEVELS))
        means.append(encoded(sums / counts[common, None] / _DEVIATIONS))
    return np.concatenate(levels), np.concatenate(means)


def persistence(summaries: Sequence[HasLevelMeans], places: Sequence[np.ndarray], groupings: np.ndarray) -> np.ndarray:
    """(windows, n, n): how a term's means in a category's levels correlate with those in the last window that had any.

    `places` has the positions of n terms in each window, and `groupings` marks those that are whole categories.
    """
    found = np.full((len(summaries), len(groupings), len(groupings)), np.nan, np.float32)
    for category in np.flatnonzero(groupings):
        last = None
        for own, summary, at in zip(found, summaries, places, strict=True):
            if not (is_own := summary.levels["term"] == at[category]).any():
                continue
            block, place = np.divmod(at, summary.level_means.shape[1])
            means = np.where(block == block[category], decoded(summary.level_means[is_own])[:, place], np.nan)
            if last:
                own[category] = _correlations(summary.levels[is_own], means, *last)
            last = summary.levels[is_own], means
    return found


def _correlations(levels: np.ndarray, means: np.ndarray, others: np.ndarray, other_means: np.ndarray) -> np.ndarray:
    """Over the levels that both windows have."""
    at = pd.Index(others["key"]).get_indexer(levels["key"])
    if np.count_nonzero(is_shared := at >= 0) < _FEWEST_LEVELS:
        return np.full(means.shape[1], np.nan)
    weights = np.sqrt(np.minimum(levels["rows"][is_shared], others["rows"][at[is_shared]]))
    now, before = (
        each - np.average(each, axis=0, weights=weights) for each in (means[is_shared], other_means[at[is_shared]])
    )
    with np.errstate(invalid="ignore"):
        return weights @ (now * before) / np.sqrt((weights @ now**2) * (weights @ before**2))
