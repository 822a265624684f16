import pytest

import fsops
from tests.support.tables import daily_monitor, daily_rows


def test_a_training_task_gets_the_features_in_use_and_the_rows_that_they_were_chosen_on(tmp_path):
    rows = daily_rows(days=10)
    monitor = daily_monitor(tmp_path, rows, windows={"lookback": 3})
    result = fsops.run(monitor, "2024-01-08")

    inputs, labels, weights = fsops.training_rows(monitor)
    chosen_on = rows[rows.ts.dt.day.between(4, 7)]
    assert tuple(inputs) == result.selection.features
    assert sorted(zip(inputs.strong, labels, strict=True)) == sorted(zip(chosen_on.strong, chosen_on.y, strict=True))
    assert weights.sum() == len(chosen_on)
    assert list(fsops.training_rows(monitor, features=["noise"])[0]) == ["noise"]


def test_a_monitor_that_had_selected_nothing_by_then_says_so(tmp_path):
    monitor = daily_monitor(tmp_path, daily_rows(days=10))
    fsops.run(monitor, "2024-01-08")
    with pytest.raises(fsops.InputError, match="selected no features"):
        fsops.training_rows(monitor, "2024-01-04")
