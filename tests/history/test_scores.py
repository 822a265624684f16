import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import fsops
from fsops.history.scores import read_windows
from fsops.pipeline.job import Job
from tests.support.tables import daily_monitor, daily_rows, stored_scores

ODD_NAMES = ["order", "pct%", "a:b", "it's", 'say "x"', "价格", "😀", "{{ x }}", "Age", "age", "age ", "n" * 300]


def run(monitor, day=4):
    return fsops.run(monitor, f"2024-01-{day:02}", select=False)


def test_scores_and_counts_come_back_exactly(tmp_path, database_url):
    rows = daily_rows(days=3)
    rows = rows.assign(**dict.fromkeys(ODD_NAMES, rows.weak), void=np.nan, huge=rows.noise * 1e200, day=rows.ts)
    monitor = daily_monitor(tmp_path, rows, database_url)
    result = run(monitor)
    with Job(monitor) as job:
        stored = read_windows(job.history, monitor, result.as_of, counts=True)[-1]
    pd.testing.assert_frame_equal(stored.scores, result.scored.scores, check_exact=True)
    assert stored.comparison.bins == result.scored.comparison.bins
    np.testing.assert_equal(vars(stored.comparison.current)["counts"], result.scored.comparison.current.counts)
    np.testing.assert_equal(stored.comparison.reference.moments[:-1], result.scored.comparison.reference.moments[:-1])

    listed = fsops.History(database_url).scores("shop", since="2024-01-03").set_index("feature")
    assert set(listed.window_start) == {pd.Timestamp("2024-01-03", tz="UTC")}
    assert listed["rank"].to_dict() == stored.scores["rank"].to_dict()
    assert listed.fges.dropna().to_dict() == pytest.approx(stored.scores.fges.dropna().to_dict(), rel=1e-14)


def test_a_rerun_replaces_its_rows_and_leaves_no_stale_one(tmp_path, database_url):
    run(daily_monitor(tmp_path, history=database_url))
    run(monitor := daily_monitor(tmp_path, daily_rows().drop(columns="noise"), database_url))
    newest = fsops.History(database_url).scores(monitor.name, since="2024-01-03")
    assert sorted(newest.feature) == ["flips", "shop", "strong", "weak"]


def test_other_monitors_and_settings_are_neither_overwritten_nor_mixed_in(tmp_path):
    first = daily_monitor(tmp_path)
    expected = run(first, 6)
    run(daily_monitor(tmp_path, name="other"), 6)
    run(ratio := daily_monitor(tmp_path, scoring={"combine": "ratio"}), 6)
    assert not stored_scores(ratio).duplicated(["segment", "window_end", "feature"]).any()
    assert set(stored_scores(ratio).settings) == {ratio.settings_key}
    kept = fsops.History(first.history.url).scores_under("shop", first.settings_key)
    assert kept[kept.window_end == expected.window.end].fges.tolist() == expected.scores.fges.tolist()
    with Job(first) as job:
        pd.testing.assert_frame_equal(
            read_windows(job.history, first, expected.as_of)[-1].scores, expected.scored.scores
        )
    pd.testing.assert_frame_equal(run(first, 6).scores, expected.scores)
    assert fsops.History(first.history.url).monitors() == ["other", "shop"]


def test_pruning_drops_old_counts_and_nothing_else(tmp_path, database_url):
    monitor = daily_monitor(tmp_path, history=database_url, alerts={"memory": 0})
    result, history = run(monitor, 6), fsops.History(database_url)
    before = history.scores("shop")
    assert (history.prune("shop", "2024-01-04"), history.prune("shop", "2024-01-04")) == (3, 0)
    with Job(monitor) as job:
        stored = read_windows(job.history, monitor, result.as_of, counts=True)
    assert [part.comparison is None for part in stored] == [True, True, True, False, False]
    pd.testing.assert_frame_equal(run(monitor, 6).scored.scores, result.scored.scores)
    pd.testing.assert_frame_equal(history.scores("shop"), before)


def test_reading_creates_nothing(tmp_path, database_url):
    assert fsops.History(database_url).scores("shop").empty
    assert not list(tmp_path.iterdir())
    assert sa.inspect(sa.create_engine(database_url, poolclass=sa.NullPool)).get_table_names() == []


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("history.db", "not a database URL"),
        ("duckdb:///history.db", "cannot be kept in duckdb"),
        ("sqlite:///{folder}/no/such/history.db", "unable to open"),
        ("sqlite:///{folder}/rows.parquet", "not a database"),
    ],
)
def test_a_wrong_address_is_a_settings_error(tmp_path, url, words):
    with pytest.raises(fsops.SettingsError, match=words):
        run(daily_monitor(tmp_path, history=url.format(folder=tmp_path)))


def test_the_listing_has_the_best_features_of_many_segments_and_the_reader_has_all(tmp_path, database_url, monkeypatch):
    monkeypatch.setattr("fsops.history.scores.MAX_LISTED", 6)
    run(monitor := daily_monitor(tmp_path, history=database_url, segments=["shop"], windows={"lookback": 1}))
    scores = stored_scores(monitor)
    with sa.create_engine(database_url, poolclass=sa.NullPool).connect() as connection:
        listed = connection.execute(sa.text("SELECT segment, feature, fges FROM fsops_scores")).all()
    expected = scores[(scores.segment == "") | (scores["rank"] <= 2)].set_index(["segment", "feature"]).fges
    assert len(scores) == 5 + 3 * 4
    assert {(segment, feature): fges for segment, feature, fges in listed} == pytest.approx(expected.to_dict())
