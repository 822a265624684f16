"""Faults in two of a category's levels, which leave the others alone."""

import numpy as np
import pandas as pd

from fsops.alerts.breaks import symptom
from fsops.breaks.detection import find_breaks
from tests.breaks.test_detection import certain, summary

JOBS = np.array(["clerk", "driver", "nurse", "cook", "pilot"], object)


def staff(seed, rows=2000):
    """Clerks are a little commoner than drivers, are paid a little more, and work fewer hours."""
    random = np.random.default_rng(seed)
    job = random.choice(5, rows, p=[0.28, 0.24, 0.2, 0.16, 0.12])
    pay = np.array([0.4, -0.4, 1, -2, 3])[job] + random.normal(size=rows)
    hours = np.array([-0.3, 0.3, 2, 1, -2])[job] + random.normal(size=rows)
    return pd.DataFrame({"ts": np.arange(rows), "job": JOBS[job], "pay": pay, "hours": hours})


PAST = [summary(staff(seed)) for seed in range(8)]


def test_two_levels_that_have_changed_places_name_their_category_alone():
    (found,) = find_breaks(summary(staff(8).replace({"clerk": "driver", "driver": "clerk"})), PAST)
    assert (found.feature, found.certain) == ("job", True)
    assert symptom(found) == "has levels that now go with other values of pay, as if its codes were mixed up"


def test_two_levels_whose_shares_alone_have_changed_places_are_no_break():
    rows = staff(8, 2200)
    assert not find_breaks(summary(rows.drop(rows.index[rows["job"] == "clerk"][::4])), PAST)


def test_a_reversed_partner_is_not_taken_for_an_exchange():
    assert certain(staff(8).assign(pay=lambda rows: 0.6 - rows["pay"]), PAST) == {("pay", "agreement")}


def test_a_small_level_that_ends_is_a_break_only_if_another_has_got_its_rows():
    def sites(seed):
        site = np.random.default_rng(seed).choice([f"s{at}" for at in range(50)], 3000)
        return pd.DataFrame({"ts": np.arange(3000), "site": site})

    earlier, rows = [summary(sites(seed)) for seed in range(8)], sites(8)
    assert certain(rows.replace("s1", "s2"), earlier) == {("site", "lost_level")}
    assert not certain(rows[rows["site"] != "s1"], earlier)
