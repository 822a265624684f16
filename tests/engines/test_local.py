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


def test_a_window_that_is_partly_on_disk_holds_no_memory_once_it_is_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "CHUNK_ROWS", 100)
    with Job(daily_monitor(tmp_path)) as job:
        window = job.monitor.windows.current(job.instant("2024-01-04"))
        job.engine._budget.free = room = next(job.source.read(window, job.columns.needed)).get_total_buffer_size()
        before = job.engine.compare([], window)[None].current
        assert job.engine._budget.free < room
        job.samples.draw(window)
        assert job.engine._budget.free == room
        monkeypatch.setattr(job.source, "read", None)
        assert job.engine.compare([], window)[None].current.counts.tolist() == before.counts.tolist()


def test_windows_that_were_just_counted_are_sampled_without_another_read(tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    with Job(daily_monitor(tmp_path, segments=["shop"])) as job:
        before, window = (job.monitor.windows.current(job.instant(day)) for day in ("2024-01-03", "2024-01-04"))
        counted = job.engine.compare([before], window)[None]
        monkeypatch.setattr(job.source, "read", None)
        samples = job.engine.samples([before, window], 100)
    assert [sample.weights.sum() for sample in samples] == pytest.approx([side.total_rows for side in counted.sides])


@pytest.mark.parametrize("memory", [0, 2**30])
def test_windows_sampled_together_get_the_samples_that_each_gets_alone(tmp_path, monkeypatch, memory):
    monkeypatch.setattr(spill, "MEMORY_BYTES", memory)
    with Job(daily_monitor(tmp_path)) as job:
        windows = job.monitor.windows.lookback_of(job.monitor.windows.current(job.instant("2024-01-05")))
        together = job.engine.samples(windows, 100)
        assert [sample.rows for sample in together] == [job.engine.samples([each], 100)[0].rows for each in windows]
    assert list(map(len, together)) == [0, 0, 100, 100, 100, 100]
