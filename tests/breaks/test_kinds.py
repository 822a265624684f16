"""Faults that leave a feature's distribution nearly as it was, or touch only some of the rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import f_oneway

from fsops.alerts.breaks import symptom
from fsops.breaks.correlations import correlate, look_up
from fsops.breaks.detection import find_breaks
from fsops.breaks.statistics import decimals_of, describe_numbers
from tests.breaks.test_detection import certain, some, summary, window


def month(seed, rows=1200, seasons=10):
    """Both humidities move with the season, by as much as they differ. The dust is skewed, and restless."""
    random = np.random.default_rng(seed)
    season, (shared, morning, afternoon) = seasons * np.sin(seed), random.normal(size=(3, rows))
    return pd.DataFrame(
        {
            "ts": pd.Timestamp("2024-01-01") + pd.to_timedelta(30 * (seed + np.arange(rows) / rows), "D"),
            "morning": (70 + season + 10 * shared + 8 * morning).round(),
            "afternoon": (52 + season + 12 * shared + 9 * afternoon).round(),
            "dust": 3 + random.exponential(80 + 4 * season, rows).round(),
            "flag": (random.random(rows) < 0.4 + season / 60).astype(float),
            "agent": random.choice([f"a{seed + at}" for at in range(6)], rows),
        }
    )


PAST = [summary(month(seed)) for seed in range(8)]


def late(rows, share):
    return rows.index >= (1 - share) * len(rows)


FAULTS = {
    "copy": ("afternoon", "copied", lambda rows: rows["morning"]),
    "stale": ("dust", "agreement", lambda rows: rows["dust"].mask(some(rows, 0.8)).ffill().bfill()),
    "sorted": ("dust", "agreement", lambda rows: np.sort(rows["dust"])),
    "frozen late": ("morning", "fill", lambda rows: rows["morning"].mask(late(rows, 0.15), 71)),
    "offset": ("dust", "level", lambda rows: rows["dust"] + 120),
    "unit late": ("morning", "level", lambda rows: rows["morning"].mask(late(rows, 0.2), rows["morning"] * 1.8 + 32)),
    "imputed mean": ("flag", "fill", lambda rows: rows["flag"].mask(some(rows, 0.2), rows["flag"].mean())),
    "per dozen": ("dust", "outliers", lambda rows: rows["dust"].mask(some(rows, 0.1), rows["dust"] * 12)),
    "fractions": ("dust", "decimals", lambda rows: rows["dust"].mask(some(rows, 0.5), rows["dust"] + 0.5)),
    "whole kilometres": ("dust", "spacing", lambda rows: (rows["dust"] * 1.609).round()),
    "new code book": ("agent", "categories", lambda rows: rows["agent"].mask(some(rows, 0.4), "#" + rows["agent"])),
    "padded": ("agent", "categories", lambda rows: rows["agent"].mask(some(rows, 0.3), rows["agent"] + " ")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_feature_and_the_sign_are_named(fault):
    feature, sign, spoil = FAULTS[fault]
    assert certain(month(8).assign(**{feature: spoil}), PAST) == {(feature, sign)}


def test_a_fault_in_the_last_rows_is_told_as_such():
    rows = month(8, seasons=1).assign(dust=lambda rows: rows["dust"].mask(late(rows, 0.18), rows["dust"] // 60 + 9))
    (found,) = find_breaks(summary(rows), [summary(month(seed, seasons=1)) for seed in range(8)])
    assert found.certain
    assert "narrower than before in the window's last rows, as if its unit" in symptom(found)


def test_a_spell_of_known_values_in_the_last_rows_is_no_break():
    rows = month(8)
    high = np.random.default_rng(0).choice(rows["dust"].nlargest(400), len(rows))
    assert not find_breaks(summary(rows.assign(dust=rows["dust"].mask(late(rows, 0.17), high))), PAST)


def test_the_spacing_is_that_of_the_common_values():
    values = np.append(np.arange(0, 50, 2.5).repeat(10), [7.1, 1000])
    statistics = describe_numbers(["x", "y"], np.array([values, np.arange(len(values)) ** 0.5])).statistics
    assert statistics["spacing"] == pytest.approx([2.5, np.nan], nan_ok=True)


def test_coarser_rounding_alone_is_no_break():
    assert not find_breaks(summary(month(8).assign(morning=lambda rows: rows["morning"] // 2 * 2)), PAST)


def steady(seed, **columns):
    return month(seed, seasons=0).assign(**columns)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: (rows["morning"] / 1.609).round(),
        lambda rows: rows["morning"].mask(rows.index < 90, rows["morning"] + 130),
    ],
    ids=["smaller unit", "far off in the first rows"],
)
def test_a_steady_feature_is_held_to_narrow_limits(spoil):
    assert certain(steady(8, morning=spoil), [summary(steady(seed)) for seed in range(8)]) == {("morning", "level")}


def test_a_value_that_is_far_commoner_than_any_has_been_is_a_fill():
    rows = month(8).assign(morning=lambda rows: rows["morning"].mask(some(rows, 0.2), 80))
    assert certain(rows, PAST) == {("morning", "fill")}


def test_minus_one_among_positive_values_is_a_sentinel_though_their_least_varies():
    def speeds(seed):
        random = np.random.default_rng(seed)
        return month(seed, 300).assign(dust=(5 + 40 * (seed % 3) + random.exponential(150, 300)).round())

    rows = speeds(8).assign(dust=lambda rows: rows["dust"].mask(some(rows, 0.05), -1))
    assert certain(rows, [summary(speeds(seed)) for seed in range(8)]) == {("dust", "fill")}


def test_gaps_above_the_median_are_no_change_of_population():
    rows = steady(8, morning=lambda rows: rows["morning"].mask(rows["morning"] > 60))
    assert "morning" in {name for name, _ in certain(rows, [summary(steady(seed)) for seed in range(8)])}


def test_values_beyond_a_bound_that_every_window_reached_are_a_break():
    def hours(seed):
        return month(seed).assign(dust=np.random.default_rng(seed).integers(24, size=1200).astype(float))

    rows = hours(8).assign(dust=lambda rows: rows["dust"].mask(some(rows, 0.5), rows["dust"] * 2))
    assert certain(rows, [summary(hours(seed)) for seed in range(8)]) == {("dust", "level")}


def test_a_new_unit_is_not_taken_for_one_partys_value():
    def bookings(seed):
        rows = month(seed).assign(dust=np.random.default_rng(seed).poisson(0.4, 1200).astype(float))
        return pd.concat([rows, rows[::10]]).sort_index()

    rows = bookings(8).assign(dust=lambda rows: rows["dust"] * 2.2)
    assert {name for name, _ in certain(rows, [summary(bookings(seed)) for seed in range(8)])} == {"dust"}


def test_a_count_that_turns_negative_is_a_break():
    def counts(seed):
        return month(seed).assign(dust=lambda rows: (rows["dust"] - 30).clip(0))

    rows = counts(8).assign(dust=lambda rows: rows["dust"].mask(some(rows, 0.05), -rows["dust"] // 9))
    assert certain(rows, [summary(counts(seed)) for seed in range(8)]) == {("dust", "outliers")}


def test_a_rare_feature_may_be_absent_from_a_small_window():
    def rare(seed, share):
        return month(seed, 300).assign(dust=lambda rows: rows["dust"].where(some(rows, share)))

    assert not certain(rare(8, 0), [summary(rare(seed, 0.025)) for seed in range(8)])


def test_nines_within_a_features_range_are_a_sentinel():
    def revenue(seed):
        return month(seed, rows=300).assign(dust=np.random.default_rng(seed).lognormal(12, 2, 300).round())

    rows = revenue(8).assign(dust=lambda rows: rows["dust"].mask(rows.index % 30 == 0, 999_999))
    assert certain(rows, [summary(revenue(seed)) for seed in range(8)]) == {("dust", "fill")}


def test_an_outage_is_one_though_the_first_windows_had_as_many_gaps():
    past = [month(seed).assign(dust=lambda rows: rows["dust"].mask(some(rows, 0.9))) for seed in range(2)]
    past = [*map(summary, past), *(summary(month(seed)) for seed in range(2, 10))]
    assert certain(month(10).assign(dust=lambda rows: rows["dust"].mask(some(rows, 0.5))), past) == {
        ("dust", "missing")
    }


def test_gaps_that_are_filled_with_a_usual_value_are_a_fill():
    def sunshine(seed):
        return month(seed).assign(dust=lambda rows: (rows["dust"] - 4 - 9 * (seed % 2)).clip(0).mask(some(rows, 0.3)))

    assert certain(sunshine(8).fillna(0), [summary(sunshine(seed)) for seed in range(8)]) == {("dust", "fill")}


def test_a_level_that_was_always_there_is_missed_however_its_share_varied():
    def carriers(seed):
        share = 0.1 + 0.2 * (seed % 2)
        return month(seed).assign(
            agent=np.random.default_rng(seed).choice(list("abc"), 1200, p=[share, 0.4, 0.6 - share])
        )

    rows = carriers(8).replace({"agent": {"a": "c"}})
    assert certain(rows, [summary(carriers(seed)) for seed in range(8)]) == {("agent", "lost_level")}


@pytest.mark.parametrize(("value", "is_break"), [(336, False), (-999, True), (9999, True)])
def test_where_rows_come_in_bunches_one_partys_value_is_only_suspected(value, is_break):
    def bookings(seed):
        return pd.concat([month(seed), month(seed)[::10]]).sort_index()

    rows = bookings(8).assign(dust=lambda rows: rows["dust"].mask(late(rows, 0.3), value))
    found = find_breaks(summary(rows), [summary(bookings(seed)) for seed in range(8)])
    assert [(each.feature, each.certain) for each in found] == [("dust", is_break)]


SOUND = {
    "sparse amounts": lambda random: random.exponential(20, 500) * (random.random(500) < 0.11),
    "a few halves": lambda random: random.poisson(90, 500) + 0.5 * (random.random(500) < 0.004),
    "divisions by zero": lambda random: np.where(random.random(500) < 0.12, np.inf, random.gamma(3, size=500)),
}


@pytest.mark.parametrize("kind", SOUND)
def test_sound_columns_are_not_even_suspected(kind):
    windows = [
        summary(month(seed, 500)[["ts"]].assign(x=SOUND[kind](np.random.default_rng(seed)))) for seed in range(30)
    ]
    assert not [each for at in range(4, 30) for each in find_breaks(windows[at], windows[:at])]


def test_such_months_have_no_break_by_themselves():
    months = [*PAST, *(summary(month(seed)) for seed in range(8, 30))]
    assert not [each for at in range(3, 30) for each in find_breaks(months[at], months[:at]) if each.certain]


def test_like_columns_that_change_places_are_both_named():
    swapped = month(8).rename(columns={"morning": "afternoon", "afternoon": "morning"})
    assert certain(swapped, PAST) == {("morning", "swapped"), ("afternoon", "swapped")}


def test_one_column_that_passes_its_neighbour_is_no_swap():
    past = [summary(month(seed, seasons=1)) for seed in range(8)]
    passed = month(8, seasons=1).assign(afternoon=lambda rows: rows["afternoon"] + 36)
    assert certain(passed, past) == {("afternoon", "level")}


def test_columns_that_were_always_equal_are_no_copy():
    months = [summary(month(seed).assign(twin=lambda rows: rows["dust"])) for seed in range(6)]
    assert not {"dust", "twin"} & {each.feature for each in find_breaks(months[-1], months[:-1])}


def test_rows_without_times_may_be_sorted():
    def untimed(rows):
        return summary(rows.assign(ts=np.arange(len(rows))))

    past = [untimed(month(seed)) for seed in range(8)]
    assert not [each for each in find_breaks(untimed(month(8).sort_values("dust")), past) if each.certain]


def test_a_new_unit_is_named_beside_a_partial_outage():
    rows = month(8).assign(dust=lambda rows: rows["dust"].mask(some(rows, 0.3)))
    assert certain(rows, PAST) == {("dust", "missing")}
    assert {sign for _, sign in certain(rows.assign(dust=rows["dust"] * 1000), PAST)} <= {"scale", "level"}


def test_a_fill_in_a_feature_with_gaps_is_told_as_a_share_of_its_values():
    def gappy(rows):
        return rows.assign(dust=rows["dust"].mask(some(rows, 0.6)))

    (found,) = find_breaks(summary(gappy(month(8).assign(dust=-1.0))), [summary(gappy(month(at))) for at in range(8)])
    assert symptom(found) == "is -1 in 100% of its values"
    assert found.share == pytest.approx(0.4, abs=0.05)


def test_the_week_number_may_wrap_round_within_a_window():
    def week(number, then=None):
        rows = month(number)
        return summary(rows.assign(week=np.where(late(rows, 0.3), then or number + 1, number).astype(float)))

    assert "week" not in {each.feature for each in find_breaks(week(52, 1), [week(at) for at in range(44, 52)])}


def towns(seed):
    """Sixty towns, each with a price of its own, so that no one of them says much about the price."""
    random = np.random.default_rng(seed)
    town = random.integers(60, size=400)
    return pd.DataFrame(
        {"ts": np.arange(400), "town": town.astype(str), "price": np.sin(town) + random.normal(0, 0.2, 400)}
    )


def test_a_shuffled_category_of_many_levels_is_named():
    past, rows = [summary(towns(seed)) for seed in range(5)], towns(5)
    assert not certain(rows, past)
    assert ("town", "agreement") in certain(rows.assign(town=rows["town"].to_numpy()[::-1]), past)


def test_the_correlation_ratio_is_that_of_an_analysis_of_variance():
    rows = towns(0).assign(price=lambda rows: rows["price"] + np.random.default_rng(1).normal(size=400))
    f, groups = f_oneway(*(own for _, own in rows.groupby("town")["price"])).statistic, rows["town"].nunique()
    terms = np.array([rows["price"], np.full(400, np.nan)], np.float32)
    found = look_up(correlate(terms, {1: rows["town"].factorize()[0]}, in_time_order=False), np.arange(2))
    assert (
        found[0, 1] == found[1, 0] == pytest.approx(np.sqrt((f - 1) / (f + (400 - groups) / (groups - 1))), abs=0.005)
    )


def test_an_outage_is_one_in_a_feature_that_was_introduced_late():
    past = [*(summary(month(seed).assign(dust=np.nan)) for seed in range(3)), *PAST[3:]]
    assert certain(month(8).assign(dust=np.nan), past) == {("dust", "missing")}


def test_infinity_in_the_same_row_makes_no_copy():
    rows = month(8)
    rows.loc[5, ["morning", "afternoon"]] = np.inf
    assert "copied" not in {each.sign for each in find_breaks(summary(rows), PAST)}


def test_a_small_negative_sentinel_is_named_in_a_feature_with_a_floor():
    rows = month(8, 300).assign(dust=lambda rows: rows["dust"].mask(some(rows, 0.05), -1))
    assert certain(rows, [summary(month(seed, 300)) for seed in range(8)]) == {("dust", "fill")}


def test_gaps_that_grow_a_little_in_each_window_become_a_break():
    def gappy(seed):
        return summary(month(seed).assign(dust=lambda rows: rows["dust"].mask(some(rows, max(seed - 3, 0) * 0.035))))

    months = list(map(gappy, range(15)))
    broken = [at for at in range(4, 15) if any(each.certain for each in find_breaks(months[at], months[:at]))]
    assert 10 <= min(broken) <= 13


def test_of_two_equal_columns_the_copy_is_the_one_that_lost_its_partners_and_else_both_are_named():
    def four(seed):
        first, partner, second, third = np.random.default_rng(seed).normal(size=(4, 1000))
        return pd.DataFrame({"ts": np.arange(1000), "a": first, "p": first + partner, "b": second, "c": third})

    past, rows = [summary(four(seed)) for seed in range(5)], four(5)
    assert certain(rows.assign(b=rows["a"]), past) == {("b", "copied")}
    assert ("a", "copied") in certain(rows.assign(a=rows["b"]), past)
    assert certain(rows.assign(b=rows["c"]), past) == {("b", "copied"), ("c", "copied")}


LATE_STARTS = {
    "unit": ("dust", lambda values: values * 1.609),
    "renamed level": ("shop", lambda values: values.replace("web", "online")),
}


@pytest.mark.parametrize("fault", LATE_STARTS)
@pytest.mark.parametrize("share", [0.05, 0.15, 0.4])
def test_a_fault_that_began_late_in_the_last_window_is_named_in_this_one_at_the_latest(fault, share):
    def shops(seed):
        return month(seed, seasons=1).assign(shop=np.random.default_rng(seed).choice(["web", "app", "till"], 1200))

    (feature, spoil), past, first = LATE_STARTS[fault], [summary(shops(seed)) for seed in range(8)], shops(8)
    first[feature] = first[feature].mask(late(first, share), spoil(first[feature]))
    second = shops(9).assign(**{feature: lambda rows: spoil(rows[feature])})
    assert {name for name, _ in certain(first, past) or certain(second, [*past, summary(first)])} == {feature}


def test_a_new_unit_is_not_told_as_a_sentinel_at_its_end():
    def seats(seed):
        return month(seed).assign(seats=np.random.default_rng(seed).choice([20.0, 55, 140, 180, 379], 1200))

    rows = seats(8).assign(seats=lambda rows: rows["seats"] * 100)
    assert certain(rows, [summary(seats(seed)) for seed in range(8)]) <= {("seats", "scale"), ("seats", "level")}


def test_columns_that_nearly_always_agree_may_agree_in_every_row():
    def orders(seed, differing):
        return summary(month(seed).assign(shipped=lambda rows: rows["dust"] - some(rows, differing)))

    assert not find_breaks(orders(8, 0), [orders(seed, 0.01) for seed in range(8)])


@pytest.mark.parametrize("windows", [1, 20])
@pytest.mark.parametrize(
    ("broken", "spoil"),
    [
        ({"afternoon"}, lambda rows: rows.assign(afternoon=rows["morning"])),
        ({"afternoon", "morning"}, lambda rows: rows.assign(afternoon=rows["morning"], morning=rows["afternoon"])),
    ],
    ids=["copy", "swap"],
)
def test_a_copy_or_a_swap_is_found_for_as_long_as_it_lasts(broken, spoil, windows):
    since = [summary(spoil(month(seed, 400))) for seed in range(8, 9 + windows)]
    found = find_breaks(since[-1], [*PAST, *since[:-1]], excluded=[()] * 8 + [broken] * windows)
    assert {each.feature for each in found if each.sign in ("copied", "swapped")} == broken


def test_a_narrower_population_is_not_told_as_wrongly_paired_rows():
    rows = window(20, 12_000)
    assert not certain(rows[rows["temp"] > 19].head(1500), [summary(window(seed)) for seed in range(4)])


def test_a_restless_flag_that_stands_still_is_a_break():
    def flagged(seed, share):
        return month(seed).assign(flag=(np.random.default_rng(seed).random(1200) < share) * 1.0)

    past = [summary(flagged(seed, share)) for seed, share in enumerate([0.5, 0.3, 0.6, 0.45, 0.5, 0.25])]
    assert certain(flagged(6, 0), past) == {("flag", "fill")}


def price_list(seed, new=0.0, share=0.0):
    random = np.random.default_rng(seed)
    prices = np.where(random.random(1200) < share, new, random.choice([9.99, 14.99, 19.99, 29.99], 1200))
    return summary(month(seed).assign(price=prices))


@pytest.mark.parametrize(
    ("new", "share", "is_break"),
    [
        (24.99, 0.07, False),
        (34.99, 0.2, False),
        (24.99, 0.6, False),
        (34.99, 0.45, False),
        (34.99, 0.75, False),
        (24.99, 0.95, True),
        (0, 0.2, True),
        (18.74, 0.2, True),
        (99, 0.2, True),
    ],
)
def test_a_new_price_is_no_break_unless_it_looks_like_a_default(new, share, is_break):
    found = find_breaks(price_list(8, new, share), [price_list(seed) for seed in range(8)])
    assert any(each.feature == "price" for each in found) == is_break


@pytest.mark.parametrize(
    ("prices", "is_break"),
    [
        ([9.99, 14.99, 21.99, 29.99], False),
        ([10.49, 15.49, 20.99, 30.99], False),
        ([9.99, 14.99, 19.99, 34.99], False),
        ([9.99, 14.99, 0, 29.99], True),
        ([999, 1499, 1999, 2999], True),
        ([16.08, 24.12, 32.17, 48.26], True),
    ],
)
def test_prices_may_be_raised_but_not_converted(prices, is_break):
    rows = month(8).assign(price=np.random.default_rng(8).choice(prices, 1200))
    found = find_breaks(summary(rows), [price_list(seed) for seed in range(8)])
    assert any(each.feature == "price" for each in found) == is_break


def test_a_measurement_without_repeated_values_has_no_price_list():
    def measured(seed, share):
        random = np.random.default_rng(seed)
        return month(seed).assign(weight=np.where(random.random(1200) < share, 60, random.normal(70, 10, 1200)))

    assert certain(measured(8, 0.2), [summary(measured(seed, 0)) for seed in range(8)]) == {("weight", "fill")}


def test_a_float32_that_was_printed_with_four_decimals_has_gained_none():
    assert decimals_of(np.array([1090.0601, 2043.9399, 1090.0612, 90.0601])).tolist() == [2, 2, 4, 4]
