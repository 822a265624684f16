import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy, false_discovery_control, pearsonr
from sklearn.metrics import mutual_info_score

from fsops import FCBFSelector, InputError, SettingsError
from fsops.data.columns import plan_columns
from fsops.profiles.matrix import Matrix
from fsops.scoring.tables import score_tables
from fsops.settings.scoring import ScoringSettings
from fsops.settings.source import FeatureSettings
from fsops.stats.significance import discovery_level

MEASURES = ["su", "mutual_info", "pearson"]
Y = np.arange(2000) % 2


def normal(seed, rows=2000):
    return np.random.default_rng(seed).normal(size=rows)


def plain_measure(name, a, b):
    if name == "pearson":
        return abs(pearsonr(a, b).statistic)
    information = mutual_info_score(a, b)
    return information if name == "mutual_info" else 2 * information / sum(entropy(np.bincount(v)) for v in (a, b))


def plain_fcbf(name, X, y):
    relevance = [plain_measure(name, column, y) for column in X.T]
    left, kept, displaced = sorted(range(X.shape[1]), key=lambda f: -relevance[f]), [], {}
    while left:
        kept.append(first := left.pop(0))
        displaced |= {f"x{f}": f"x{first}" for f in left if plain_measure(name, X[:, first], X[:, f]) > relevance[f]}
        left = [f for f in left if f"x{f}" not in displaced]
    return relevance, [f"x{f}" for f in kept], displaced


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_a_plain_implementation(measure, seed):
    rng = np.random.default_rng(seed)
    sources = rng.normal(size=(400, 4))
    y = (sources.sum(axis=1) > 0).astype(int)
    X = np.digitize(sources[:, rng.integers(4, size=14)] + rng.normal(size=(400, 14)) * rng.random(14), [-0.5, 0.5])
    relevance, kept, displaced = plain_fcbf(measure, X, y)
    selector = FCBFSelector(measure, threshold=0, bins=20).fit(X, y)
    np.testing.assert_allclose(selector.scores_, relevance, atol=1e-10)
    assert (selector.features_, selector.displaced_by_) == (kept, displaced)
    assert FCBFSelector(measure, 2, threshold=0, bins=20).fit(X, y).features_ == kept[:2]


@pytest.mark.parametrize("measure", MEASURES)
def test_two_independent_features_stay_and_noise_is_irrelevant_not_redundant(measure):
    X = pd.DataFrame({"a": Y + normal(0), "b": 0.7 * Y + normal(1), "noise": normal(2), "constant": 0.1})
    selector = FCBFSelector(measure).fit(X, Y)
    assert selector.features_ == ["a", "b"]
    assert selector.reasons_["noise"].startswith("irrelevant")
    assert selector.scores_[3] == 0


@pytest.mark.parametrize("measure", MEASURES)
def test_one_of_four_copies_survives_in_any_order_and_the_others_name_it(measure):
    a = Y + normal(0)
    X = pd.DataFrame({"a4": -a, "a3": 3 * a + 1, "a2": a, "a": a})
    order = np.random.default_rng(0).permutation(len(Y))
    for selector in (FCBFSelector(measure).fit(X, Y), FCBFSelector(measure).fit(X.iloc[order, ::-1], Y[order])):
        assert selector.features_ == ["a"]
        assert {selector.reasons_[name] for name in ("a2", "a3", "a4")} == {"redundant with a"}


def test_only_a_kept_feature_removes_another():
    own, shared_with_c = normal(0), normal(1)
    X = pd.DataFrame({"a": 2 * Y + own, "b": 1.6 * Y + own + shared_with_c, "c": 0.8 * Y + shared_with_c})
    assert FCBFSelector().fit(X[["b", "c"]], Y).features_ == ["b"]
    selector = FCBFSelector().fit(X, Y)
    assert (selector.features_, selector.displaced_by_) == (["a", "c"], {"b": "a"})


@pytest.mark.parametrize("measure", MEASURES)
def test_all_noise_gives_an_empty_selection_with_an_explanation(measure):
    with pytest.warns(UserWarning, match="noise"):
        selector = FCBFSelector(measure).fit(normal(0, (200, 3000)), Y[:200])
    assert not selector.get_support().any()


def test_n_features_is_filled_up_by_relevance():
    a = Y + normal(0)
    X = pd.DataFrame({"a": a, "near": a + 0.5 * normal(1), "b": 0.5 * Y + normal(2), "noise": normal(3)})
    selector = FCBFSelector(n_features=3).fit(X, Y)
    assert selector.features_ == ["a", "b", "near"]
    assert selector.reasons_["near"].endswith("redundant with a")
    assert FCBFSelector(n_features=9).fit(X, Y).get_support().all()


def test_an_identifier_and_a_random_category_lose_to_a_real_feature():
    rng, y = np.random.default_rng(0), Y[:1000]
    X = pd.DataFrame(
        {
            "id": [f"id{row}" for row in range(1000)],
            "random": rng.integers(200, size=1000).astype(str),
            "real": np.where(rng.random(1000) < 0.7, y, 1 - y),
            "day": pd.Timestamp("2024-01-01"),
        }
    )
    selector = FCBFSelector().fit(X, y)
    assert selector.features_ == ["real"]
    assert set(selector.reasons_) == set(X)


@pytest.mark.parametrize("measure", MEASURES)
def test_missing_values_infinities_text_many_classes_and_numeric_labels(measure):
    x = normal(0)
    X = pd.DataFrame({"x": x, "text": np.where(normal(1) > 0, "u", "v"), "noise": normal(2), "void": np.nan})
    number = x + 2.0 * (X.text == "u") + normal(3)
    X.loc[::7, "x"], X.loc[::50, "x"], X.loc[::9, "text"] = np.nan, np.inf, None
    for y in (number.mask(X.index % 13 == 0), pd.cut(number, 4, labels=list("dacb"))):
        assert sorted(FCBFSelector(measure).fit(X, y).features_) == ["text", "x"]


def test_a_suspected_leak_is_named_in_a_warning():
    X = pd.DataFrame({"copy": 1 - Y, "a": Y + normal(0)})
    with pytest.warns(UserWarning, match="leak.*copy"):
        FCBFSelector().fit(X, Y)


def test_bad_settings_and_one_class_are_refused_in_words():
    with pytest.raises(SettingsError, match=r"measure.*'su'"):
        FCBFSelector("spearman").fit(normal(0, (2000, 2)), Y)
    with pytest.raises(InputError, match="one class"):
        FCBFSelector().fit(normal(0, (2000, 2)), Y * 0)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_the_level_of_chance_is_benjamini_and_hochbergs(values):
    p_values = np.array(values) ** 4
    np.testing.assert_array_equal(
        p_values <= discovery_level(p_values, 0.07), false_discovery_control(p_values) <= 0.07
    )


@given(
    st.lists(st.sampled_from([np.nan, -np.inf, -1, 0, 0, 0, 0.5, 2, 3, np.inf]), min_size=1), st.sampled_from([3, 5, 9])
)
def test_bins_keep_order_and_negation_mirrors_them(values, bins):
    values = np.array(values, float)
    codes, mirrored = Matrix(np.array([values, -values]), np.zeros(2, bool)).codes(bins, 1).astype(int)
    present = ~np.isnan(values)
    np.testing.assert_array_equal(codes == 0, ~present)
    assert (np.diff(codes[present][np.argsort(values[present])]) >= 0).all()
    assert len(set((codes + mirrored)[present])) <= 1


@pytest.mark.parametrize("bins", [4, 16])
def test_rows_in_memory_fall_in_the_bins_that_a_profile_gives_them(bins):
    rng = np.random.default_rng(0)
    values = rng.normal(size=900)
    table = pa.table(
        {"plain": values, "sparse": values.clip(1), "gaps": np.where(values < -1, np.nan, values.round(1))}
    )
    columns = plan_columns(table.schema, FeatureSettings())
    comparison = score_tables(table.slice(0, 0), table, columns, ScoringSettings(bins=bins))[0]
    for name, codes in zip(columns.features, Matrix.of_table(table, columns.features).codes(bins, 1), strict=True):
        counted = comparison.current.marginal[comparison.bins.places[name]]
        assert np.unique(codes, return_counts=True)[1].tolist() == counted[counted > 0].tolist()
