import numpy as np
import pandas as pd
import pytest

import fsops


def normal(rows, mean=0.0, deviation=1.0, seed=0):
    return np.random.default_rng(seed).normal(mean, deviation, rows)


def levels(**counts):
    return [None if level == "null" else level for level, count in counts.items() for _ in range(count)]


def verdict(before, after, **options):
    return fsops.compare(pd.DataFrame({"x": before}), pd.DataFrame({"x": after}), **options).loc["x"]


def drifted(table):
    return set(table.index[table["drifted"]])


ZEROS, FEWER_ZEROS = np.r_[np.zeros(950), 1:51], np.r_[np.zeros(700), np.tile(np.arange(1, 51), 6)]
COUNTING = np.arange(1000.0)

ALERTS = {
    "a constant rises": ([7] * 100, [9] * 100, "was always 7, now always 9"),
    "a constant falls": ([7] * 100, [5] * 100, "was always 7, now always 5"),
    "became constant": (normal(1000), np.zeros(1000), "became constant at 0"),
    "froze between gaps": (np.r_[normal(900), [np.nan] * 100], [3] * 900 + [np.nan] * 100, "became constant at 3"),
    "a rare flag died": ([0] * 49_750 + [1] * 250, [0] * 50_000, "became constant at 0"),
    "a category froze": (levels(a=500, b=500), levels(a=1000), "became constant at 'a'"),
    "mostly missing": (levels(a=600, b=400), levels(a=60, b=40, null=900), "missing 0% -> 90%"),
    "stopped": (normal(500), [None] * 500, "stopped being filled"),
    "started": ([None] * 500, normal(500), "started being filled"),
    "a sparse column stopped": ([1.0] * 200 + [None] * 49_800, [None] * 50_000, "stopped being filled"),
    "new category": (levels(a=500, b=500), levels(a=400, b=400, c=200), "'c' is new (0% -> 20% of rows)"),
    "category gone": (levels(a=400, b=400, c=200), levels(a=500, b=500), "'c' is gone (20% -> 0% of rows)"),
    "shares": (levels(a=500, b=300, c=200), levels(a=200, b=450, c=350), "share of 'a' 50% -> 20%"),
    "fewer zeros": (ZEROS, FEWER_ZEROS, "mean 1.3 -> 7."),
    "fewer zeros, negated": (-ZEROS, -FEWER_ZEROS, "mean -1.3 -> -7."),
    "flag": ([1] * 20 + [0] * 980, [1] * 200 + [0] * 800, "mean 0.02 -> 0.2"),
    "out of range": (COUNTING, COUNTING + 5000, "100% outside the earlier range"),
    "infinite": (COUNTING, np.where(COUNTING % 10, COUNTING, np.inf), "100 infinite values"),
    "spread": (normal(2000), normal(2000, 0, 2), "sd 1 -> 2"),
    "tiny scale": (normal(1000) * 1e-9, normal(1000, 1) * 1e-9, "(+1.0 sd)"),
    "huge values": (normal(1000) * 1e300, normal(1000, 1) * 1e300, "PSI"),
}
QUIET = {
    "constant": ([7] * 100, [7] * 100),
    "empty": ([None] * 100, [None] * 100),
    "one stray row": (levels(a=500, b=500), levels(a=500, b=499, c=1)),
    "one outlier": (normal(1000), np.r_[1e15, normal(1000)[1:]]),
    "unequal windows": (levels(a=3000, b=7000), levels(a=30, b=70)),
    "integers as floats": ([1, 2, 3] * 100, [1.0, 2.0, 3.0] * 100 + [None]),
    "booleans as integers": ([True, False] * 100, [1, 0] * 100),
    "sure but slight": (normal(500_000), normal(500_000, 0.02, seed=1)),
    "fresh identifiers": ([f"a{n}" for n in range(1000)], [f"b{n}" for n in range(1000)]),
    "one row each": ([1.0], [2.0]),
}


@pytest.mark.parametrize(("before", "after", "words"), ALERTS.values(), ids=ALERTS)
def test_a_change_of_distribution_alerts_in_words(before, after, words):
    found = verdict(before, after)
    assert (found["drifted"], found["drift_kind"]) == (True, "distribution")
    assert found["drift_message"].startswith("x: ")
    assert words in found["drift_message"]


@pytest.mark.parametrize(("before", "after"), QUIET.values(), ids=QUIET)
def test_no_alert_without_both_an_effect_and_evidence(before, after):
    found = verdict(before, after)
    assert (found["drifted"], found["drift_kind"], found["drift_message"]) == (False, None, None)


def test_missing_values_and_a_move_add_up_to_the_threshold():
    before, after = normal(50_000), normal(50_000, 0.27, seed=1)
    gaps = np.where(np.arange(50_000) % 100 < 5, np.nan, before), np.where(np.arange(50_000) % 100 < 11, np.nan, after)
    assert not verdict(before, after)["drifted"]
    assert not verdict(gaps[0], gaps[1] - 0.27)["drifted"]
    assert verdict(*gaps)["drifted"]


def test_columns_that_came_went_or_changed_type_are_schema_alerts():
    before = pd.DataFrame({"kept": [1, 2], "went": [1, 2], "retyped": [1.5, 2.5]})
    after = pd.DataFrame({"kept": [1, 2], "came": [1, 2], "retyped": ["1.5", "oops"]})
    table = fsops.compare(before, after)
    assert dict(table["drift_kind"].dropna()) == dict.fromkeys(["went", "came", "retyped"], "schema")
    assert table.loc["went", "drift_message"] == "went: column removed"
    assert table.loc["came", "drift_message"] == "came: column added"
    assert "1 value" in table.loc["retyped", "drift_message"]


@pytest.mark.parametrize("rows", [50, 100])
def test_tiny_windows_raise_no_false_alerts_though_their_psi_is_large(rows):
    pairs = np.random.default_rng(0).normal(size=(2, rows, 1000))
    table = fsops.compare(*map(pd.DataFrame, pairs), bins=10)
    assert (table["psi"] > 0.25).mean() > 0.05
    assert not drifted(table)


def test_exactly_the_five_shifted_of_500_features_alert():
    before, after = np.random.default_rng(0).normal(size=(2, 2000, 500))
    after[:, :5] += 1
    assert drifted(fsops.compare(pd.DataFrame(before), pd.DataFrame(after))) == set("01234")


@pytest.fixture(scope="module")
def three_moved():
    before = pd.DataFrame({name: normal(3000) for name in ("wind_speed", "wind_dir", "temp")})
    return before, before + 0.5


@pytest.mark.parametrize(
    ("alerts", "expected"),
    [
        ({}, {"wind_speed", "wind_dir", "temp"}),
        ({"psi": 0.5}, set()),
        ({"features": {"temp": {"psi": 0.5}}}, {"wind_speed", "wind_dir"}),
        ({"features": {"wind_*": {"mute": True}}}, {"temp"}),
        ({"psi": 0.5, "features": {"wind_dir": {"psi": 0.1}, "wind_*": {"psi": 1}}}, {"wind_dir"}),
        ({"features": {"*": {"mute": True}, "t*": {"mute": False}}}, {"temp"}),
    ],
)
def test_thresholds_by_name_and_pattern_leave_other_features_alone(three_moved, alerts, expected):
    assert drifted(fsops.compare(*three_moved, alerts=alerts)) == expected


@pytest.mark.parametrize(
    ("alerts", "said"),
    [
        ({"pis": 0.2}, "Did you mean 'psi'"),
        ({"features": {"tmp": {"psi": 1}}}, "Did you mean 'temp'"),
        ({"features": {"temp": {"psi": -1}}}, "greater than 0"),
    ],
)
def test_an_unknown_setting_or_feature_is_an_error(three_moved, alerts, said):
    with pytest.raises(fsops.SettingsError, match=said):
        fsops.compare(*three_moved, alerts=alerts)


def test_muting_a_column_does_not_hide_its_removal():
    before = pd.DataFrame({"a": [1, 2], "b": [1, 2]})
    assert "b" in drifted(fsops.compare(before, before[["a"]], alerts={"features": {"b": {"mute": True}}}))


def test_a_comparison_applies_the_rules_to_the_current_table():
    rows = pd.DataFrame({"a": [1, 2, 300], "b": [1, 2, 3]})
    table = fsops.compare(rows, rows, alerts={"features": {"*": {"max": 100}}})
    assert table["drift_kind"].dropna().to_dict() == {"a": "rule"}
