import subprocess
import sys
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import skops.io
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fsops.data.columns import plan_columns
from fsops.data.spelling import Spelling
from fsops.models.label import Label
from fsops.models.model import Model
from fsops.settings.scoring import ScoringSettings
from fsops.settings.source import FeatureSettings
from fsops.sources.text_numbers import plain_numbers, undecorated

ESTIMATORS = [None, "sklearn.naive_bayes.GaussianNB", "sklearn.ensemble.RandomForestClassifier"]


def mixed_rows(count=300):
    rng = np.random.default_rng(0)
    x = rng.normal(size=count)

    def with_gaps(values):
        return [None if row % 11 == 0 else value for row, value in enumerate(values)]

    return pa.table(
        {
            "label": np.where(x > 0, "late", "early"),
            "amount": 3 * x,
            "float": with_gaps([np.inf, -np.inf, np.inf, *x[3:]]),
            "text": with_gaps(rng.choice(["a", "b", "null", ""], count)),
            "levels": pa.array(with_gaps(rng.choice(["u", "v"], count))).dictionary_encode(),
            "many": [f"level {row}" for row in range(count)],
            "flag": with_gaps((x > 1).tolist()),
            "code": with_gaps(rng.integers(3, size=count).tolist()),
            "decimal": with_gaps([Decimal(f"{value:.2f}") for value in x]),
            "duration": with_gaps([timedelta(seconds=value) for value in x]),
            "empty": pa.nulls(count, pa.float64()),
        }
    )


def fit(rows, label="label", features=None, estimator=None, weights=None, spellings=None):
    """The pipeline, after it was saved and loaded as MLflow does."""
    codes = FeatureSettings(categorical=["cod?"])
    kinds = plan_columns(rows.schema, codes, label=label).features
    label = Label.of(rows, label, ScoringSettings(), estimator)
    rows, label = rows.filter(label.known), label.take(label.known)
    kinds = {name: kinds[name] for name in features or kinds}
    model = Model(
        rows, kinds, label.target, label.class_values, weights, estimator=estimator, spellings=spellings or {}
    )
    dumped = skops.io.dumps(model.pipeline())
    return skops.io.loads(dumped, trusted=skops.io.get_untrusted_types(data=dumped))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_model_predicts_label_values_on_raw_rows_of_every_type(estimator):
    rows = mixed_rows()
    model = fit(rows, estimator=estimator)
    frame = rows.to_pandas()
    assert (model.predict(frame) == frame["label"]).mean() > 0.8

    unseen = frame.assign(text="new", levels=None, code=99, extra=1).iloc[:, ::-1]
    assert set(model.predict(unseen)) == {"early", "late"}


def test_predictions_do_not_depend_on_the_dtypes_that_pandas_chose():
    rows = mixed_rows()
    model = fit(rows, features=["text", "flag", "code", "decimal", "duration", "levels"])
    frame = rows.to_pandas()
    expected = model.predict_proba(frame)
    retyped = frame.convert_dtypes().astype({"duration": "timedelta64[ns]", "text": "category"})
    np.testing.assert_allclose(model.predict_proba(retyped), expected)
    np.testing.assert_allclose(model.predict_proba(pd.DataFrame(rows.slice(1, 3).to_pylist())), expected[1:4])


def test_a_numeric_label_gets_a_regressor():
    rows = mixed_rows()
    frame = rows.to_pandas()
    assert fit(rows, label="amount", features=["duration", "text"]).score(frame, frame["amount"]) > 0.8


def test_a_model_loads_through_skops_without_fsops(tmp_path):
    rows = mixed_rows()
    model, frame = fit(rows, spellings={"amount": Spelling(",", "kg", (-200,))}), rows.to_pandas()
    skops.io.dump(model, tmp_path / "model")
    frame.assign(expected=model.predict_proba(frame)[:, 1]).to_parquet(tmp_path / "rows")
    script = """
import sys; sys.modules["fsops"] = None
import pandas, skops.io
model = skops.io.load("model", trusted=skops.io.get_untrusted_types(file="model"))
rows = pandas.read_parquet("rows")
assert (model.predict_proba(rows)[:, 1] == rows["expected"]).all()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("low", "high"),
    [(False, True), (1, 2), (0.0, 1.0), (Decimal(3), Decimal(7)), (0.5, 2.5), ("No", "Yes")],
)
def test_two_values_of_any_type_are_predicted_as_they_are(low, high):
    x = np.linspace(-1, 1, 300)
    rows = pa.table({"x": x, "code": [1] * 300, "label": [None, *(high if value > 0 else low for value in x[1:])]})
    predicted = fit(rows).predict(pd.DataFrame({"x": [-0.5, 0.5], "code": 1})).tolist()
    assert predicted == [low, high]


def test_codes_fitted_as_text_are_known_when_pandas_reads_them_as_numbers():
    codes = ["7", "012", "3", None] * 100
    rows = pa.table({"code": codes, "label": [code in ("7", "012") for code in codes]})
    model = fit(rows)
    for raw in (["7", "012", "3"], [7, 12, 3], [7.0, 12.0, np.nan]):
        assert model.predict(pd.DataFrame({"code": raw})).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("decimal", "texts"),
    [
        (
            ".",
            ["1.5", " 2 ", "1,234.5", "12,34,567", "$1,200", "(300)", "($1,300.5)", "45%", "12.5 %", "7-", "\u22123"],
        ),
        (".", ["1e-3", "-4", "1 234", "1'234.5", '="007"', "EUR 12", "NA", "?", "-", "--", "", "<5", "n.d."]),
        (",", ["1,5", "1.234,5", "1.234", "1.234.567", "-0,25", "12,5%", "3,50 \u20ac", "1\xa0234,5", "1,234", "#N/A"]),
    ],
)
def test_a_model_reads_the_text_of_a_number_as_the_csv_reader_does(decimal, texts):
    rows = mixed_rows()
    encode = fit(rows, features=["amount"], spellings={"amount": Spelling(decimal)})[0].transform
    read = plain_numbers(undecorated(pa.array([text.strip() for text in texts])), decimal).cast(pa.float64())
    for dtype in ("object", "string"):
        np.testing.assert_allclose(encode(pd.DataFrame({"amount": texts}, dtype=dtype))[:, 0], read.to_pandas())
    np.testing.assert_allclose(encode(pd.DataFrame({"amount": read.to_pandas()}))[:, 0], read.to_pandas())


def test_a_model_knows_its_sources_units_sentinels_and_booleans():
    spellings = {"amount": Spelling(",", "kg", (-200,)), "flag": Spelling()}
    encode = fit(mixed_rows(), features=["amount", "flag"], spellings=spellings or {})[0].transform
    raw = pd.DataFrame({"amount": ["1,5 kg", "-200,0 kg", -200, 2.5], "flag": ["TRUE", " false", "NULL", True]})
    np.testing.assert_array_equal(encode(raw), [[1.5, 1], [np.nan, 0], [np.nan, np.nan], [2.5, 1]])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_padding_accents_and_missing_marks_do_not_make_another_level(estimator):
    read = ["36 months", "caf\xe9", "TRUE", None]
    rows = pa.table({"term": read * 100, "label": list("abcd") * 100})
    spelt = pd.DataFrame({"term": [" 36\xa0months ", "cafe\u0301", True, "N/A"]})
    assert fit(rows, estimator=estimator).predict(spelt).tolist() == list("abcd")


@pytest.mark.parametrize(
    "estimator", [None, make_pipeline(StandardScaler(), LogisticRegression()), LinearDiscriminantAnalysis()]
)
def test_chances_are_at_the_real_class_shares_also_where_the_estimator_takes_no_weights(estimator):
    rng = np.random.default_rng(0)
    rare = np.arange(8000) < 1000
    rows = pa.table({"x": rng.normal(rare), "label": rare})
    model = fit(rows, estimator=estimator, weights=np.where(rare, 1, 14.0))
    fresh = pd.DataFrame({"x": rng.normal(np.arange(10_000) < 100)})
    assert model.predict_proba(fresh)[:, 1].mean() == pytest.approx(0.01, rel=0.15)


def test_weighted_trees_still_see_a_feature_that_is_seldom_above_zero():
    rng = np.random.default_rng(0)
    rare = np.arange(20_000) < 100
    rows = pa.table({"x": rare * rng.exponential(size=20_000), "label": rare})
    model = fit(rows, weights=np.where(rare, 1, 1.1))
    assert model.predict(pd.DataFrame({"x": [0, 0.05, 3]})).tolist() == [False, True, True]
