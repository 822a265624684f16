import subprocess
import sys
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import skops.io

from fsops.data.columns import plan_columns
from fsops.models.model import fit_model, raw_frame
from fsops.settings.scoring import ScoringSettings
from fsops.settings.selection import SelectionSettings
from fsops.settings.source import FeatureSettings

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


def fit(rows, label="label", features=None, estimator=None):
    columns = plan_columns(rows.schema, FeatureSettings(categorical=["code"]), label=label)
    settings = SelectionSettings(estimator=estimator)
    return fit_model(rows, columns, features or list(columns.features), settings, ScoringSettings())


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_model_predicts_label_values_on_raw_rows_of_every_type(estimator):
    rows = mixed_rows()
    model = fit(rows, estimator=estimator)
    frame = raw_frame(rows, rows.column_names)
    assert (model.predict(frame) == frame["label"]).mean() > 0.8

    unseen = frame.assign(text="new", levels=None, code=99, extra=1).iloc[:, ::-1]
    assert set(model.predict(unseen)) == {"early", "late"}


def test_predictions_do_not_depend_on_the_dtypes_that_pandas_chose():
    rows = mixed_rows()
    model = fit(rows, features=["text", "flag", "code", "decimal", "duration", "levels"])
    frame = raw_frame(rows, rows.column_names)
    expected = model.predict_proba(frame)
    retyped = frame.convert_dtypes().astype({"duration": "timedelta64[ns]", "text": "category"})
    np.testing.assert_allclose(model.predict_proba(retyped), expected)
    np.testing.assert_allclose(model.predict_proba(pd.DataFrame(rows.slice(1, 3).to_pylist())), expected[1:4])


def test_a_numeric_label_gets_a_regressor():
    rows = mixed_rows()
    frame = raw_frame(rows, rows.column_names)
    assert fit(rows, label="amount", features=["duration", "text"]).score(frame, frame["amount"]) > 0.8


def test_a_model_loads_through_skops_without_fsops(tmp_path):
    rows = mixed_rows()
    model, frame = fit(rows), raw_frame(rows, rows.column_names)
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
    assert predicted == ([low, high] if low != 0.5 else pytest.approx([low, high], abs=0.01))


def test_codes_fitted_as_text_are_known_when_pandas_reads_them_as_numbers():
    codes = ["7", "012", "3", None] * 100
    rows = pa.table({"code": codes, "label": [code in ("7", "012") for code in codes]})
    columns = plan_columns(rows.schema, FeatureSettings(), label="label")
    dumped = skops.io.dumps(fit_model(rows, columns, ["code"], SelectionSettings(), ScoringSettings()))
    model = skops.io.loads(dumped, trusted=skops.io.get_untrusted_types(data=dumped))
    for raw in (["7", "012", "3"], [7, 12, 3], [7.0, 12.0, np.nan]):
        assert model.predict(pd.DataFrame({"code": raw})).tolist() == [True, True, False]
