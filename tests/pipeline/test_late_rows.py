"""Rows and labels that come late, and windows that are mended: whatever was derived from them is derived again."""

import pandas as pd
import pytest

import fsops
from tests.support.days import Days, after, one_day
from tests.support.tables import daily_monitor, daily_rows, stored_scores


@pytest.fixture
def days(tmp_path, sqlite_url):
    return Days(tmp_path, sqlite_url)


def sent(days):
    return [(alert["window_start"][8:10], alert["feature"]) for digest in days.sent for alert in digest.data["alerts"]]


def broken(digest):
    raise ConnectionRefusedError


@pytest.mark.parametrize("lateness", [1, 3])
@pytest.mark.parametrize("windows", [{}, {"label_delay": "5d"}, {"reference": {"lag": "2d"}}], ids=str)
@pytest.mark.parametrize("edit", [{}, {"features": {"exclude": "noise"}}], ids=["", "edited"])
def test_a_fault_in_rows_that_come_late_is_sent_once(days, lateness, windows, edit):
    whole = [one_day(day) for day in range(10)]
    whole[5].loc[:375, "x"] = None
    for day in range(4, 10):
        is_in = day >= 5 + lateness
        frames = whole if is_in else [*whole[:5], whole[5][376:], *whole[6:]]
        days.write(frames, windows, **(edit if is_in else {})).run(day)
    assert sent(days).count(("06", "x")) == 1


@pytest.mark.parametrize("in_database", [False, True])
def test_late_rows_are_found_in_a_window_that_looked_full(tmp_path, sqlite_url, in_database):
    rows, url = daily_rows(days=12), f"sqlite:///{tmp_path}/rows.db"

    def monitor_of(table):
        monitor = daily_monitor(tmp_path, table, sqlite_url)
        table.to_sql("t", url, index=False, if_exists="replace")
        source = {"url": url, "table": "t", "time": "ts", "label": "y"}
        return fsops.Monitor(**monitor.model_dump() | {"source": source}) if in_database else monitor

    fsops.backfill(monitor_of(rows), "2024-01-01", "2024-01-11", select=False)
    monitor = monitor_of(pd.concat([rows, rows[rows.ts.dt.day == 8].assign(strong=-999.0)]))
    for as_of in ("2024-01-12", "2024-01-13"):
        fsops.run(monitor, as_of)
    alerts = fsops.History(sqlite_url).alerts("shop")
    assert "strong" in set(alerts.feature[alerts.window_start.dt.day == 8])


@pytest.mark.parametrize("lookback", [1, 6])
def test_labels_that_come_three_windows_late_are_filled_in(tmp_path, lookback):
    rows = daily_rows(days=10)
    for day in range(3, 12):
        known = (rows.ts < f"2024-01-{max(day - 3, 1):02}") | (rows.index % 10 == 0)
        monitor = daily_monitor(tmp_path, rows.assign(y=rows.y.where(known)), windows={"lookback": lookback})
        fsops.run(monitor, f"2024-01-{day:02}", select=False)
    labelled = fsops.History(monitor.history.url).windows("shop", since="2024-01-02").labelled_count
    assert labelled.tolist() == [400] * 6 + [40] * 3


@pytest.mark.parametrize("fault", ["values", "rows", "empty"])
def test_mending_an_old_window_leaves_the_history_of_a_source_that_was_always_right(tmp_path, fault):
    rows = daily_rows(days=10)
    is_bad = rows.ts.dt.day == 4
    bad = {
        "values": rows.assign(strong=rows.strong.mask(is_bad, 0)),
        "rows": rows[~is_bad | (rows.index % 2 == 0)],
        "empty": rows[~is_bad],
    }[fault]
    fsops.backfill(daily_monitor(tmp_path, bad), "2024-01-01", "2024-01-10", select=False)
    monitor, clean = daily_monitor(tmp_path, rows), daily_monitor(tmp_path, rows, f"sqlite:///{tmp_path}/clean.db")
    for as_of in ("2024-01-05", "2024-01-11"):
        fsops.run(monitor, as_of, select=False)
    fsops.backfill(clean, "2024-01-01", "2024-01-11", select=False)
    pd.testing.assert_frame_equal(stored_scores(monitor), stored_scores(clean))
    alerts = [fsops.History(own.history.url).alerts("shop").message.tolist() for own in (monitor, clean)]
    assert alerts[0] == alerts[1]


def test_an_alert_that_late_rows_undo_is_withdrawn_and_never_sent(days):
    with pytest.raises(fsops.UnavailableError):
        days.write([{}, {}, {}, {"rows": 300}]).run(3, send=[broken])
    days.write([{}] * 5).run(4)
    assert days.sent == []
    assert fsops.History(days.history_url).alerts("shop").empty


def test_a_backfill_that_is_first_to_see_a_fault_in_late_rows_leaves_it_for_the_next_run(days):
    faulty = one_day(3, missing=0.25)
    days.write([{}, {}, {}, faulty.dropna()]).run(3)
    days.write([{}, {}, {}, faulty, {}]).run(3, backfill=True)
    assert days.sent == []
    days.run(4)
    assert sent(days) == [("04", "x")]


def test_a_fault_that_returns_right_after_it_was_withdrawn_is_sent_again(days):
    days.write([{}, {}, {}, {"missing": 0.5}]).run(3)
    days.write([{}] * 4 + [{"missing": 0.5}])
    days.run(3)
    days.run(4)
    assert sent(days) == [("04", "x"), ("05", "x")]


@pytest.mark.parametrize("windows", [{"lookback": 1}, {"label_delay": "3d"}], ids=str)
def test_a_fault_in_a_long_pause_is_sent_by_the_next_run(days, windows):
    days.write([{}] * 5 + [{"missing": 0.5}] * 2 + [{}] * 8, windows)
    days.run(3)
    days.run(14)
    assert ("06", "x") in sent(days)


def test_a_backfill_carries_on_past_first_windows_of_one_class_but_not_past_a_wrong_label(tmp_path):
    rows = daily_rows(days=5)
    monitor = daily_monitor(tmp_path, rows.assign(y=rows.y.mask(rows.ts < "2024-01-03", 0)))
    assert fsops.backfill(monitor, "2024-01-01", after(4), select=False)[-1].scores.frs.notna().all()
    with pytest.raises(fsops.InputError, match="only one class"):
        fsops.backfill(daily_monitor(tmp_path, rows.assign(y=0), name="other"), "2024-01-01", after(4), select=False)


def test_rows_without_a_time_are_counted_in_a_note_that_the_report_keeps(tmp_path):
    rows = daily_rows()
    result = fsops.run(daily_monitor(tmp_path, rows.assign(ts=rows.ts.mask(rows.index < 37))), after(4), select=False)
    (note,) = result.notes
    assert "37" in note
    assert note[:20] in result.to_html()
