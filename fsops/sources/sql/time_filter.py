"""Windows as SQL conditions: the bare time column against constants, so that indexes and partitions apply."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import sqlalchemy as sa

from fsops.data.columns import is_text
from fsops.sources.date_formats import EPOCH_MICROSECONDS, SPREADSHEET
from fsops.sources.sql.dialects.standard import Dialect, Expression, is_month_and_day
from fsops.sources.time_summary import USUAL_TIMES
from fsops.sources.times import ISO, TimeParser
from fsops.windows import Window

_TICK = timedelta.resolution
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Half a second late, as day numbers are rounded to the second.
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, microsecond=500_000)  # noqa: DTZ001 (a wall-clock time)
# No offset puts a time further than this from the same instant on another zone's clock.
_ANY_OFFSET = timedelta(hours=27)
_WELL_INSIDE = Window(USUAL_TIMES.start + 2 * _ANY_OFFSET, USUAL_TIMES.end - 2 * _ANY_OFFSET)
_COMPACT = "%Y%m%d"
_SORTABLE = {ISO: r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d([^Mm]|GMT)*)?", _COMPACT: r"\d{8}(\.0)?"}


def sortable_format(values: list[object]) -> str | None:
    """The format of these values, if it is one that sorts by date."""
    fits = (form for form, pattern in _SORTABLE.items() if all(re.fullmatch(pattern, str(one)) for one in values))
    return next(fits, None) if values else None


@dataclass(frozen=True)
class TimeFilter:
    column: Expression
    dtype: pa.DataType
    parser: TimeParser
    dialect: Dialect
    sorts_as: str | None = None
    """For text and numbers, the format by which they sort in date order."""

    def exact(self, window: Window) -> Expression | None:
        """Holds for the window's rows and no others. None where only fsops can read the times."""
        wall = self._wall_bounds(window)
        if pa.types.is_null(self.dtype):
            return sa.literal_column("1") == 0
        if pa.types.is_timestamp(self.dtype):
            return self._between(*map(self.dialect.timestamp, (window.start, window.end) if self.dtype.tz else wall))
        if pa.types.is_date(self.dtype):
            return self._between(*(sa.literal_column(f"DATE '{_first_day(bound)}'") for bound in wall))
        if self.parser.format in EPOCH_MICROSECONDS and not is_text(self.dtype):
            return self._between(self._epoch(window.start), self._epoch(window.end))
        if self.parser.format == SPREADSHEET and not is_text(self.dtype):
            return self._between(*((bound - _SPREADSHEET_EPOCH) / timedelta(days=1) for bound in wall))
        if self.sorts_as == _COMPACT:
            days = [f"{_first_day(bound):{_COMPACT}}" for bound in wall]
            return self._between(*(days if is_text(self.dtype) else map(int, days)))
        if self.sorts_as == ISO:
            test = self.dialect.iso_text_between(self.column, wall, (window.start, window.end))
            return None if test is None else self._nearby_days(window) & test
        return None

    def covering(self, window: Window) -> Expression:
        """Holds for the window's rows, and for as few others as the database can manage."""
        if (exact := self.exact(window)) is not None:
            return exact
        return self._nearby_days(window) if self.sorts_as == ISO else self.column.is_not(None)

    def unusual(self) -> Expression | None:
        """Holds for each value that may be no time, or that `covering` may miss. None if that is any value."""
        usual: Expression | None
        if self.sorts_as == ISO:
            usual = self._nearby_days(_WELL_INSIDE) & self.dialect.is_iso_text(self.column)
        elif (usual := self.exact(_WELL_INSIDE)) is None:
            return None
        if self.sorts_as == _COMPACT:
            usual &= is_month_and_day(self.dialect.as_text(self.column), 5, 7)
        return self.column.is_(None) | sa.not_(usual.self_group())

    def _nearby_days(self, window: Window) -> Expression:
        start, end = self._wall_bounds(window)
        return self._between(str((start - _ANY_OFFSET).date()), str(_first_day(end + _ANY_OFFSET)))

    def _between(self, start: object, end: object) -> Expression:
        return (self.column >= start) & (self.column < end)

    def _wall_bounds(self, window: Window) -> tuple[datetime, datetime]:
        return _first_wall_time(window.start, self.parser.zone), _first_wall_time(window.end, self.parser.zone)

    def _epoch(self, moment: datetime) -> int:
        microseconds, unit = (moment - _EPOCH) // _TICK, EPOCH_MICROSECONDS[self.parser.format or ""]
        return microseconds * round(1 / unit) if unit < 1 else -(-microseconds // int(unit))


def _first_wall_time(moment: datetime, zone: ZoneInfo) -> datetime:
    """The earliest time without an offset that is read as `moment` or later."""
    # A repeated hour's times are all read as its first pass, so none falls in its second.
    while moment.astimezone(zone).fold:
        moment = moment.replace(second=0, microsecond=0) + timedelta(minutes=1)
    # Coming from just before keeps a skipped hour's times, which are read as the instant of the change.
    return (moment - _TICK).astimezone(zone).replace(tzinfo=None) + _TICK


def _first_day(wall: datetime) -> date:
    """The first day whose midnight is not before `wall`."""
    return (wall - _TICK).date() + timedelta(days=1)
