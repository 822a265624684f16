import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fsops
from fsops.data import spill
from fsops.data.columns import Columns
from fsops.engines.sample import sample_rows
from tests.support.tables import daily_monitor, daily_rows, stored_scores

COLUMNS = Columns({"noise": "number", "shop": "category"}, label="y", time="ts")


def sample(rows, max_rows, batch_rows=1000):
    batches = pa.Table.from_pandas(rows, preserve_index=False).to_batches(batch_rows)
    return sample_rows(batches, COLUMNS, max_rows).to_pandas()


def test_spooling_to_disk_changes_no_score(tmp_path, monkeypatch):
    monitor = daily_monitor(tmp_path, segments=["shop"])
    fsops.run(monitor, "2024-01-04", select=False)
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    other = daily_monitor(tmp_path, segments=["shop"], history=f"sqlite:///{tmp_path}/other.db")
    fsops.run(other, "2024-01-04", select=False)
    pd.testing.assert_frame_equal(stored_scores(other), stored_scores(monitor))


@pytest.mark.parametrize("label", [lambda rows: rows.y, lambda rows: rows.strong], ids=["classes", "numeric"])
def test_a_sample_spans_the_rows_and_ignores_their_order(label):
    rows = daily_rows(rows=12_000).assign(y=label, ts=lambda rows: rows.ts.dt.floor("D"))
    taken = sample(rows, 2000)
    assert taken.ts.is_monotonic_increasing
    assert taken.ts.value_counts().tolist() == pytest.approx([250] * 8, abs=50)
    pd.testing.assert_frame_equal(sample(rows.sample(frac=1, random_state=0), 2000, 7777), taken)


def test_a_sample_keeps_a_rare_class_and_no_unlabelled_row():
    rows = daily_rows(rows=12_000)
    rows["y"] = np.select([rows.index % 3000 == 0, rows.index % 2 == 1], [1, np.nan], 0)
    assert sample(rows, 1000).y.value_counts(dropna=False).to_dict() == {0: 968, 1: 32}


def test_a_sample_joins_batches_whose_types_differ():
    batches = [
        pa.record_batch({"ts": pa.array([at], pa.timestamp("us")), "y": [at], "noise": [value], "shop": ["a"]})
        for at, value in enumerate([1, 2.5, "3"])
    ]
    assert sample_rows(batches, COLUMNS, 10)["noise"].to_pylist() == [1, 2.5, 3]
