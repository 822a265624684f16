"""Short windows through the nights on which the clocks change."""

import numpy as np
import pandas as pd
import pytest

import fsops
from tests.support.tables import daily_monitor

NIGHTS = [
    ("Europe/Berlin", "2024-10-27 01:00Z"),
    ("America/New_York", "2024-11-03 06:00Z"),
    ("Europe/Berlin", "2024-03-31 01:00Z"),
]


def night(change):
    times = pd.date_range(pd.Timestamp(change) - pd.Timedelta(hours=8), periods=16 * 600, freq="6s")
    random = np.random.default_rng(0)
    return pd.DataFrame({"ts": times, "y": random.integers(0, 2, len(times)), "x": random.normal(size=len(times))})


def run_times(change, every):
    return pd.date_range(
        pd.Timestamp(change) - pd.Timedelta(hours=2), pd.Timestamp(change) + pd.Timedelta(hours=3), freq=every
    )


@pytest.mark.parametrize(("zone", "change"), NIGHTS)
@pytest.mark.parametrize("every", ["30min", "1h"])
def test_times_with_offsets_give_each_window_its_own_run(tmp_path, zone, change, every):
    monitor = daily_monitor(tmp_path, night(change), windows={"every": every, "timezone": zone, "lookback": 2})
    for as_of in run_times(change, every):
        result = fsops.run(monitor, as_of.isoformat(), select=False)
        assert (result.window.end, result.alerts) == (as_of, [])


@pytest.mark.parametrize(("zone", "change"), NIGHTS)
@pytest.mark.parametrize("every", ["30min", "1h", "2h"])
def test_times_without_offsets_fail_no_run_raise_no_alert_and_lose_no_row(tmp_path, zone, change, every):
    rows = night(change)
    wall = rows.assign(ts=rows.ts.dt.tz_convert(zone).dt.tz_localize(None))
    monitor = daily_monitor(tmp_path, wall, windows={"every": every, "timezone": zone, "lookback": 2})
    for as_of in run_times(change, "30min" if every == "30min" else "1h"):
        assert fsops.run(monitor, as_of.isoformat(), select=False).alerts == []
    stored = fsops.History(monitor.history.url).windows("shop")
    assert stored.row_count.sum() == rows.ts.between(stored.window_start.min(), stored.window_end.max(), "left").sum()
