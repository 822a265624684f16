import numpy as np
import pytest
from sklearn import metrics

from fsops.models.metrics import Metric

RNG = np.random.default_rng(0)
WEIGHTS = RNG.choice([1.0, 9.0], 3000)


@pytest.mark.parametrize("classes", [2, 4])
def test_auc_agrees_with_scikit_learn_on_ties_and_weights(classes):
    shares, y = RNG.multinomial(8, [1 / classes] * classes, 3000) / 8, RNG.integers(classes, size=3000)
    scores = shares[:, 1] if classes == 2 else shares
    expected = metrics.roc_auc_score(y, scores, multi_class="ovr", sample_weight=WEIGHTS)
    assert Metric.of(None, np.arange(classes))(y, shares, WEIGHTS) == pytest.approx(expected)


def test_r2_agrees_with_scikit_learn_and_is_undefined_for_a_constant():
    y, predicted = RNG.normal(size=(2, 3000))
    assert Metric.of(None, None)(y, predicted, WEIGHTS) == pytest.approx(
        metrics.r2_score(y, predicted, sample_weight=WEIGHTS)
    )
    assert np.isnan(Metric.of(None, None)(np.ones(3000), predicted))


def precision_without_weights(model, X, y, **ignored):
    return metrics.precision_score(y, model.predict(X), pos_label="fraud")


@pytest.mark.parametrize(
    "scorer", ["precision", metrics.make_scorer(metrics.precision_score, pos_label="fraud"), precision_without_weights]
)
def test_any_scorer_is_taken_at_the_real_class_shares(scorer):
    y = (np.arange(3000) < 1000).astype(int)
    chance, weights = 1 / (1 + np.exp(1 - RNG.normal(2 * y))), np.where(y, 1, 5.0)
    expected = metrics.precision_score(y, chance > 0.5, sample_weight=weights)
    metric = Metric.of(scorer, np.array(["ok", "fraud"]))
    assert metric(y, np.column_stack([1 - chance, chance]), weights) == pytest.approx(expected, abs=1e-9)
