"""When a scheduler should run a monitor."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from fsops.settings.windows import WindowSettings
from fsops.windows import Length

_HOUR, _DAY, _WEEK = timedelta(hours=1), timedelta(days=1), timedelta(weeks=1)
_MINUTES_A_DAY = 24 * 60
# Any will do whose window comes due far from a change of the clocks.
_SOME_TIME = datetime(2025, 1, 1, tzinfo=UTC)


def cron(windows: WindowSettings) -> str:
    """A cron expression, in the windows' zone, that fires as each window comes due.

    Where cron cannot say the length, such as 10d, it fires more often, and the extra runs repeat a window.
    """
    every, delay = Length.parse(windows.every), Length.parse(windows.data_delay)
    due = windows.due(windows.calendar.containing(_SOME_TIME)).astimezone(windows.zone)
    summer = due + 182 * _DAY
    if delay.span % _DAY and every.typical > _HOUR and summer.utcoffset() != due.utcoffset():
        due += _HOUR  # such a delay is elapsed time, and so ends an hour later on the day that the clocks go forward
    if every.months and due.day <= 28 and delay.span < 28 * _DAY:  # or else the day differs from month to month
        return f"{due.minute} {due.hour} {due.day} {_field(_cycle(due.month - 1, every.months, 12), 12, 1)} *"
    if every.span and not every.span % _WEEK:
        return f"{due.minute} {due.hour} * * {due.isoweekday() % 7}"
    times = _cycle(60 * due.hour + due.minute, every.span // timedelta(minutes=1), _MINUTES_A_DAY)
    return f"{_field((at % 60 for at in times), 60)} {_field((at // 60 for at in times), 24)} * * *"


def _cycle(start: int, step: int, period: int) -> range:
    """Every place on a circle that steps from `start` ever reach."""
    stride = math.gcd(step, period)
    return range(start % stride, period, stride)


def _field(values: Iterable[int], count: int, first: int = 0) -> str:
    distinct = sorted(set(values))
    return "*" if len(distinct) == count else ",".join(str(first + value) for value in distinct)
