import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fsops
from fsops.cli import main

RANDOM = np.random.default_rng(0)
CHANCES, THREE = RANDOM.random(2400), RANDOM.dirichlet([1, 1, 1], 2400)
CANCELLED = (RANDOM.random(2400) < CHANCES).astype(int)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"y_pred": CHANCES.round(), "p_cancel": CHANCES}, ("p_cancel",)),
        ({"prediction": CHANCES.round()}, ("prediction",)),
        ({"prediction_label": CHANCES.round(), "prediction_score": 0.5 + abs(CHANCES - 0.5)}, ("prediction_label",)),
        ({"rain_probability": CHANCES, "score": 100 * CHANCES}, ()),
        ({"y_pred": 10 * CHANCES - 5}, ()),
        ({"is_canceled": 100 * CHANCES, "y_pred": 90 * CHANCES}, ("y_pred",)),
        (
            {"is_canceled": np.array(["no", "late", "early"])[THREE.argmax(axis=1)]}
            | dict(zip(["p_no", "p_late", "p_early"], THREE.T, strict=True)),
            ("p_no", "p_late", "p_early"),
        ),
    ],
)
def test_predictions_are_proposed_as_the_model_and_the_monitor_runs(tmp_path, columns, expected):
    times = pd.date_range("2024-01-01", periods=2400, freq="3min")
    pd.DataFrame({"ts": times, "is_canceled": CANCELLED, "x": CHANCES**2, **columns}).to_parquet(tmp_path / "a.parquet")
    options = ["--label", "is_canceled", "--every", "1d", "-o", str(tmp_path / "a.yaml")]

    assert CliRunner().invoke(main, ["init", str(tmp_path / "a.parquet"), *options]).exit_code == 0

    result = fsops.run(tmp_path / "a.yaml", "2024-01-03", select=False)
    assert result.monitor.model.prediction == expected
    assert result.performance.own_model == (not expected)
    assert not set(expected) & set(result.scores.index)


@pytest.mark.parametrize(("event", "other"), [("fraud", "legit"), ("stay", "churn"), ("0", "1")])
def test_the_class_whose_chances_are_logged_becomes_the_positive_one(tmp_path, event, other):
    times = pd.date_range("2024-01-01", periods=2400, freq="3min")
    outcomes = np.where(np.random.default_rng(5).random(2400) < CHANCES, event, other)
    pd.DataFrame({"ts": times, "label": outcomes, "x": CHANCES**2, f"p_{event}": CHANCES}).to_parquet(
        tmp_path / "a.parquet"
    )
    options = ["--every", "1d", "-o", str(tmp_path / "a.yaml")]

    assert CliRunner().invoke(main, ["init", str(tmp_path / "a.parquet"), *options]).exit_code == 0

    assert fsops.run(tmp_path / "a.yaml", "2024-01-03", select=False).performance.realised > 0.6
