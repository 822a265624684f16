import io
from zipfile import ZipFile

import mlflow.sklearn
import numpy as np
import pandas as pd
import pytest

import fsops
from fsops.pipeline.fit import fit
from fsops.pipeline.job import Job


def model_of(path, features, source=None, **selection):
    source = {"path": str(path), "time": "ts", "label": "y", **(source or {})}
    monitor = fsops.Monitor(
        name="m", source=source, windows={"every": "1d"}, selection=selection, history={"url": "sqlite://"}
    )
    with Job(monitor) as job:
        window = monitor.windows.current(job.instant("2024-01-05"))
        ZipFile(io.BytesIO(fit(job, window, features))).extractall(folder := path.with_name("model"))
        rows = job.samples.labelled(monitor.windows.model_windows(window), 4000).rows.select(features)
    return mlflow.sklearn.load_model(str(folder)), rows.to_pandas()


def four_days(rows):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows) * 4 * 86_400 // rows, "s")


def test_the_model_predicts_the_same_from_a_files_own_text_as_from_what_fsops_read(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    gap = rng.random(2000) < 0.05 + 0.1 * y
    rows = {
        "ts": four_days(2000),
        "y": y,
        "amount": np.where(gap, -200, rng.normal(1000 + 300 * y, 300).round(2)),
        "flag": rng.choice(["TRUE", "FALSE", "N/A"], 2000),
        "term": np.where(rng.normal(y) > 0.5, " 60 months", " 36 months"),
    }
    pd.DataFrame(rows).to_csv(path := tmp_path / "rows.csv", sep=";", decimal=",", index=False)
    model, read = model_of(path, ["amount", "flag", "term"], {"csv": {"missing": ["-200"]}})
    for raw in (pd.read_csv(path, sep=";"), pd.read_csv(path, sep=";", dtype=str, keep_default_na=False)):
        np.testing.assert_array_equal(model.predict_proba(raw), model.predict_proba(read))
    assert read["amount"].isna().sum() == gap.sum()


@pytest.mark.parametrize("estimator", [None, "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"])
def test_a_rare_class_has_its_real_share_in_the_models_chances(tmp_path, estimator):
    rng = np.random.default_rng(0)
    y = rng.random(60_000) < 0.005
    rows = pd.DataFrame({"ts": four_days(60_000), "y": y, "a": rng.normal(y)})
    rows.to_parquet(path := tmp_path / "rows.parquet")
    model, _ = model_of(path, ["a"], max_rows=4000, estimator=estimator)
    assert model.predict_proba(rows)[:, 1].mean() == pytest.approx(y.mean(), rel=0.25)
