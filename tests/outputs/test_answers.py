"""The terminal, MLflow and the report give the same three answers, and they agree with each other."""

import pandas as pd
import pytest

import fsops
from fsops.alerts.alert import Alert
from fsops.alerts.incident import Incident
from fsops.outputs.answers import Situation, answers
from fsops.performance.result import Performance
from fsops.pipeline.job import Job
from fsops.pipeline.review import review
from tests.support.days import after, one_day
from tests.support.tables import daily_monitor


def with_predictions(days):
    rows = pd.concat(days, ignore_index=True)
    return rows.assign(p=rows["x"].add(rows["steady"]).rank(pct=True))


def test_a_window_whose_labels_come_late_gets_its_own_incidents(tmp_path):
    days = [one_day(day, slope=-2 if day == 4 else 1) for day in range(8)]
    monitor = daily_monitor(tmp_path, with_predictions(days), windows={"label_delay": "1d"}, model={"prediction": "p"})
    results = fsops.backfill(monitor, "2024-01-03", after(7), select=False)
    with Job(monitor) as job:
        for result in results[:-1]:  # as each is logged to MLflow again a day later
            as_of = result.as_of + pd.Timedelta(days=1)
            given = answers(review(job, as_of, result.window).situation)
            is_bad_day = result.window.end == after(4)
            assert [given[name].tone == "bad" for name in ("health", "broken")] == [is_bad_day] * 2

    realised = fsops.History(monitor.history.url).performance("shop")["realised"].dropna().iloc[-1]
    assert f"In 2024-01-07, the newest window with labels, it scored AUC {realised:.3f}, where" in repr(results[-1])


@pytest.mark.parametrize(
    ("found", "headline"),
    [
        ({"estimated": 0.83, "high": 0.87}, "Yes, by the estimate"),
        ({"estimated": 0.65, "high": 0.92}, "Not sure, it may score lower than before"),
        ({"estimated": 0.83, "high": 0.87, "costs": {"x": 0.05}}, "Not sure, it may score lower than before"),
        ({"realised": 0.62, "realised_high": 0.66}, "It scores lower than before"),
    ],
)
def test_neither_a_wide_interval_nor_one_bad_window_makes_the_answer_yes(tmp_path, found, headline):
    monitor, scores = daily_monitor(tmp_path), [0.84, 0.6, 0.85, 0.84]
    earlier = {monitor.windows.current(after(day)): Performance("roc_auc", realised=scores[day]) for day in range(4)}
    situation = Situation(monitor, Performance("roc_auc", min_cost=0.01, **found), earlier, [], has_reference=True)
    assert answers(situation)["health"].headline == headline


def test_an_accepted_break_is_not_called_nothing_while_it_harms_the_model(tmp_path):
    monitor = daily_monitor(tmp_path, pd.concat(one_day(day, slope=2, missing=0.9 * (day == 5)) for day in range(6)))
    result = fsops.run(monitor, after(5), select=False)
    assert [answer.headline for answer in result.answers()][1:] == ["1 incident", "Mend what is broken first"]
    fsops.accept(monitor, result.incidents[0].id)
    with Job(monitor) as job:
        _, broken, advice = answers(review(job, after(5), result.window).situation).values()
    assert (broken.headline, advice.headline) == ("No incident is open", "Mend the data, or retrain if it is to stay")
    assert "a change in x," in broken.lines[0]


def test_the_person_on_call_needs_no_secret_but_that_of_history(tmp_path, monkeypatch):
    (file := tmp_path / "shop.yaml").write_text(
        """
        name: shop
        source: {url: "${NO_WAREHOUSE}", table: t, time: ts}
        windows: {every: 1d}
        history: {url: "sqlite:///${HISTORY_FILE}"}
        alerts: {webhook: "${NO_HOOK}", webhook_headers: {Authorization: "${NO_TOKEN}"}}
        mlflow: {tracking_uri: "${NO_MLFLOW}", password: "${NO_PASSWORD}"}
        """
    )
    with pytest.raises(fsops.SettingsError, match="HISTORY_FILE is not set"):
        fsops.incidents(file)
    monkeypatch.setenv("HISTORY_FILE", "history.db")
    assert fsops.incidents(file) == []
    with pytest.raises(fsops.SettingsError, match="NO_WAREHOUSE is not set"):
        fsops.run(file)


def test_a_fall_that_came_with_a_version_advises_going_back(tmp_path):
    monitor = daily_monitor(tmp_path)
    old, new = (monitor.windows.current(after(day)) for day in range(2))
    bounds = {"window_start": new.start.isoformat(), "window_end": new.end.isoformat()}
    fall = Alert(None, "performance", "", "It fell", "fall", reason="score", **bounds)
    incident = Incident("a", "It fell.", [], 0.1, new.start, new.end, alerts=[fall])
    for version, headline in (("2", "Go back to version 1, or retrain"), ("1", "Not measured")):
        earlier, found = {old: Performance("roc_auc", model_version="1")}, Performance("roc_auc", model_version=version)
        assert answers(Situation(monitor, found, earlier, [incident], True))["advice"].headline == headline

    lasting = Incident("a", "It fell.", [], 0.1, old.start, new.end, alerts=[fall])
    for score, goes_back in ((0.7, True), (0.79, False)):
        earlier = {old: Performance("roc_auc", model_version="1", realised=0.8, realised_high=0.82)}
        found = Performance("roc_auc", model_version="2", realised=score, realised_high=score + 0.02)
        advice = answers(Situation(monitor, found, earlier, [lasting], True))["advice"]
        assert advice.headline.startswith("Go back to version 1") == goes_back


def test_a_past_window_shows_the_cost_and_the_advice_that_its_run_gave(tmp_path):
    days = [one_day(day, rows=800, missing=0.9 * (day == 3)) for day in range(5)]
    rows = pd.concat(days, ignore_index=True).assign(p=lambda rows: rows["x"].fillna(0).rank(pct=True))
    monitor = daily_monitor(tmp_path, rows, windows={"label_delay": "1d"}, model={"prediction": "p"})
    *past, _ = fsops.backfill(monitor, "2024-01-03", after(4), select=False)
    assert past[0].performance.worth_retraining
    with Job(monitor) as job:
        for result in past:
            found = review(job, result.as_of, result.window).situation.performance
            assert found.cost_of_breaks == pytest.approx(result.performance.cost_of_breaks)
            assert found.retraining_gain == pytest.approx(result.performance.retraining_gain)
