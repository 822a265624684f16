import pandas as pd
import pytest

import fsops
from fsops.data import spill
from fsops.pipeline.job import Job
from tests.support.tables import daily_monitor, stored_scores


def test_spooling_to_disk_changes_no_score(tmp_path, monkeypatch):
    monitor = daily_monitor(tmp_path, segments=["shop"])
    fsops.run(monitor, "2024-01-04", select=False)
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    other = daily_monitor(tmp_path, segments=["shop"], history=f"sqlite:///{tmp_path}/other.db")
    fsops.run(other, "2024-01-04", select=False)
    pd.testing.assert_frame_equal(stored_scores(other), stored_scores(monitor))


def test_windows_that_were_just_counted_are_sampled_without_another_read(tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    with Job(daily_monitor(tmp_path, segments=["shop"])) as job:
        before, window = (job.monitor.windows.current(job.instant(day)) for day in ("2024-01-03", "2024-01-04"))
        counted = job.engine.compare([before], window)[None]
        monkeypatch.setattr(job.source, "read", None)
        sample = job.engine.sample([before, window], 100, ["strong"])
    assert sample.rows.column_names == ["ts", "y", "shop", "strong"]
    assert sample.weights.sum() == pytest.approx(counted.reference.total_rows + counted.current.total_rows)
