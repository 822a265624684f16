import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, make_scorer, roc_auc_score
from sklearn.svm import LinearSVC

from fsops import FGESSelector, SettingsError

SEARCHES = ["auto", "prefix", "none"]
ROWS = 2400
Y = np.arange(ROWS) % 2
WINDOW = np.arange(ROWS) * 6 // ROWS


def normal(seed, rows=ROWS):
    return np.random.default_rng(seed).normal(size=rows)


def plain(**more):
    return pd.DataFrame({"a": Y + normal(0), "b": 0.7 * Y + normal(1), "noise": normal(2), **more})


def select(X, y=Y, time=None, **settings):
    return FGESSelector(**settings).fit(X, y, time=time).selection_


def test_every_feature_gets_a_reason():
    a = Y + normal(0)
    X = plain(
        near=a + 0.1 * normal(3),
        flips=np.where(WINDOW % 3, 2, -2) * (Y - 0.5) + normal(4),
        stopped=3 * (Y - 0.5) * (WINDOW < 5) + normal(5),
        dead=(2 * Y + normal(6)) * (WINDOW < 5),
        constant=7,
        id=[f"id{row}" for row in range(ROWS)],
        day=pd.Timestamp("2024-01-01"),
        unwanted=2 * Y + normal(7),
    )
    selection = select(X, exclude=["unw*"])
    assert selection.features == ("a", "b")
    expected = {
        "a": "chosen",
        "b": "chosen",
        "noise": "irrelevant",
        "near": "redundant with a",
        "flips": "unstable: its relation to the label has reversed",
        "stopped": "unstable: it was strong",
        "dead": "held out: became constant",
        "constant": "held out: constant",
        "id": "held out: identifier",
        "day": "held out: unsupported",
        "unwanted": "left out",
    }
    assert {name: reason[: len(expected[name])] for name, reason in selection.reasons.items()} == expected
    assert selection.score > selection.score_all_features
    assert [step.size for step in selection.curve][:2] == [1, 2]


def test_a_feature_whose_values_move_while_its_meaning_holds_is_kept():
    x = normal(0) + 0.3 * WINDOW
    y = x + normal(1) > 0.7
    assert select(pd.DataFrame({"x": x, "noise": normal(2)}), y).features == ("x",)


def test_a_complement_beats_a_stronger_feature_that_repeats_the_first():
    first, second = normal(0), normal(1)
    X = pd.DataFrame({"first": first, "echo": first + 0.4 * normal(2), "second": second})
    y = 2 * first + second + normal(3) > 0
    assert select(X, y, n_features=2, search="none").features == ("first", "echo")
    assert select(X, y, n_features=2).features == ("first", "second")


def test_a_feature_that_matters_only_beside_another_is_found():
    error = 1.5 * normal(0)
    X = pd.DataFrame({"reading": 2 * Y + error + 0.3 * normal(1), "error": error, "noise": normal(2)})
    assert select(X).features == ("reading", "error")


@pytest.mark.parametrize("search", ["auto", "prefix"])
@pytest.mark.parametrize("estimator", [None, LogisticRegression(), LinearSVC()])
def test_all_three_terms_of_a_sum_are_kept_and_asking_for_ten_gives_a_note(search, estimator):
    X = normal(0, (600, 3))
    selection = select(X, X.sum(axis=1) > 0, n_features=10, search=search, estimator=estimator)
    assert sorted(selection.features) == ["x0", "x1", "x2"]
    assert "n_features is 10, but only 3 can be chosen." in selection.notes
    assert selection.score > 0.9


def test_one_of_four_copies_survives_whatever_the_order_of_rows_and_columns():
    a = Y + normal(0)
    X, time = plain(a4=-a, a3=3 * a + 1, a2=a), WINDOW
    order = np.random.default_rng(0).permutation(ROWS)
    selection = select(X, time=time)
    survivor, second = selection.features
    assert second == "b"
    assert [selection.reasons[name].partition(":")[0] for name in {"a", "a2", "a3", "a4"} - {survivor}] == [
        f"redundant with {survivor}"
    ] * 3
    assert select(X.iloc[order, ::-1], Y[order], time[order]) == selection


def test_the_hash_seed_and_the_thread_count_change_nothing():
    script = """
import numpy as np, pandas as pd, fsops
X = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 6)), columns=list("fedcba"))
X = X.assign(g=X.f, h=np.where(X.e > 0, "u", "v"))
print(fsops.FGESSelector(4, "sklearn.tree.ExtraTreeClassifier").fit(X, X.f + X.e + X.d > 0).selection_)
"""
    environments = [os.environ | {"PYTHONHASHSEED": count, "LOKY_MAX_CPU_COUNT": count} for count in "12"]
    first, second = (subprocess.check_output([sys.executable, "-c", script], env=env) for env in environments)
    assert first == second


@pytest.mark.parametrize("search", SEARCHES)
def test_leaks_are_held_out_by_name_unless_allowed(search):
    leaks = {"copy": Y, "inverse": 1 - Y, "amount": np.where(Y, normal(3), np.nan)}
    X = plain(**leaks, recent=np.where(WINDOW == 5, Y, normal(4) > 0))
    with pytest.warns(UserWarning, match="leaks: amount, copy, inverse, recent"):
        selection = select(X, search=search, n_features=2)
    assert selection.features == ("a", "b")
    assert all("leak" in selection.reasons[name] for name in leaks)
    assert selection.score_all_features < 0.9
    assert select(plain(copy=Y), search=search, allow_leaks=["copy"]).features[0] == "copy"


@pytest.mark.parametrize("search", SEARCHES)
def test_all_noise_gives_an_empty_selection_with_an_explanation_and_no_score(search):
    with pytest.warns(UserWarning, match="noise"):
        selection = select(normal(0, (100, 1000)), Y[:100], search=search)
    assert (selection.features, selection.score, selection.candidate) == ((), None, None)


def test_the_reported_score_is_from_rows_that_no_stage_has_seen():
    """Were they seen, the best nine of 149 noise features would lift it far above the one real feature's 0.76."""
    y, scores = Y[:480], []
    for seed in range(6):
        X = normal(seed, (480, 150))
        X[:, 0] += y
        scores.append(select(X, y, windows=2, search="none", estimator=LogisticRegression()).score)
    assert 0.55 < np.mean(scores) < 0.76


def test_the_held_out_rows_change_the_score_and_nothing_else():
    X, newest = plain(), np.flatnonzero(WINDOW == 5)
    held = newest[np.argsort(Y[newest], kind="stable")][1::3]
    spoiled = X.copy()
    spoiled.loc[held] = -X.loc[held]
    before, after = select(X), select(spoiled)
    assert (before.features, before.steps) == (after.features, after.steps)
    assert before.score > 0.7 > 0.3 > after.score


def test_five_positives_are_too_few():
    y = np.arange(10_000) % 2000 == 0
    with pytest.warns(UserWarning, match="Too few positives: 5"):
        assert select(normal(0, (10_000, 100)), y).features == ()


def test_sampling_keeps_the_rare_class():
    y = np.arange(20_000) % 400 == 0
    X = pd.DataFrame({"x": 2.5 * y + normal(0, 20_000), "noise": normal(1, 20_000)})
    assert select(X, y, max_rows=1000).features == ("x",)


@pytest.mark.parametrize("search", ["auto", "prefix"])
@pytest.mark.parametrize(("rows", "positives", "expected"), [(100, 5, ()), (600, 40, ("good",))])
def test_folds_that_cannot_be_scored_are_said_to_be_so(search, rows, positives, expected):
    y = np.arange(rows) >= rows - positives
    X = pd.DataFrame({"noise": normal(0, rows), "good": 3 * y + normal(1, rows)})
    with pytest.warns(UserWarning, match="folds cannot be scored"):
        selection = select(X, y, search=search, n_features=1)
    assert (selection.features, selection.score) == (expected, None)


class Spy(ClassifierMixin, BaseEstimator):
    """Its first column is the time."""

    gaps = []  # noqa: RUF012

    def fit(self, X, y):
        self.classes_, self.last_ = np.unique(y), X[:, 0].max()
        return self

    def predict_proba(self, X):
        self.gaps.append(X[:, 0].min() - self.last_)
        return np.full((len(X), 2), 0.5)


@pytest.mark.parametrize("search", ["auto", "prefix"])
@pytest.mark.parametrize("gap", [0, 3])
def test_training_rows_end_a_gap_before_validation_rows_and_equal_times_stay_together(search, gap):
    time = np.random.default_rng(0).integers(23, size=ROWS)
    Spy.gaps.clear()
    select(plain(_time=time), time=time, search=search, estimator=Spy(), keep=["_time"], gap=gap)
    assert len(Spy.gaps) > 8
    assert min(Spy.gaps) == gap + 1


def test_the_prefix_search_tries_each_size_returns_the_best_and_stops_at_the_target():
    X = plain(c=0.5 * Y + normal(3))
    selection = select(X, search="prefix", estimator=LogisticRegression())
    assert [step.features for step in selection.steps] == [("a", "b", "c", "noise")[:size] for size in range(1, 5)]
    assert selection.features == max(selection.steps, key=lambda step: step.score).features
    early = select(X, search="prefix", estimator=LogisticRegression(), target_score=selection.steps[1].score)
    assert (early.features, len(early.steps)) == (("a", "b"), 2)
    assert select(X, target_score=0.6).features == ("a",)


def test_a_tie_goes_to_the_smaller_subset():
    assert select(plain(), search="prefix", scorer=lambda model, X, y: 0.5).features == ("a",)


def test_a_prefixs_score_is_that_of_plain_fits_on_the_same_folds():
    rows = 72  # too few to hold any out, so the folds are the sixths
    X, y = np.column_stack([Y + 0.7 * normal(0), Y + normal(1)])[:rows], Y[:rows]
    scores = []
    for start in range(60, 12, -12):
        train, test = slice(start - 24, start), slice(start, start + 12)
        scores.append(roc_auc_score(y[test], LogisticRegression().fit(X[train], y[train]).decision_function(X[test])))
    selection = select(X, y, search="prefix", estimator=LogisticRegression())
    assert selection.steps[-1].score == pytest.approx(np.average(scores, weights=0.8 ** np.arange(4)))


@pytest.mark.parametrize("budget", [{"max_fits": 9}, {"max_seconds": 1e-9}])
def test_a_budget_ends_the_search_with_the_best_so_far(budget):
    selection = select(plain(c=0.5 * Y + normal(3)), search="prefix", estimator=LogisticRegression(), **budget)
    assert selection.features == (("a", "b") if "max_fits" in budget else ("a",))
    assert any("budget" in note for note in selection.notes)
    assert select(plain(), **budget).features == ("a", "b")


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.parametrize("scorer", ["f1", "neg_log_loss", "average_precision", make_scorer(f1_score, pos_label="yes")])
def test_any_scorer_works_on_text_labels(estimator, scorer):
    selection = select(plain(), np.where(Y, "yes", "no"), search="prefix", estimator=estimator, scorer=scorer)
    assert selection.features[:2] == ("a", "b")
    assert 0.4 < abs(selection.score) < 0.9
    assert selection.metric == scorer or "f1_score" in selection.metric


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("own_model", [False, True])
@pytest.mark.parametrize("metric", ["roc_auc_ovr", "r2"])
def test_many_classes_and_numbers_with_nulls_infinities_and_unseen_levels(search, own_model, metric):
    shop = np.random.default_rng(0).choice(["u", "v", "w"], ROWS)
    number = normal(1) + 2.0 * (shop == "v") + 0.7 * normal(2)
    X = pd.DataFrame(
        {"x": normal(1), "shop": shop, "noise": normal(3), "late": np.where(WINDOW > 3, normal(4), np.nan)}
    )
    X.loc[::17, ["x", "shop"]], X.loc[::101, "x"], X.loc[ROWS - 30 :, "shop"] = None, np.inf, "new"
    y = number if metric == "r2" else np.array(["low", "mid", "top"])[np.digitize(number, [0, 1.5])]
    estimator = (LinearRegression() if metric == "r2" else LogisticRegression()) if own_model else None
    selection = select(X, y, search=search, n_features=2, estimator=estimator)
    assert (sorted(selection.features), selection.metric) == (["shop", "x"], metric)
    assert selection.score > (0.4 if metric == "r2" else 0.75)


@pytest.mark.parametrize("n_features", [None, 2])
@pytest.mark.parametrize("as_category", [False, True])
def test_the_two_halves_of_an_exclusive_or_are_found_among_noise(n_features, as_category):
    X = pd.DataFrame(normal(0, (ROWS, 30))).add_prefix("x")
    y = (X.x7 > 0) ^ (X.x21 > 0)
    if as_category:
        X["x7"] = np.where(X.x7 > 0, "u", "v")
    selection = select(X, y, n_features=n_features)
    assert sorted(selection.features) == ["x21", "x7"]
    assert selection.score > 0.95


@pytest.mark.parametrize("search", SEARCHES)
def test_forced_features_count_toward_n(search):
    assert select(plain(), search=search, keep=["noise"], n_features=2).features == ("noise", "a")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"keep": ["nois"]}, "Did you mean 'noise'"),
        ({"keep": ["a"], "exclude": ["a"]}, "Remove it from one"),
        ({"keep": ["a", "b"], "n_features": 1}, "n_features is 1"),
        ({"n_features": 0}, "n_features"),
        ({"search": "greedy"}, "search"),
        ({"scorer": "auc_roc"}, "Unknown scorer"),
        ({"scorer": "neg_log_loss", "estimator": LinearSVC()}, "cannot score"),
        ({"estimator": LogisticRegression(C=-1)}, "cannot be fitted"),
        ({"estimator": LinearRegression(), "label_kind": "classes"}, "cannot predict"),
        ({"windows": "7d"}, "needs dates"),
        ({"windows": 0}, "Give a count"),
        ({"gap": "1d"}, "gap is"),
    ],
)
def test_wrong_settings_are_refused_in_words(settings, message):
    with pytest.raises(SettingsError, match=message):
        select(plain(), **settings)


@pytest.mark.parametrize(("positives", "lists"), [(0.03, {"importances"}), (0.5, {"importances", "swapped"})])
def test_folds_with_few_positives_do_not_choose_among_lists(positives, lists):
    rng = np.random.default_rng(0)
    y = rng.random(3000) < positives
    X = pd.DataFrame(rng.normal(size=(3000, 12)) + np.outer(y, [1.5] * 3 + [0.7] * 3 + [0] * 6)).add_prefix("x")
    selection = FGESSelector(n_features=3).fit(X, y).selection_
    assert ({step.candidate for step in selection.steps}, set(selection.features)) == (lists, {"x0", "x1", "x2"})


def test_where_classes_come_in_runs_the_features_that_are_strong_alone_are_chosen():
    y = np.arange(ROWS) // 200 % 4
    X = pd.DataFrame({f"x{at}": slope * y + normal(at) for at, slope in enumerate([0.4, 1.5, 0.3, 1.2])})
    selection = select(X, y, n_features=2)
    assert (selection.candidate, selection.features) == ("relevance", ("x1", "x3"))
