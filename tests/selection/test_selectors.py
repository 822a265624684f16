import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from fsops import FCBFSelector, FGESSelector, InputError

SELECTORS = [FGESSelector, FCBFSelector]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(rows=1200):
    """`flips` is the best feature, but for its last sixth, where it is reversed."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["steady", "flips", "noise"])
    X["steady"] += y
    X["flips"] += np.where(np.arange(rows) < rows * 5 / 6, 3, -3) * (y - 0.5)
    return X, y, pd.date_range("2024-01-01", periods=rows, freq="h")


@parametrize_with_checks([FGESSelector(min_class_rows=1), FCBFSelector(), FCBFSelector("pearson", 2)])
def test_scikit_learns_estimator_checks(estimator, check):
    if "array_api" not in str(check):  # it skips itself unless SciPy was imported in a special mode
        check(estimator)


@pytest.mark.parametrize("selector", SELECTORS)
def test_column_names_are_checked(selector):
    check_dataframe_column_names_consistency(selector.__name__, selector())


def test_time_reaches_the_selector_through_a_pipeline_in_a_grid_search():
    X, y, time = table()
    order = np.random.default_rng(1).permutation(len(y))
    X, y, time = X.iloc[order], y[order], time[order]
    assert FGESSelector(1).fit(X, y).features_ == ["flips"]
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(FGESSelector().set_fit_request(time=True), LogisticRegression())
        grid = GridSearchCV(pipeline, {"fgesselector__n_features": [1, 2]}, cv=2, error_score="raise")
        assert grid.fit(X, y, time=time).best_estimator_[0].features_ == ["steady"]
    plain = make_pipeline(FGESSelector(1), LogisticRegression()).fit(X, y, fgesselector__time=time)
    assert plain[0].features_ == ["steady"]


def test_fcbf_works_in_a_grid_search():
    X, y, _ = table()
    pipeline = make_pipeline(FCBFSelector(), LogisticRegression())
    grid = GridSearchCV(pipeline, {"fcbfselector__measure": ["su", "pearson"]}, cv=TimeSeriesSplit(2))
    assert grid.fit(X, y).best_score_ > 0.6


@pytest.mark.parametrize("selector", SELECTORS)
def test_mixed_frames_go_through_as_they_are(selector):
    X, y, time = table()
    shop = pd.Categorical(np.where(X.noise + y > 0.5, "u", "v"))
    X = X[["steady"]].assign(shop=shop, day=time, count=pd.array([None, 1] * 600, "Int64"), y="text")
    before = X.copy()
    pipeline = make_pipeline(selector().set_output(transform="pandas"), HistGradientBoostingClassifier(max_iter=5))
    fitted = pickle.loads(pickle.dumps(pipeline.fit(X, y)))[0]
    pd.testing.assert_frame_equal(fitted.transform(X), before[["steady", "shop"]])
    pd.testing.assert_frame_equal(X, before)
    assert fitted.set_output(transform="default").transform(X).shape == (1200, 2)
    assert fitted.get_feature_names_out().tolist() == ["steady", "shop"]


@pytest.mark.parametrize("selector", SELECTORS)
def test_arrays_polars_arrow_and_unnamed_columns_give_the_same_support(selector):
    X, y, _ = table()
    expected = selector().fit(X, y).get_support().tolist()
    unnamed = X.set_axis(range(3), axis=1)
    for form in (X.to_numpy(), X.to_numpy(object), X.to_numpy().tolist(), pl.from_pandas(X), pa.table(X), unnamed):
        fitted = selector().fit(form, y)
        assert fitted.get_support().tolist() == expected
        assert fitted.transform(form).shape == (1200, sum(expected))


def undated(selection):
    return replace(selection, reasons={})


def test_times_may_be_dates_text_or_numbers_and_windows_a_length():
    X, y, time = table()
    expected = undated(FGESSelector().fit(X, y).selection_)
    for form in (time, time.tz_localize("Asia/Tokyo").to_series(), time.astype(str), time - time[0], list(time.asi8)):
        assert undated(FGESSelector().fit(X, y, time=form).selection_) == expected
    assert undated(FGESSelector(windows="200h").fit(X, y, time=time).selection_) == expected
    assert FGESSelector(windows="1mo", gap="2d").fit(X, y, time=time).features_ == ["steady"]


def test_rows_without_a_label_or_a_time_are_left_out():
    X, y, time = table()
    gaps = np.arange(len(y)) % 10
    expected = undated(FGESSelector().fit(X[gaps > 1], y[gaps > 1]).selection_)
    assert (
        undated(FGESSelector().fit(X, np.where(gaps == 0, np.nan, y), time=time.where(gaps != 1)).selection_)
        == expected
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": [1, 2]}, "one time for each"),
        ({"time": ["soon"] * 1200}, "no times"),
        ({"y": [0, 1]}, "one label for each"),
    ],
)
def test_bad_input_is_refused_in_words(change, message):
    X, y, _ = table()
    with pytest.raises(InputError, match=message):
        FGESSelector().fit(X, **{"y": y} | change)


@pytest.mark.parametrize("selector", SELECTORS)
def test_a_frame_of_integers_and_a_numpy_count_are_taken(selector):
    X, y, _ = table()
    X = (10 * X[["steady", "noise"]]).astype(int)
    chosen = selector(n_features=np.int64(1)).fit_transform(X, y)
    np.testing.assert_array_equal(chosen, X[["steady"]].to_numpy(), strict=True)
