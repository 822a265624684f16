import html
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
from fsops.pipeline.review import report
from fsops.pipeline.score import score
from fsops.selection.result import Selection
from tests.support.browser import chromium
from tests.support.loans import FEATURES, fitted, loans
from tests.support.tables import daily_monitor, daily_rows


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser):
    """Opens a report as MLflow's artifact viewer does. A script error or any request fails the test."""
    page, problems = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", problems.append)
    page.on("request", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))

    def show(text):
        page.set_content(
            f'<iframe sandbox="allow-scripts" width=1240 height=860 srcdoc="{html.escape(text)}"></iframe>'
        )
        frame = page.query_selector("iframe").content_frame()
        frame.wait_for_selector("body[data-ready]")
        return frame

    yield show
    page.close()
    assert problems == []


def page_at(monitor, as_of):
    with Job(monitor) as job:
        return report(job, job.instant(as_of))


def chart(frame, name):
    """Its labels and its datasets by name, or None where no chart is drawn."""
    return frame.evaluate(
        """name => {
            const data = Chart.getChart(document.querySelector(`#${name} canvas`))?.data;
            const sets = data?.datasets.map(set => [set.label, set.data]);
            return data && {labels: data.labels, ...Object.fromEntries(sets)};
        }""",
        name,
    )


def answers(frame):
    return frame.locator(".answer").all_inner_texts()


def listed(frame):
    return frame.locator("#features tbody tr:visible .link").all_text_contents()


def steady_rows(**options):
    return daily_rows(**options).drop(columns="flips")


def test_the_first_screen_answers_and_the_rest_can_be_explored(tmp_path, show):
    rows = steady_rows(days=5, rows=1000)
    last = rows["ts"] >= "2024-01-05"
    rows.loc[last & (rows.index % 3 == 0), "noise"] = np.nan
    *_, result = fsops.backfill(daily_monitor(tmp_path, rows), "2024-01-04", "2024-01-06")
    frame = show(result.to_html())

    assert answers(frame)[:2] == ["1 alert", f"{len(result.selected)} of 4 features"]
    assert result.alerts[0].message in frame.inner_text("#wrong")
    assert f"{result.selection.score:.3f}" in frame.inner_text("#better")
    assert frame.locator(".chip:not(.dropped)").all_text_contents() == result.selected
    assert len(chart(frame, "ranking")["chosen"]) == len(set(result.selected) - {"noise"})
    assert chart(frame, "search")[f"{result.selection.candidate} (won)"][0]["y"] == result.selection.curve[0].score
    assert frame.locator("#heat td").count() == 4 * 5
    assert frame.locator("#heat tr:has(.alerted) th").all_text_contents() == ["noise"]

    assert frame.inner_text("#feature h2") == "noise"
    assert chart(frame, "distribution")["2024-01-05 to 2024-01-06"][-1] == rows["noise"][last].isna().mean()
    frame.click("#features tr:has-text('shop') .link >> text='shop'")
    rate = chart(frame, "rate")
    expected = rows[last].groupby("shop")["y"].mean().to_dict()
    assert dict(zip(rate["labels"], rate["2024-01-05 to 2024-01-06"], strict=True)) == pytest.approx(expected)
    assert chart(frame, "history")["PSI"][-1] == pytest.approx(result.scores["psi"]["shop"], rel=0.01)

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
        ((0.8, 0.9, 0.8), False, "Same features as before"),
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
    page = page_at(monitor, "2024-01-03")
    assert f'"answer">{answer}<' in page
    assert '"answer">Not checked for alerts<' in page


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
        frame.dispatch_event(f"#features [data-feature='{at}']", "click")
        assert frame.inner_text("#feature h2") == name
        assert (markup in chart(frame, "distribution")["labels"]) == (name == names[3])
    assert frame.locator("img").count() == 0


def test_a_segments_alert_opens_that_segments_counts(tmp_path, show):
    rows = steady_rows(days=2, rows=6000)
    rows.loc[rows.index % 20 == 0, "shop"] = "outlet"
    rows.loc[(rows["shop"] == "outlet") & (rows["ts"] >= "2024-01-02"), "noise"] += 2
    frame = show(fsops.run(daily_monitor(tmp_path, rows, segments=["shop"]), "2024-01-03", select=False).to_html())

    *counts, realised, _, moved = frame.locator("#segments tbody td").all_inner_texts()[:7]
    assert (counts, moved) == (["shop=outlet", "1", "300", "300"], "noise")
    assert float(realised) > 0.8
    assert frame.input_value("#feature [name=segment]") == "shop=outlet"
    assert chart(frame, "distribution")["2024-01-02 to 2024-01-03"][0] < 0.01
    frame.select_option("#heat [name=columns]", "segments")
    assert frame.get_attribute("#heat .alerted", "title").startswith("shop=outlet")


def test_a_first_window_shows_relevance_alone(tmp_path, show):
    frame = show(fsops.run(daily_monitor(tmp_path, steady_rows()), "2024-01-02", select=False).to_html())
    assert answers(frame) == ["Nothing to compare with yet", "No features chosen", "Not measured"]
    assert chart(frame, "ranking")["labels"][:2] == ["strong", "weak"]
    assert list(chart(frame, "distribution")) == ["labels", "2024-01-01 to 2024-01-02"]


def test_without_a_label_it_shows_drift_and_the_gaps_between_windows(tmp_path, show):
    rows = steady_rows(days=5).drop(columns="y")
    monitor = daily_monitor(tmp_path, rows[rows["ts"].dt.day != 3], source={"label": None})
    *_, result = fsops.backfill(monitor, "2024-01-01", "2024-01-06")
    frame = show(result.to_html())
    assert answers(frame)[0] == "No alerts"
    assert frame.inner_text("#ranking h3") == "Features that moved most"
    assert frame.locator("#rate").count() == 0
    assert [psi is not None for psi in chart(frame, "history")["PSI"]] == [False, True, False, True, True]


def test_while_labels_are_awaited_relevance_comes_from_the_newest_window_that_has_them(tmp_path, show):
    monitor = daily_monitor(tmp_path, steady_rows(), windows={"label_delay": "2d"})
    then = fsops.run(monitor, "2024-01-06").to_html()
    frame = show(then)
    assert "Chosen on 2024-01-03 to 2024-01-04" in frame.inner_text("#chosen")
    assert "2024-01-05 to 2024-01-06" in chart(frame, "distribution")
    assert list(chart(frame, "rate"))[1:] == ["2024-01-02 to 2024-01-03", "2024-01-03 to 2024-01-04"]

    fsops.run(monitor, "2024-01-09")
    assert chart(show(page_at(monitor, "2024-01-06")), "history")["relevance"][-2:] == [None, None]


@pytest.mark.parametrize("kind", ["numbers", "classes"])
def test_a_numeric_label_or_many_classes_get_a_rate_for_each_class_shown(tmp_path, show, kind):
    rows = steady_rows(days=2, rows=2000)
    rows["y"] = rows["strong"] + rows["noise"] / 4
    if kind == "classes":
        rows["y"] = pd.qcut(rows["y"], 12, labels=list("abcdefghijkl")).astype(str)
    frame = show(fsops.run(daily_monitor(tmp_path, rows), "2024-01-03", select=False).to_html())
    assert frame.locator("#feature [name=class] option").count() == 5
    first = chart(frame, "rate")
    frame.select_option("#feature [name=class]", index=4)
    assert chart(frame, "rate") != first


def test_pruned_counts_leave_the_scores(tmp_path, show):
    monitor = daily_monitor(tmp_path, steady_rows(), alerts={"memory": 0})
    result = fsops.run(monitor, "2024-01-02", select=False)
    fsops.run(monitor, "2024-01-04", select=False)
    fsops.History(monitor.history.url).prune(monitor.name, "2024-02-01")
    frame = show(result.to_html())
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
        np.testing.assert_allclose(drawn, stored[name], atol=1e-4)
    assert chart(frame, "model-costs")["labels"][0] == "income"
    assert f"estimated at AUC {last.performance.estimated:.3f}" in frame.inner_text("#model h2")
    assert last.incidents[0].summary in frame.inner_text("#incidents")
    assert chart(show(earlier.to_html()), "model-score")["realised"][-1] is None
