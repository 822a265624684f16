"""Faults that come and go, and what is said of those that rise and fall while they are open."""

import numpy as np
import pytest

import fsops
from tests.pipeline.test_incidents import GOOD, told
from tests.support.days import Days, after, one_day


@pytest.fixture
def days(tmp_path, sqlite_url):
    return Days(tmp_path, sqlite_url)


def with_gaps(shares, value=np.nan):
    frames = [one_day(day) for day in range(5 + len(shares))]
    for rows, share in zip(frames[5:], shares, strict=True):
        rows.loc[rows.index < share * len(rows), "noise"] = value
    return frames


def accept_newest(days):
    fsops.accept(days.monitor, fsops.incidents(days.monitor, closed=True)[0].id)


def test_a_recurrence_says_that_it_is_one_and_how_to_accept_it(days):
    frames = with_gaps([0.2, 0, 0.2, 0, 0], -200)
    frames[9].loc[:299, "noise"] = 999
    told(days.write(frames))
    first, _, again, _, other = days.sent
    (before,), (now,) = first.data["incidents"], again.data["incidents"]
    assert now["repeats"] == [before["id"]]
    assert f"It has happened once before, last in 2024-01-06 to 2024-01-07 ({before['id']})." in again.text
    assert again.text.endswith(f"If such gaps are normal here, run: fsops accept MONITOR {now['id']}")
    assert "before" not in first.text + other.text


@pytest.mark.parametrize("value", [np.nan, -200])
@pytest.mark.parametrize("accepted_on", [5, 6], ids=["open", "closed"])
def test_after_one_acceptance_like_gaps_are_quiet_and_a_worse_one_is_sent(days, value, accepted_on):
    told(days.write(with_gaps([0.2, 0, 0.3, 0, 0.15, 0, 0.45], value)), last=accepted_on)
    accept_newest(days)
    assert told(days, accepted_on + 1) == {11: [("new", "noise")]}
    assert f"noise is {'missing' if np.isnan(value) else value} in 45% of rows" in days.sent[-1].text


def test_an_accepted_sentinel_hides_no_new_unit(days):
    frames = with_gaps([0.2, 0, 0.2, 0, 0], -200)
    frames[9]["noise"] *= 10
    told(days.write(frames), last=6)
    accept_newest(days)
    assert told(days, 7) == {9: [("new", "noise")]}
    assert "as if its unit had changed" in days.sent[-1].text


@pytest.mark.parametrize(("shares", "day"), [([0.3] * 5, 11), ([0] * 6 + [0.3], 13)], ids=["stays", "long after"])
def test_an_acceptance_covers_no_gap_that_stays_or_comes_long_after(days, shares, day):
    told(days.write(with_gaps([0.3, 0, *shares]), alerts={"memory": 6}), last=6)
    accept_newest(days)
    assert told(days, 7) == {day: [("new", "noise")]}


@pytest.mark.parametrize("value", [np.nan, -200])
def test_a_gap_that_is_accepted_to_stay_is_never_sent_again(days, value):
    told(days.write(with_gaps([0.3] * 8, value), alerts={"memory": 4}), last=5)
    accept_newest(days)
    assert told(days, 6) == {}


@pytest.mark.parametrize(("last_share", "events"), [(0.3, {}), (0, {8: [("closed", "x")]})])
def test_a_peak_that_passed_during_a_snooze_is_not_sent_afterwards(days, last_share, events):
    told(days.write([*GOOD, *({"missing": share} for share in (0.3, 0.9, 0.9, last_share))]), last=5)
    fsops.snooze(days.monitor, fsops.incidents(days.monitor)[0].id, after(8))
    assert told(days, 6) == events


def test_columns_that_worsen_together_are_sent_as_worse_once(days):
    frames = [one_day(day) for day in range(8)]
    for rows, counts in zip(frames[5:], [(450, 480), (930, 930), (990, 990)], strict=True):
        rows.loc[: counts[0], "x"] = rows.loc[: counts[1], "noise"] = np.nan
    assert {day: event for day, ((event, *_),) in told(days.write(frames)).items()} == {5: "new", 6: "worse"}


def test_a_broken_rule_is_told_beside_the_break_of_its_feature(days):
    told(days.write([*GOOD, {"missing": 0.5}], alerts={"features": {"x": {"max_missing": 0.1}}}))
    assert "over its max_missing of 10%" in days.sent[-1].text
