from datetime import UTC, datetime, timedelta

import pytest

from fsops.pipeline.schedule import cron
from fsops.settings.windows import WindowSettings
from tests.support.programs import need_module


@pytest.mark.parametrize(
    ("settings", "expression"),
    [
        ({"every": "15min"}, "0,15,30,45 * * * *"),
        ({"every": "6h", "data_delay": "30min"}, "30 0,6,12,18 * * *"),
        ({"every": "1d", "timezone": "Europe/Berlin"}, "0 0 * * *"),
        ({"every": "1d", "timezone": "Europe/Berlin", "data_delay": "5h"}, "0 6 * * *"),
        ({"every": "1d", "timezone": "Australia/Sydney", "data_delay": "5h"}, "0 6 * * *"),
        ({"every": "7d", "origin": "2024-01-07"}, "0 0 * * 0"),
        ({"every": "10d"}, "0 0 * * *"),
        ({"every": "1mo", "data_delay": "2d"}, "0 0 3 * *"),
        ({"every": "1mo", "data_delay": "30d"}, "0 0 * * *"),
        ({"every": "1mo", "data_delay": "40d"}, "0 0 * * *"),
        ({"every": "3mo"}, "0 0 1 1,4,7,10 *"),
    ],
)
def test_the_schedule_misses_no_window_and_runs_none_late(settings, expression):
    need_module("croniter")
    from croniter import croniter

    windows = WindowSettings(**settings)
    assert cron(windows) == expression
    year = windows.calendar.between(
        datetime(2023, 1, 1, tzinfo=UTC),
        datetime(2023, 1, 1, tzinfo=UTC) + min(timedelta(365), 400 * windows.calendar.every.typical),
    )
    for window in year:
        due = windows.due(window)
        fires = croniter(expression, (due - timedelta(seconds=1)).astimezone(windows.zone)).get_next(datetime)
        assert windows.current(fires) == window
        assert fires - due <= timedelta(hours=2)
