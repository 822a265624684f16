"""Rows that are out of step in smooth features, and codes that now stand for other groups."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fsops.alerts.breaks import symptom
from fsops.breaks.correlations import correlate_changes, look_up
from fsops.breaks.detection import find_breaks
from fsops.breaks.level_means import persistence
from fsops.breaks.summary import Summary
from tests.breaks.test_detection import certain, summary

TOWNS = 40


def weather(seed, rows=500):
    """Random walks, whose values correlate in any way by chance. Their changes always go together."""
    random = np.random.default_rng(seed)
    shared, *own = random.normal(size=(4, rows))
    walks = {name: (shared + 1.2 * noise).cumsum() for name, noise in zip(("dew", "heat", "wind"), own, strict=True)}
    return pd.DataFrame(
        {"ts": pd.Timestamp("2024-01-01") + pd.to_timedelta(seed * rows + np.arange(rows), "s"), **walks}
    )


def towns(seed):
    """Each town has six rows in every window, so no share tells one from another."""
    size, price = np.random.default_rng(0).normal(size=(2, TOWNS)).repeat(6, axis=1)
    noise = np.random.default_rng(seed + 1).normal(0, 0.3, (2, len(size)))
    names = np.repeat([f"town {at}" for at in range(TOWNS)], 6)
    day = pd.Timestamp("2024-01-01") + pd.Timedelta(days=seed)
    return pd.DataFrame({"ts": day, "town": names, "size": size + noise[0], "price": price + size + noise[1]})


@pytest.fixture(scope="module", params=[weather, towns])
def windows(request):
    return [summary(request.param(seed)) for seed in range(24)]


def test_such_windows_agree_by_themselves(windows):
    found = [each for at in range(4, len(windows)) for each in find_breaks(windows[at], windows[:at])]
    assert not [each for each in found if each.certain and each.sign == "agreement"]


@pytest.mark.parametrize("spoil", [lambda x: np.roll(x, 40), lambda x: x[::-1]], ids=["out of step", "reversed"])
def test_a_smooth_feature_that_is_out_of_step_is_named(spoil):
    past, rows = [summary(weather(seed)) for seed in range(8)], weather(8)
    (found,) = (
        each for each in find_breaks(summary(rows.assign(heat=spoil(rows["heat"].to_numpy()))), past) if each.certain
    )
    assert found.feature == "heat"
    assert symptom(found).startswith("no longer changes along with")


def test_columns_that_are_joined_to_the_wrong_rows_together_are_all_named():
    def customers(seed):
        shared, joined, *noise = np.random.default_rng(seed).normal(size=(10, 1500))
        own = {f"own {at}": shared + noise[at] for at in range(5)}
        return weather(seed, 1500)[["ts"]].assign(
            **own, **{f"joined {at}": shared + 2 * joined + noise[5 + at] / 4 for at in range(3)}
        )

    rows = customers(8)
    joined = list(rows.filter(like="joined"))
    rows[joined] = rows[joined].sample(frac=1, random_state=0).to_numpy()
    assert certain(rows, [summary(customers(seed)) for seed in range(8)]) == {(name, "agreement") for name in joined}


def test_weekdays_that_are_numbered_from_another_day_are_named():
    def week(seed, first=0):
        times = pd.Series(pd.date_range("2024-01-01", periods=168, freq="h") + pd.Timedelta(weeks=seed))
        return pd.DataFrame({"ts": times, "weekday": (times.dt.day_of_week + first) % 7.0, "day": times.dt.day * 1.0})

    weeks = [summary(week(seed)) for seed in range(30)]
    assert not [each for at in range(3, 30) for each in find_breaks(weeks[at], weeks[:at])]
    assert certain(week(30, first=1), weeks) == {("weekday", "agreement")}
    assert certain(week(30).assign(weekday=lambda rows: rows["weekday"] + 1), weeks) == {("weekday", "level")}


def test_a_smooth_feature_that_is_reversed_is_suspected_though_its_changes_are_noise():
    def sensors(seed):
        rows, noise = weather(seed), np.random.default_rng(seed).normal(0, 0.1, (3, 500))
        return rows.assign(
            **dict(zip(("dew", "heat", "wind"), np.sin(rows.index / 40 + seed).to_numpy() + noise, strict=True))
        )

    found = find_breaks(
        summary(sensors(8).assign(heat=lambda rows: -rows["heat"])), [summary(sensors(seed)) for seed in range(8)]
    )
    assert [each.feature for each in found] == ["heat"]


def test_codes_that_stand_for_other_groups_are_named():
    past, rows = [summary(towns(seed)) for seed in range(8)], towns(8)
    (found,) = find_breaks(summary(rows.assign(town=np.roll(rows["town"], 6))), past)
    assert (found.feature, found.certain) == ("town", True)
    assert symptom(found).endswith("as if its codes were mixed up")


def test_a_column_that_the_rows_are_sorted_by_is_no_part_of_the_date():
    assert certain(towns(8).assign(town="town 0"), [summary(towns(seed)) for seed in range(8)]) == {("town", "fill")}


def test_a_shuffled_number_is_not_blamed_on_the_category_that_it_goes_with():
    past, rows = [summary(towns(seed)) for seed in range(8)], towns(8)
    assert certain(rows.assign(size=np.random.default_rng(0).permutation(rows["size"])), past) == {
        ("size", "agreement")
    }


def test_correlations_of_changes_are_those_of_pandas():
    changes = weather(0).drop(columns="ts").diff().dropna()
    sizes = (changes.abs() / changes.abs().mean()).clip(upper=4) ** 0.5
    for found, expected in zip(correlate_changes(changes.to_numpy().T), (sizes * np.sign(changes), sizes), strict=True):
        pairs = np.triu_indices(3, 1)
        assert look_up(found, np.arange(3))[pairs] == pytest.approx(expected.corr().to_numpy()[pairs], abs=0.005)


def test_persistence_is_the_correlation_of_the_levels_mean_ranks():
    frames = [towns(0), towns(1).assign(price=lambda rows: rows["price"] + 2 * rows["size"].iloc[::-1].to_numpy())]
    summaries = list(map(summary, frames))
    terms = np.arange(len(summaries[0].terms))
    found = persistence(summaries, [terms, terms], terms == terms[-1])
    before, after = (rows["price"].rank().groupby(rows["town"]).mean() for rows in frames)
    assert found[1, -1, summaries[0].features.index("price")] == pytest.approx(before.corr(after), abs=0.02)


def test_summaries_of_an_earlier_release_still_guide():
    """They have neither changes nor the means of levels."""
    empty = {
        name: Summary.__dataclass_fields__[name].default_factory() for name in ("changes", "levels", "level_means")
    }
    past, rows = [replace(summary(towns(seed)), **empty) for seed in range(8)], towns(8)
    assert not certain(rows, past)
    assert certain(rows.assign(size=np.random.default_rng(0).permutation(rows["size"])), past) == {
        ("size", "agreement")
    }
