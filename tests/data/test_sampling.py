import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fsops.data import row_keys, sampling, spill
from fsops.data.columns import Columns
from fsops.data.sampling import Sample, draw_sample, sample_positions, sample_table, thin

COLUMNS = Columns({"x": "number"}, label="y", time="ts")


def table(y, x=None, days=8):
    at = np.arange(len(y))
    times = pa.array(at * days // len(y) * 86_400, pa.timestamp("s"))
    return pa.table({"ts": times, "y": pa.array(y, from_pandas=True), "x": at if x is None else x})


def frame(sample):
    return sample.rows.to_pandas().fillna({"y": -1}).assign(weight=sample.weights)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.sampled_from([1, 2, 50, 199, 1000]), st.sampled_from([0, 0.1, 0.98]), st.integers(2, 4000), st.integers(0, 99)
)
def test_no_order_or_batching_changes_a_sample_and_its_weights_add_up(classes, unlabelled, max_rows, seed):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(3000) < unlabelled, np.nan, (rng.random(3000) ** 3 * classes).round())
    rows = table(y, rng.integers(0, 3, 3000), days=2)
    whole = frame(sample_table(rows, COLUMNS, max_rows))
    assert len(whole) == min(max_rows, 3000)
    assert whole.ts.is_monotonic_increasing
    assert whole.weight.sum() == pytest.approx(3000)
    assert whole.weight[whole.y < 0].sum() == pytest.approx(np.isnan(y).sum())

    shuffled = rows.take(rng.permutation(3000)).to_batches(int(rng.integers(100, 2000)))
    pd.testing.assert_frame_equal(frame(draw_sample(shuffled, COLUMNS, max_rows)), whole)


@pytest.mark.parametrize("unlabelled", [0, 0.3, 0.99])
def test_dropping_rows_early_changes_nothing(monkeypatch, unlabelled):
    rng = np.random.default_rng(0)
    rows = table(np.where(rng.random(60_000) < unlabelled, np.nan, rng.geometric(0.8, 60_000)))
    drawn = frame(sample_table(rows, COLUMNS, 1000))
    monkeypatch.setattr(sampling, "_candidates", lambda entries, *_: entries)
    pd.testing.assert_frame_equal(frame(sample_table(rows, COLUMNS, 1000)), drawn)


def test_each_of_many_classes_keeps_rows_and_its_true_share():
    y = np.random.default_rng(0).geometric(0.15, 50_000).clip(1, 50)
    drawn = frame(sample_table(table(y), COLUMNS, 1000))
    sizes = pd.Series(y).value_counts().sort_index()
    assert len(drawn) == 1000
    assert (drawn.groupby("y").size() >= sizes.clip(upper=10)).all()
    np.testing.assert_allclose(drawn.groupby("y").weight.sum(), sizes)


def test_few_labelled_rows_are_not_crowded_out():
    rows = table(np.where(np.arange(50_000) % 50, np.nan, np.arange(50_000) % 3))
    assert len(sample_table(rows, COLUMNS, 2000).labelled("y")) == 1000
    assert len(sample_table(rows, COLUMNS, 800).labelled("y")) == 400
    assert len(sample_table(rows, COLUMNS, 800, labelled_only=True).labelled("y")) == 800


def test_duplicates_are_each_sampled_by_themselves_also_on_disk(monkeypatch):
    rows = table(np.zeros(40_000), np.arange(40_000) % 4, days=1)
    drawn = frame(sample_table(rows, COLUMNS, 2000))
    assert drawn.x.value_counts().tolist() == pytest.approx([500] * 4, abs=60)
    for module, name in [(spill, "MEMORY_ROWS"), (spill, "CHUNK_ROWS"), (row_keys, "MEMORY_ROWS")]:
        monkeypatch.setattr(module, name, 3000)
    pd.testing.assert_frame_equal(frame(sample_table(rows, COLUMNS, 2000)), drawn)


def test_merged_samples_keep_each_windows_share():
    rows = table(np.arange(10_000) % 2, days=10)
    parts = [sample_table(part, COLUMNS, 500) for part in (rows[9000:], rows[:0], rows[:9000])]
    merged = frame(Sample.merge(parts, "ts"))
    assert merged.ts.is_monotonic_increasing
    assert merged.weight[merged.x >= 9000].sum() == pytest.approx(1000)
    assert np.average(merged.x, weights=merged.weight) == pytest.approx(5000, rel=0.05)


def test_positions_follow_the_rows_and_not_their_order():
    rng = np.random.default_rng(0)
    x, classes = rng.normal(size=5000), (rng.random(5000) < 0.01).astype(np.uint8)
    found = []
    for order in (np.arange(5000), rng.permutation(5000)):
        positions, weights = sample_positions(pa.table({"x": x[order]}), {"x": "number"}, 500, classes=classes[order])
        assert weights @ classes[order][positions] == classes[order][positions].sum() == classes.sum()
        found.append(order[positions].tolist())
    assert found[0] == found[1]


def test_batches_whose_types_differ_are_joined():
    times = [pa.array([at], pa.timestamp("us")) for at in range(3)]
    batches = [pa.record_batch({"ts": ts, "y": [1], "x": [x]}) for ts, x in zip(times, [1, 2.5, "3"], strict=True)]
    assert draw_sample(batches, COLUMNS, 10).rows["x"].to_pylist() == [1, 2.5, 3]


def test_samples_merge_where_a_column_of_fractions_became_text():
    parts = [sample_table(table([1], x), COLUMNS, 10) for x in ([2.5], ["high"])]
    assert Sample.merge(parts, "ts").rows["x"].to_pylist() == ["2.5", "high"]


@pytest.mark.parametrize("max_rows", [300, 3000])
def test_thinning_windows_of_unequal_size_keeps_each_class_and_each_window_at_its_share(max_rows):
    random, columns = np.random.default_rng(0), Columns({"x": "number"}, "y", "ts")
    windows = [
        pa.table({"ts": [at] * rows, "y": random.random(rows) < 0.002, "x": random.normal(size=rows)})
        for at, rows in enumerate([60_000, 20_000, 1000])
    ]
    thinned = thin(Sample.merge([sample_table(rows, columns, 1500) for rows in windows], "ts"), "y", max_rows)
    labels, times = (thinned.rows[name].to_numpy() for name in ("y", "ts"))
    assert len(thinned) == max_rows
    assert np.bincount(labels, thinned.weights) == pytest.approx(np.bincount(pa.concat_tables(windows)["y"].to_numpy()))
    assert np.bincount(times, thinned.weights, 3) / 81_000 == pytest.approx(
        [0.74, 0.25, 0.01], abs=4 * max_rows**-0.5 / 2
    )
    assert labels.sum() >= 75
