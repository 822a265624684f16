import numpy as np
import pandas as pd
import pytest

import fsops

LABEL_SCORES = ["frs", "fss", "fges", "mutual_info", "conditional_kl"]


def rows(seed, size=1000):
    y = np.arange(size) % 2
    return pd.DataFrame({"x": y + np.random.default_rng(seed).normal(size=size), "y": y})


def test_one_class_leaves_drift_scored_and_the_rest_null():
    row = fsops.compare(rows(0), rows(1).assign(y=0), "y").loc["x"]
    assert (row.status, row.psi < 0.1) == ("single_class", True)
    assert row[LABEL_SCORES].isna().all()


def test_unlabelled_rows_count_for_drift_only():
    current = rows(1).assign(x=lambda table: table.x > 0.5, y=lambda table: table.y.where(table.index < 300))
    reference = rows(0).assign(x=lambda table: table.x > 0.5)
    partly = fsops.compare(reference, current, "y").loc["x"]
    assert partly.psi == fsops.compare(reference, current, exclude=["y"]).psi["x"]
    labelled = fsops.compare(reference, current[:300], "y").loc["x"]
    assert partly.frs == pytest.approx(labelled.frs)


@pytest.mark.parametrize("names", [["no", "yes"], [False, True], [1, 2], [9, 10], ["9", "10"], [0.0, 1.0]])
def test_how_two_classes_are_written_changes_nothing(names):
    pair = rows(0), rows(1)
    renamed = (side.assign(y=np.array(names)[side.y]) for side in pair)
    pd.testing.assert_frame_equal(fsops.compare(*renamed, "y"), fsops.compare(*pair, "y"))


def test_case_and_spaces_do_not_split_a_class_and_a_blank_is_no_label():
    pair = [side.assign(y=side.y.where(side.index >= 10)) for side in (rows(0), rows(1))]
    typed = (side.assign(y=[" "] * 10 + ["no", "Yes", "NO", "yes ", " no", "yes"] * 165) for side in pair)
    pd.testing.assert_frame_equal(fsops.compare(*typed, "y"), fsops.compare(*pair, "y"))


def test_the_positive_class_can_be_named():
    pair = [side.assign(y=np.array(["ok", "fraud"])[side.y]) for side in (rows(0), rows(1))]
    assert fsops.compare(*pair, "y").signed_auc["x"] < 0.3
    assert fsops.compare(*pair, "y", positive="Fraud").signed_auc["x"] > 0.7
    with pytest.raises(fsops.SettingsError, match="Did you mean 'fraud'"):
        fsops.compare(*pair, "y", positive="frod")


def test_a_numeric_label_is_cut_into_quantile_classes():
    pair = [side.assign(y=np.exp(side.x), noise=side.x.to_numpy()[::-1]) for side in (rows(0), rows(1))]
    scores = fsops.compare(*pair, "y")
    assert scores.frs["x"] == pytest.approx(np.log(5), abs=0.03)
    assert scores.frs["noise"] < 0.03


def test_a_class_that_one_window_lacks_stops_nothing():
    extra = rows(2, 200).assign(y=2, x=9)
    row = fsops.compare(rows(0), pd.concat([rows(1), extra]), "y").loc["x"]
    assert (row.status, row.fss < 0.02) == ("ok", True)


def test_a_handful_of_positives_is_too_few():
    pair = [side.assign(y=side.index < 5) for side in (rows(0, 10_000), rows(1, 10_000))]
    row = fsops.compare(*pair, "y").loc["x"]
    assert (row.status, "too few rows of class '1'" in row.reason) == ("insufficient_data", True)
    assert row[LABEL_SCORES].isna().all()


def test_without_a_label_the_feature_that_moved_most_comes_first():
    scores = fsops.compare(rows(0), rows(1).assign(y=lambda table: table.y + 1))
    assert scores.index.tolist() == ["y", "x"]
    assert (scores.status == "no_labels").all()
    assert scores[["rank", *LABEL_SCORES]].isna().all(axis=None)
