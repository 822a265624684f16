from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import bootstrap
from sklearn.metrics import roc_auc_score

from fsops.models.metrics import Metric
from fsops.performance.advice import with_standing_advice
from fsops.performance.bad_windows import has_passed
from fsops.performance.falls import expected_fall, realised_fall
from fsops.performance.result import Performance
from fsops.performance.scores import Labelled, standard_error
from fsops.performance.sentences import describe_fall


def window(score, error=0.007, **more):
    bounds = {"realised_low": score - 1.96 * error, "realised_high": score + 1.96 * error}
    return Performance("roc_auc", min_cost=0.01, realised=score, **bounds, **more)


def kinds(scores, **more):
    series = [window(score, **more) for score in scores]
    return [fall and fall.kind for fall in (realised_fall(series[: at + 1], 0.005) for at in range(len(series)))]


def test_the_standard_error_is_the_ordinary_bootstraps():
    random = np.random.default_rng(0)
    truth = (random.random(1000) < 0.2).astype(int)
    chances = 1 / (1 + np.exp(-truth - random.standard_normal(1000)))
    expected = bootstrap((truth, chances), roc_auc_score, paired=True, n_resamples=200, method="basic", rng=random)
    rows = Labelled(truth, np.column_stack([1 - chances, chances]), np.ones(1000))
    assert standard_error(rows, Metric.of(None, np.arange(2))) == pytest.approx(expected.standard_error, rel=0.25)


def test_steady_runs_rarely_fall_and_five_points_nearly_always_do():
    runs = 0.8 + 0.007 * np.random.default_rng(0).standard_normal((150, 12))
    assert np.mean([kind is not None for scores in runs for kind in kinds(scores)]) < 0.01
    assert np.mean([kinds([*scores[:6], scores[6] - 0.05])[-1] == "sudden" for scores in runs]) > 0.97


def test_a_score_that_has_long_swung_widely_falls_only_beyond_its_swings():
    """As a day's AUC does where the weather decides, far beyond what sampling explains."""
    scores = np.random.default_rng(0).normal(0.75, 0.05, (10, 40))
    assert np.mean([kind is not None for own in scores for kind in kinds(own)[10:]]) < 0.06
    assert np.mean([kinds([*own, 0.45])[-1] == "sudden" for own in scores]) > 0.8


def test_falls_that_recur_are_not_taken_for_swings():
    scores = np.random.default_rng(0).normal(0.8, 0.006, (5, 40)) - 0.05 * (np.arange(40) % 4 == 3)
    assert np.mean([kind == "sudden" for own in scores for kind in kinds(own)[7::4]]) > 0.95


def test_a_fall_lasts_until_the_score_is_back():
    assert kinds([0.8] * 3 + [0.74] * 6 + [0.8]) == [None] * 3 + ["sudden"] * 6 + [None]


def test_a_fall_that_is_over_does_not_come_back_as_a_slow_one():
    assert kinds([0.88] * 5 + [0.77, 0.78, 0.87, 0.88])[-2:] == [None, None]


def test_a_slow_fall_is_found():
    found = kinds(0.8 - 0.004 * np.arange(14))
    assert "slow" in found
    assert "sudden" not in found[: found.index("slow")]


def test_a_fall_within_noise_or_below_the_least_cost_is_none():
    assert not any(kinds([0.8] * 5 + [0.75], error=0.03))
    assert not any(kinds([0.8] * 5 + [0.792], error=0.0001))


def test_a_new_version_is_held_against_the_old_ones_last_scores():
    old, new = [window(0.9, model_version="1")] * 5, [window(0.8, model_version="2")] * 3
    assert realised_fall([*old, *new], 0.005).is_of_new_version


@pytest.mark.parametrize(("score", "is_over"), [(0.69, False), (0.78, False), (0.82, True)])
def test_a_new_version_ends_a_fall_once_it_is_halfway_back(score, is_over):
    old = [window(each, model_version="1") for each in (0.9, 0.9, 0.9, 0.7, 0.7)]
    fall = realised_fall([*old, *[window(score, model_version="2")] * 2], 0.005)
    assert (fall is None) == is_over
    if fall:
        assert fall.only_lasts
        assert describe_fall(fall).endswith(f"not yet halfway back under a new version, at {score:.3f}")


def test_a_new_fault_does_not_worsen_a_fall_that_is_open_unless_far_more_is_lost():
    fallen, broken = [*[window(0.9)] * 4, window(0.85)], {"broken": ("x",), "cost_of_breaks": 0.08}
    fall = realised_fall([*fallen, window(0.77, **broken)], 0.005)
    assert (fall.after, fall.only_lasts) == (0.85, True)
    assert describe_fall(fall).endswith("in an earlier window, and is not known to be back")
    assert realised_fall([*fallen, window(0.55, **broken)], 0.005).after == 0.55


def test_going_back_from_a_worse_version_does_not_end_the_fall_before_it():
    scores = zip((0.9, 0.9, 0.8, 0.8, 0.5, 0.5, 0.8, 0.89), "11112213", strict=True)
    series = [window(score, model_version=version) for score, version in scores]
    assert [bool(realised_fall(series[:end], 0.005)) for end in range(2, 9)] == [False, *[True] * 5, False]


def test_a_fall_lasts_through_windows_that_cannot_show_it_and_they_set_no_baseline():
    fallen = [*[window(0.84)] * 4, window(0.7)]
    for unclear in (Performance(None), window(0.72, error=0.1)):
        assert realised_fall([*fallen, unclear], 0.005).only_lasts
        assert realised_fall([*fallen, unclear, window(0.7)], 0.005).before == pytest.approx(0.84)


def test_the_first_window_is_held_against_the_rows_before_it():
    assert realised_fall([window(0.8, reference=0.9)], 0.005).size == pytest.approx(0.1)


def test_the_own_model_may_swing_as_it_always_has():
    swings = [0.8, 0.74, 0.82, 0.75, 0.81, 0.73]
    assert not any(kinds(swings, own_model=True))
    assert kinds([*swings, 0.5], own_model=True)[-1] == "sudden"


def test_min_score_takes_a_realised_score_at_its_word_and_an_estimate_by_its_interval():
    assert realised_fall([window(0.749)], 0.005, 0.75).kind == "min_score"
    assert not realised_fall([window(0.749)], 0.005, 0.75, segment=True)
    assert not expected_fall([Performance("roc_auc", estimated=0.74, high=0.76, reference=0.75)], 0.75)
    assert expected_fall([Performance("roc_auc", estimated=0.7, high=0.72, reference=0.7)], 0.75).kind == "min_score"


def test_a_bad_new_version_is_sent_before_its_labels_come():
    new = Performance("roc_auc", model_version="2", min_cost=0.01, estimated=0.6, high=0.65, reference=0.6)
    fall = expected_fall([*[window(0.9, model_version="1")] * 3, new])
    assert (fall.before, fall.after, fall.realised, fall.is_of_new_version) == (0.9, 0.6, False, True)


def test_a_window_with_few_rows_hardly_moves_the_baseline():
    assert realised_fall([*[window(0.84)] * 3, window(0.65, error=0.1), window(0.7)], 0.005).before > 0.835


def test_a_numbers_score_may_swing_as_it_has_but_a_fall_beyond_that_lasts():
    series = [replace(window(score), metric="r2") for score in (0.8, 0.7, 0.85, 0.72, 0.83, 0.65, 0.8, *[0.1] * 4)]
    assert [bool(realised_fall(series[:end], 0.005)) for end in range(5, 12)] == [False] * 3 + [True] * 4


def test_a_heavy_tailed_number_that_stays_as_it_is_rarely_falls():
    random, metric, series = np.random.default_rng(0), Metric.of(None, None), []
    for signal, noise in random.standard_normal((200, 2, 1000)):
        rows = Labelled(np.exp(signal + 0.8 * noise), np.exp(signal), np.ones(1000))
        score = rows.score(metric)
        series.append(replace(window(score, standard_error(rows, metric)), metric="r2"))
    runs = [series[start : start + length] for start in range(0, 190, 5) for length in range(2, 11)]
    assert np.mean([bool(realised_fall(run, 0.005)) for run in runs]) < 0.01


@pytest.mark.parametrize(
    ("gains", "versions", "advice"),
    [
        ([0.008, 0.025, 0.007, 0.012, 0.014, 0.02], "111111", "-+++++"),
        ([0.012, 0.011, 0.013, 0.009], "1111", "--++"),
        ([0.05, 0.05, -0.001], "111", "++-"),
        ([0.025, 0.02, -0.01, 0.008], "1111", "++--"),
        ([0.025, 0.002, 0.002, 0.004, 0.008], "11111", "++---"),
        ([0.025, 0.008], "12", "+-"),
    ],
)
def test_advice_to_retrain_stands_until_the_gain_has_gone_or_the_version_changes(gains, versions, advice):
    series = [
        window(0.8, model_version=version, retraining_gain=gain, retraining_gain_low=gain - 0.012)
        for gain, version in zip(gains, versions, strict=True)
    ]
    assert "".join("-+"[each.worth_retraining] for each in with_standing_advice(series)) == advice


def test_three_gains_that_are_lost_in_noise_are_no_steady_one():
    series = [window(0.8, retraining_gain=0.015, retraining_gain_low=-0.03)] * 3
    assert not any(each.worth_retraining for each in with_standing_advice(series))


def test_a_fall_names_the_features_that_explain_a_good_part_of_it():
    costs = {"small": 0.012, "second": 0.025, "first": 0.04}
    fall = realised_fall([*[window(0.9)] * 4, window(0.8, costs=costs)], 0.005)
    assert describe_fall(fall).endswith("to 0.800, losing 0.040 through first, 0.025 through second")


def test_a_bias_that_the_model_always_had_explains_no_fall():
    def biased(score, cost):
        return replace(window(score, class_mix_cost=cost, mean_predicted=1.0, mean_actual=3.0), metric="r2")

    assert realised_fall([*[biased(0.6, 0.2)] * 4, biased(0.4, 0.2)], 0.005).bias is None
    assert realised_fall([*[biased(0.6, 0.0)] * 4, biased(0.4, 0.2)], 0.005).bias == -2


@pytest.mark.parametrize(("low", "is_advised"), [(0.002, False), (0.008, True)])
def test_a_gain_that_is_only_just_above_noise_is_no_reason_to_retrain(low, is_advised):
    assert window(0.8, retraining_gain=0.02, retraining_gain_low=low).worth_retraining == is_advised


def test_windows_that_wait_for_labels_do_not_make_one_small_gain_a_steady_one():
    labelled = window(0.8, retraining_gain=0.012, retraining_gain_low=0)
    waiting = labelled.without_labels().with_retraining_of(labelled)
    assert not any(each.worth_retraining for each in with_standing_advice([labelled, waiting, waiting]))


def test_a_score_that_is_back_from_its_worst_is_held_to_the_fall_that_it_is_not_back_from():
    fall = realised_fall([window(score, 0.012) for score in (0.9, 0.9, 0.9, 0.9, 0.85, 0.7, 0.87)], 0.005)
    assert (fall.before, fall.after, fall.still_at) == pytest.approx((0.9, 0.85, 0.87))


@pytest.mark.parametrize(
    ("scores", "passed"),
    [((0.85, 0.7, 0.85), True), ((0.7, 0.7, 0.9), True), ((0.7, 0.7, 0.75), False), ((0.9, 0.89, 0.9), False)],
)
def test_a_fall_that_was_long_or_lay_within_another_passes_too(scores, passed):
    past = dict(enumerate(window(score, 0.005) for score in (0.9, 0.9, 0.9, 0.9, *scores)))
    assert has_passed(past, 5, 0.005) == passed
