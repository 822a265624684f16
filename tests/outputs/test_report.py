from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fsops
from fsops.cli import main
from fsops.history.scores import write_windows
from fsops.history.selections import write_selection
from fsops.pipeline.job import Job
from fsops.pipeline.review import review
from fsops.pipeline.score import score
from fsops.selection.result import Selection
from tests.support.loans import FEATURES, fitted, loans
from tests.support.pages import answers, chart, follow, listed, page_at
from tests.support.tables import daily_monitor, daily_rows


def steady_rows(**options):
    return daily_rows(**options).drop(columns="flips")


def test_the_first_screen_answers_and_the_rest_can_be_explored(tmp_path, show):
    rows = steady_rows(days=5, rows=1000)
    last = rows["ts"] >= "2024-01-05"
    rows.loc[last & (rows.index % 3 == 0), "noise"] = np.nan
    *_, result = fsops.backfill(daily_monitor(tmp_path, rows), "2024-01-04", "2024-01-06")
    frame = show(result.to_html())

    assert answers(frame) == ["Yes", "1 incident", "No"]
    assert result.incidents[0].summary in frame.inner_text("#broken")
    assert f"{result.selection.score:.3f}" in frame.inner_text("#advice")
    assert frame.locator(".chip:not(.dropped)").all_text_contents() == result.selected
    assert len(chart(frame, "ranking")["chosen"]) == len(set(result.selected) - {"noise"})
    assert chart(frame, "search")[f"{result.selection.candidate} (won)"][0]["y"] == result.selection.curve[0].score
    assert frame.locator("#heat td").count() == 4 * 5
    assert frame.locator("#heat tr:has(.alerted) th").all_text_contents() == ["noise"]

    follow(frame, ".incidents a")
    assert frame.inner_text("#detail h2") == "noise"
    assert chart(frame, "distribution")["2024-01-05 to 2024-01-06"][-1] == rows["noise"][last].isna().mean()
    frame.click(".back")
    frame.click("#features .name:text-is('shop')")
    rate = chart(frame, "rate")
    expected = rows[last].groupby("shop")["y"].mean().to_dict()
    assert dict(zip(rate["labels"], rate["2024-01-05 to 2024-01-06"], strict=True)) == pytest.approx(expected)
    assert chart(frame, "history")["PSI"][-1] == pytest.approx(result.scores["psi"]["shop"], rel=0.01)

    frame.click(".back")
    assert listed(frame) == list(result.scores.index)
    frame.click("#features th:has-text('PSI')")
    assert listed(frame) == list(result.scores["psi"].sort_values(ascending=False).index)
    frame.fill("#features input", "DISTRIBUTION")
    assert listed(frame) == ["noise"]


@pytest.mark.parametrize(
    ("scores", "changed", "answer"),
    [
        ((0.8, 0.9, 0.75), True, "0.050 better than before"),
        ((0.7, 0.6, 0.75), True, "0.050 worse than before"),
        ((0.8, 0.9, 0.8), False, "Same features as the selection in use"),
        ((0.8, 0.9, 0.79), True, "As good as before, within noise"),
        ((0.8, 0.8001, None), True, "As good as all features, within noise"),
        ((None, None, None), False, "Not measured"),
    ],
)
def test_the_selection_is_compared_with_what_was_in_use(tmp_path, scores, changed, answer):
    monitor = daily_monitor(tmp_path, steady_rows(days=2))
    with Job(monitor) as job:
        window = score(job, job.instant("2024-01-03")).window
        noise = {"noise_in_use": 0.02, "noise_all_features": 0.02}
        write_selection(job.history, monitor, window, Selection(("strong",), {}, changed, "roc_auc", *scores, **noise))
        assert review(job, job.instant("2024-01-03"), window).score_headline == answer
    assert ">Not checked for alerts<" in page_at(monitor, "2024-01-03")


def test_a_far_lower_score_is_not_called_all_right_even_without_an_incident(tmp_path):
    rows = steady_rows(days=3, rows=1000)
    rows.loc[rows["ts"] >= "2024-01-03", ["strong", "weak"]] = np.random.default_rng(1).normal(size=(1000, 2))
    events = {"known_events": [{"start": "2024-01-03", "end": "2024-01-04"}]}
    *_, result = fsops.backfill(daily_monitor(tmp_path, rows, alerts=events), "2024-01-02", "2024-01-04", select=False)
    assert (result.incidents, ">It scores lower than before<" in result.to_html()) == ([], True)


def test_hostile_names_and_values_stay_text(tmp_path, show):
    markup = '</script><img src=x onerror="throw 1"><!--'
    names = [markup, "{{ 7 * 7 }}", "__proto__", "价格 & 'x'"]
    rows = steady_rows(days=2, rows=2000).set_axis(["ts", "y", *names], axis=1)
    rows[names[3]] = rows[names[3]].replace({"north": markup})
    rows.loc[rows["ts"] >= "2024-01-02", markup] += 3
    monitor = daily_monitor(tmp_path, rows, name=markup, segments=[names[3]])
    frame = show(fsops.run(monitor, "2024-01-03").to_html())

    assert sorted(listed(frame)) == sorted(names)
    assert markup in frame.inner_text("h1")
    assert markup in frame.inner_text("#segments")
    for at, name in enumerate(listed(frame)):
        follow(frame, f"#features .name >> nth={at}")
        assert frame.inner_text("#detail h2") == name
        assert (markup in chart(frame, "distribution")["labels"]) == (name == names[3])
    assert frame.locator("img").count() == 0


def test_a_first_window_shows_relevance_alone(tmp_path, show):
    frame = show(fsops.run(daily_monitor(tmp_path, steady_rows()), "2024-01-02", select=False).to_html())
    assert answers(frame) == ["Not measured", "Nothing to compare with yet", "Not measured"]
    assert chart(frame, "ranking")["labels"][:2] == ["strong", "weak"]
    follow(frame, "#features .name")
    assert list(chart(frame, "distribution")) == ["labels", "2024-01-01 to 2024-01-02"]


def test_without_a_label_it_shows_drift_and_the_gaps_between_windows(tmp_path, show):
    rows = steady_rows(days=5).drop(columns="y")
    monitor = daily_monitor(tmp_path, rows[rows["ts"].dt.day != 3], source={"label": None})
    *_, result = fsops.backfill(monitor, "2024-01-01", "2024-01-06")
    frame = show(result.to_html())
    assert answers(frame)[1] == "Nothing"
    assert frame.inner_text("#ranking h3") == "Features that moved most"
    follow(frame, "#features .name")
    assert frame.locator("#rate").count() == 0
    assert [psi is not None for psi in chart(frame, "history")["PSI"]] == [False, True, False, True, True]


def test_while_labels_are_awaited_relevance_comes_from_the_newest_window_that_has_them(tmp_path, show):
    monitor = daily_monitor(tmp_path, steady_rows(), windows={"label_delay": "2d"})
    then = fsops.run(monitor, "2024-01-06").to_html()
    frame = show(then)
    assert "Chosen on 2024-01-03 to 2024-01-04" in frame.inner_text("#advice")
    follow(frame, "#features .name")
    assert "2024-01-05 to 2024-01-06" in chart(frame, "distribution")
    assert list(chart(frame, "rate"))[1:] == ["2024-01-02 to 2024-01-03", "2024-01-03 to 2024-01-04"]

    fsops.run(monitor, "2024-01-09")
    follow(frame := show(page_at(monitor, "2024-01-06")), "#features .name")
    assert chart(frame, "history")["relevance"][-2:] == [None, None]


def test_an_alert_that_waited_for_labels_has_its_own_dates(tmp_path, show):
    rows = daily_rows(days=4, rows=1000)
    rows["flips"] = rows["noise"] + (rows["y"] - 0.5) * np.where(rows["ts"].dt.day == 2, -2, 2)
    monitor = daily_monitor(tmp_path, rows.drop(columns="noise"), windows={"label_delay": "2d"})
    frame = show(fsops.run(monitor, "2024-01-05", select=False).to_html())
    follow(frame, "#features tr:has-text('flips') .tag.alert")
    assert frame.input_value("header select") == "2024-01-02"
    assert list(chart(frame, "rate"))[1:] == ["2024-01-01 to 2024-01-02", "2024-01-02 to 2024-01-03"]
    frame.evaluate("history.back()")
    assert "2024-01-02 to 2024-01-03: " in frame.wait_for_selector("#broken").text_content()


def test_a_numeric_label_gets_a_rate_for_each_of_its_ranges(tmp_path, show):
    rows = steady_rows(days=2, rows=2000)
    rows["y"] = rows["strong"] + rows["noise"] / 4
    frame = show(fsops.run(daily_monitor(tmp_path, rows), "2024-01-03", select=False).to_html())
    follow(frame, "#features .name")
    assert frame.locator("#detail [name=label] option").count() == 5
    first = chart(frame, "rate")
    frame.select_option("#detail [name=label]", index=4)
    assert chart(frame, "rate") != first


def test_pruned_counts_leave_the_scores(tmp_path, show):
    monitor = daily_monitor(tmp_path, steady_rows(), alerts={"memory": 0})
    result = fsops.run(monitor, "2024-01-02", select=False)
    fsops.run(monitor, "2024-01-04", select=False)
    fsops.History(monitor.history.url).prune(monitor.name, "2024-02-01")
    frame = show(result.to_html())
    follow(frame, "#features .name")
    assert "pruned" in frame.inner_text("#distribution")
    assert len(chart(frame, "history")["relevance"]) == 1


def test_a_thousand_features_and_a_year_of_weeks_stay_under_three_megabytes(tmp_path, show):
    random, rows = np.random.default_rng(0), steady_rows(days=2, rows=1500)
    wide = pd.DataFrame(random.normal(size=(len(rows), 996)) * 100).add_prefix("a_rather_long_name_of_a_feature_")
    monitor = daily_monitor(tmp_path, rows.assign(y=rows.index % 12).join(wide))
    with Job(monitor) as job:
        newest = score(job, job.instant("2024-01-03"))
        for window in monitor.windows.calendar.ending_with(newest.window, 52)[:-1]:
            scores = newest.scores.assign(**{name: random.lognormal(-5, 2, 1000) for name in ("psi", "frs", "fges")})
            earlier = {window: {"": replace(newest, window=window, scores=scores, comparison=None)}}
            write_windows(job.history, monitor, job.location, earlier, outdated={})
        reasons = {name: f"adds little to {name}, which was chosen: 0.{at}" for at, name in enumerate(wide)}
        write_selection(job.history, monitor, newest.window, Selection(("strong",), reasons))

    page = page_at(monitor, "2024-01-03")
    assert len(page.encode()) < 3_000_000
    frame = show(page)
    assert frame.locator("#heat td").count() == 20 * 52
    frame.fill("#features input", "feature_995")
    assert listed(frame) == ["a_rather_long_name_of_a_feature_995"]


def test_the_command_writes_the_newest_window_from_history_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steady_rows().to_parquet("rows.parquet")
    (tmp_path / "m.yaml").write_text(
        "{name: m, source: {path: rows.parquet, time: ts}, windows: {every: 1d}, history: {url: 'sqlite:///h.db'}}"
    )

    def invoke(*arguments):
        return CliRunner().invoke(main, ["report", "m.yaml", *arguments])

    assert (invoke().exit_code, "`fsops run` stores some" in invoke().output) == (2, True)
    expected = fsops.run("m.yaml", "2024-01-04").to_html()
    (tmp_path / "rows.parquet").unlink()
    assert invoke().exit_code == 0
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == expected
    assert "<title>m, 2024-01-02 to 2024-01-03" in invoke("--as-of", "2024-01-03", "-o", "-").output
    assert "Cannot write nowhere/r.html" in invoke("-o", "nowhere/r.html").output


def test_the_models_scores_are_drawn_as_history_holds_them(show, tmp_path):
    parts = [loans(1200, seed).assign(ts=pd.Timestamp("2024-01-01") + pd.Timedelta(days=seed)) for seed in range(6)]
    parts[-1]["income"] = np.nan
    rows = pd.concat(parts)
    rows.assign(p=fitted(loans()).predict_proba(rows[FEATURES])[:, 1]).to_parquet(tmp_path / "loans.parquet")
    monitor = fsops.Monitor(
        name="loans",
        source={"path": str(tmp_path / "loans.parquet"), "time": "ts", "label": "label"},
        windows={"every": "1d", "label_delay": "1d"},
        history={"url": f"sqlite:///{tmp_path}/history.db"},
        model={"prediction": "p"},
    )
    *_, earlier, last = fsops.backfill(monitor, "2024-01-04", "2024-01-07", select=False)
    stored = fsops.History(monitor.history.url).performance("loans")

    frame = show(last.to_html())

    for name in ("realised", "estimated"):
        drawn = np.array(chart(frame, "model-score")[name], float)
        np.testing.assert_allclose(drawn[-len(stored) :], stored[name], atol=1e-4)
    assert chart(frame, "model-costs")["labels"][0] == "income"
    assert f"estimated at AUC {last.performance.estimated:.3f}" in frame.inner_text("#health")
    assert last.incidents[0].summary in frame.inner_text("#broken")
    assert answers(frame)[0].startswith("No")
    assert answers(frame)[2] == "Mend what is broken first"
    assert chart(show(earlier.to_html()), "model-score")["realised"][-1] is None
