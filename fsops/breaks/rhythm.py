"""Tells a break that the calendar brings, such as each weekend's, from a fault."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from fsops.breaks.signs import Break
from fsops.windows import Calendar, Length, Window

_ALIKE = np.log(1.5)
_WEEK = Length.parse("1w")
_YEARS = [Length.parse("52w"), Length.parse("1y")]
_PERIODS = [Length.parse("1d"), _WEEK, Length.parse("1mo"), *_YEARS]
_SATURDAY = 5


def same_points_of_calendar(window: Window, calendar: Calendar, known: Collection[Window]) -> Iterator[list[Window]]:
    """For each period, the known windows one and two of it earlier. For a weekend or a season, one is enough."""
    is_weekend = window.start.astimezone(calendar.zone).weekday() >= _SATURDAY
    for period in _PERIODS:
        starts = [calendar.shift(window.start, period, -times) for times in (1, 2)]
        like = [own for start in starts if (own := calendar.containing(start)).start == start and own in known]
        if len(like) >= (1 if period in _YEARS or (period == _WEEK and is_weekend) else 2):
            yield like


def recurs(found: Break, earlier: Sequence[Sequence[Break]]) -> bool:
    """Whether each of the earlier windows shows a like break, when held against the same good windows."""
    if found.is_new_unit:
        return False
    return bool(earlier) and all(any(_is_like(found, other) for other in breaks) for breaks in earlier)


def _is_like(found: Break, other: Break) -> bool:
    if (found.feature, found.sign) != (other.feature, other.sign):
        return False
    if found.sign in ("level", "decimals"):
        sizes = found.after - found.before, other.after - other.before
    else:
        sizes = (found.after, other.after) if found.sign in ("scale", "spacing", "rows") else (found.share, other.share)
    return bool(sizes[0] * sizes[1] > 0 and abs(np.log(sizes[0] / sizes[1])) <= _ALIKE)
