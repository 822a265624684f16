import subprocess
import sys

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score

from fsops.performance.trees import Trees

RANDOM = np.random.default_rng(0)
CODES = RANDOM.integers(0, 20, (60, 4000)).astype(np.uint8)
IS_CATEGORY = np.arange(60) == 2
WEIGHTS = np.ones(2000)


def test_they_learn_an_interaction_and_a_category_as_well_as_scikit_learns():
    truth = CODES[0] / 6 * (CODES[1] > 9) + CODES[2] % 3 + 0.5 * np.random.default_rng(1).standard_normal(4000)
    ours = Trees(CODES[:, :2000], IS_CATEGORY, truth[:2000], WEIGHTS).predict(CODES[:, 2000:])
    theirs = HistGradientBoostingRegressor(max_iter=40, categorical_features=IS_CATEGORY).fit(
        CODES.T[:2000], truth[:2000]
    )
    assert r2_score(truth[2000:], ours) > r2_score(truth[2000:], theirs.predict(CODES.T[2000:])) - 0.03


def test_chances_follow_the_weights():
    classes = (CODES[0, :2000] > 9) * (1 + CODES[1, 2000:] % 2)
    weights = np.where(classes == 2, 3.0, 1.0)
    chances = Trees(CODES[:1, :2000], IS_CATEGORY[:1], np.eye(3)[classes], weights, are_chances=True).predict(CODES[:1])
    assert chances[CODES[0] > 9].mean(axis=0) == pytest.approx([0, 0.25, 0.75], abs=0.04)


def test_noise_teaches_them_next_to_nothing():
    noise = np.random.default_rng(1).standard_normal(2000)
    assert Trees(CODES[:, :2000], IS_CATEGORY, noise, WEIGHTS).predict(CODES[:, 2000:]).var() < 0.05


def test_watching_logged_predictions_imports_no_scikit_learn():
    code = """if True:
        import sys, numpy, pandas, fsops
        rows = pandas.DataFrame(numpy.random.default_rng(0).random((400, 2)), columns=["x", "luck"])
        rows = rows.assign(p=rows.x, y=rows.x > rows.pop("luck"))
        assert fsops.estimate(rows, rows.assign(x=0.0), "y", prediction="p").retrained
        assert "sklearn" not in sys.modules"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
