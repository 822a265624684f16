"""What the default search keeps, what it calls unstable, and when it changes its mind."""

import numpy as np
import pandas as pd
import pytest

from fsops import FGESSelector, SettingsError

ROWS = 4800
WINDOW = np.arange(ROWS) * 8 // ROWS
TIME = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(ROWS) * 8 / ROWS, "D")
Y = np.random.default_rng(99).integers(2, size=ROWS)


def telling(strength, seed):
    return strength * (Y - 0.5) + np.random.default_rng(seed).normal(size=ROWS)


def select(y=Y, columns=None, **settings):
    X = pd.DataFrame({"a": telling(1, 0), "b": telling(0.7, 1), "noise": telling(0, 2), **(columns or {})})
    return FGESSelector(windows="1d", **settings).fit(X, y, time=TIME).selection_


def test_without_a_size_every_feature_that_earns_its_place_is_kept():
    useful = {f"x{at}": telling(0.5, 10 + at) for at in range(24)}
    selection = select(columns=useful | {f"z{at}": telling(0, 50 + at) for at in range(10)})
    assert len(set(selection.features) & set(useful)) >= 22
    assert sum(name.startswith("z") for name in selection.features) <= 1
    assert selection.score > selection.score_all_features - selection.noise_all_features


def test_tolerance_trades_score_for_a_shorter_list_along_the_curve():
    columns = {f"x{at}": telling(0.3, 10 + at) for at in range(8)}
    whole, short = select(columns=columns), select(columns=columns, tolerance=0.03)
    assert 2 <= len(short.features) < len(whole.features)
    curve = {step.size: step.score for step in short.curve}
    assert curve[len(whole.features)] - 0.03 <= curve[len(short.features)] < curve[len(whole.features)]


UNSTABLE = {
    "reversed": telling(np.where(WINDOW < 5, 2, -2), 3),
    "leak that stopped": telling(3 * (WINDOW < 5), 3),
    "codes dealt anew": np.array(list("pqrs"))[(np.digitize(telling(2, 3), [-1, 0, 1]) + 2 * (WINDOW >= 5)) % 4],
    "band turned inside out": np.where((WINDOW < 5) == Y, 0.4, 2.5) * telling(0, 3),
    "zero that jumped": telling(2, 3) + 4 * (WINDOW >= 5),
    "filled after the outcome": np.where(telling(2.5 * (WINDOW < 5), 3) > 0, telling(0, 4), np.nan),
}


@pytest.mark.parametrize("kind", UNSTABLE)
def test_a_relation_that_fails_on_later_rows_is_dated_whatever_its_shape(kind):
    selection = select(columns={"x": UNSTABLE[kind]})
    assert selection.features == ("a", "b")
    assert selection.reasons["x"].startswith("unstable")
    when = pd.Timestamp(selection.reasons["x"].partition("about ")[2].partition(".")[0])
    assert abs(when - pd.Timestamp("2024-03-06")) <= pd.Timedelta("13h")


def test_units_that_switch_back_and_forth_are_unstable():
    x = np.where(np.isin(WINDOW, (1, 2, 3, 6, 7)), 9 * telling(2, 3) + 32, 5 * telling(2, 3))
    assert select(columns={"x": x}).reasons["x"].startswith("unstable")


def test_a_feature_that_is_broken_now_is_not_judged_on_its_broken_rows():
    gaps = (WINDOW == 7) & (np.arange(ROWS) % 10 < 7)
    selection = select(columns={"x": np.where(gaps, np.nan, telling(2, 3))})
    assert selection.reason_codes["x"] == "chosen_though_broken"


def test_a_feature_in_use_stays_while_its_unit_is_briefly_wrong():
    x = (10 + telling(2, 3)) * np.where(WINDOW >= 6, 100, 1)
    assert "x" not in select(columns={"x": x}).features
    assert not select(columns={"x": x}, current=["a", "b", "x"]).changed


def test_a_list_that_is_no_better_than_a_constant_on_the_unseen_rows_does_not_replace_the_one_in_use():
    y = telling(1, 0) + 0.5 * telling(0.7, 1)
    jumped = y + np.where(WINDOW == 7, 2 + 6 * np.sin(np.arange(ROWS) / 60) ** 2, 0)
    assert select(y, current=["a"], allow_leaks=["*"]).changed
    selection = select(jumped, current=["a"], allow_leaks=["*"])
    assert selection.score < 0
    assert not selection.changed


def test_a_weak_relation_that_reverses_is_dropped_once_the_model_does_better_without_it():
    selection = select(columns={"x": telling(np.where(WINDOW < 6, 0.7, -0.7), 3)})
    assert (selection.features, selection.reason_codes["x"]) == (("a", "b"), "reversed")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tables_of_noise_give_no_list():
    """With only the share of false discoveries controlled, one such table in ten would."""
    for seed in range(30):
        rng = np.random.default_rng(seed)
        assert not FGESSelector(windows=1).fit(rng.normal(size=(120, 8)), rng.integers(2, size=120)).features_


def test_instability_is_found_for_a_numeric_label():
    assert "x" not in select(Y + 0.3 * telling(0, 9), {"x": UNSTABLE["reversed"]}).features


@pytest.mark.parametrize("seed", [48, 79, 134, 1, 2])
def test_a_steady_feature_is_not_called_unstable(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, 1500)
    X = pd.DataFrame({"a": y + rng.normal(size=1500), "b": 0.6 * y + rng.normal(size=1500)})
    assert FGESSelector().fit(X, y).features_ == ["a", "b"]


@pytest.mark.parametrize("broken", [np.nan, -999, 100 * telling(2, 3), telling(0, 4)], ids=range(4))
def test_one_broken_window_is_forgiven_and_repeated_ones_are_not(broken):
    once, often = (select(columns={"x": np.where(np.isin(WINDOW, at), broken, telling(2, 3))}) for at in (4, (2, 4, 6)))
    assert once.features[0] == "x"
    assert "x" not in often.features
    assert often.reasons["x"].startswith("unstable")


@pytest.mark.parametrize("dry", [[7], [2, 4, 7]])
def test_dry_days_do_not_rule_out_rain(dry):
    rain = (telling(2, 3) - 1).clip(0) * ~np.isin(WINDOW, dry)
    assert "rain" in select(columns={"rain": rain}).features


def test_the_users_own_list_stays_unless_it_is_beaten():
    good = select(columns={"slight": telling(0.15, 3)}, current=["a", "b"])
    assert (good.features, good.changed, good.score_in_use) == (("a", "b"), False, good.score)
    poor = select(current=["b"])
    assert (poor.features, poor.changed) == (("a", "b"), True)
    assert poor.score - poor.score_in_use > poor.noise_in_use
    with pytest.raises(SettingsError, match=r"selection\.current.*Did you mean 'noise'"):
        select(current=["nois"])


def test_a_feature_that_is_ruled_out_leaves_alone():
    selection = select(columns={"x": UNSTABLE["reversed"]}, current=["a", "b", "noise", "x"])
    assert (set(selection.features), selection.changed, selection.no_worse) == ({"a", "b", "noise"}, True, True)
    assert selection.score_in_use == selection.score


def test_reasons_carry_their_evidence():
    selection = select(columns={"twin": telling(1, 0) + 0.02 * telling(0, 5)})
    left_out = next(name for name in ("a", "twin") if name not in selection.features)
    assert selection.reason_codes[left_out] == "redundant"
    assert "symmetric uncertainty is 0.9" in selection.reasons[left_out]
    assert selection.reasons["b"].startswith("chosen: shuffling it changes AUC by -0.")


def test_the_interval_covers_the_true_score_about_as_often_as_it_says():
    covered = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=1800)
        selector = FGESSelector(1, "sklearn.naive_bayes.GaussianNB", "none", windows=2)
        selection = selector.fit(rng.normal(y)[:, None], y).selection_
        covered += abs(selection.score - 0.7602) <= selection.margin  # the normal distribution at 1 / sqrt(2)
        assert selection.margin < 0.12
    assert covered >= 26


def test_the_sample_keeps_within_max_rows_however_many_classes_there_are():
    sizes = []

    def scorer(model, rows, labels, sample_weight=None):
        sizes.append(len(labels))
        return 0.5

    y = np.arange(20_000) % 50
    X = np.random.default_rng(0).normal(y)[:, None]
    FGESSelector(1, "sklearn.naive_bayes.GaussianNB", "prefix", scorer=scorer, max_rows=1000, allow_leaks=["*"]).fit(
        X, y
    )
    assert max(sizes) <= 1000 / 5


def test_a_list_in_use_is_held_only_while_it_is_within_the_tolerance_of_the_best():
    columns = {f"x{at}": telling(0.45, 10 + at) for at in range(6)}
    assert not select(columns=columns, current=["a", "b"], tolerance=0.15).features[2:]
    selection = select(columns=columns, current=["a", "b"], tolerance=0.03)
    assert selection.changed
    scores = {step.size: step.score for step in selection.curve}
    assert scores[len(selection.features)] >= max(scores.values()) - 0.03


def test_repeated_breaks_in_a_few_rows_do_not_cost_a_feature_its_place():
    outage = np.isin(WINDOW, (3, 6)) & (np.arange(ROWS) % 600 < 90)
    assert "x" in select(columns={"x": np.where(outage, -200, telling(2, 3))}).features


def test_most_of_many_equally_weak_features_are_kept():
    weak = {f"x{at}": telling(0.12, 100 + at) for at in range(150)}
    assert len(FGESSelector().fit(pd.DataFrame(weak), Y).features_) > 105


def test_a_feature_in_use_that_rests_throughout_the_sample_outlasts_a_change_of_list():
    assert set(select(columns={"snow": np.zeros(ROWS)}, current=["b", "snow"]).features) == {"a", "b", "snow"}
