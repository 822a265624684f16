from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsops import SettingsError
from fsops.settings.windows import WindowSettings
from fsops.windows import Window, to_utc

ZONES = ["UTC", "Europe/Berlin", "America/Sao_Paulo", "Asia/Kolkata", "Australia/Lord_Howe", "Pacific/Apia"]


def at(text):
    return to_utc(text, ZoneInfo("UTC"))


def span(start, end):
    return Window(at(start), at(end))


@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC)),
    st.sampled_from(["15min", "1h", "90min", "2h", "6h", "1d", "7d", "1mo", "3mo", "1y"]),
    st.sampled_from(ZONES),
    st.sampled_from(["0", "2h", "3d", "1mo"]),
)
def test_windows_tile_time_and_each_is_current_when_due(moment, every, zone, delay):
    settings = WindowSettings(every=every, timezone=zone, data_delay=delay)
    window = settings.calendar.containing(moment)
    assert window.start <= moment < window.end
    assert all(a.start < a.end == b.start for a, b in pairwise(settings.calendar.ending_with(window, 30)))
    assert settings.current(settings.due(window)) >= window


@pytest.mark.parametrize(
    ("settings", "as_of", "expected"),
    [
        ({"every": "1d"}, "2024-01-02", ("2024-01-01", "2024-01-02")),
        ({"every": "1d"}, "2024-01-02T09:30", ("2024-01-01", "2024-01-02")),
        ({"every": "1d"}, "2024-05-02T01:00+02:00", ("2024-04-30", "2024-05-01")),
        ({"every": "1mo"}, "2024-03-31", ("2024-02-01", "2024-03-01")),
        ({"every": "3mo"}, "2024-05-20", ("2024-01-01", "2024-04-01")),
        ({"every": "7d"}, "2024-01-10", ("2024-01-01", "2024-01-08")),
        ({"every": "7d", "origin": "2023-12-31"}, "2024-01-10", ("2023-12-31", "2024-01-07")),
        ({"every": "1d", "data_delay": "3h"}, "2024-01-03T02:59", ("2024-01-01", "2024-01-02")),
        ({"every": "1d", "timezone": "Europe/Berlin"}, "2024-04-01", ("2024-03-30T23:00", "2024-03-31T22:00")),
        ({"every": "1d", "timezone": "Europe/Berlin"}, "2024-10-28", ("2024-10-26T22:00", "2024-10-27T23:00")),
        ({"every": "1h", "timezone": "Asia/Kolkata"}, "2024-01-01T12:00", ("2024-01-01T10:30", "2024-01-01T11:30")),
    ],
)
def test_the_current_window_is_the_last_complete_one(settings, as_of, expected):
    assert WindowSettings(**settings).current(at(as_of)) == span(*expected)


def test_the_hour_that_autumn_repeats_is_two_windows():
    calendar = WindowSettings(every="1h", timezone="Europe/Berlin").calendar
    hours = calendar.between(at("2024-10-26T22:00"), at("2024-10-27T23:00"))
    assert [window.end - window.start for window in set(hours)] == [timedelta(hours=1)] * 25


@pytest.mark.parametrize(
    ("every", "reference", "expected"),
    [
        ("1d", "previous", [("2024-03-14", "2024-03-15")]),
        ("1d", {"lag": "7d"}, [("2024-03-08", "2024-03-09")]),
        ("1mo", {"lag": "1y"}, [("2023-03-01", "2023-04-01")]),
        ("7d", {"lag": "1y"}, [("2023-03-13", "2023-03-20")]),
        ("1d", {"last": 2}, [("2024-03-13", "2024-03-14"), ("2024-03-14", "2024-03-15")]),
        ("1d", {"start": "2024-01-01", "end": "2024-02-01"}, [("2024-01-01", "2024-02-01")]),
        ("1d", {"start": "2024-03-01", "end": "2024-04-01"}, []),
    ],
)
def test_references_end_before_their_window(every, reference, expected):
    settings = WindowSettings(every=every, reference=reference)
    assert settings.references(settings.calendar.containing(at("2024-03-15"))) == [span(*each) for each in expected]


def test_a_window_matures_after_the_label_delay():
    settings = WindowSettings(every="1d", label_delay="30d")
    assert settings.mature(at("2024-02-01")) == span("2024-01-01", "2024-01-02")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"every": "1m"}, "15min"),
        ({"every": "0d"}, "cannot be 0"),
        ({"every": "1d", "timezone": "Europe/Berlim"}, "Did you mean 'Europe/Berlin'"),
        ({"every": "7d", "reference": {"lag": "1d"}}, "shorter than a window"),
        ({"every": "1d", "reference": {"start": "2024-01-01"}}, "both `start` and `end`"),
        ({"every": "1d", "reference": "yesterday"}, "Write `previous`"),
        ({"every": "1d", "origin": "03/04/2024"}, "not a date"),
    ],
)
def test_wrong_settings_say_how_to_mend_them(settings, words):
    with pytest.raises(SettingsError, match=words):
        WindowSettings(**settings)
