import threading
from io import BytesIO
from zipfile import ZipFile

import mlflow.sklearn
import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import fsops
from fsops.errors import InputError, SettingsError
from fsops.history.selections import read_selection, read_selections, selected_windows
from fsops.pipeline.fit import fit, fit_for_publishing, fitted_model
from fsops.pipeline.job import Job
from fsops.pipeline.select import select
from fsops.settings.mlflow import MlflowSettings
from tests.support.days import START, Days, after


def day(at, a=1.0, b=0.7, c=0.0, positives=0.5, rows=600):
    random = np.random.default_rng(at)
    y = (random.random(rows) < positives).astype(int)
    features = {
        name: slope * (y - 0.5) + random.normal(size=rows) for name, slope in zip("abc", (a, b, c), strict=True)
    }
    return pd.DataFrame({"ts": START + pd.Timedelta(days=at), "y": y, **features})


@pytest.fixture
def monitor(tmp_path, sqlite_url):
    def write(days, windows=None, **selection):
        frames = [day(at, **spec) if isinstance(spec, dict) else spec for at, spec in enumerate(days)]
        return Days(tmp_path, sqlite_url).write(frames, windows, selection=selection).monitor

    return write


def test_the_first_run_selects_and_a_rerun_gives_the_same_answer(monitor):
    shop = monitor([{}] * 7)
    first = fsops.run(shop, after(6)).selection
    assert (first.features, first.changed, first.score_in_use) == (("a", "b"), True, None)
    assert 0.7 < first.score < 0.9
    assert fsops.run(shop, after(6)).selection == first


def test_a_first_window_is_enough_where_its_rows_have_times_of_their_own(monitor):
    rows = day(0, rows=1500).assign(ts=START + pd.to_timedelta(np.arange(1500), "s"))
    selection = fsops.run(monitor([rows]), after(0)).selection
    assert selection.features == ("a", "b")
    assert selection.score > 0.7


def test_the_selection_in_use_stays_among_equals_and_yields_to_a_better_one(monitor):
    # With times of their own, the rows that are held out do not depend on how the sampler orders ties.
    seconds = pd.to_timedelta(np.arange(600), "s")
    shop = monitor([day(at, 1, 1, 1).assign(ts=lambda rows: rows.ts + seconds) for at in range(11)], n_features=1)
    selections = [result.selection for result in fsops.backfill(shop, after(3), after(10))]
    assert [selection.changed for selection in selections] == [True] + [False] * 6
    assert any("stays" in note for selection in selections for note in selection.notes)
    assert all(selection.score_in_use == selection.score for selection in selections[1:])

    loser = next(name for name in "abc" if name not in selections[0].features)
    equal = {"a": 1, "b": 1, "c": 1}
    shop = monitor([equal] * 11 + [equal | {loser: 2.2}] * 3, n_features=1)
    newest = fsops.run(shop, after(13)).selection
    assert (newest.features, newest.changed) == ((loser,), True)
    assert newest.score > newest.score_in_use


@pytest.mark.parametrize("fault", ["reversed", "constant", "dropped"])
def test_a_broken_feature_leaves_the_selection_at_once(monitor, fault):
    fsops.run(monitor([{"a": 2}] * 7), after(6))
    days = [day(at, a=2) for at in range(7)] + [day(7, a=-2) if fault == "reversed" else day(7).assign(a=0.0)]
    shop = monitor([rows.drop(columns="a") for rows in days] if fault == "dropped" else days)
    selection = fsops.run(shop, after(7)).selection
    assert (selection.features, selection.changed) == (("b",), True)
    assert "ruled_out" in selection.note_codes
    assert selection.score_in_use == selection.score


def test_a_backfill_never_replaces_todays_selection_nor_sees_it(monitor):
    shop = monitor([{"a": 2, "b": 0}] * 4 + [{"a": 0, "b": 2}] * 4, {"lookback": 2})
    today = fsops.run(shop, after(7))
    past = fsops.run(shop, after(3))
    assert (past.selected, past.selection.score_in_use, today.selected) == (["a"], None, ["b"])
    with Job(shop) as job:
        assert list(selected_windows(job.history, shop)) == [past.window, today.window]
        assert read_selection(job.history, shop, today.window) == today.selection
        assert read_selections(job.history, shop, after(6)) == {past.window: past.selection}


@pytest.mark.parametrize("search", ["none", "prefix"])
def test_the_filter_and_the_wrapper_follow_the_stored_ranking(monitor, search):
    shop = monitor([{"a": 0.5, "b": 1, "c": 0.75}] * 7, search=search, n_features=2, max_rows=600)
    result = fsops.run(shop, after(6))
    assert result.selected == list(result.scores.index[:2]) == ["b", "c"]


@pytest.mark.parametrize(
    ("newest", "windows", "search", "reason"),
    [
        ([{"positives": 0}], {}, "auto", "every label of the current window is '0'"),
        ([day(at).assign(y=np.arange(600) // 596) for at in (4, 5)], {"lookback": 1}, "auto", "Too few positives"),
        ([day(at).assign(y=np.arange(600) // 596) for at in (4, 5)], {}, "prefix", "too few rows of class '1'"),
        ([{"a": 0, "b": 0, "rows": 700}] * 3, {"lookback": 2}, "auto", "than noise would"),
        ([day(4).assign(y=np.nan)], {}, "auto", "has a label"),
    ],
)
def test_where_nothing_can_be_selected_the_selection_in_use_stays(monitor, newest, windows, search, reason):
    shop = monitor([{}] * 4 + newest, windows, search=search, n_features=2)
    before = fsops.run(shop, after(3))
    result = fsops.run(shop, after(3 + len(newest)))
    assert (result.selected, result.selection.changed, result.selection.score) == (before.selected, False, None)
    assert reason in result.selection.notes[0]
    assert result.selection.notes[0] in result.notes
    with Job(shop) as job:
        assert list(selected_windows(job.history, shop)) == [before.window]


def test_with_a_label_delay_the_windows_whose_labels_are_not_due_play_no_part(monitor):
    shop = monitor([{}] * 7 + [{"c": 3}] * 2, {"label_delay": "2d"})
    assert fsops.run(shop, after(8)).selected == ["a", "b"]
    assert "is empty" in fsops.run(shop, after(0)).selection.notes[0]
    with Job(shop) as job:
        assert list(selected_windows(job.history, shop)) == [shop.windows.current(after(6))]


def test_a_monitor_without_a_label_selects_nothing(monitor):
    shop = monitor([{}] * 2)
    shop = shop.model_copy(update={"source": shop.source.model_copy(update={"label": None})})
    assert fsops.run(shop, after(1)).selection is None


def test_selecting_before_scoring_is_refused(monitor):
    with Job(monitor([{}] * 2)) as job, pytest.raises(InputError, match="Score it before"):
        select(job, after(1))


def test_a_numeric_label_and_an_estimator_named_in_the_monitor(monitor):
    days = [rows.assign(y=rows.a - rows.b + 0.5 * np.sin(rows.index)) for rows in map(day, range(5))]
    shop = monitor(days, estimator="sklearn.linear_model.Ridge", scorer="neg_mean_absolute_error")
    selection = fsops.run(shop, after(4)).selection
    assert (sorted(selection.features), selection.metric) == (["a", "b"], "neg_mean_absolute_error")
    assert -0.4 < selection.score < -0.2


def test_a_list_that_is_worse_than_the_one_in_use_does_not_come_into_use(monitor):
    days = [{"a": 1.5, "b": 1.5}] * 7
    before = fsops.run(monitor(days, search="none", n_features=2), after(4))
    shop = monitor(days, search="none", n_features=1)
    for at in (5, 6):
        selection = fsops.run(shop, after(at)).selection
        assert (len(selection.features), selection.no_worse) == (1, False)
        assert selection.score < selection.score_in_use
    with Job(shop) as job:
        assert list(selected_windows(job.history, shop)) == [before.window]
    assert fsops.run(monitor(days, search="none", n_features=1, tolerance=0.2), after(6)).selection.no_worse


def test_the_logged_model_does_not_learn_from_a_broken_window(monitor, tmp_path):
    days = [day(at, a=2) for at in range(7)]
    days[4] = days[4].assign(a=100 * day(4, a=-2)["a"])
    with Job(shop := monitor(days)) as job:
        ZipFile(BytesIO(fit(job, shop.windows.current(after(6)), ["a"]))).extractall(tmp_path / "model")
    model = mlflow.sklearn.load_model(tmp_path / "model")
    assert model.predict_proba(pd.DataFrame({"a": [-50.0, 50.0]}))[:, 1].round().tolist() == [0, 1]


def test_a_feature_that_left_for_an_outage_returns_once_it_is_mended(monitor):
    days = [day(at, a=0.6, b=1.2) for at in range(8)]
    days[5] = days[5].assign(a=np.nan)
    results = fsops.backfill(monitor(days), after(3), after(7))
    assert ["a" in result.selected for result in results] == [True, False, True, True]


class Unsaveable(GaussianNB):
    fitted_rows = []  # noqa: RUF012

    def fit(self, X, y):
        self.fitted_rows.append(len(X))
        self.lock_ = threading.Lock()
        return super().fit(X, y)


def test_a_model_that_cannot_be_saved_is_fitted_once_and_the_selection_stands(monitor):
    shop = monitor([{}] * 3, estimator=Unsaveable(), search="none", n_features=2)
    shop = shop.model_copy(update={"mlflow": MlflowSettings(tracking_uri="sqlite:///unused.db")})
    fsops.run(shop.model_copy(update={"mlflow": None}), after(2))
    with Job(shop) as job:
        window = shop.windows.current(after(2))
        selection = read_selection(job.history, shop, window)
        fit_for_publishing(job, after(2), selection)
        with pytest.raises(SettingsError, match="cannot be saved"):
            fitted_model(job, window, selection)
    assert Unsaveable.fitted_rows.count(1800) == 1


@pytest.mark.parametrize(("every", "is_kept"), [(100, True), (3, False)])
def test_a_few_words_among_a_features_numbers_do_not_rule_it_out(tmp_path, every, is_kept):
    rows = pd.concat(map(day, range(5)), ignore_index=True)
    rows.assign(a=rows["a"].astype(str).mask(rows.index % every == 0, "err")).to_csv(tmp_path / "t.csv", index=False)
    monitor = fsops.Monitor(
        name="shop",
        source={"path": str(tmp_path / "t.csv"), "time": "ts", "label": "y"},
        windows={"every": "1d"},
        history={"url": f"sqlite:///{tmp_path}/history.db"},
    )
    result = fsops.run(monitor, after(4))
    assert (result.scores.loc["a", "status"], "a" in result.selected) == ("type_changed", is_kept)
    if is_kept:
        with Job(monitor) as job:
            ZipFile(BytesIO(fit(job, result.window, result.selected))).extractall(tmp_path / "model")
        chances = mlflow.sklearn.load_model(tmp_path / "model").predict_proba(pd.read_csv(tmp_path / "t.csv"))
        assert np.corrcoef(chances[:, 1], rows["a"])[0, 1] > 0.5
