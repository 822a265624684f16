"""What break detection keeps of a window: a few numbers for each feature, and no rows."""

import io
import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fsops.breaks.correlations import CLOCK_TERMS, correlate, correlate_changes, correlate_with_clock
from fsops.breaks.level_means import LEVELS, describe_levels
from fsops.breaks.statistics import HUGE, STATISTICS, describe_categories, describe_numbers
from fsops.data.columns import Kind
from fsops.data.row_keys import hash_rows
from fsops.data.values import Column, as_numbers, encode
from fsops.profiles.profile import Comparison

# Rows are thinned to about this many cells, within these bounds.
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 1_000_000, 500, 10_000
_COLUMNS_TELLING_ROWS_APART = 50
_ENDING, _FEWEST_ENDING_ROWS = 1 / 6, 24
# NumPy reads an array's header with `ast`, which Python 3.11 cannot run in two threads at once.
_PARSING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Summary:
    """Numbers come before categories.

    A term is a number's rank, the indicator of one of a category's levels, or a category of many levels as a whole.
    """

    features: list[str]
    numbers: int
    rows: float
    sampled: int
    duplicates: float  # the share of distinct rows that are there more than once
    keyed: bool  # whether rows were told apart by their keys, and not by their values
    statistics: np.ndarray  # (features,) of dtype STATISTICS
    values: np.ndarray  # the commonest values of each feature, of dtype VALUES
    value_texts: list[str]
    terms: np.ndarray  # of dtype TERMS
    correlations: np.ndarray  # (blocks, width, width) of consecutive terms, as int8
    clock: np.ndarray = field(default_factory=lambda: np.zeros((0, len(CLOCK_TERMS)), np.int8))  # none without times
    changes: np.ndarray = field(default_factory=lambda: np.zeros((2, 0, 0, 0), np.int8))  # see `correlate_changes`
    levels: np.ndarray = field(default_factory=lambda: np.zeros(0, LEVELS))  # this and the next: see `describe_levels`
    level_means: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int8))
    ending: np.ndarray = field(default_factory=lambda: np.zeros(0, STATISTICS))  # of the numbers in the last rows
    doubled: float | None = None  # the share of distinct rows in the longest stretch of which each is repeated
    span: float = 0  # the seconds from the first row to the last
    moments: int | None = None  # the number of different times that the sampled rows have
    gap: Sequence[float] = ()  # the start and end of the longest time without rows, in seconds since 1970
    period: Sequence[float] = ()  # likewise, of the window
    idle: float = 0  # the seconds of that time, or of those before the first row and after the last together
    label: Sequence[float] = ()  # the mean and the standard deviation of a numeric label
    label_run: Mapping[str, Any] = field(default_factory=dict)  # the longest stretch of one label: see `with_label_run`
    onsets: Mapping[str, float] = field(default_factory=dict)  # when each feature's break began, where that shows

    def to_bytes(self) -> bytes:
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        rest = json.dumps({each.name: getattr(self, each.name) for each in fields(self) if each.name not in arrays})
        np.savez_compressed(packed := io.BytesIO(), allow_pickle=False, rest=np.bytes_(rest), **arrays)
        return packed.getvalue()

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        with _PARSING:
            arrays = dict(np.load(io.BytesIO(packed)))
        for name in arrays.keys() & {"statistics", "ending"}:
            stored = arrays[name]  # one of an earlier release may lack some
            arrays[name] = np.full(len(stored), np.nan, STATISTICS)
            arrays[name][list(stored.dtype.names)] = stored
        return cls(**json.loads(arrays.pop("rest").item()), **arrays)

    @cached_property
    def empty(self) -> list[str]:
        """The features that have no values."""
        return [self.features[at] for at in np.flatnonzero(self.statistics["missing"] == 1)]

    @cached_property
    def of_ending(self) -> Self:
        """With the statistics of the last rows in place of those of all."""
        statistics = np.full(len(self.features), np.nan, STATISTICS)
        statistics[: len(self.ending)] = self.ending
        return replace(self, statistics=statistics)

    def with_label(self, labels: np.ndarray, weights: np.ndarray) -> Self:
        labels, weights = labels[np.isfinite(labels)], weights[np.isfinite(labels)]
        if not len(labels):
            return self
        mean = np.average(labels, weights=weights)
        return replace(self, label=[float(mean), float(np.sqrt(np.average((labels - mean) ** 2, weights=weights)))])

    def with_label_run(self, labels: Column, weights: np.ndarray) -> Self:
        """Of the labelled rows in time order: the stretch's `share` of them, and its `label`.

        `expected` is the number of its sampled rows that would have another label, if it were like the other rows.
        """
        codes, names = encode(labels)
        if not len(codes):
            return self
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        sizes = np.add.reduceat(weights, starts)
        start, end = np.append(starts, len(codes))[sizes.argmax() :][:2]
        others = np.count_nonzero(codes != codes[start]) / max(len(codes) - (end - start), 1)
        run = {
            "share": sizes.max() / sizes.sum(),
            "label": names[codes[start]].as_py(),
            "expected": others * (end - start),
        }
        return replace(self, label_run=run)

    def within(self, start: datetime, end: datetime, times: Column) -> Self:
        """With the window's bounds. `times` are those of its rows, in order."""
        moments = np.concatenate([[start.timestamp()], as_seconds(times.to_numpy()), [end.timestamp()]])
        pauses = np.diff(moments)
        at, between = pauses.argmax(), pauses[1:-1][pauses[1:-1] > 0]
        # A row's time stands for the whole step to the next, such as a day.
        step = np.median(between) if len(between) and at else 0
        # A daily batch leaves the same time idle at whatever hour it comes.
        idle = float(max(pauses.max(), pauses[0] + pauses[-1]))
        gap = [float(min(moments[at] + step, moments[at + 1])), float(moments[at + 1])]
        return replace(self, gap=gap, idle=idle, period=moments[[0, -1]].tolist())

    def with_exact_counts(self, comparison: Comparison) -> Self:
        """With the row count, missing shares and extremes of all the current window's rows, not just the sample's."""
        bins, profile = comparison.bins, comparison.current
        positions = {name: at for at, name in enumerate(bins.features)}
        counted = np.array([name in positions for name in self.features], bool)
        at = np.array([positions[name] for name in self.features if name in positions], np.intp)
        statistics = self.statistics.copy()
        statistics["missing"][counted] = profile.marginal[bins.starts[at]] / max(profile.total_rows, 1)
        moments = profile.overall.at(at)
        for name, extreme, outer in (("least", moments.low, np.fmin), ("greatest", moments.high, np.fmax)):
            statistics[name][counted] = outer(statistics[name][counted], np.where(moments.n > 0, extreme, np.nan))
        with np.errstate(all="ignore"):
            statistics["mean"][counted], statistics["deviation"][counted] = (
                moments.mean,
                np.sqrt(moments.m2 / moments.n),
            )
        return replace(self, rows=float(profile.total_rows), statistics=statistics)


def summarise(
    table: pa.Table,
    kinds: Mapping[str, Kind],
    *,
    weights: np.ndarray | None = None,
    time: str | None = None,
    keys: Sequence[str] = (),
) -> Summary:
    """Of a window's rows, or of a sample of them with its weights. If `time` names a column, they are in its order."""
    weights = np.ones(table.num_rows) if weights is None else weights
    numbers, categories = ([name for name in sorted(kinds) if kinds[name] == kind] for kind in ("number", "category"))
    kept = _thin(weights, int(np.clip(_CELLS // len(kinds), _FEWEST_ROWS, _MOST_ROWS)))
    rows = table if len(kept) == table.num_rows else table.select(list(kinds)).take(kept)
    matrix = np.array([as_numbers(rows[name])[0] for name in numbers]).reshape(len(numbers), len(kept))
    parts = [
        describe_numbers(numbers, matrix),
        describe_categories(categories, len(numbers), [rows[name] for name in categories], len(kept)),
    ]
    statistics = np.concatenate([part.statistics for part in parts], dtype=STATISTICS)
    if time is None:
        statistics["stretches"] = np.where(statistics["distinct"] > 1, statistics["present"], 1)
    # Without keys, a row is told by its time and by some of its values.
    telling = {name: kinds[name] for name in (numbers + categories)[:: len(kinds) // _COLUMNS_TELLING_ROWS_APART + 1]}
    times = table[time].to_numpy() if time else np.zeros(len(table), int)
    identities = hash_rows(table, dict.fromkeys(keys, "category") or telling, times.astype(np.int64) * (not keys))
    term_rows = np.concatenate([part.term_rows for part in parts])
    groupings = {len(numbers) + at: codes for at, codes in parts[1].groupings.items()}
    summary = Summary(
        features=numbers + categories,
        numbers=len(numbers),
        rows=float(weights.sum()),
        sampled=len(kept),
        duplicates=_duplicate_share(identities, weights),
        doubled=_doubled_share(identities) if weights.max(initial=1) == 1 else None,  # a sample splits the pairs
        keyed=bool(keys),
        statistics=statistics,
        values=np.concatenate([part.values for part in parts]),
        value_texts=[text for part in parts for text in part.value_texts],
        terms=np.concatenate([part.terms for part in parts]),
        correlations=correlate(term_rows, groupings, in_time_order=time is not None),
    )
    if time is None or not pa.types.is_timestamp(table[time].type):
        return summary
    seconds = as_seconds(times[kept])
    changes = np.diff(np.vstack([matrix.clip(-HUGE, HUGE), parts[1].term_rows]))
    for term, codes in groupings.items():
        changes[term] = np.diff(codes) != 0
    levels, means = describe_levels(term_rows, groupings, parts[1].level_keys, summary.correlations.shape[1])
    return replace(
        summary,
        clock=correlate_with_clock(term_rows, seconds),
        changes=correlate_changes(changes),
        levels=levels,
        level_means=means,
        ending=_describe_ending(numbers, matrix, seconds),
        moments=len(np.unique(times[kept])),
        span=float(np.ptp(seconds)) if len(kept) else 0,
    )


def _describe_ending(names: list[str], matrix: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Rows of one time have no order, so they are all in the ending or none is."""
    rows = max(round(_ENDING * len(seconds)), _FEWEST_ENDING_ROWS)
    first = np.searchsorted(seconds, seconds[-rows]) if rows < len(seconds) else 0
    is_short = 2 * first >= len(seconds) > 0
    return describe_numbers(names, matrix[:, first:]).statistics if is_short else np.zeros(0, STATISTICS)


def as_seconds(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[s]").astype(float)


def _thin(weights: np.ndarray, most: int) -> np.ndarray:
    """Positions of at most `most` rows that all stand for equally many (systematic resampling)."""
    step = max(weights.max(initial=1), weights.sum() / most)
    return np.flatnonzero(np.diff(np.floor(weights.cumsum() / step + 0.5), prepend=0))


def _duplicate_share(identities: np.ndarray, weights: np.ndarray) -> float:
    """Copies are drawn independently, so a pair in the sample stands for the product of its rows' weights."""
    _, first, sizes = np.unique(identities, return_index=True, return_counts=True)
    repeated = weights[first][sizes > 1]
    distinct = weights[first].sum() - (repeated**2 - repeated).sum()
    return float(min((repeated**2).sum() / max(distinct, 1), 1))


def _doubled_share(identities: np.ndarray) -> float:
    _, first, sizes = np.unique(identities, return_index=True, return_counts=True)
    (single,) = np.nonzero(sizes[np.argsort(first)] == 1)
    return float((np.diff(single, prepend=-1, append=len(sizes)).max() - 1) / max(len(sizes), 1))
