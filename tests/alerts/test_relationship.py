import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

import fsops

SHAPES = {
    "normal": lambda z: z,
    "skewed": np.exp,
    "zero-inflated": lambda z: np.maximum(z - 0.25, 0),
    "flag": lambda z: z > 0.5,
    "10 levels": lambda z: np.char.add("v", (ndtr(z) * 10).astype(int).astype(str)),
    "300 levels": lambda z: np.char.add("v", (300 ** ndtr(z)).astype(int).astype(str)),
}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def window(random, rows, separation, mix=(0.5, 0.5), copies=1):
    """A feature of each shape, whose first and last class lie `separation` deviations apart before shaping."""
    y = random.choice(len(mix), rows, p=mix)
    signal = separation * (y / (len(mix) - 1) - 0.5)
    features = {
        f"{name}{copy or ''}": shape(signal + random.normal(size=rows))
        for name, shape in SHAPES.items()
        for copy in range(copies)
    }
    return pd.DataFrame(features).assign(y=y)


def kinds(table):
    return dict(table["drift_kind"].dropna())


@pytest.mark.parametrize("mix", [(0.5, 0.5), (0.9, 0.1), (0.2,) * 5], ids=["balanced", "rare", "five classes"])
@pytest.mark.parametrize(
    ("before", "after", "word"), [(1.5, -1.5, "reversed"), (1.5, 0, "vanished"), (0, 1.5, "appeared")]
)
def test_a_changed_relation_is_named_for_every_shape_of_feature(random, mix, before, after, word):
    table = fsops.compare(window(random, 2000, before, mix), window(random, 2000, after, mix), "y")
    assert kinds(table) == dict.fromkeys(SHAPES, "relationship")
    assert f"relation to the label {word}" in table.loc["normal", "drift_message"]


def test_flipped_labels_alert_though_the_feature_has_not_moved(random):
    y = np.arange(5000) % 2
    before = pd.DataFrame({"x": 2 * y + random.normal(size=5000), "y": y})
    found = fsops.compare(before, before.assign(y=1 - y), "y").loc["x"]
    assert found["psi"] == 0
    assert found["drift_message"] == "x: relation to the label reversed, AUC 0.92 -> 0.08"


def test_a_reversed_u_shape_is_shown_by_an_example(random):
    x = random.normal(size=3000)
    before = pd.DataFrame({"x": x, "y": abs(x) > 0.6745})
    message = fsops.compare(before, before.assign(y=~before["y"]), "y").loc["x", "drift_message"]
    assert message.startswith("x: relation to the label reversed, label ")
    assert "where it is" in message


@pytest.mark.parametrize("name", ["skewed", "zero-inflated"])
def test_a_negated_positive_feature_is_a_reversal(random, name):
    before, after = (window(random, 2000, 1)[[name, "y"]] for _ in range(2))
    assert kinds(fsops.compare(before, after.assign(**{name: -after[name]}), "y")) == {name: "relationship"}


def test_a_numeric_label_has_relations_too(random):
    def rows(slopes):
        x = random.normal(size=(2000, 3))
        return pd.DataFrame(x, columns=list("abc")).assign(y=x @ slopes + random.normal(size=2000))

    table = fsops.compare(rows([0.5, 0.5, 0.5]), rows([0.5, -0.5, 0]), "y")
    assert kinds(table) == {"b": "relationship", "c": "relationship"}


def test_a_sure_but_slight_change_of_relation_is_no_alert_unless_asked_for(random):
    before, after = (window(random, 100_000, separation)[["normal", "y"]] for separation in (1, 0.88))
    assert not kinds(fsops.compare(before, after, "y"))
    assert kinds(fsops.compare(before, after, "y", alerts={"features": {"normal": {"relationship": 0.005}}}))


CHANGES = {
    "move": lambda x, random: x + 0.5 * x.std(),
    "far move": lambda x, random: x + 3 * x.std(),
    "unit": lambda x, random: x * 100,
    "missing": lambda x, random: x.mask(random.random(len(x)) < 0.3),
    "frozen": lambda x, random: x * 0,
}


@pytest.mark.parametrize("rows", [2000, 50_000])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_fault_in_a_related_feature_is_not_taken_for_a_changed_relation(random, change, rows):
    names = ["normal", "skewed", "zero-inflated"]
    before, after = (window(random, rows, 1.5)[[*names, "y"]] for _ in range(2))
    after[names] = after[names].apply(change, args=(random,))
    assert kinds(fsops.compare(before, after, "y")) == dict.fromkeys(names, "distribution")


@pytest.mark.parametrize("rows", [2000, 200_000])
@pytest.mark.parametrize(("slope", "move"), [(1, 0.5), (3, 0.5), (3, 2), (10, 0.5)])
def test_a_feature_that_moves_and_takes_the_label_along_is_a_change_of_distribution(random, rows, slope, move):
    def side(mean):
        x = random.normal(mean, 1, rows)
        return pd.DataFrame({"x": x, "y": random.random(rows) < expit(slope * x)})

    assert kinds(fsops.compare(side(0), side(move), "y")) == {"x": "distribution"}


@pytest.mark.parametrize("rows", [2000, 50_000])
@pytest.mark.parametrize(
    ("before", "after"),
    [((0.5, 0.5), (0.9, 0.1)), ((0.98, 0.02), (0.5, 0.5)), ((0.5, 0.5, 0), (0.3, 0.3, 0.4)), ((0.5, 0.5), (1, 0))],
    ids=["fewer positives", "no longer rare", "a new class", "one class left"],
)
def test_a_change_of_class_mix_alone_is_one_alert_about_the_label(random, rows, before, after):
    table = fsops.compare(window(random, rows, 2, before), window(random, rows, 2, after), "y")
    assert table.loc["normal", "psi"] > 0.1
    assert not kinds(table)
    (message,) = table.attrs["label_alerts"]
    assert message.startswith("class mix: ")
    assert message.endswith("moved with it")


def test_without_labels_the_same_move_is_a_change_of_distribution(random):
    before, after = (window(random, 5000, 2, mix).drop(columns="y") for mix in ((0.5, 0.5), (0.9, 0.1)))
    assert kinds(fsops.compare(before, after))["normal"] == "distribution"


def test_a_change_of_class_mix_hides_no_fault(random):
    before, after = window(random, 2000, 2, (0.99, 0.01)), window(random, 2000, 2, (0.5, 0.5))
    after["normal"] += 0.7
    assert kinds(fsops.compare(before, after, "y")) == {"normal": "distribution"}


def test_a_rare_class_that_doubles_is_reported_with_its_rate_and_ratio():
    before, after = (pd.DataFrame({"x": 1, "y": np.arange(100_000) < positives}) for positives in (200, 400))
    (message,) = fsops.compare(before, after, "y").attrs["label_alerts"]
    assert message.endswith("0.2% -> 0.4% of labelled rows (2 times)")


def test_a_fall_in_label_coverage_is_one_alert_about_the_label(random):
    before, after = window(random, 2000, 1), window(random, 2000, 1)
    after["y"] = after["y"].mask(np.arange(2000) % 10 < 7)
    table = fsops.compare(before, after, "y")
    assert (kinds(table), table.attrs["label_alerts"]) == ({}, ["label coverage 100% -> 30%"])
    assert not fsops.compare(after, before, "y").attrs["label_alerts"]


@pytest.mark.parametrize(
    ("rows", "mix"),
    [((200, 200), (0.5, 0.5)), ((5000, 200), (0.9, 0.1)), ((2000, 2000), (0.995, 0.005)), ((600, 600), (0.05,) * 20)],
    ids=["small", "unequal", "rare positives", "20 classes"],
)
def test_unchanged_mixed_features_raise_no_alert(random, rows, mix):
    for _ in range(3):
        table = fsops.compare(*(window(random, size, 1, mix, copies=20) for size in rows), "y")
        assert not kinds(table)
        assert not table.attrs["label_alerts"]
