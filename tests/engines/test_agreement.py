"""Every engine against the local one."""

import statistics
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from fsops.data.values import as_text
from fsops.engines.base import Segment
from fsops.engines.sql import counting, remote
from fsops.errors import InputError
from fsops.profiles.bins import Bins, CategoryBins, NumberBins
from fsops.profiles.classes import Classes
from fsops.profiles.counting import profile
from fsops.windows import Window

START = datetime(2024, 1, 1, tzinfo=UTC)
FIRST, SECOND, EMPTY = (Window(START + timedelta(days=day), START + timedelta(days=day + 1)) for day in range(3))
BOTH = Window(FIRST.start, SECOND.end)
TEXTS = [
    "a",
    "A",
    "a ",
    " a",
    "á",
    "",
    "null",
    "it's",
    "back\\slash\\",
    "50%",
    ":x",
    "${env:HOME}",
    "价格",
    "😀",
    "😃",
    None,
]
ODD_NAMES = ["order", "a b", "pct%", "a:b", "%(a)s", "a.b", "it's", 'say "x"', "价格", "f[0]", "a`b", "c1", "digest"]


def rows(size, **columns):
    """`size` rows on each of two days. Lists are repeated to fill them."""
    filled = {
        name: values if len(values) == 2 * size else pa.array(values).take(np.arange(2 * size) % len(values))
        for name, values in columns.items()
    }
    return pa.table({"ts": [datetime(2024, 1, 1 + row // size, 12) for row in range(2 * size)], **filled})


def assert_same(found, expected):
    for part in ("rows", "counts", "unreadable", "outside"):
        np.testing.assert_array_equal(getattr(found, part), getattr(expected, part), err_msg=part, strict=True)
    for part in ("n", "low", "high"):
        np.testing.assert_array_equal(getattr(found.moments, part), getattr(expected.moments, part), err_msg=part)
    tame = np.maximum(-expected.moments.low, expected.moments.high) < 1e140
    np.testing.assert_allclose(found.moments.mean[tame], expected.moments.mean[tame], rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(found.moments.m2[tame], expected.moments.m2[tame], rtol=1e-7, atol=1e-270)


def assert_same_comparisons(found, expected):
    assert found.keys() == expected.keys()
    for segment, comparison in expected.items():
        assert found[segment].bins == comparison.bins
        assert_same(found[segment].reference, comparison.reference)
        assert_same(found[segment].current, comparison.current)


def awkward_columns(place):
    rng = np.random.default_rng(0)
    edges = rng.normal(size=5) * 10.0 ** rng.integers(-30, 30, 5)
    special = [] if place == "mariadb" else [np.nan, np.inf, -np.inf]  # which MariaDB cannot store
    return {
        "beside_edges": [*np.nextafter(edges, -np.inf), *edges, *np.nextafter(edges, np.inf), None, -0.0],
        "single": pa.array([0.1, 0.2, 0.3, 16777216.0, 1e-7, None, *special], pa.float32()),
        "special": [0.0, 1.5, None, 2.5, *special],
        "extreme": [sys.float_info.max, -sys.float_info.max, 1e200, 1e-200, 5e-324, 0.0, 1.0],
        "tiny": [1e-200, 2e-200, 3e-200],
        "offset": [1e9 + value for value in (2, 4, 4, 4, 5, 5, 7, 9)],
        "constant": [0.1],
        "empty": pa.array([None], pa.float64()),
        "money": pa.array([Decimal("1.10"), Decimal("0.3"), Decimal("1234.5678901234"), None], pa.decimal128(20, 10)),
        "whole": [-(2**63), 2**53 + 1, 0, 1, 2**63 - 1, None],
        "flag": [True, False, None],
        "text": TEXTS + ([] if place == "postgres" else ["nul\0here"]),
        "code_int": [2**53, 2**53 + 1, -1, None],
        "code_float": [0.1, 1.0, 1e-7, None, *special],
        "code_flag": [True, False, None],
        "code_day": [date(2024, 2, 29), date(2023, 1, 1), None],
    }


def test_awkward_values_and_names_are_counted_alike(jobs, place):
    allowed = [name for name in ODD_NAMES if place != "bigquery" or not {*"`."} & {*name}]
    named = {name: [at, at + 1, 0] for at, name in enumerate(allowed)}
    table = rows(300, y=["yes", "no", "Yes ", None, "no", "", "no"], **awkward_columns(place), **named)
    there, here = jobs(table, features={"categorical": "code_*"})
    assert_same_comparisons(there.engine.compare([FIRST], SECOND), here.engine.compare([FIRST], SECOND))


def test_given_bins_put_edge_values_and_unlisted_levels_in_the_same_place(jobs):
    table = rows(12, y=[0, 1, 2], x=pa.array([0.1, 0.2, 0.3, None], pa.float32()), c=TEXTS[:6])
    there, _ = jobs(table)
    # A float32 0.1 is a little over 0.1, and 0.2 is on its edge.
    numbers = NumberBins((0.1, float(np.float32(0.2)), 0.30000002), span=(0.15, 0.3))
    bins = Bins({"x": numbers, "c": CategoryBins(("a ", "a", "absent"))}, Classes(("0", "1", "2")))
    counted = there.engine.count(there.source.within([FIRST]), {None: remote.Part(bins)})[None]
    assert counted.marginal.tolist() == [3, 0, 0, 3, 6, 0, 0, 0, 8, 2, 2, 0]
    assert counted.outside.tolist() == [6, 0]
    assert_same(counted, profile([table.slice(0, 12)], bins, "y"))


@pytest.mark.parametrize("label", ["numeric", None])
def test_a_numeric_label_or_none_and_a_first_window_are_counted_alike(jobs, label):
    rng = np.random.default_rng(0)
    table = rows(200, numeric=pa.array(rng.normal(size=400), mask=rng.random(400) < 0.1), x=rng.normal(size=400))
    there, here = jobs(table, {"label": label})
    assert_same_comparisons(there.engine.compare([EMPTY], FIRST), here.engine.compare([EMPTY], FIRST))
    assert there.engine.compare([FIRST], EMPTY) == {}


def test_past_the_sample_counts_stay_exact_for_the_whole_and_each_segment(jobs, monkeypatch):
    monkeypatch.setattr(remote, "FIT_ROWS", 200)
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 3000)
    labels[-1] = 7
    shops = pa.array(["a"] * 10 + ["A"] * 9 + [None]).take(np.arange(3000) % 20)
    table = rows(1500, y=labels, shop=shops, x=rng.normal(size=3000) + 100 * (np.arange(3000) % 20 < 10))
    there, _ = jobs(table, segments="shop")
    found = there.engine.compare([FIRST], SECOND)
    assert set(found) == {None, Segment("shop", "a"), Segment("shop", "A"), Segment("shop", None)}
    assert found[None].bins.classes.names == ("0", "1", "7")
    for segment, comparison in found.items():
        sides = [table.slice(0, 1500), table.slice(1500)]
        if segment:
            sides = [side.filter(pc.is_in(side["shop"], pa.array([segment.value], pa.string()))) for side in sides]
        assert comparison.bins.features["x"].span == tuple(pc.min_max(sides[0]["x"]).as_py().values())
        assert_same(comparison.reference, profile([sides[0]], comparison.bins, "y"))
        assert_same(comparison.current, profile([sides[1]], comparison.bins, "y"))
    assert min(found[Segment("shop", "a")].bins.features["x"].edges) > 90


@pytest.mark.parametrize("label", ["numeric", None])
def test_segments_of_two_columns_are_counted_together_each_under_its_own_bins(jobs, label):
    rng = np.random.default_rng(0)
    shop, tier = rng.integers(0, 3, 600), rng.integers(0, 2, 600)
    shop[-20:] = 3
    columns = {
        "numeric": pa.array(rng.normal(size=600) + 5 * shop, mask=rng.random(600) < 0.1),
        "x": np.where(shop == 0, tier, rng.normal(size=600) + 100 * shop),
        "c": pa.array(TEXTS).take(rng.integers(0, 2 + shop) + 3 * tier),
    }
    table = rows(300, shop=shop, tier=tier.astype(bool), **columns)
    there, here = jobs(table, {"label": label}, segments=["shop", "tier"], scoring={"label_kind": "numeric"})
    assert_same_comparisons(there.engine.compare([FIRST], SECOND), here.engine.compare([FIRST], SECOND))


def test_a_sample_is_bounded_repeatable_and_keeps_the_rare_class(jobs, monkeypatch):
    monkeypatch.setattr(remote, "FIT_ROWS", 300)
    labels = pa.array([1] * 5 + [0] * 3995, mask=np.arange(4000) % 10 == 9)
    there, here = jobs(rows(2000, y=labels, x=np.arange(4000.0), c=TEXTS))
    (sample,) = there.engine.samples([BOTH], 300)
    drawn = sample.rows.to_pandas().fillna({"y": -1}).assign(weight=sample.weights)
    assert (sample.rows.column_names, len(sample)) == (["ts", "y", "c", "x"], 300)
    assert drawn.y.value_counts().to_dict() == {0: 245, -1: 50, 1: 5}
    assert drawn.groupby("y").weight.sum().to_dict() == pytest.approx({0: 3595, -1: 400, 1: 5})
    assert np.histogram(drawn.x, 4, (0, 4000))[0].min() > 45
    assert drawn.ts.is_monotonic_increasing
    assert there.engine.samples([BOTH], 300)[0].rows == sample.rows
    (labelled,) = there.engine.samples([BOTH], 300, labelled_only=True)
    assert (len(labelled.labelled("y")), labelled.weights.sum()) == (300, pytest.approx(3600))
    everything, expected = (job.engine.samples([FIRST], 5000)[0].rows for job in (there, here))
    assert list(map(as_text, everything.combine_chunks())) == list(map(as_text, expected.combine_chunks()))


@pytest.mark.parametrize("label", ["y", None])
def test_a_sample_weighs_a_numeric_label_or_none(jobs, monkeypatch, label):
    monkeypatch.setattr(remote, "FIT_ROWS", 100)  # fewer than the sample needs
    labels = pa.array(np.arange(6000) / 7, mask=np.arange(6000) % 2 == 0)
    there, _ = jobs(rows(3000, y=labels, x=np.arange(6000.0)), {"label": label})
    sample, empty = there.engine.samples([BOTH, EMPTY], 400)
    assert (len(sample), sample.weights.sum()) == (400, pytest.approx(6000))
    assert sample.labelled("y").weights.sum() == pytest.approx(3000, rel=1e-9 if label else 0.2)
    assert len(empty) == 0


@pytest.mark.parametrize("centre", [2.0**53 - 10, -(2.0**53) - 20, 1e15])
def test_large_values_with_a_small_spread_keep_their_variance(jobs, centre):
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 1000)
    x = centre + (random.integers(0, 6, 1000) + y)
    for job in jobs(rows(500, y=y, x=x)):
        found = job.engine.compare([], FIRST)[None].current.overall.mean_and_variance()[1]
        assert found == pytest.approx([statistics.pvariance(x[:500].tolist())], rel=1e-9)


@pytest.mark.parametrize("label", ["y", "numeric"])
def test_a_class_far_from_the_others_keeps_its_mean_and_variance(jobs, monkeypatch, label):
    monkeypatch.setattr(remote, "FIT_ROWS", 100)
    random = np.random.default_rng(0)
    kind, shop = random.choice(4, 1200, p=[0.58, 0.2, 0.2, 0.02]), random.integers(0, 2, 1200)
    kind[(shop == 1) & (kind == 1)] = 0
    x = np.array([1e9, 0, -3e11, 7e8])[kind] + random.normal(size=1200)
    labels = {"y": pa.array(["a", "b", None, "rare"]).take(kind), "numeric": pa.array(kind % 3, mask=kind >= 2)}
    if label == "numeric":
        x[kind == 3] -= 3e11 + 7e8
    table = rows(600, **{label: labels[label]}, shop=shop, x=x)
    scoring = {"label_kind": "numeric"} if label == "numeric" else {}
    there, _ = jobs(table, {"label": label}, segments="shop", scoring=scoring)
    for segment, found in there.engine.compare([], FIRST).items():
        own = table[:600].filter(shop[:600] == int(segment.value)) if segment else table[:600]
        assert_same(found.current, profile([own], found.bins, label))


@pytest.mark.parametrize(("place", "segments"), [("postgres", ["flag"]), ("sqlite", []), ("mariadb", ["flag"])])
def test_features_that_one_result_has_no_room_for_are_counted_alike(jobs, place, monkeypatch, segments):
    monkeypatch.setattr(counting, "_MOST_AGGREGATES", 90)
    table = rows(60, y=["yes", "no", None], c=list("abcd"), **awkward_columns(place))
    there, here = jobs(table, features={"categorical": "code_*"}, segments=segments)
    assert_same_comparisons(there.engine.compare([], FIRST), here.engine.compare([], FIRST))


def test_a_numeric_label_that_the_sample_misses_still_gets_its_classes(jobs, monkeypatch):
    monkeypatch.setattr(remote, "FIT_ROWS", 40)
    labels = pa.array(np.arange(4000) / 7, mask=np.arange(4000) % 60 > 0)
    there, here = (job.engine.compare([], FIRST)[None] for job in jobs(rows(2000, y=labels, x=np.arange(4000.0))))
    assert there.bins.classes == here.bins.classes
    assert there.current.labelled_rows == 34


def test_rows_that_repeat_are_sampled_in_proportion(jobs, monkeypatch):
    monkeypatch.setattr(remote, "FIT_ROWS", 200)
    there, _ = jobs(rows(2000, y=[0], c=list("abcdefgh")))
    assert sorted(there.engine.compare([], FIRST)[None].bins.features["c"].levels) == list("abcdefgh")


def test_text_times_that_the_database_cannot_read_are_listed(jobs):
    table = rows(30, y=[0, 1], x=[1.0, 2.0, 3.0]).set_column(0, "ts", [["01/01/2024", "02/01/2024", "25/04/2024"] * 20])
    there, here = jobs(table)
    assert_same_comparisons(there.engine.compare([FIRST], SECOND), here.engine.compare([FIRST], SECOND))


@pytest.mark.parametrize("place", ["postgres"])
def test_too_many_classes_or_segment_values_are_refused(jobs):
    there, _ = jobs(rows(400, y=[0, 1], x=[1.0], name=[f"n{row}" for row in range(800)]), segments="name")
    with pytest.raises(InputError, match="over 300 values"):
        there.engine.compare([], FIRST)
    by_name = there.monitor.model_copy(
        update={"source": there.monitor.source.model_copy(update={"label": "name"}), "segments": ()}
    )
    with type(there)(by_name) as job, pytest.raises(InputError, match="over 200 classes"):
        job.engine.compare([], FIRST)
