from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsops.errors import InputError, SettingsError
from fsops.sources.times import UTC_TIME, TimeParser, looks_like_time
from tests.support.files import utc


def parse(values, time_format=None, zone="UTC"):
    values = values if isinstance(values, pa.Array) else pa.array(values)
    times = TimeParser.settle("ts", ZoneInfo(zone), time_format, [values[:1], values[1:]]).to_utc(values)
    assert times.type == UTC_TIME
    return times.to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        *("2024-04-25", "2024/4/25", "2024.04.25", "20240425", "25/04/2024", "4/25/2024", "25.4.2024", "25-04-2024"),
        *("4/25/24", "25 Apr 2024", "25-APR-24", "25 Apr 24", "April 25, 2024", "Thu, 25 Apr 2024", " 2024-04-25 "),
    ],
)
def test_other_date_spellings_give_the_same_day(text):
    assert parse([text]) == [utc(2024, 4, 25)]


@pytest.mark.parametrize(
    ("clock", "expected"),
    [
        (" 7", (7,)),
        (" 18.05.09", (18, 5, 9)),
        (", 6:05 PM", (18, 5)),
        (" 12:05 am", (0, 5)),
        (" 12:05 p.m.", (12, 5)),
        ("T23:59:59.9999999", (23, 59, 59, 999999)),
        (" 10:00:01,25", (10, 0, 1, 250000)),
        (" 10:00:00 UTC", (10,)),
        (" 10:00:00+02", (8,)),
        (" 10:00 -0330", (13, 30)),
    ],
)
def test_any_clock_may_follow_the_date(clock, expected):
    assert parse([f"25/04/2024{clock}", "26/04/2024"]) == [utc(2024, 4, 25, *expected), utc(2024, 4, 26)]


@given(st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2037, 1, 1)), min_size=1), st.integers(-720, 840))
def test_text_with_an_offset_agrees_with_python(moments, minutes):
    moments = [moment.replace(tzinfo=timezone(timedelta(minutes=minutes))) for moment in moments]
    for form in ("%Y-%m-%dT%H:%M:%S.%f%z", "%d %b %Y %I:%M:%S.%f %p %z"):
        assert parse([moment.strftime(form) for moment in moments], zone="Asia/Seoul") == moments


def test_an_offset_wins_over_the_zone_value_by_value():
    assert parse(["2024-05-02T01:00+02:00", "2024-05-02 01:00", None, ""], zone="America/New_York") == [
        *(utc(2024, 5, 1, 23), utc(2024, 5, 2, 5), None, None)
    ]


def test_repeated_hour_is_the_first_and_skipped_hour_is_the_change():
    naive = [datetime(2024, 10, 27, 2, 30), datetime(2024, 3, 31, 2, 30)]
    assert parse(naive, zone="Europe/Berlin") == [utc(2024, 10, 27, 0, 30), utc(2024, 3, 31, 1)]


def test_dates_are_midnight_in_the_zone_and_aware_times_ignore_it():
    assert parse([date(2024, 1, 2)], zone="Asia/Seoul") == [utc(2024, 1, 1, 15)]
    aware = pa.array([datetime(2024, 1, 2, tzinfo=UTC)], pa.timestamp("ns", "America/Chicago"))
    assert parse(aware, zone="Asia/Seoul") == [utc(2024, 1, 2)]


def test_one_value_settles_day_first_for_the_whole_column():
    assert parse(["03/04/2024", "25/04/2024"]) == [utc(2024, 4, 3), utc(2024, 4, 25)]


def test_two_formats_that_fit_every_row_ask_for_one():
    with pytest.raises(InputError, match=r"'03/04/2024' is 03 April 2024 or 04 March 2024.*time_format to '%d/%m/%Y'"):
        parse(["01/01/2024", "03/04/2024"])
    assert parse(["03/04/2024 10:30"], "%m/%d/%Y") == [utc(2024, 3, 4, 10, 30)]


def test_short_year_first_is_a_rival_only_where_it_is_as_likely():
    assert parse(["25/04/24", "26/04/24"]) == [utc(2024, 4, 25), utc(2024, 4, 26)]
    with pytest.raises(InputError, match="%y/%m/%d"):
        parse(["24/04/25", "24/04/26"])


@pytest.mark.parametrize("stray", ["04/26/2024", "31/02/2024", "2024-04-26", "soon"])
def test_no_guessing_row_by_row(stray):
    with pytest.raises(InputError, match=f"holds '{stray}'"):
        parse(["25/04/2024", stray])
    with pytest.raises(InputError, match=f"holds '{stray}'"):
        parse(["25/04/2024", stray], "%d/%m/%Y")


@pytest.mark.parametrize("values", [[1_700_000_000], [1.7e9], ["1700000000"], [45292]])
def test_epoch_units_are_never_guessed(values):
    with pytest.raises(InputError, match=r"never guessed.*epoch_s"):
        parse(values)


@pytest.mark.parametrize(
    ("value", "time_format"),
    [
        (1_704_070_800, "epoch_s"),
        ("1704070800.0", "epoch_s"),
        (Decimal(1_704_070_800_000), "epoch_ms"),
        (1_704_070_800_000_000, "epoch_us"),
        (1_704_070_800_000_000_999, "epoch_ns"),
        (45292 + 1 / 24, "excel"),
        (2024010101, "%Y%m%d%H"),
        ("01h 2024-001 +0000", "%Hh %Y-%j %z"),
    ],
)
def test_a_given_format_reads_numbers_and_text(value, time_format):
    assert parse([value, None], time_format) == [utc(2024, 1, 1, 1), None]


def test_a_wrong_unit_format_or_type_is_named():
    with pytest.raises(InputError, match="1704070800000"):
        parse([1_704_070_800_000], "epoch_s")
    with pytest.raises(SettingsError, match="strptime"):
        parse(["2024-01-01"], "YYYY-MM-DD")
    with pytest.raises(InputError, match="of type bool"):
        parse([True])


@pytest.mark.parametrize(
    "text",
    [
        *(
            "Apr-2024",
            "April-2024",
            "APR 2024",
            "Apr. 2024",
            "Apr-24",
            "Apr/2024",
            "apr2024",
            "April, 2024",
            "2024-Apr",
        ),
        *(
            "2024 April",
            "04/2024",
            "4-2024",
            "04.2024",
            "202404",
            "2024M04",
            "2024Q2",
            "2024-Q2",
            "Q2 2024",
            "2024-W14",
        ),
        *("2024-04-01/2024-04-07", "1st April 2024", "Monday, April 1st, 2024", "2024-Apr-01", "20240401.0"),
    ],
)
def test_a_month_or_another_period_stands_for_its_start(text):
    assert looks_like_time(text)
    assert parse([text]) == [utc(2024, 4, 1)]


@pytest.mark.parametrize("text", ["1.2345", "2024.5", "Marketing 2024", "May", "123456", "2024", "1-5", "Q2", "10/20"])
def test_numbers_and_names_are_no_dates(text):
    assert not looks_like_time(text)


def test_placeholders_have_no_say_in_the_format():
    times = parse(["0000-00-00", "9999-12-31", "25 Sept 2024", "n/a"])
    assert times == [None, utc(9999, 12, 31), utc(2024, 9, 25), None]
