"""What a time column holds: its first and last time, and the rows that have none or only a placeholder."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.sources.base import SkippedRows, merge_skipped
from fsops.windows import Window

# A time outside these years is always a placeholder, such as 0001-01-01 or 9999-12-31.
POSSIBLE_TIMES = Window(datetime(1000, 1, 1, tzinfo=UTC), datetime(2900, 1, 1, tzinfo=UTC))
# A time within these is never one.
USUAL_TIMES = Window(datetime(1970, 1, 3, tzinfo=UTC), datetime(2038, 1, 17, tzinfo=UTC))
# The zero or the limit of some system's dates. They are placeholders only in a source with no other rows near them.
_DEFAULT_DATES = np.array(
    [
        *("1000-01-01", "1601-01-01", "1677-09-21", "1753-01-01", "1800-01-01", "1899-12-30", "1900-01-01"),
        *("1901-01-01", "1904-01-01", "1960-01-01", "1970-01-01", "2038-01-19", "2079-06-06", "2099-01-01"),
        *("2100-01-01", "2106-02-07", "2200-01-01", "2262-04-12", "2286-11-21"),
    ],
    "datetime64[us]",
).astype(np.int64)
_DAY = 86_400 * 10**6
_ANY_ZONE = 1.6 * _DAY  # the day before, on any zone's clock
_NEAR = 366 * _DAY
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class TimeSummary:
    """Times are in microseconds since 1970, because a placeholder may lie beyond Python's dates."""

    ends: tuple[int, ...] = ()
    """The first and the last time, apart from `suspects`. Empty if there is none."""
    suspects: list[tuple[int, int, SkippedRows]] = field(default_factory=list)
    """For each default date that rows lie on, their first and last time, and what to say if it is a placeholder."""
    timeless: list[SkippedRows] = field(default_factory=list)

    @classmethod
    def of(cls, times: pa.Array, stored: pa.Array, counts: np.ndarray | None = None) -> Self:
        """`times` were read from the values `stored`, each of which stands for `counts` rows, or for one."""
        ticks = times.cast(pa.int64())
        ends = _ends(ticks)
        if not times.null_count and all(_is_within(end, USUAL_TIMES) for end in ends):
            return cls(ends)

        def skipped(mask: np.ndarray) -> list[SkippedRows]:
            return count_timeless(stored.filter(mask), None if counts is None else counts[mask])

        values = ticks.fill_null(_ticks(POSSIBLE_TIMES.end)).to_numpy()
        real = (values >= _ticks(POSSIBLE_TIMES.start)) & (values < _ticks(POSSIBLE_TIMES.end))
        timeless, suspects = skipped(~real), []
        for default in _DEFAULT_DATES:
            if (on_it := real & (values > default - _ANY_ZONE) & (values < default + _ANY_ZONE)).any():
                suspects.append((int(values[on_it].min()), int(values[on_it].max()), skipped(on_it)[0]))
                real &= ~on_it
        return cls(_ends(ticks.filter(real)), suspects, timeless)

    @classmethod
    def merge(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        ends = [end for part in parts for end in part.ends]
        suspects = [suspect for part in parts for suspect in part.suspects]
        timeless = merge_skipped(rows for part in parts for rows in part.timeless)
        return cls((min(ends), max(ends)) if ends else (), suspects, timeless)

    def time_range(self) -> tuple[datetime, datetime] | None:
        ends = [*self.ends, *(end for *both, _ in self.suspects for end in both if self._is_real(end))]
        return (_moment(min(ends)), _moment(max(ends))) if ends else None

    def skipped_rows(self) -> list[SkippedRows]:
        return merge_skipped([*self.timeless, *(rows for first, _, rows in self.suspects if not self._is_real(first))])

    def overlaps(self, window: Window) -> bool:
        spans = [suspect[:2] for suspect in self.suspects] + ([self.ends] if self.ends else [])
        return any(first < _ticks(window.end) and _ticks(window.start) <= last for first, last in spans)

    def is_within(self, window: Window) -> bool:
        """Whether every row is in the window."""
        return not (self.suspects or self.timeless) and all(_is_within(end, window) for end in self.ends)

    def _is_real(self, suspect: int) -> bool:
        return not self.ends or self.ends[0] - _NEAR <= suspect <= self.ends[1] + _NEAR


def count_timeless(stored: pa.Array, counts: np.ndarray | None = None) -> list[SkippedRows]:
    """Rows that belong to no window, from what they hold in place of a time."""
    texts = pc.utf8_trim_whitespace(stored.cast(pa.string()).fill_null(""))
    counts = np.ones(len(texts), int) if counts is None else counts
    empty = pc.equal(texts, "").to_numpy(zero_copy_only=False)
    found = [SkippedRows("no_time", int(counts[empty].sum()))] if empty.any() else []
    if not empty.all():
        found.append(SkippedRows("placeholder_time", int(counts[~empty].sum()), texts[empty.argmin()].as_py()))
    return found


def _ends(ticks: pa.Array) -> tuple[int, ...]:
    return tuple(end for end in pc.min_max(ticks).as_py().values() if end is not None)


def _is_within(ticks: int, window: Window) -> bool:
    return _ticks(window.start) <= ticks < _ticks(window.end)


def _ticks(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta.resolution


def _moment(ticks: int) -> datetime:
    return _EPOCH + ticks * timedelta.resolution
