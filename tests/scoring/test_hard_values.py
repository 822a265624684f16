"""Columns that trip other tools, through `fsops.compare`."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fsops

SHIFTS = ["psi", "kl", "moments", "conditional_kl", "conditional_moments", "information_loss"]


def frame(values, **more):
    return pd.DataFrame({"x": values, "y": np.arange(len(values)) % 2, **more})


def scored(reference, current, **settings):
    return fsops.compare(frame(reference), frame(current), "y", **settings).loc["x"]


def repeat(**counts):
    return [None if level == "null" else level for level, count in counts.items() for _ in range(count)]


def normal(size=1000, seed=0):
    return np.random.default_rng(seed).normal(size=size)


@pytest.mark.parametrize("value", [7, 0.1, "a", True])
def test_a_constant_has_no_drift_and_no_relevance(value):
    row = scored([value] * 1000, [value] * 1000)
    assert (row.status, row.frs, *row[SHIFTS]) == ("constant", *[0] * 7)
    assert scored([value] * 1000, [value] * 1000, relevance="auc").frs == 0.5


@pytest.mark.parametrize("value", [9, 5])
def test_a_constant_that_moves_is_seen(value):
    row = scored([7] * 1000, [value] * 1000)
    assert row.psi > 5
    assert row["mean"] - row.reference_mean == value - 7
    assert row[["standardised_mean_change", "moments"]].isna().all()


def test_a_reference_without_spread_has_a_reason_and_ranks_last():
    scores = fsops.compare(frame([7] * 1000, n=normal()), frame(normal(), n=normal(seed=1)), "y", shift="moments")
    assert scores.status.to_dict() == {"n": "ok", "x": "no_spread"}
    assert scores["rank"].tolist() == [1, 2]


def test_a_feature_that_goes_dead_ranks_last():
    leak = np.arange(1000) % 2 + normal() / 10
    scores = fsops.compare(frame(leak, a=leak, n=normal()), frame([0.0] * 1000, a=np.nan, n=normal(seed=1)), "y")
    assert list(scores.status.items()) == [("n", "ok"), ("a", "became_empty"), ("x", "became_constant")]
    assert scores.loc["a", ["mean", "variance", "moments"]].isna().all()


def test_missing_values_are_a_bin():
    row = scored(repeat(a=600, b=400), repeat(a=60, b=40, null=900))
    assert (row.reference_missing_share, row.missing_share) == (0, 0.9)
    assert row.psi == pytest.approx(8.8, abs=0.05)


@pytest.mark.parametrize("combine", ["difference", "rank"])
def test_an_empty_column_is_unranked_and_alters_no_other(combine):
    pair = frame(normal(), z=normal(seed=2)), frame(normal(seed=1), z=normal(seed=3))
    scores = fsops.compare(*(side.assign(void=None) for side in pair), "y", combine=combine)
    assert scores.status["void"] == "empty"
    assert scores.loc["void", ["rank", "frs", "fss", "fges"]].isna().all()
    pd.testing.assert_frame_equal(scores.drop("void"), fsops.compare(*pair, "y", combine=combine))


def test_every_kind_of_null_is_one_value_but_text_is_not_null():
    nulls = pd.Series([None, np.nan, pd.NA, "a"] * 100, dtype=object)
    row = scored(nulls, ["null", "", None, "a"] * 100)
    assert (row.reference_missing_share, row.missing_share) == (0.75, 0.25)


def test_new_levels_give_finite_scores():
    old, new = repeat(a=500, b=500), repeat(a=400, b=400, c=200)
    assert scored(old, new)[["psi", "unseen_share"]].tolist() == pytest.approx([1.24, 0.2], abs=0.01)
    assert scored(new, old).psi == pytest.approx(1.24, abs=0.01)
    assert scored(old, repeat(a=500, b=499, c=1)).psi < 0.002
    assert np.isfinite(scored(old, new)[SHIFTS].astype(float)).all()


def test_levels_match_by_value_and_stay_apart_from_the_inner_bins():
    values = ["other", "(missing)", "(rare)", None] * 100
    coded = [pd.Categorical(values, order) for order in (values[:3], values[2::-1])]
    assert scored(*coded).psi == 0
    assert scored(["(missing)", "a"] * 200, [None, "a"] * 200).psi > 5


@pytest.mark.parametrize("sign", [1, -1])
def test_a_heavily_repeated_value_has_a_bin_of_its_own(sign):
    tail = list(range(1, 51))
    assert scored(sign * np.array([0] * 950 + tail), sign * np.array([0] * 700 + tail * 6)).psi >= 0.5
    assert scored(sign * (np.arange(1000) < 20), sign * (np.arange(1000) < 200)).psi > 0.4


def test_a_mostly_missing_column_takes_its_edges_from_its_values():
    gaps = np.where(np.arange(10_000) % 10, np.nan, 0)
    assert scored(normal(10_000) + gaps, normal(10_000, 1) + 3 + gaps).psi > 0.4


def test_values_out_of_range_outliers_and_infinity():
    values = np.arange(1000.0)
    moved = scored(values, values + 5000)
    assert (moved.psi > 5, moved.unseen_share) == (True, 1)
    assert scored(normal(), np.append(normal()[1:], 1e15)).psi < 0.001
    infinite = scored(values, np.where(values % 10 == 0, np.inf, values))
    assert (infinite.infinite_rows, infinite["mean"], infinite.psi > 0.5) == (100, 500, True)


def test_variance_keeps_its_precision_far_from_zero():
    values = 1e9 + np.array([2, 4, 4, 4, 5, 5, 7, 9])
    assert scored(values, values).variance == 4


@pytest.mark.parametrize("change", [lambda x: x * 1e-9, lambda x: x + 1e9, lambda x: -x])
def test_scale_offset_and_sign_change_no_score(change):
    pair, columns = (normal(), 0.5 + 2 * normal(seed=1)), ["psi", "kl", "frs", "fss", "standardised_mean_change"]
    expected = scored(*pair)[columns].abs().tolist()
    assert scored(*map(change, pair))[columns].abs().tolist() == pytest.approx(expected, abs=1e-6)


def test_huge_integers_stay_apart_as_categories():
    ids = [pd.array([value, None] * 100, "Int64") for value in (2**53, 2**53 + 1)]
    assert scored(*ids, categorical=["x"]).unseen_share == 0.5


@pytest.mark.parametrize("categorical", [[], ["x"]])
@pytest.mark.parametrize(
    ("reference", "current"),
    [
        ([1, 2, 3], [1.0, 2.0, 3.0]),
        ([Decimal("1.10"), Decimal("2.30")], [1.1, 2.3]),
        ([Decimal("1.10"), 2.3], [1.1, 2.3]),
        ([True, False], [1, 0]),
        ([True, None], [1.0, np.nan]),
        (list(np.float32([0.1, 0.2, 0.3])), [0.1, 0.2, 0.3]),
        ([10**15, 1], [1e15, 1.0]),
        (pd.to_timedelta([1, 90], "s").as_unit("s").tolist(), pd.to_timedelta([1, 90], "s").as_unit("ns").tolist()),
    ],
)
def test_one_value_in_two_types_is_no_drift(reference, current, categorical):
    row = scored(reference * 100, current * 100, categorical=categorical)
    assert (row.status, row.psi, row.kind) == ("ok", 0, "category" if categorical else "number")


def test_numbers_that_turn_to_text_are_counted_not_nulled():
    row = scored(normal(200), ["1.5", "oops"] * 100)
    assert (row.status, "100 values unreadable" in row.reason) == ("type_changed", True)
    declared = scored(normal(200), ["1.5", "oops"] * 100, numeric=["x"])
    assert (declared.status, declared.unreadable_rows, np.isnan(declared.fges)) == ("type_changed", 100, True)


def test_columns_that_came_went_or_cannot_be_scored_are_listed():
    odd = {"day": pd.Timestamp(0), "json": [{"a": 1}, "b"] * 50, "list": [[1]] * 100, "raw": b"1", "mix": ["a", 1] * 50}
    scores = fsops.compare(frame(normal(100), old=1, **odd), frame(normal(100), new=1, **odd), "y")
    assert scores.status.to_dict() == {
        "x": "ok",
        "mix": "ok",
        "old": "removed",
        "new": "added",
        **dict.fromkeys(["day", "json", "list", "raw"], "unsupported"),
    }
    assert scores.reason.drop(["x", "mix"]).notna().all()


def test_tables_whose_every_column_changed_are_still_reported():
    scores = fsops.compare(frame(normal(100)), frame(["a"] * 100), "y")
    assert scores.status.to_dict() == {"x": "type_changed"}


def test_kl_runs_from_the_reference():
    row = scored(repeat(a=500, b=500), repeat(a=900, b=100))
    assert (row.kl, row.psi) == pytest.approx((0.510826, 0.878890), abs=1e-6)


def test_unequal_windows_invent_no_drift():
    assert scored(repeat(a=3000, b=7000), repeat(a=30, b=70)).psi == pytest.approx(0)
    assert scored([4] * 10_000, [4] * 100).psi == 0


def test_an_identifier_is_left_out_and_noisy_levels_score_nothing():
    def rows(seed):
        random, y = np.random.default_rng(seed), np.arange(1000) % 2
        ids = [f"{seed}-{row}" for row in range(1000)]
        return frame(y ^ (random.random(1000) < 0.3), id=ids, many=random.integers(0, 200, 1000).astype(str))

    scores = fsops.compare(rows(0).assign(unique=normal()), rows(1).assign(unique=normal(seed=1)), "y")
    assert scores.index[0] == "x"
    assert (scores.status["id"], scores.psi["id"], scores.status["unique"]) == ("identifier", 0, "ok")
    assert scores.frs["many"] < 0.01


def test_relevance_has_no_artefacts():
    rare = pd.DataFrame({"x": 1.0, "y": np.arange(100_000) < 100})
    assert fsops.compare(rare, rare, "y").frs["x"] == 0

    tiny = pd.DataFrame({"x": [1, 2, 2, 3], "minus": [-1, -2, -2, -3], "y": [0, 0, 1, 1]})
    assert fsops.compare(tiny, tiny, "y").signed_auc.to_dict() == {"minus": 0.125, "x": 0.875}

    pair = [pd.DataFrame({"x": x, "twin": x, "y": abs(x) > 0.6745}) for x in (normal(5000), normal(5000, 1))]
    scores = fsops.compare(*pair, "y")
    assert 0.5 < scores.frs["x"] == scores.frs["twin"] <= np.log(2)
    assert scores.signed_auc["x"] == pytest.approx(0.5, abs=0.03)
    assert fsops.compare(*pair, "y", relevance="auc").frs["x"] > 0.97
    assert scores.index.tolist() == ["twin", "x"]


def test_renaming_levels_changes_no_score():
    codes = np.random.default_rng(0).zipf(1.3, (2, 3000))
    named, renamed = (scored(*names.astype(str), relevance="auc") for names in (codes, 10**12 - codes * 7))
    columns = ["frs", "fss", "fges", *SHIFTS]
    assert named[columns].tolist() == pytest.approx(renamed[columns].tolist())
    assert np.isnan(named.signed_auc)


def test_every_kind_of_frame_gives_the_same_and_is_left_alone():
    names = ["order", "a b", "pct%", "it's", 'say "x"', "größe", "价格", "f[0]", "{{ x }}", "Age", "age", "n" * 300]
    text = np.array(["a", "b", None], object)[np.arange(3000) % 3]
    pair = [frame(pd.Series(text, dtype=object), **dict.fromkeys(names, normal(3000, seed))) for seed in (0, 1)]
    untouched = pair[0].copy()
    expected = fsops.compare(*pair, "y")
    assert set(expected.index) == {"x", *names}
    for convert in (pa.table, pl.from_pandas, pd.DataFrame.convert_dtypes, lambda side: side.iloc[::-1, ::-1]):
        pd.testing.assert_frame_equal(fsops.compare(*map(convert, pair), "y"), expected)
    pd.testing.assert_frame_equal(pair[0], untouched)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda rows: fsops.compare(rows, rows, "yy"), "no column 'yy'. Did you mean 'y'"),
        (lambda rows: fsops.compare(rows, rows, "y", bin=5), "Did you mean 'bins'"),
        (lambda rows: fsops.compare(rows, rows, "y", shift="psi"), "shift: .*'conditional_kl'"),
        (lambda rows: fsops.compare(rows, rows, "y", shift="kl", combine="difference"), "one unit"),
        (lambda rows: fsops.compare(rows, rows[:0], "y"), "current table has no rows"),
        (lambda rows: fsops.compare(rows, rows[["x", "x", "y"]], "y"), "More than one column is named 'x'"),
        (lambda rows: fsops.compare(rows, rows.to_numpy(), "y"), "is a ndarray"),
        (lambda rows: fsops.compare(rows.x, rows.x), "is a Series"),
        (lambda rows: fsops.compare(rows, rows, rows.y), "the name of a column"),
        (lambda rows: fsops.compare(rows, rows, "y", exclude=["x"]), "No column is left"),
        (lambda rows: fsops.compare(*[rows.assign(y=rows.x.astype(str))] * 2, "y"), "over 200 classes"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(fsops.FsopsError, match=words):
        call(frame(normal()))


def test_chunks_with_both_kinds_of_missing_and_unused_levels_are_read_by_value():
    x = pa.chunked_array([[1.0, np.nan, None, 2.0] * 50] * 2)
    y = pa.DictionaryArray.from_arrays([0, 2, 2, 0] * 100, ["no", "never used", "yes"])
    rows = pa.table({"x": x, "n": [0, 1, 1, 0] * 100, "y": y})
    scores = fsops.compare(rows, rows, "y", categorical=["x"])
    assert (scores.missing_share["x"], scores.signed_auc["n"]) == (0.5, 1)
