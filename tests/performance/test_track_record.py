import numpy as np
import pytest

from fsops.performance.result import Performance
from fsops.performance.track_record import TrackRecord


def errors(scores, estimates, versions=None):
    """The mean error of these estimates, as they are and as corrected."""
    past = []
    for score, estimate, version in zip(scores, estimates, versions or [None] * len(scores), strict=True):
        corrected = estimate + TrackRecord.of(past, "roc_auc", version).correction(estimate)
        past.append(Performance("roc_auc", model_version=version, realised=score, estimated=corrected))
    return np.abs(estimates - scores).mean(), np.mean([abs(each.estimated - each.realised) for each in past])


def test_estimates_that_follow_a_scores_swings_are_drawn_to_its_usual_level():
    scores = np.random.default_rng(0).normal(0.8, 0.03, 201)
    plain, corrected = errors(scores[1:], scores[:-1])
    assert corrected < 0.9 * plain


def test_estimates_that_foresee_the_swings_are_left_as_they_are():
    random = np.random.default_rng(0)
    scores = random.normal(0.8, 0.05, 200)
    plain, corrected = errors(scores, scores + random.normal(0, 0.005, 200))
    assert corrected == pytest.approx(plain, abs=0.002)


def test_a_new_version_is_not_drawn_to_the_old_ones_level():
    past = [Performance("roc_auc", model_version="1", realised=0.7, estimated=0.7 + each) for each in [0.03, -0.03] * 4]
    assert TrackRecord.of(past, "roc_auc", "1").correction(0.9) == pytest.approx(-0.03)
    assert TrackRecord.of(past, "roc_auc", "2").correction(0.9) == 0
