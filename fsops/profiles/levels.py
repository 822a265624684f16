"""The counting loop for categories: hash each value once, and match levels by value."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.spill import SpilledArrays
from fsops.data.values import encode
from fsops.profiles.bins import MISSING, RARE, CategoryBins
from fsops.profiles.rows import GroupedRows

MAX_LEVELS = 1000
_FEWEST_ROWS_PER_LEVEL = 10
# Past this many distinct values a column is an identifier, and they are no longer told apart.
_MOST_DISTINCT = 2**20
_IDENTIFIER_SHARE = 0.9
_IDENTIFIER_ROWS = 30


def frequent_levels(totals: np.ndarray, levels: pa.Array, features: np.ndarray | None = None) -> np.ndarray:
    """The positions of the levels that get a bin of their own: the most frequent first, and ties by name.

    Levels of several features, which `features` numbers, come one feature after another.
    """
    (kept,) = (totals >= _FEWEST_ROWS_PER_LEVEL).nonzero()
    features = np.zeros(len(totals), np.intp) if features is None else features
    kept = kept[pc.array_sort_indices(levels.take(kept)).to_numpy()]
    kept = kept[np.lexsort((-totals[kept], features[kept]))]
    own, counts = features[kept], totals[kept]
    # Levels tied with the first one past the limit all go, so that names decide nothing.
    past_limit = own.searchsorted(own) + MAX_LEVELS
    return kept[
        (own.take(past_limit, mode="clip") != own) | (counts > np.append(counts, 0).take(past_limit, mode="clip"))
    ]


class CountedLevels:
    """A block of features: the rows of each level, for each class of each chunk.

    A level is a pair of a feature and a text. Levels are numbered as they are met, after each feature's missing value.
    """

    def __init__(self, rows: GroupedRows, names: Sequence[str]) -> None:
        self._rows, self._width = rows, len(names)
        self._tallies = SpilledArrays(rows.total)
        self._texts, self._pairs = pa.nulls(1, pa.large_string()), pa.array(np.arange(len(names)))
        for chunk, layout, _, runs in rows:
            listed, tallies, width = [], [], len(layout.groups)
            for name, is_endless in zip(names, self._is_endless(), strict=True):
                codes, texts = encode(chunk.column(name))
                listed.append(pc.utf8_slice_codeunits(texts, 0, 0) if is_endless else texts)
                cells = np.multiply(codes, width, dtype=np.intp)
                cells += runs
                tallies.append(_tally(cells, len(texts) * width))
            sizes = np.array(list(map(len, listed)))
            cells, counts = map(np.concatenate, zip(*tallies, strict=True))
            firsts = (sizes.cumsum() - sizes).repeat([len(own) for own, _ in tallies])
            levels = self._number(pa.concat_arrays(listed), sizes)[firsts + cells // width]
            self._tallies.append(np.array([layout.groups[cells % width], levels, counts]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._tallies.close()

    def fit(self) -> list[CategoryBins]:
        texts, features = np.divmod(self._pairs.to_numpy(), self._width)
        per_window = np.zeros((len(self._rows.sizes), len(features)), np.int64)
        for layout, (_, levels, counts) in zip(self._rows.layouts, self._tallies, strict=True):
            np.add.at(per_window[layout.window], levels, counts)
        per_window[:, : self._width] = 0
        totals = per_window.sum(axis=0)
        present, distinct = np.bincount(features, totals), np.bincount(features, (per_window > 0).sum(axis=0))
        is_identifier = self._is_endless() | ((present >= _IDENTIFIER_ROWS) & (distinct > _IDENTIFIER_SHARE * present))
        names = self._texts.take(texts)
        kept = frequent_levels(totals * ~is_identifier[features], names, features)
        listed, bounds = names.take(kept).to_pylist(), features[kept].searchsorted(np.arange(self._width + 1)).tolist()
        own_levels = (tuple(listed[start:end]) for start, end in pairwise(bounds))
        return list(map(CategoryBins, own_levels, is_identifier.tolist()))

    def count(self, bins: Sequence[CategoryBins]) -> np.ndarray:
        """(windows, groups, bins), with the features' bins end to end."""
        sizes = np.array([feature.size for feature in bins])
        starts, is_named = sizes.cumsum() - sizes, np.ones(sizes.sum(), bool)
        is_named[starts + MISSING] = is_named[starts + RARE] = False
        texts = pa.array([level for feature in bins for level in feature.levels], self._texts.type)
        named = self._number(texts, sizes - 2)
        bin_of = starts[self._pairs.to_numpy() % self._width] + RARE
        bin_of[: self._width], bin_of[named] = starts + MISSING, np.flatnonzero(is_named)
        table = np.zeros((*self._rows.sizes.shape, len(is_named)), np.int64)
        for layout, (groups, levels, counts) in zip(self._rows.layouts, self._tallies, strict=True):
            np.add.at(table[layout.window].ravel(), groups * len(is_named) + bin_of[levels], counts)
        return table

    def _is_endless(self) -> np.ndarray:
        return np.bincount(self._pairs.to_numpy() % self._width) > _MOST_DISTINCT

    def _number(self, texts: pa.Array, sizes: np.ndarray) -> np.ndarray:
        """The levels that these texts stand for. `sizes` says how many of them belong to each feature in turn."""
        self._texts, positions = _extended(self._texts, texts)
        pairs = positions.astype(np.int64) * self._width + np.arange(self._width).repeat(sizes)
        self._pairs, levels = _extended(self._pairs, pa.array(pairs))
        return levels


def _extended(distinct: pa.Array, values: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """`distinct` followed by the values that it lacks, and the position of each value in that."""
    merged = pa.concat_arrays([distinct, values]).dictionary_encode(null_encoding="encode")
    return merged.dictionary, merged.indices.to_numpy()[len(distinct) :]


def _tally(cells: np.ndarray, possible: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells that occur, and how often. A table of all possible ones is quicker, unless it is mostly empty."""
    if possible > 8 * len(cells):
        return np.unique(cells, return_counts=True)
    counts = np.bincount(cells)
    (found,) = counts.nonzero()
    return found, counts[found]
