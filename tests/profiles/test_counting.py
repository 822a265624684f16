"""The laws of counting, on columns full of ties, gaps and infinities."""

from collections import Counter
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsops.data import spill
from fsops.data.columns import Columns
from fsops.data.values import encode
from fsops.profiles import levels
from fsops.profiles.classes import Classes, group_rows
from fsops.profiles.counting import profile, profile_pair
from fsops.profiles.runs import SortedRuns
from fsops.profiles.sorting import SortedNumbers
from fsops.settings.scoring import ScoringSettings

NUMBERS = ["smooth", "ties", "sparse", "wild", "trend"]
COLUMNS = Columns(dict.fromkeys(NUMBERS, "number") | {"text": "category"}, label="y")
seeds, sizes = st.integers(0, 1000), st.sampled_from([1, 2, 7, 60, 900, 30_000])


def table(seed, size):
    random = np.random.default_rng(seed)
    odd = random.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e300], size)
    return pa.table(
        {
            "smooth": random.normal(size=size),
            "ties": random.poisson(3, size),
            "sparse": random.normal(size=size) * (random.random(size) < 0.1),
            "wild": np.where(random.random(size) < random.random(), odd, random.normal(size=size)),
            "trend": np.arange(size) // 3 + seed,
            "text": pa.array(random.zipf(1.5, size).astype(str), mask=random.random(size) < 0.1),
            "y": pa.array(random.integers(0, 3, size), mask=random.random(size) < 0.2),
        }
    )


def cut(whole, parts):
    return [whole.slice(part[0], len(part)) for part in np.array_split(np.arange(len(whole)), parts) if len(part)]


def assert_same(left, right):
    for name in ("rows", "counts", "outside"):
        np.testing.assert_array_equal(getattr(left, name), getattr(right, name))
    ordinary = [name != "wild" for name in COLUMNS.features]  # whose squares overflow
    np.testing.assert_allclose(*(np.array(side.moments)[..., ordinary] for side in (left, right)), 1e-9, 1e-12)


@given(seeds, sizes, st.integers(1, 6))
def test_order_statistics_are_exact_however_the_rows_are_cut(seed, size, parts):
    whole = table(seed, size)
    ranks = np.random.default_rng(seed).integers(0, size, (len(NUMBERS), 12))
    ranks[:, :2] = 0, size - 1
    found = SortedNumbers(group_rows([cut(whole, parts)], "y", Classes(("0", "1", "2"))), NUMBERS).ties(ranks)[0]
    ordered = np.sort([whole[name].to_numpy() for name in NUMBERS])
    np.testing.assert_array_equal(found, np.take_along_axis(ordered, ranks, axis=1))


@given(seeds, sizes, st.sampled_from([None, 2, 5, 40]))
def test_counts_and_moments_are_those_of_a_plain_loop(seed, size, most):
    current = table(seed + 1, size)
    comparison = profile_pair([table(seed, size)], [current], COLUMNS, ScoringSettings(bins=most))
    groups = comparison.bins.classes.codes(current["y"])
    for at, name in enumerate(NUMBERS):
        values, bins = current[name].to_numpy().astype(float), comparison.bins.features[name]
        assert len(bins.edges) < (most or 20)
        special = [np.isnan(values), values == -np.inf, values == np.inf]
        slots = np.select(special, [0, 1, bins.size - 1], np.digitize(values, bins.edges) + 2)
        expected = np.zeros((len(comparison.current.rows), bins.size), int)
        np.add.at(expected, (groups, slots), 1)
        np.testing.assert_array_equal(comparison.current.counts[:, comparison.bins.places[name]], expected)
        if name != "wild":
            mean, variance = comparison.current.overall.mean_and_variance()
            assert (mean[at], variance[at]) == pytest.approx((values.mean(), values.var()))
    assert (comparison.bins.total(comparison.current.marginal) == size).all()


@given(seeds, sizes, st.integers(2, 5))
def test_parts_add_up_to_the_whole(seed, size, parts):
    current = table(seed + 1, size)
    comparison = profile_pair([table(seed, size)], [current], COLUMNS, ScoringSettings())
    pieces = [profile([part], comparison.bins, "y") for part in cut(current, parts)]
    assert_same(sum(pieces, profile([], comparison.bins, "y")), comparison.current)


@given(seeds, sizes, st.integers(1, 5))
def test_row_order_and_batch_size_change_nothing(seed, size, parts):
    reference, current = table(seed, size), table(seed + 1, size)
    shuffled = [cut(side.take(np.random.default_rng(seed).permutation(size)), parts) for side in (reference, current)]
    plain, mixed = (profile_pair(*pair, COLUMNS, ScoringSettings()) for pair in ([[reference], [current]], shuffled))
    assert plain.bins == mixed.bins
    assert_same(plain.current, mixed.current)


@given(seeds, sizes)
def test_bins_ignore_the_label(seed, size):
    pair = [table(seed, size)], [table(seed + 1, size)]
    labelled, bare = (
        profile_pair(*pair, columns, ScoringSettings()) for columns in (COLUMNS, Columns(COLUMNS.features))
    )
    assert labelled.bins.features == bare.bins.features
    assert_same(labelled.without_labels().current, bare.current)


def test_working_on_disk_gives_the_same(monkeypatch):
    pair = cut(table(0, 30_000), 3), cut(table(1, 30_000), 2)
    in_memory = profile_pair(*pair, COLUMNS, ScoringSettings())
    monkeypatch.setattr(spill, "MEMORY_ROWS", 10)
    on_disk = profile_pair(*pair, COLUMNS, ScoringSettings())
    assert on_disk.bins == in_memory.bins
    assert_same(on_disk.reference, in_memory.reference)


@given(seeds, st.lists(st.integers(1, 70), min_size=1, max_size=4))
def test_searching_many_runs_at_once_finds_what_searching_each_finds(seed, lengths):
    random, pool = np.random.default_rng(seed), [np.nan, np.inf, -np.inf, -0.0, *range(9)]
    runs, probes = [np.sort(random.choice(pool, (60, length))) for length in lengths], random.choice(pool, (60, 5))
    found = SortedRuns(np.hstack(runs), np.array(lengths)).count_below(probes)
    np.testing.assert_array_equal(found, [list(map(np.searchsorted, run, probes)) for run in runs])


@given(seeds, st.sampled_from([3, 1000]))
def test_categories_counted_together_get_the_bins_and_counts_that_each_gets_alone(seed, most):
    random = np.random.default_rng(seed)
    texts = {f"text{at}": random.zipf(power, 900).astype(str) for at, power in enumerate([1.001, 1.3, 2, 2, 30])}
    rows = pa.table(texts | {"empty": pa.nulls(900, pa.string()), "y": random.integers(0, 15, 900)})
    names = rows.column_names[:-1]

    def counted(names):
        columns = Columns(dict.fromkeys(names, "category"), label="y")
        return profile_pair(cut(rows[:400], 2), [rows[400:]], columns, ScoringSettings())

    with patch.object(levels, "MAX_LEVELS", most):
        together, alone = counted(names), [counted([name]) for name in names]
    assert list(together.bins.features.values()) == [
        each.bins.features[name] for each, name in zip(alone, names, strict=True)
    ]
    np.testing.assert_array_equal(together.current.counts, np.hstack([each.current.counts for each in alone]))
    ranked = sorted(Counter(texts["text1"].tolist()).items(), key=lambda pair: (-pair[1], pair[0]))
    fewest = max([10, *(rows + 1 for _, rows in ranked[most : most + 1])])
    assert together.bins.features["text1"].levels == tuple(name for name, rows in ranked if rows >= fewest)


def test_the_tail_of_a_mostly_zero_feature_gets_the_spare_bins():
    edges = (
        profile_pair([table(0, 30_000)], [table(1, 30_000)], COLUMNS, ScoringSettings()).bins.features["sparse"].edges
    )
    assert len(edges) >= 18
    assert 0 < edges[edges.index(0) + 1] < 0.01


def test_endless_levels_stop_being_told_apart(monkeypatch):
    monkeypatch.setattr(levels, "_MOST_DISTINCT", 50)
    current = table(1, 30_000)
    comparison = profile_pair(cut(table(0, 30_000), 3), [current], COLUMNS, ScoringSettings())
    assert comparison.bins.features["text"].identifier
    missing = current["text"].null_count
    assert comparison.current.marginal[comparison.bins.places["text"]].tolist() == [missing, 30_000 - missing]


@pytest.mark.parametrize("exponent", [1.01, 1.6, 30], ids=["all rare", "some rare", "none rare"])
def test_long_text_is_encoded_by_value(exponent):
    random = np.random.default_rng(0)
    text = pa.array(random.zipf(exponent, 40_000).astype(str), mask=np.arange(40_000) == 7 * (exponent < 30))
    codes, found = encode(text)
    assert found.take(codes).to_pylist() == text.to_pylist()
