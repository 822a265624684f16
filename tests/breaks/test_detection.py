from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.lib import recfunctions

from fsops.breaks.correlations import correlate, look_up
from fsops.breaks.detection import find_breaks
from fsops.breaks.summary import Summary, summarise
from fsops.data.columns import kind_of
from fsops.data.frames import to_table


def window(seed, rows=1500):
    random = np.random.default_rng(seed)
    shared, other = random.normal(size=(2, rows))
    return pd.DataFrame(
        {
            "ts": np.arange(rows),
            "id": np.arange(rows),
            "temp": 15 + 5 * shared,
            "dew": shared + random.normal(size=rows),
            "sun": shared + random.normal(size=rows),
            "visits": random.poisson(3, rows).astype(float),
            "sky": np.array(["rain", "cloud", "clear"], object)[np.digitize(shared + other, [-1, 0.5])],
        }
    )


def summary(rows, **options):
    table = to_table(rows)
    kinds = {field.name: kind_of(field.type) for field in table.schema if field.name not in ("ts", "id")}
    return summarise(table, kinds, time="ts", **options)


def certain(rows, past, **options):
    return {(each.feature, each.sign) for each in find_breaks(summary(rows, **options), past) if each.certain}


def some(rows, share):
    return np.random.default_rng(9).random(len(rows)) < share


def shuffled(values):
    return np.random.default_rng(9).permutation(values)


PAST = [summary(window(seed)) for seed in range(8)]
FAULTS = [
    ("temp", "missing", lambda rows: rows["temp"].mask(some(rows, 0.3))),
    ("sky", "missing", lambda rows: rows["sky"].mask(some(rows, 0.3))),
    ("temp", "fill", lambda rows: rows["temp"].mask(some(rows, 0.01), -999)),
    ("temp", "fill", lambda rows: rows["temp"].mask(some(rows, 0.01), np.inf)),
    ("temp", "fill", lambda rows: rows["temp"].mask(some(rows, 0.3), 15)),
    ("visits", "fill", lambda rows: rows["visits"].mask(some(rows, 0.02), -1)),
    ("sky", "fill", lambda rows: "rain"),
    ("temp", "level", lambda rows: rows["temp"] * 100),
    ("dew", "scale", lambda rows: rows["dew"] * 100),
    ("temp", "level", lambda rows: rows["temp"] + 273),
    ("temp", "outliers", lambda rows: rows["temp"].mask(rows.index < 6, 1000 + rows["temp"])),
    ("sky", "categories", lambda rows: rows["sky"].str.upper()),
    ("temp", "agreement", lambda rows: shuffled(rows["temp"])),
    ("sky", "agreement", lambda rows: shuffled(rows["sky"])),
    ("dew", "agreement", lambda rows: -rows["dew"]),
]


@pytest.mark.parametrize("past", [PAST, PAST[:1]], ids=["a past", "one reference"])
@pytest.mark.parametrize(("feature", "sign", "spoil"), FAULTS)
def test_a_fault_is_named_by_its_feature_and_sign(feature, sign, spoil, past):
    assert certain(window(20).assign(**{feature: spoil}), past) == {(feature, sign)}


@pytest.mark.parametrize("rows", [25, 200, 3000])
def test_unchanged_data_has_no_break(rows):
    summaries = [summary(window(seed, rows)) for seed in range(40)]
    for at in range(1, len(summaries)):
        for past in (summaries[:at], summaries[at - 1 : at]):
            assert not [each for each in find_breaks(summaries[at], past) if each.certain]


@pytest.mark.parametrize("pair", [("temp", "visits"), ("sky", "size")])
def test_swapped_columns_are_told_as_such(pair):
    def sized(seed):
        return window(seed).assign(size=np.random.default_rng(seed).choice(["S", "M"], 1500))

    swapped = sized(20).rename(columns=dict([pair, pair[::-1]]))
    assert certain(swapped, [summary(sized(seed)) for seed in range(4)]) == {(name, "swapped") for name in pair}


def hourly(week, slip=0):
    """One week of a place whose sunshine, and nothing else, goes with the hour."""
    random, hours = np.random.default_rng(week), np.arange(168)
    return pd.DataFrame(
        {
            "ts": pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(168 * week + hours, "h"),
            "hour": (hours + slip) % 24.0,
            "sun": np.sin(hours * np.pi / 12) + random.normal(size=168),
            "temp": (random.normal(0, 0.3, 168).cumsum() + random.normal(10, 4)).round(1),
        }
    )


WEEKS = [summary(hourly(week)) for week in range(8)]


@pytest.mark.parametrize("slip", [-5, 9, 12])
def test_a_time_zone_slip_is_named_in_a_week_of_hourly_rows(slip):
    (found,) = (each for each in find_breaks(summary(hourly(8, slip)), WEEKS) if each.certain)
    assert (found.feature, found.sign, found.value) == ("hour", "agreement", "day")
    assert not certain(hourly(8, 1), WEEKS)  # as when the clocks change


def test_a_smooth_feature_that_is_partly_shuffled_is_named_with_its_share():
    rows = hourly(8)
    rows["temp"] = rows["temp"].mask(some(rows, 0.5), shuffled(rows["temp"]))
    (found,) = (each for each in find_breaks(summary(rows), WEEKS) if each.certain)
    assert (found.feature, found.share) == ("temp", pytest.approx(0.5, abs=0.15))


def test_new_decimals_show_a_new_unit_in_a_restless_feature_unless_nothing_moved():
    assert certain(hourly(8).assign(temp=lambda rows: rows["temp"] * 1.8 - 5), WEEKS) == {("temp", "decimals")}
    finer = hourly(7).assign(temp=lambda rows: rows["temp"] + 0.013)
    assert not certain(finer, WEEKS)
    assert not certain(hourly(8).astype({"temp": "float32"}), WEEKS)


def test_a_unit_that_changes_within_the_window_is_not_told_as_a_wrong_join():
    past = [summary(window(seed).assign(temp=lambda rows: rows["temp"] + 1000)) for seed in range(4)]
    rows = window(20).assign(temp=lambda rows: (rows["temp"] + 1000) / np.where(rows.index < 900, 1, 10))
    (found,) = (each for each in find_breaks(summary(rows), past) if each.certain)
    assert (found.sign, found.value) == ("level", pytest.approx(101.5, abs=1))


def test_a_cap_is_named_in_a_restless_feature_and_so_are_feeds_that_freeze_on_several_values():
    def rounded(seed):
        return window(seed).assign(temp=lambda rows: rows["temp"].round())

    past = [summary(rounded(seed)) for seed in range(7)]
    restless = summary(rounded(7).assign(temp=lambda rows: rows["temp"].mask(some(rows, 0.25), 12)))
    capped = rounded(20).assign(temp=lambda rows: rows["temp"].clip(upper=18))
    assert certain(capped, [restless, *past]) == {("temp", "fill")}
    frozen = rounded(20).assign(temp=lambda rows: rows["temp"].mask(some(rows, 0.6), 12 + 3 * (rows.index % 3)))
    assert certain(frozen, past) == {("temp", "fill")}


def test_a_level_that_is_merged_into_another_is_named():
    def shops(seed):
        return window(seed).assign(shop=np.random.default_rng(seed).choice(list("ABCDEFGH"), 1500))

    merged = summary(shops(20).replace({"shop": {"B": "A"}}))
    (found,) = (each for each in find_breaks(merged, [summary(shops(seed)) for seed in range(6)]) if each.certain)
    assert (found.feature, found.sign, found.value) == ("shop", "lost_level", "B")


@pytest.mark.parametrize("step", [0.04, 0.05])
def test_a_level_that_has_faded_into_another_is_not_called_merged(step):
    def markets(day):
        groups = max(0.3 - step * day, 0)
        levels = np.random.default_rng(day).choice(["Groups", "Direct", "Online"], 3000, p=[groups, 0.3, 0.7 - groups])
        return window(day, 3000).assign(market=levels)

    last = round(0.3 / step + 0.4)
    assert "Groups" in set(markets(last - 1)["market"]) - set(markets(last)["market"])
    assert not certain(markets(last), [summary(markets(day)) for day in range(last)])


def test_several_small_sites_that_stop_reporting_are_one_break():
    def sites(seed, count):
        return window(seed).assign(site=[f"site {at % count}" for at in range(1500)])

    assert certain(sites(20, 39), [summary(sites(seed, 49)) for seed in range(6)]) == {("site", "lost_level")}


@pytest.mark.parametrize(("level", "is_break"), [("Spring", False), ("WINTER", True), ("W", True)])
def test_a_season_brings_new_levels_but_no_new_spelling(level, is_break):
    past = [summary(window(seed).assign(season="Winter")) for seed in range(4)]
    assert certain(window(20).assign(season=level), past) == ({("season", "categories")} if is_break else set())


def test_a_change_of_population_is_no_break_but_the_same_values_in_one_column_are():
    rows = window(20, 60_000)
    warm = rows[rows["temp"].between(21, 24)].head(1500).assign(ts=np.arange(1500))
    assert certain(window(20).assign(temp=warm["temp"].to_numpy()), PAST) == {("temp", "level")}
    assert not certain(warm, PAST)


def test_a_summary_without_the_newer_statistics_still_opens():
    older = recfunctions.drop_fields(PAST[0].statistics, ["lower", "upper", "decimals", "most_decimals"])
    stored = Summary.from_bytes(replace(PAST[0], statistics=older).to_bytes())
    assert certain(window(20).assign(temp=lambda rows: rows["temp"] + 273), [stored] * 3) == {("temp", "level")}


def test_an_ordinary_move_is_no_break():
    assert not certain(window(20).assign(temp=lambda rows: rows["temp"] * 1.2 + 2), PAST)


def test_an_excluded_window_does_not_make_an_outage_usual():
    outage = summary(window(20).assign(temp=np.nan))
    assert not find_breaks(outage, [*PAST, outage])
    found = find_breaks(outage, [*PAST, outage], excluded=[*[()] * len(PAST), {"temp"}])
    assert [(each.feature, each.share) for each in found] == [("temp", 1)]


def test_the_calendar_and_a_sparse_feature_at_rest_are_no_breaks():
    def week(number, month, season, snowy):
        rows = window(number)
        snow = np.random.default_rng(number).exponential(size=len(rows)) * some(rows, snowy)
        return rows.assign(week=float(number), month=float(month), season=season, snow=snow)

    past = [summary(week(number, 12, "winter", snowy)) for number, snowy in enumerate([0.3, 0.02, 0.4, 0.2], 49)]
    assert not certain(week(1, 1, "spring", 0), past)


def test_repeated_keys_and_rows_are_found():
    twice = pd.concat([window(20), window(20).head(150)]).sort_values("ts")
    assert certain(twice, PAST) == {(None, "duplicates")}
    keyed = [summary(window(seed), keys=["id"]) for seed in range(2)]
    assert certain(window(20).assign(id=lambda rows: rows["id"] // 2), keyed, keys=["id"]) == {(None, "duplicates")}
    assert certain(window(20, 1000), PAST) == {(None, "rows")}


def test_weights_undo_an_uneven_sample():
    rows = window(0, 20_000)
    rows = pd.concat([rows, rows.head(5000)]).sort_values("ts")
    chance = np.where(rows["sky"] == "rain", 0.8, 0.2)
    drawn = some(rows, chance)
    whole, sampled = summary(rows), summary(rows[drawn], weights=1 / chance[drawn])
    assert whole.duplicates == 0.25
    assert sampled.duplicates == pytest.approx(0.25, abs=0.04)
    assert sampled.statistics["level"][:4] == pytest.approx(whole.statistics["level"][:4], abs=0.2)


def test_correlations_match_pandas():
    rows = window(0)[["temp", "dew", "sun"]]
    rows["dew"] = rows["dew"].mask(some(rows, 0.5))
    found = look_up(correlate(rows.to_numpy(np.float32).T, {}, in_time_order=True), np.arange(3))
    expected = np.where(np.eye(3), [rows[name].autocorr() for name in rows], rows.corr())
    assert found == pytest.approx(expected, abs=0.03)


def test_a_stored_summary_gives_the_same_breaks():
    current = summary(window(20).assign(sky="nul\0", temp=1e308))
    stored = [Summary.from_bytes(each.to_bytes()) for each in [*PAST, current]]
    assert find_breaks(stored[-1], stored[:-1]) == find_breaks(current, PAST) != []


@pytest.mark.parametrize("columns", [["sky"], ["temp"], ["sky", "temp"]])
@pytest.mark.parametrize("rows", [0, 1, 30])
def test_tiny_tables_and_changed_columns_are_taken(columns, rows):
    small = summary(window(0, 30).astype({"sky": "string"}).head(rows)[["ts", *columns]])
    assert not [each for each in find_breaks(small, PAST[:2]) if each.certain]
    assert not [each for each in find_breaks(PAST[0], [small]) if each.certain]


def test_a_stretch_that_is_loaded_twice_is_found_among_rows_that_often_repeat():
    def repeated(seed, share):
        rows = window(seed)
        return pd.concat([rows, rows[np.random.default_rng(seed).random(1500) < share]]).sort_index()

    past = [summary(repeated(seed, share)) for seed, share in enumerate([0.1, 0.3, 0.15, 0.25, 0.1, 0.2])]
    rows = repeated(9, 0.15)
    assert not certain(repeated(9, 0.3), past)
    assert certain(pd.concat([rows, rows.loc[300:524]]).sort_index(), past) == {(None, "duplicates")}


def test_a_smooth_feature_that_rests_at_its_cap_has_not_lost_its_agreement():
    def foggy(week):
        fog = pd.Series(np.random.default_rng(week).normal(size=200)).rolling(12).mean().to_numpy()[-168:]
        return hourly(week).assign(sight=np.minimum(2000 - 2000 * fog, 2000))

    past = [summary(foggy(week)) for week in range(8)]
    clear = hourly(8).assign(sight=np.where(np.arange(168) % 14, 2000, 1700 + np.arange(168.0)))
    assert "agreement" not in {each.sign for each in find_breaks(summary(clear), past)}


def test_a_partner_that_was_broken_already_does_not_make_a_jump_a_change_of_population():
    def shifted(seed):
        return (
            window(seed).drop(columns="sky").assign(dew=lambda rows: rows["dew"] + 2, sun=lambda rows: rows["sun"] + 2)
        )

    rows = shifted(20).assign(temp=lambda rows: rows["temp"] / 6 + 20)
    found = find_breaks(summary(rows), [*PAST, summary(shifted(8))], excluded=[()] * 8 + [("dew", "sun")])
    assert "temp" in {each.feature for each in found if each.certain}
