"""A source that drops old rows makes no stored window poorer."""

import pandas as pd
import pytest

import fsops
from fsops.engines.local import LocalEngine
from tests.support.tables import daily_monitor, daily_rows, stored_scores

ROWS = daily_rows(days=10)


def run(folder, rows, day, settings=None, **options):
    return fsops.run(
        daily_monitor(folder, rows, **(settings or {})), f"2024-01-{day:02}", **{"select": False} | options
    )


def row_counts(folder, **options):
    return set(fsops.History(f"sqlite:///{folder}/history.db").windows("shop", **options).row_count)


@pytest.mark.parametrize("hours", [30, 42, 60])
@pytest.mark.parametrize("windows", [{}, {"label_delay": "1d"}, {"reference": {"last": 3}}], ids=str)
def test_each_run_leaves_the_earlier_windows_whole(tmp_path, hours, windows):
    run(tmp_path, ROWS, 7, {"windows": windows})
    for day in (8, 9, 10):
        left = ROWS[ROWS.ts >= pd.Timestamp(2024, 1, day) - pd.Timedelta(hours=hours)]
        result = run(tmp_path, left, day, {"windows": windows})
        assert "row_count" not in {alert.check for alert in result.alerts}
    assert row_counts(tmp_path) == {400}


@pytest.mark.parametrize("first_row", ["2024-01-05 12:00", "2024-01-06 12:00", "2024-01-09"])
def test_a_rerun_keeps_the_window_and_its_selection_and_says_so(tmp_path, first_row):
    before = run(tmp_path, ROWS, 7, select=True)
    stored = stored_scores(before.monitor)
    again = run(tmp_path, ROWS[ROWS.ts >= first_row], 7, select=True)
    pd.testing.assert_frame_equal(stored_scores(before.monitor), stored)
    pd.testing.assert_frame_equal(again.scores, before.scores)
    assert (again.selected, again.selection.score) == (before.selected, before.selection.score)
    assert "2024-01-06 to 2024-01-07 are kept" in again.notes[0]


def test_a_window_that_will_be_kept_is_not_read(tmp_path, monkeypatch):
    run(tmp_path, ROWS, 7)
    monkeypatch.setattr(LocalEngine, "compare", lambda *_: pytest.fail("A window was counted."))
    assert "are kept" in run(tmp_path, ROWS[ROWS.ts >= "2024-01-06 12:00"], 7).notes[0]


def test_one_stray_old_row_does_not_hide_that_the_reference_has_gone(tmp_path):
    before = run(tmp_path, ROWS, 7)
    again = run(tmp_path, ROWS[(ROWS.ts >= "2024-01-06") | (ROWS.index == 0)], 7)
    assert again.scored.reference == before.scored.reference


def test_replace_scores_what_is_left_of_that_window_alone(tmp_path):
    run(tmp_path, ROWS, 7)
    left = ROWS[ROWS.ts >= "2024-01-06 12:00"]
    result = run(tmp_path, left, 7, replace=True)
    assert result.scored.rows == (left.ts < "2024-01-07").sum()
    assert row_counts(tmp_path, as_of="2024-01-06") == {400}


def test_a_rerun_after_duplicates_were_removed_replaces_the_window(tmp_path):
    run(tmp_path, pd.concat([ROWS, ROWS[ROWS.ts.dt.day == 6]]), 7)
    assert run(tmp_path, ROWS, 7).alerts == []
    assert row_counts(tmp_path) == {400}


def test_after_an_edit_the_rest_of_an_old_window_does_not_take_its_place(tmp_path):
    run(tmp_path, ROWS, 7)
    run(tmp_path, ROWS[ROWS.ts >= "2024-01-05 12:00"], 8, {"features": {"exclude": "noise"}})
    assert row_counts(tmp_path) == {400}


def test_after_an_edit_a_rerun_without_its_reference_is_refused(tmp_path):
    run(tmp_path, ROWS, 7)
    with pytest.raises(fsops.InputError, match="under earlier settings"):
        run(tmp_path, ROWS[ROWS.ts >= "2024-01-06"], 7, {"features": {"exclude": "noise"}})


def test_a_window_that_is_scored_again_keeps_the_scores_of_a_column_that_has_gone(tmp_path):
    run(tmp_path, ROWS[ROWS.index % 400 > 50], 7)
    result = run(tmp_path, ROWS.drop(columns="weak"), 8)
    weak = stored_scores(result.monitor).query("feature == 'weak'")
    assert weak.window_end.dt.day.tolist() == [2, 3, 4, 5, 6, 7]
    assert weak.frs.notna().all()


def test_a_reference_that_the_source_has_mostly_dropped_is_named(tmp_path):
    run(tmp_path, ROWS, 8)
    result = run(tmp_path, ROWS.sort_values("ts")[7 * 400 - 8 :], 9)
    assert any("only 8 of the reference's 400 rows" in note for note in result.notes)


def test_a_column_that_the_source_has_dropped_can_be_excluded_and_a_misspelt_one_cannot(tmp_path):
    run(tmp_path, ROWS, 7)
    without = ROWS.drop(columns="noise")
    assert run(tmp_path, without, 8).incidents
    assert not run(tmp_path, without, 9, {"features": {"exclude": "noise"}}).incidents
    with pytest.raises(fsops.SettingsError, match="no column 'nosie'"):
        run(tmp_path, without, 9, {"features": {"exclude": "nosie"}})
