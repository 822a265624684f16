"""A monitor outlives its settings, and two sources never share one history."""

import re
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import fsops
from tests.support.days import Days, one_day
from tests.support.programs import ROOT
from tests.support.tables import daily_monitor, daily_rows

FIXED = {"reference": {"start": "2024-01-01", "end": "2024-01-02"}}
EDITS = [
    {"features": {"exclude": "noise"}},
    {"features": {"include": ["strong", "weak", "shop"]}},
    {"source": {"where": "shop <> 'west'"}},
    {"source": {"key": "noise"}},
    {"scoring": {"bins": 8}},
    {"windows": {"lookback": 4}},
    {"segments": ["shop"]},
]


@pytest.fixture
def days(tmp_path, sqlite_url):
    return Days(tmp_path, sqlite_url)


def steady_rows(seed=0):
    return daily_rows(days=15, seed=seed).drop(columns="flips")


def run(monitor, day, **options):
    return fsops.run(monitor, f"2024-01-{day:02}", **{"select": False} | options)


@pytest.mark.parametrize("edit", EDITS, ids=str)
def test_an_edit_and_its_undoing_raise_no_alert(tmp_path, edit):
    for day, settings in ((8, {}), (9, edit), (10, {})):
        assert run(daily_monitor(tmp_path, steady_rows(), **settings), day).alerts == []


@pytest.mark.parametrize("day", [8, 9], ids=["same window", "next window"])
def test_the_selection_in_use_outlives_an_edit_but_not_another_label(tmp_path, day):
    rows = steady_rows().assign(other=lambda rows: (rows.noise + rows.weak > 0.4).astype(int))
    first = run(daily_monitor(tmp_path, rows, features={"exclude": "other"}), 8, select=True)
    history, edited = fsops.History(first.monitor.history.url), {"features": {"exclude": ["other", "shop"]}}
    run(daily_monitor(tmp_path, rows, **edited), day)
    assert history.selections("shop").features.iloc[-1] == first.selected
    selection = run(daily_monitor(tmp_path, rows, **edited), day, select=True).selection
    assert (selection.changed, selection.score_in_use is None) == (False, False)
    assert run(daily_monitor(tmp_path, rows, source={"label": "other"}), 10, select=True).selection.score_in_use is None


@pytest.mark.parametrize("edit", [{"features": {"exclude": "noise"}}, {"segments": ["half"]}], ids=str)
def test_an_edit_makes_no_usual_move_unusual(days, edit):
    shifts = (0, 1, 0, -1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.8)
    weather = [one_day(day, shift=shift).assign(half=["a", "b"] * 750) for day, shift in enumerate(shifts)]
    fsops.backfill(days.write(weather).monitor, "2024-01-01", "2024-01-16", select=False)
    assert days.write(weather, **edit).run(15) == []


def test_a_lasting_alert_is_not_sent_again_after_an_edit(days):
    faults = [{}] + [{"missing": 0.5}] * 11
    for day in range(1, 12):
        days.write(faults, FIXED, **({"features": {"exclude": "noise"}} if day > 9 else {})).run(day)
    assert len(days.sent) == 1


def test_a_column_that_goes_while_another_is_left_out_still_alerts(days):
    days.write([{}] * 4).run(2)
    days.write([one_day(day).drop(columns="steady") for day in range(4)], features={"exclude": "noise"})
    assert [alert.message for alert in days.run(3)] == ["steady: column removed"]


@pytest.mark.parametrize("features", [{}, {"exclude": "shop"}], ids=["a feature", "no feature"])
def test_a_segment_column_that_goes_is_one_schema_alert(tmp_path, features):
    settings = {"segments": ["shop"], "features": features}
    run(daily_monitor(tmp_path, steady_rows(), **settings), 8)
    monitor = daily_monitor(tmp_path, steady_rows().drop(columns="shop"), **settings)
    assert [alert.message for alert in run(monitor, 9).alerts] == ["shop: column removed"]


def test_readers_and_the_manuals_queries_give_one_set_of_settings(tmp_path):
    rows = steady_rows().rename(columns={"weak": "hour"})
    for every, day in (("1d", 14), ("1w", 15), ("1d", 15)):
        run(monitor := daily_monitor(tmp_path, rows, windows={"every": every}, name="flights"), day, select=True)
    history = fsops.History(monitor.history.url)
    for reader in (history.scores, history.windows, history.selections, history.reasons):
        assert set(reader("flights").settings) == {monitor.settings_key}
    assert history.scores("flights").window_end.nunique() == 7
    assert len(history.windows("flights", settings=list(history.settings("flights"))[1])) == 2

    best, over_time, chosen = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/history.md").read_text(), re.DOTALL)[:3]
    with closing(sqlite3.connect(tmp_path / "history.db")) as database:
        assert [len(pd.read_sql(query, database)) for query in (best, over_time)] == [4, 7]
        assert set(pd.read_sql(chosen, database).windows) == {2}


def monitor_of(location, history):
    source = (
        {"path": str(location)} if location.suffix == ".parquet" else {"url": f"sqlite:///{location}", "table": "t"}
    )
    source |= {"time": "ts", "label": "y"}
    return fsops.Monitor(name="shop", source=source, windows={"every": "1d"}, history={"url": history})


def save(rows, location):
    location.parent.mkdir(exist_ok=True)
    if location.suffix == ".parquet":
        return rows.to_parquet(location)
    with closing(sqlite3.connect(location)) as database:
        return rows.to_sql("t", database, index=False, if_exists="replace")


@pytest.mark.parametrize("names", [("eu/a.parquet", "us/a.parquet"), ("a.parquet", "b.parquet"), ("a.db", "b.db")])
def test_another_source_is_refused_until_it_is_said_to_replace_the_first(tmp_path, sqlite_url, names):
    first, second = (tmp_path / name for name in names)
    save(steady_rows(), first)
    save(steady_rows(seed=1), second)
    run(monitor_of(first, sqlite_url), 8)
    with pytest.raises(fsops.SettingsError, match=f"{names[0]}.*{names[1]}.*another name"):
        run(monitor_of(second, sqlite_url), 9)
    replaced = run(monitor_of(second, sqlite_url), 9, replace=True)
    pd.testing.assert_frame_equal(replaced.scores, run(monitor_of(second, f"sqlite:///{tmp_path}/new.db"), 9).scores)
    assert run(monitor_of(second, sqlite_url), 10).alerts == []


@pytest.mark.parametrize("suffix", [".parquet", ".db"])
def test_another_source_of_later_rows_is_refused_whatever_else_differs(tmp_path, sqlite_url, suffix):
    rows, (first, second) = steady_rows(), (tmp_path / f"{name}{suffix}" for name in "ab")
    save(rows[rows.ts < "2024-01-08"], first)
    save(rows[rows.ts >= "2024-01-08"], second)
    run(monitor_of(first, sqlite_url), 8)
    other = monitor_of(second, sqlite_url).model_dump() | {"scoring": {"bins": 7}}
    with pytest.raises(fsops.SettingsError, match="another name"):
        run(fsops.Monitor(**other), 10)


def test_an_edit_after_the_source_dropped_the_mature_windows_reference_keeps_the_selection(tmp_path):
    rows, late = steady_rows(), {"label_delay": "2d"}
    before = fsops.run(daily_monitor(tmp_path, rows, windows=late), "2024-01-08")
    edited = daily_monitor(tmp_path, rows[rows.ts >= "2024-01-06"], windows=late, scoring={"bins": 7})
    result = fsops.run(edited, "2024-01-09")
    assert any("the source has dropped rows" in note for note in result.notes)
    assert fsops.training_rows(edited, as_of="2024-01-09")[0].columns.tolist() == before.selected


def test_a_run_before_all_stored_windows_tells_a_move_from_another_source(tmp_path, sqlite_url):
    for name, seed in (("a.db", 0), ("moved.db", 0), ("other.db", 1)):
        save(steady_rows(seed=seed), tmp_path / name)
    run(monitor_of(tmp_path / "a.db", sqlite_url), 11)
    with pytest.raises(fsops.SettingsError, match="another name"):
        run(monitor_of(tmp_path / "other.db", sqlite_url), 3)
    assert run(monitor_of(tmp_path / "moved.db", sqlite_url), 3).scored.rows == 400


@pytest.mark.parametrize("name", ["a.parquet", "a.db"])
def test_a_source_that_moved_and_gained_late_rows_keeps_its_history(tmp_path, sqlite_url, name):
    rows = steady_rows()
    save(rows[(rows.ts < "2024-01-07") | (rows.index % 9 > 0)], tmp_path / "old" / name)
    run(monitor_of(tmp_path / "old" / name, sqlite_url), 8)
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    save(rows, tmp_path / "new" / name)
    run(monitor_of(tmp_path / "new" / name, sqlite_url), 9)
    assert fsops.History(sqlite_url).windows("shop").row_count.tolist() == [400] * 7
