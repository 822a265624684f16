"""Time arithmetic: half-open windows that follow the calendar of one zone."""

import calendar
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Self
from zoneinfo import ZoneInfo

from fsops.errors import SettingsError

Moment = datetime | date | str

_SPANS = {"min": timedelta(minutes=1), "h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
_MONTHS = {"mo": 1, "y": 12}
_MEAN_MONTH = timedelta(days=365.2425 / 12)
# A Monday and a 1 January, so that weeks, quarters and years all start where people expect.
_ORIGIN = date(2001, 1, 1)


@dataclass(frozen=True)
class Length:
    """A length on the calendar: whole months, or a span of wall-clock time."""

    months: int = 0
    span: timedelta = timedelta()

    @classmethod
    def parse(cls, text: str) -> Self:
        if text == "0":
            return cls()
        match = re.fullmatch(r"(\d{1,5}) ?(min|h|d|w|mo|y)", text.strip().lower())
        if not match:
            raise SettingsError(f"{text!r} is not a length of time. Write one such as 15min, 6h, 1d, 7d, 1mo or 1y.")
        count, unit = int(match[1]), match[2]
        return cls(months=count * _MONTHS[unit]) if unit in _MONTHS else cls(span=count * _SPANS[unit])

    @property
    def typical(self) -> timedelta:
        return self.span + self.months * _MEAN_MONTH

    def shift(self, moment: datetime, times: int = 1) -> datetime:
        """Move on the wall clock of the moment's own zone. A day past the end of a month becomes its last."""
        if not (times and self.typical):  # arithmetic would forget which of autumn's two equal hours this is
            return moment
        year, month = divmod(moment.year * 12 + moment.month - 1 + times * self.months, 12)
        day = min(moment.day, calendar.monthrange(year, month + 1)[1])
        return moment.replace(year=year, month=month + 1, day=day) + times * self.span


@dataclass(frozen=True, order=True)
class Window:
    """The rows with start <= time < end. Both are in UTC, where no hour comes twice."""

    start: datetime
    end: datetime

    def overlaps(self, other: Self) -> bool:
        return self.start < other.end and other.start < self.end

    def describe(self, zone: ZoneInfo) -> str:
        """For people: '2013-06-01 to 2013-07-01', with times only where they are not midnight."""
        bounds = [moment.astimezone(zone) for moment in (self.start, self.end)]
        whole_days = all(moment.time() == time() for moment in bounds)
        return " to ".join(f"{moment:%Y-%m-%d}" if whole_days else f"{moment:%Y-%m-%d %H:%M %Z}" for moment in bounds)


def to_utc(moment: Moment, zone: ZoneInfo) -> datetime:
    """A date or time as an instant. One without an offset is read in `zone`."""
    try:
        parsed = datetime.fromisoformat(moment if isinstance(moment, str) else moment.isoformat())
    except (ValueError, AttributeError):
        raise SettingsError(
            f"{moment!r} is not a date or time. Write one such as 2013-07-01 or 2013-07-01T06:00+02:00."
        ) from None
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=zone)).astimezone(UTC)


def is_near_clock_change(window: Window, zone: ZoneInfo) -> bool:
    """Whether this is a window of a few hours with a change of the clocks in it, or within an hour of it."""
    margin = timedelta(hours=1)
    before, after = (moment.astimezone(zone).utcoffset() for moment in (window.start - margin, window.end + margin))
    return before != after and window.end - window.start <= 6 * margin


@dataclass(frozen=True)
class Calendar:
    """An endless row of adjacent windows."""

    every: Length
    zone: ZoneInfo
    origin: Moment | None = None

    def containing(self, moment: datetime) -> Window:
        index = (moment - self._boundary(0)) // self.every.typical
        while self._boundary(index) > moment:
            index -= 1
        while self._boundary(index + 1) <= moment:
            index += 1
        return Window(self._boundary(index), self._boundary(index + 1))

    def before(self, window: Window) -> Window:
        return self.containing(window.start - timedelta.resolution)

    def last_complete(self, moment: datetime) -> Window:
        return self.before(self.containing(moment))

    def ending_with(self, window: Window, count: int) -> list[Window]:
        """`count` adjacent windows, oldest first."""
        windows = [window]
        while len(windows) < count:
            windows.append(self.before(windows[-1]))
        return windows[::-1]

    def between(self, start: datetime, end: datetime) -> list[Window]:
        """The windows that overlap [start, end), oldest first."""
        windows = []
        while start < end:
            windows.append(self.containing(start))
            start = windows[-1].end
        return windows

    def name(self, window: Window) -> str:
        """By its start: '2013-06' for a month, '2013-06-03' for days, and with the time for anything shorter."""
        start, end = (moment.astimezone(self.zone) for moment in (window.start, window.end))
        if not start.time() == end.time() == time():
            return f"{start:%Y-%m-%d %H:%M %Z}"
        return f"{start:%Y-%m}" if self.every.months and start.day == 1 else f"{start:%Y-%m-%d}"

    def shift(self, moment: datetime, length: Length, times: int = 1) -> datetime:
        """Days and months move on the zone's wall clock; hours and minutes are elapsed time."""
        whole_days = not length.span % timedelta(days=1)
        return length.shift(moment.astimezone(self.zone if whole_days else UTC), times).astimezone(UTC)

    def _boundary(self, index: int) -> datetime:
        return _boundary(self.every, self.zone, self.origin, index)


@lru_cache(maxsize=4096)  # a run asks for the same few thousands of times
def _boundary(every: Length, zone: ZoneInfo, origin: Moment | None, index: int) -> datetime:
    # On the wall clock, the hour that autumn repeats would have no windows of its own.
    clock = UTC if every.typical <= timedelta(hours=1) else zone
    return every.shift(to_utc(origin or _ORIGIN, zone).astimezone(clock), index).astimezone(UTC)
