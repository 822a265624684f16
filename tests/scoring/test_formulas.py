"""Each formula against scikit-learn, SciPy or a plain loop."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy, rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, mutual_info_score, roc_auc_score
from sklearn.metrics.cluster._expected_mutual_info_fast import expected_mutual_information

import fsops
from fsops.scoring.generalisation import COMBINATIONS


def window(seed, rows, classes, strength):
    """Few values, each frequent enough for a bin of its own, so that the oracles need no bins."""
    random = np.random.default_rng(seed)
    y = random.choice(classes, rows, p=random.dirichlet([40] * classes))
    x = np.where(random.random(rows) < strength, (y + seed) % 5, random.integers(0, 5, rows))
    return pd.DataFrame({"number": x + 3.0, "text": np.array(list("edcba"))[x], "y": y})


@pytest.fixture(params=[2, 3], ids=["two classes", "three classes"])
def pair(request):
    return window(0, 3000, request.param, 0.25), window(1, 2000, request.param, 0.15)


def shares(train, test):
    table = pd.crosstab(train.text, train.y)
    overall = table.sum() / table.sum().sum()
    return (table + 10 * overall).div(table.sum(axis=1) + 10, axis=0).loc[test.text].to_numpy()


def chance_corrected(x, y):
    table = pd.crosstab(x, y).to_numpy()
    return max(0, mutual_info_score(x, y) - expected_mutual_information(table, len(x)))


def per_class(measure, reference, current):
    return np.mean([measure(reference[reference.y == y], current[current.y == y]) for y in reference.y.unique()])


def kl(reference, current):
    return entropy(*(side.text.value_counts().sort_index() for side in (reference, current)))


def relative_change(before, after):
    return 0.5 * abs(after.mean() / before.mean() - 1) + 0.5 * abs(after.var(ddof=0) / before.var(ddof=0) - 1)


def test_mutual_info_is_scikit_learns_less_its_exact_expectation(pair):
    scores, both = fsops.compare(*pair, "y"), pd.concat(pair, ignore_index=True)
    for column, rows in (("frs", both), ("reference_mutual_info", pair[0]), ("current_mutual_info", pair[1])):
        assert scores[column].tolist() == pytest.approx([chance_corrected(rows.text, rows.y)] * 2, abs=1e-5)


def test_the_chance_correction_holds_in_sparse_tables():
    random = np.random.default_rng(0)
    level = random.integers(0, 150, 6000)
    rows = pd.DataFrame({"x": level.astype(str), "y": random.random(6000) < np.where(level < 10, 0.3, 0.01)})
    frs = fsops.compare(rows[:3000], rows[3000:], "y").frs["x"]
    assert frs == pytest.approx(chance_corrected(rows.x, rows.y), rel=0.03)


def test_auc_and_error_rate_are_fitted_on_one_window_and_scored_on_the_other(pair):
    def auc(train, test):
        predicted = shares(train, test)
        return roc_auc_score(test.y, predicted[:, 1] if predicted.shape[1] == 2 else predicted, multi_class="ovr")

    def accuracy(train, test):
        return accuracy_score(test.y, shares(train, test).argmax(axis=1))

    for relevance, oracle in (("auc", auc), ("error_rate", accuracy)):
        expected = (oracle(*pair) + oracle(*pair[::-1])) / 2
        assert fsops.compare(*pair, "y", relevance=relevance).frs.tolist() == pytest.approx([expected] * 2)


def test_a_users_estimator_is_the_one_feature_model():
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 2000)
    rows = pd.DataFrame({"x": y + random.normal(size=2000), "c": random.choice(["a", "b", None], 2000), "y": y})
    scores = fsops.compare(rows[:1000], rows[1000:], "y", relevance="auc", estimator=LogisticRegression())
    assert scores.frs["x"] == pytest.approx(np.mean([roc_auc_score(s.y, s.x) for s in (rows[:1000], rows[1000:])]))
    assert scores.frs["c"] == pytest.approx(0.5, abs=0.04)


def test_divergences_are_scipys(pair):
    scores = fsops.compare(*pair, "y")
    assert scores.kl.tolist() == pytest.approx([kl(*pair)] * 2)
    assert scores.psi.tolist() == pytest.approx([kl(*pair) + kl(*pair[::-1])] * 2)
    assert scores.conditional_kl.tolist() == pytest.approx([per_class(kl, *pair)] * 2)


def test_moments_of_numbers_and_of_level_indicators(pair):
    def of_number(reference, current):
        return relative_change(reference.number, current.number)

    def of_text(reference, current):
        weights = pd.concat([reference.text, current.text]).value_counts(normalize=True)
        return sum(w * relative_change(reference.text == level, current.text == level) for level, w in weights.items())

    scores = fsops.compare(*pair, "y")
    for feature, oracle in (("number", of_number), ("text", of_text)):
        assert scores.moments[feature] == pytest.approx(oracle(*pair))
        assert scores.conditional_moments[feature] == pytest.approx(per_class(oracle, *pair))


def test_weights_are_settings():
    pair = window(0, 3000, 2, 0.25), window(1, 2000, 2, 0.15)
    scores = fsops.compare(*pair, "y", class_weights={"1": 1, "0": 0}, mean_weight=1, variance_weight=0)
    assert scores.conditional_kl["text"] == pytest.approx(kl(*(side[side.y == 1] for side in pair)))
    assert scores.moments["number"] == pytest.approx(abs(pair[1].number.mean() / pair[0].number.mean() - 1))
    with pytest.raises(fsops.SettingsError, match="No row is labelled 'spam'"):
        fsops.compare(*pair, "y", class_weights={"spam": 1})


def test_information_loss_row_by_row(pair):
    both = pd.concat(pair, ignore_index=True)
    mix = both.y.value_counts(normalize=True).sort_index()

    def carried(train, test):
        train, test = (side.assign(w=side.y.map(mix / side.y.value_counts(normalize=True))) for side in (train, test))
        table = train.pivot_table("w", "text", "y", "sum")
        model = (table + 10 * mix).div(table.sum(axis=1) + 10, axis=0)
        return np.average(
            [np.log(model.at[x, y] / mix[y]) for x, y in zip(test.text, test.y, strict=True)], None, test.w
        )

    expected = chance_corrected(both.text, both.y) - (carried(*pair) + carried(*pair[::-1])) / 2
    scores = fsops.compare(*pair, "y")
    assert scores.fss.tolist() == pytest.approx([expected] * 2, abs=1e-5)
    assert scores.fges.tolist() == pytest.approx((scores.frs - scores.fss).tolist())


def test_a_change_of_class_mix_alone_loses_nothing():
    random = np.random.default_rng(0)
    labels = [random.random(20_000) < share for share in (0.5, 0.1)]
    scores = fsops.compare(*(pd.DataFrame({"x": 2 * y + random.normal(size=len(y)), "y": y}) for y in labels), "y")
    assert scores.fss["x"] < 0.01 * scores.frs["x"]


def test_combinations_follow_their_definitions():
    frs, fss, floor = np.array([0.3, 0.1, 0.1, 0.0]), np.array([0.2, 1e-9, 0.05, 0.05]), np.full(4, 0.01)
    floored = np.array([0.2, 0.01, 0.05, 0.05])
    expected = {
        "difference": frs - fss,
        "ratio": frs / floored,
        "log_ratio": np.log(1 + 1000 * frs) / np.log(1 + 1000 * floored),
        "rank": 1 / rankdata(-frs, "min") / rankdata(fss, "min"),
    }
    for name, combine in COMBINATIONS.items():
        assert combine(frs, fss, floor) == pytest.approx(expected[name])


@pytest.mark.parametrize("name", COMBINATIONS)
@given(st.lists(st.tuples(*[st.floats(0, 5)] * 2), min_size=1, max_size=6), st.floats(1e-6, 2), st.floats(1e-6, 1))
def test_fges_never_falls_with_relevance_nor_rises_with_shift(name, scores, step, floor):
    (frs, fss), nudge = np.array(scores).T, np.eye(len(scores))[0] * step
    before = COMBINATIONS[name](frs, fss, floor)[0]
    assert COMBINATIONS[name](frs + nudge, fss, floor)[0] >= before >= COMBINATIONS[name](frs, fss + nudge, floor)[0]


@pytest.mark.parametrize("relevance", ["mutual_info", "auc", "error_rate"])
@pytest.mark.parametrize("shift", ["kl", "conditional_kl", "moments", "conditional_moments", "information_loss"])
@pytest.mark.parametrize("combine", ["ratio", "log_ratio", "rank"])
def test_every_method_prefers_a_steady_feature_to_a_moving_one_and_to_noise(relevance, shift, combine):
    random = np.random.default_rng(0)

    def rows(move):
        y, noise = np.arange(3000) % 2, random.normal(size=(3, 3000))
        return pd.DataFrame(
            {"steady": 5 + 2 * y + noise[0], "moving": 5 + move + y + noise[1], "noise": noise[2], "y": y}
        )

    scores = fsops.compare(rows(0), rows(1), "y", relevance=relevance, shift=shift, combine=combine)
    assert scores.fss.equals(scores[shift])
    assert scores.index[0] == "steady"
