"""Changes of unit by a small factor, and growth, which is none."""

import numpy as np
import pandas as pd
import pytest

from fsops.alerts.breaks import symptom
from fsops.breaks.detection import find_breaks
from tests.breaks.test_detection import certain, summary


def shop(seed, size=1.0, rows=1500):
    """Visits and sales go closely together, and both are in proportion to `size`."""
    shared, visits, sales = np.random.default_rng(seed).normal(size=(3, rows))
    columns = {"visits": 50 * np.exp(0.7 * shared + 0.2 * visits), "sales": 900 * np.exp(0.7 * shared + 0.2 * sales)}
    return pd.DataFrame({"ts": np.arange(rows)} | {name: size * values for name, values in columns.items()})


def past(sizes):
    return [summary(shop(seed, size)) for seed, size in enumerate(sizes)]


def test_a_small_factor_is_found_in_a_feature_that_drifts_slowly():
    earlier = [summary(shop(seed, 0.94**seed).drop(columns="sales")) for seed in range(12)]
    rows = shop(12, 0.94**12).drop(columns="sales")
    assert not find_breaks(summary(rows), earlier)
    assert certain(rows.assign(visits=rows["visits"] * 1.7), earlier) == {("visits", "level")}


def test_a_small_factor_is_found_against_a_partner_that_shares_the_seasons():
    earlier, rows = past([1, 1.6, 0.8, 1.3, 2, 1.1, 0.7, 1.5, 1]), shop(9)
    assert not find_breaks(summary(shop(9, 1.6)), earlier)
    assert certain(rows.assign(sales=rows["sales"] * 1.6), earlier) == {("sales", "level")}


def volumes(year, growth=1.0):
    size = 1.25**year * growth
    return pd.DataFrame({"ts": np.arange(250), "volume": size * np.random.default_rng(year).normal(100, 8, 250)})


@pytest.mark.parametrize(("growth", "found"), [(1, set()), (1.2, set()), (10, {"volume"}), (0.01, {"volume"})])
def test_growth_is_no_new_unit_even_if_it_speeds_up(growth, found):
    earlier = [summary(volumes(year)) for year in range(16)]
    assert {feature for feature, _ in certain(volumes(16, growth), earlier)} == found


def test_a_rounded_conversion_is_told_by_its_lost_decimals_but_rounding_alone_is_no_break():
    def lengths(seed):
        values = np.random.default_rng(seed).normal(40 + 15 * np.sin(2 * seed), 10, 500)
        return pd.DataFrame({"ts": np.arange(500), "length": values.round(2)})

    earlier, rows = [summary(lengths(seed)) for seed in range(8)], lengths(7)
    (found,) = find_breaks(summary(rows.assign(length=(rows["length"] * 1.3).round())), earlier)
    assert found.certain
    assert symptom(found).startswith("has fewer decimals than it ever had, and has gone from about 53.6 to 69.")
    assert not find_breaks(summary(rows.round(1)), earlier)


def test_a_month_that_turns_into_a_fraction_is_a_break():
    def dated(month):
        return shop(0).assign(month=float(month))

    earlier = [summary(dated(month)) for month in range(1, 9)]
    assert not certain(dated(9), earlier)
    assert certain(dated(9.9), earlier) == {("month", "decimals")}
