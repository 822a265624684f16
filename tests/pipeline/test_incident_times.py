"""Faults that begin within a window, and what an incident says of when."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import fsops
from fsops.alerts.sentences import beginning
from tests.support.days import START, one_day

ROWS_A_DAY = 150


def days(count):
    """Row counts differ from week to week, so that they alone show no missing days."""
    frames = [one_day(day, ROWS_A_DAY + 40 * (day // 7 % 2)) for day in range(count)]
    rows = pd.concat(frames, ignore_index=True)
    return rows.assign(ts=rows["ts"] + pd.to_timedelta(np.random.default_rng(0).random(len(rows)), "D"))


def since(rows, day):
    return rows["ts"] >= START + timedelta(days=day)


@pytest.fixture
def weekly(tmp_path, sqlite_url):
    def run(rows, weeks, **settings):
        """The open incidents after each of those weeks, counted from 1."""
        rows.to_parquet(tmp_path / "rows.parquet")
        monitor = fsops.Monitor(
            name="shop",
            source={"path": str(tmp_path / "rows.parquet"), "time": "ts", "label": "y"},
            windows={"every": "1w"},
            history={"url": sqlite_url},
            **settings,
        )
        return [fsops.run(monitor, START + timedelta(weeks=week), select=False).incidents for week in weeks]

    return run


@pytest.mark.parametrize(
    "spoil", [lambda x: x + 50, lambda x: -999.0, lambda x: np.nan], ids=["unit", "fill", "outage"]
)
def test_an_incident_names_the_day_that_it_began_for_as_long_as_it_lasts(weekly, spoil):
    rows = days(49)
    rows["x"] = rows["x"].mask(since(rows, 38.5), spoil(rows["x"]))
    (first,), (later,) = weekly(rows, [6, 7])
    assert first.id == later.id
    assert all(", since 8 February 2024." in each.summary for each in (first, later))
    assert later.since == START + timedelta(weeks=5)


def test_days_without_rows_are_an_incident_until_rows_come_again(weekly):
    rows = days(49)
    (incident,), mended = weekly(rows[~since(rows, 40.01) | since(rows, 42)], [6, 7])
    assert incident.summary.startswith("No rows came for 48 hours, and there are 9")
    assert ", since 10 February 2024." in incident.summary
    assert not mended


def test_whole_days_are_counted_where_rows_have_only_a_date(weekly):
    rows = days(42).assign(ts=lambda rows: rows["ts"].dt.floor("D"))
    ((incident,),) = weekly(rows[~since(rows, 37) | since(rows, 39)], [6])
    assert "for 2 days" in incident.summary
    assert ", since 7 February 2024." in incident.summary


def test_a_weekly_batch_may_move_to_another_day(weekly):
    rows = days(42)
    week = (rows["ts"] - START).dt.days // 7
    assert weekly(rows.assign(ts=START + pd.to_timedelta(7 * week + 3 * (week < 5), "D")), [6]) == [[]]


def test_labels_that_are_stuck_for_a_part_of_each_week_stay_an_incident(weekly):
    rows = days(56)
    rows["y"] = rows["y"].mask(since(rows, 35) & (rows["ts"].dt.day_of_week < 3), 0)
    assert len({incident.id for (incident,) in weekly(rows, [6, 7, 8])}) == 1


def test_a_fault_in_one_segment_names_it_though_all_rows_show_it(weekly):
    rows = days(42).assign(shop=lambda rows: np.array(list("abc"))[rows.index % 3])
    rows["noise"] = rows["noise"].mask(since(rows, 35) & (rows["shop"] == "a"), 0.5)
    ((incident,),) = weekly(rows, [6], segments=["shop"])
    assert incident.summary.startswith("noise is 0.5 in 33% of rows, in shop=a, since")


def test_labels_that_turn_to_a_default_within_a_window_are_one_incident(weekly):
    rows = days(56)
    rows["y"] = rows["y"].mask(since(rows, 39) & ~since(rows, 49), 0)
    (first,), (later,), mended = weekly(rows, [6, 7, 8])
    assert first.summary.startswith("The label is '0' in 43% of rows, one after the other")
    assert (first.cause, later.id, mended) == ("labels", first.id, [])


def test_a_column_that_was_not_refreshed_is_an_incident(weekly):
    rows = pd.concat([one_day(day, ROWS_A_DAY) for day in range(42)], ignore_index=True)
    rows.loc[since(rows, 35), "noise"] = rows["noise"][since(rows, 28) & ~since(rows, 35)].to_numpy()[::-1]
    ((incident,),) = weekly(rows, [6])
    assert incident.summary.startswith("noise has just the values of the window before")


def test_an_outage_that_spreads_from_one_segment_stays_one_incident(weekly):
    rows = days(49).assign(shop=lambda rows: np.array(list("abcdefgh"))[rows.index % 8])
    rows["noise"] = rows["noise"].mask(
        (since(rows, 35) & (rows["shop"] == "a")) | since(rows, 42) & (rows["shop"] < "f")
    )
    (first,), (later,) = weekly(rows, [6, 7], segments=["shop"])
    assert first.id == later.id


@pytest.mark.parametrize(
    ("length", "onset", "words"),
    [
        (1 / 24, None, "1 January 2024"),
        (1, 0.5, "1 January 2024, 12:00"),
        (7, None, "the week of 1 January 2024"),
        (31, None, "January 2024"),
        (31, 10.5, "11 January 2024"),
        (366, None, "2024"),
        (91, None, "the window from 1 January 2024"),
    ],
)
def test_a_day_is_named_only_where_it_is_known(length, onset, words):
    moment = onset and START + timedelta(days=onset)
    assert beginning(START, timedelta(days=length), moment, ZoneInfo("UTC")) == words


@pytest.mark.parametrize("share", [0.4, 1])
@pytest.mark.parametrize("spoil", [lambda rows: rows["noise"], lambda rows: rows["x"] * 1000], ids=["copy", "unit"])
def test_an_outage_does_not_close_the_fault_that_it_hides(weekly, spoil, share):
    rows = days(56)
    is_lost = since(rows, 42) & ~since(rows, 49) & (np.random.default_rng(0).random(len(rows)) < share)
    rows[["x", "noise"]] = rows[["x", "noise"]].mask(is_lost)
    rows["x"] = rows["x"].mask(since(rows, 35), spoil(rows))
    (first,), during, (last,) = weekly(rows, [6, 7, 8])
    assert first.id in [each.id for each in during]
    assert (last.id, last.features) == (first.id, first.features)


@pytest.mark.parametrize(("gap_ends", "begun"), [(42, "4 February 2024"), (34.9, "5 February 2024")])
def test_a_fault_that_began_in_the_last_hours_of_the_window_before_is_dated_there(weekly, gap_ends, begun):
    rows = days(42)
    rows["x"] = rows["x"].mask((since(rows, 34.7) & ~since(rows, gap_ends)) | since(rows, 35))
    before, (incident,) = weekly(rows, [5, 6])
    assert not before
    assert f"since {begun}." in incident.summary


def test_an_incident_of_several_faults_begins_with_the_first(weekly):
    rows = days(42)
    rows["x"] = rows["x"].mask(since(rows, 35), rows["x"] * 100)
    rows["steady"] = rows["steady"].mask(since(rows, 39), rows["steady"] + 50)
    ((incident,),) = weekly(rows, [6])
    assert set(incident.features) == {"x", "steady"}
    assert "since the week of 5 February 2024" in incident.summary


def test_columns_that_lose_the_same_rows_are_named_together_though_one_costs_nothing(weekly):
    rows = days(42)
    rows.loc[np.random.default_rng(1).random(len(rows)) < 0.04, ["x", "noise"]] = np.nan
    rows.loc[since(rows, 35) & (rows.index % 8 == 0), ["x", "noise"]] = np.nan
    ((incident,),) = weekly(rows, [6], alerts={"min_cost": 0.002})
    assert set(incident.features) == {"x", "noise"}


def test_a_site_that_stops_reporting_is_one_incident_with_the_rows_that_it_takes(weekly):
    rows = days(49).assign(site=lambda rows: np.array(["north", "south", "west"])[rows.index % 3])
    ((incident,),) = weekly(rows[~(since(rows, 42) & (rows["site"] == "north"))], [7])
    assert incident.features == ["site"]
