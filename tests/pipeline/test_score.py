from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import fsops
from fsops.errors import EmptyWindowError
from fsops.pipeline.count import reference_before_gap
from fsops.pipeline.job import Job
from fsops.pipeline.review import review
from fsops.sources.files.source import FileSource
from tests.support.tables import daily_monitor, daily_rows, stored_scores


def run(monitor, day):
    return fsops.run(monitor, f"2024-01-{day:02}", select=False)


def on_day(rows, day):
    return rows[rows.ts.dt.day == day].drop(columns="ts")


def test_a_run_scores_as_compare_does_and_ranks_over_its_lookback(tmp_path):
    rows, monitor = daily_rows(), daily_monitor(tmp_path)
    result = run(monitor, 9)
    pairs = [fsops.compare(on_day(rows, day - 1), on_day(rows, day), "y").fges for day in range(3, 9)]
    weights = 0.7 ** np.arange(6)[::-1]
    assert result.scores.fges.to_dict() == pytest.approx(pairs[-1].to_dict())
    assert result.scores.mean_fges.to_dict() == pytest.approx(
        (pd.concat(pairs, axis=1) @ weights / sum(weights)).to_dict()
    )
    assert result.scores.index[[0, 1, -1]].tolist() == ["strong", "weak", "flips"]
    assert stored_scores(monitor).window_end.nunique() == 6


def test_the_first_window_has_relevance_only(tmp_path):
    for relevance in ("mutual_info", "auc"):
        result = run(daily_monitor(tmp_path, scoring={"relevance": relevance}), 2)
        assert (result.scores.status == "no_reference").all()
        assert result.scores.index[:3].tolist() == ["flips", "strong", "weak"]
        assert result.scores[["fss", "fges", "psi"]].isna().all(axis=None)
        assert "No reference yet" in result.notes[0]


@pytest.mark.parametrize(
    ("reference", "days"),
    [({"lag": "2d"}, [6]), ({"last": 3}, [5, 6, 7]), ({"start": "2024-01-01", "end": "2024-01-03"}, [1, 2])],
)
def test_other_references(tmp_path, reference, days):
    rows, result = daily_rows(), run(daily_monitor(tmp_path, windows={"reference": reference}), 9)
    expected = fsops.compare(pd.concat(on_day(rows, day) for day in days), on_day(rows, 8), "y")
    assert result.scores.fss.to_dict() == pytest.approx(expected.fss.to_dict())
    assert (result.scored.reference.start.day, result.scored.reference.end.day - 1) == (days[0], days[-1])


@pytest.mark.parametrize("label_delay", ["0", "2d"])
def test_a_backfill_in_any_order_gives_the_same_history(tmp_path, label_delay):
    histories = []
    for name, days in {"ordered": [3, 4, 5, 7, 9], "shuffled": [7, 3, 9, 5, 4, 7]}.items():
        windows = {"lookback": 3, "label_delay": label_delay}
        monitor = daily_monitor(tmp_path, history=f"sqlite:///{tmp_path}/{name}.db", windows=windows)
        for day in days:
            run(monitor, day)
        histories.append(stored_scores(monitor))
    pd.testing.assert_frame_equal(*histories)


def test_late_labels_hold_back_relevance_but_not_drift(tmp_path):
    monitor = daily_monitor(tmp_path, windows={"label_delay": "2d"})
    early = run(monitor, 6)
    assert (early.scores.status == "awaiting_labels").all()
    assert early.scores.frs.isna().all()
    assert early.scores.psi.notna().all()

    run(monitor, 9)
    filled = stored_scores(monitor).set_index("window_end").loc[early.window.end].set_index("feature")
    assert filled.fges.notna().all()
    assert filled.psi.to_dict() == early.scores.psi.to_dict()

    pd.testing.assert_frame_equal(run(monitor, 6).scores, early.scores)
    assert stored_scores(monitor).set_index("window_end").loc[early.window.end].fges.notna().all()
    with Job(monitor) as job:
        replayed = review(job, job.instant("2024-01-06"), early.window)
        assert replayed.archive.counts(early.window, "").bins.classes.names == ()
    pd.testing.assert_frame_equal(replayed.scored.scores, early.scored.scores)


def test_a_replay_is_blind_to_later_rows_and_scores(tmp_path):
    rows = daily_rows()
    expected = run(daily_monitor(tmp_path, rows[rows.ts < "2024-01-05"], f"sqlite:///{tmp_path}/then.db"), 5).scores
    monitor = daily_monitor(tmp_path, rows)
    run(monitor, 9)
    pd.testing.assert_frame_equal(run(monitor, 5).scores, expected)


def test_rows_and_labels_that_come_late_are_picked_up_by_the_next_run(tmp_path):
    rows = daily_rows()
    partial = rows.assign(y=rows.y.where((rows.ts.dt.day != 5) | (rows.index % 10 < 3)))
    result = run(daily_monitor(tmp_path, partial), 6)
    assert (result.scored.rows, result.scored.labelled_rows) == (400, 120)
    assert "Label coverage is 30%" in result.notes[0]
    run(monitor := daily_monitor(tmp_path, rows), 7)

    undisturbed = daily_monitor(tmp_path, rows, f"sqlite:///{tmp_path}/undisturbed.db")
    for day in (6, 7):
        run(undisturbed, day)
    pd.testing.assert_frame_equal(stored_scores(monitor), stored_scores(undisturbed))


def test_segments_score_as_their_rows_alone_would(tmp_path):
    rows = daily_rows().assign(shop=lambda rows: rows.shop.replace("west", None))
    monitor = daily_monitor(tmp_path, rows, segments=["shop"])
    run(monitor, 4)
    scores = stored_scores(monitor)
    assert set(scores.segment) == {"", "shop=north", "shop=south", "shop is missing"}
    north = rows[rows.shop == "north"].drop(columns="shop")
    newest = scores[(scores.segment == "shop=north") & (scores.window_end == scores.window_end.max())]
    expected = fsops.compare(on_day(north, 2), on_day(north, 3), "y").fges.to_dict()
    assert newest.set_index("feature").fges.to_dict() == pytest.approx(expected)


def test_a_users_estimator_scores_in_a_monitor_too(tmp_path):
    scoring = {"relevance": "auc", "estimator": "sklearn.linear_model.LogisticRegression"}
    monitor = daily_monitor(tmp_path, scoring=scoring, segments=["shop"], features={"exclude": ["shop"]})
    rows = daily_rows().drop(columns="shop")
    expected = fsops.compare(on_day(rows, 1), on_day(rows, 2), "y", **scoring).frs.to_dict()
    assert run(monitor, 3).scores.frs.to_dict() == pytest.approx(expected)


def test_an_empty_window_fails_and_stays_a_gap(tmp_path):
    rows = daily_rows()
    monitor = daily_monitor(tmp_path, rows[rows.ts.dt.day != 4])
    with pytest.raises(EmptyWindowError, match=r"rows.parquet.* 2024-01-04 to 2024-01-05 \(UTC\).*--as-of 2024-01-09"):
        run(monitor, 5)
    assert not (tmp_path / "history.db").exists()
    results = fsops.backfill(monitor, "1970-01-01", "2024-01-07", select=False)
    assert [result.window.start.day for result in results] == [1, 2, 3, 5, 6]
    assert results[3].scored.reference == results[2].window


@pytest.mark.parametrize(("reference", "first_day"), [({}, 3), ({"last": 3}, 3), ({"lag": "7d"}, 2)])
def test_the_reference_before_a_long_gap_is_found_in_a_few_queries(tmp_path, monkeypatch, reference, first_day):
    rows, asked, counts = daily_rows(days=30), [], FileSource.counts
    monitor = daily_monitor(tmp_path, rows[~rows.ts.dt.day.between(4, 29)], windows={"reference": reference})
    monkeypatch.setattr(FileSource, "counts", lambda *given: asked.append(given[1]) or counts(*given))
    with Job(monitor) as job:
        current = monitor.windows.current(job.instant("2024-01-31"))
        assert reference_before_gap(job, monitor.windows.references(current))[0].start.day == first_day
    assert len(asked) <= (12 if "last" in reference else 4)
    assert all(one.end <= other.start for windows in asked for one, other in pairwise(windows))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"rows": daily_rows().assign(one=1), "source": {"label": "one"}}, "only one class, '1'"),
        ({"source": {"label": "why"}}, "no column 'why'"),
        ({"features": {"exclude": ["noize"]}}, "Did you mean 'noise'"),
        ({"segments": ["noise"]}, "over 300 values"),
        ({"segments": ["y"]}, "Neither the label"),
        ({"windows": {"reference": {"start": "2023-01-01", "end": "2023-02-01"}}}, "windows.reference: There are no"),
    ],
)
def test_bad_input_leaves_history_as_it_was(tmp_path, change, words):
    run(good := daily_monitor(tmp_path), 4)
    before = stored_scores(good)
    with pytest.raises(fsops.FsopsError, match=words) as raised:
        run(daily_monitor(tmp_path, **change), 5)
    assert raised.value.exit_code == 2
    pd.testing.assert_frame_equal(stored_scores(good), before)


def test_keys_are_no_features_and_names_may_differ_in_case(tmp_path):
    rows = daily_rows().reset_index().rename(columns=str.upper)
    scores = run(daily_monitor(tmp_path, rows, source={"key": "index"}, features={"exclude": ["f*"]}), 4).scores
    assert scores.status.to_dict() == dict.fromkeys(["STRONG", "WEAK", "NOISE", "SHOP"], "ok") | {"INDEX": "identifier"}


def test_a_result_shows_users_text_as_text(tmp_path):
    page = run(daily_monitor(tmp_path, daily_rows().rename(columns={"flips": "<b>"}), name="<i>"), 4)._repr_html_()
    assert ("&lt;b&gt;" in page, "<b>" in page, "<i>" in page) == (True, False, False)


def test_a_column_that_later_files_lack_or_gain_is_a_change_of_schema(tmp_path):
    rows, folder = daily_rows(days=3), tmp_path / "days"
    folder.mkdir()
    rows[rows.ts < "2024-01-03"].drop(columns="noise").to_parquet(folder / "old.parquet")
    rows[rows.ts >= "2024-01-03"].drop(columns="weak").to_parquet(folder / "new.parquet")
    scores = run(daily_monitor(tmp_path, source={"path": str(folder)}), 4).scores.loc[["noise", "weak"]]
    assert scores.status.tolist() == ["added", "removed"]
    assert scores.drift_kind.tolist() == ["schema", "schema"]
    assert scores[["fges", "psi"]].isna().all(axis=None)


def test_a_label_that_sticks_on_one_class_stops_no_drift_alert(tmp_path):
    rows = daily_rows()
    rows = rows.assign(y=rows.y.where(rows.ts < "2024-01-06", 0), noise=rows.noise.where(rows.ts < "2024-01-07"))
    result = run(daily_monitor(tmp_path, rows), 8)
    assert (result.scores.status["strong"], result.scores.drifted["noise"]) == ("single_class", True)


def test_a_named_column_that_the_source_drops_is_an_alert_and_stops_nothing(tmp_path):
    named = {"features": {"categorical": "shop", "exclude": "flips"}, "selection": {"keep": "shop"}}
    run(daily_monitor(tmp_path, **named), 5)
    result = fsops.run(daily_monitor(tmp_path, daily_rows().drop(columns=["shop", "flips"]), **named), "2024-01-06")
    assert [(alert.feature, alert.check) for alert in result.alerts] == [("shop", "removed")]
    assert result.selected[0] == "strong"


def test_a_column_whose_type_changed_ranks_last_for_that_window(tmp_path):
    rows = daily_rows()
    run(daily_monitor(tmp_path, rows), 5)
    monitor = daily_monitor(tmp_path, rows.assign(strong=np.where(rows.strong > 1, "high", "low")))
    for result in (run(monitor, 6), run(monitor, 6)):
        assert (result.scores.index[-1], result.scores.status["strong"]) == ("strong", "type_changed")
        assert [(alert.feature, alert.kind) for alert in result.alerts] == [("strong", "schema")]
    assert run(monitor, 7).scores.status["strong"] == "ok"


def test_files_that_widen_a_float_show_no_drift(tmp_path):
    rows, folder = daily_rows(days=2).round({"noise": 1}), tmp_path / "days"
    folder.mkdir()
    rows[:400].astype({"noise": "float32"}).to_parquet(folder / "old.parquet")
    rows[400:].to_parquet(folder / "new.parquet")
    mixed, plain = (run(daily_monitor(tmp_path, rows, source=s), 3).scores.psi for s in ({"path": str(folder)}, {}))
    assert mixed.to_dict() == plain.to_dict()
