import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict

import numpy as np
import pytest

import fsops
from fsops.history.alerts import read_alerts
from fsops.history.database import Database
from fsops.history.selections import write_selection
from fsops.selection.result import Selection
from tests.support.days import Days, after, one_day
from tests.support.webhook import webhook_server

FIXED = {"reference": {"start": "2024-01-01", "end": "2024-01-02"}}
STEP = [{}, {}, {"shift": 1}, {"shift": 1}, {"shift": 1}]


@pytest.fixture
def days(tmp_path, sqlite_url):
    return Days(tmp_path, sqlite_url, send="all")


def features(digest):
    return [alert["feature"] for alert in digest.data["alerts"] if alert["reason"]]


def stored(days, day):
    with closing(Database(days.history_url)) as db:
        return read_alerts(db, days.monitor, after(day))


def broken(digest):
    raise ConnectionRefusedError("the mail server is down")


def test_a_retry_gives_the_same_alerts_and_sends_nothing_again(tmp_path, database_url):
    days = Days(tmp_path, database_url, send="all").write(STEP)
    alerts = days.run(2)
    assert days.run(2) == alerts == stored(days, 2)
    assert list(map(features, days.sent)) == [["x"]]
    assert json.loads(json.dumps(asdict(alerts[0]), allow_nan=False)) == days.sent[0].data["alerts"][0]


def test_forty_drifting_features_make_one_message_with_the_selection_first_and_then_the_worst(days):
    names, random = [f"f{at}" for at in range(40)], np.random.default_rng(0)
    frames = [
        one_day(day).assign(**{name: random.normal(day * (1 + at / 20), 1, 1500) for at, name in enumerate(names)})
        for day in range(2)
    ]
    days.write(frames)
    with closing(Database(days.history_url)) as db:
        write_selection(db, days.monitor, days.monitor.windows.current(after(0)), Selection(("f0",), candidate="fges"))
    first, *rest = days.run(1, review_url="https://mlflow.example/run")
    assert (first.feature, first.selected) == ("f0", True)
    assert [alert.severity for alert in rest] == sorted((alert.severity for alert in rest), reverse=True)
    (digest,) = days.sent
    assert features(digest) == [alert.feature for alert in (first, *rest)]
    assert len(digest.data["incidents"]) <= 2
    assert digest.text.endswith("Review: https://mlflow.example/run")


def test_a_state_is_sent_when_it_begins_worsens_or_begins_again(days):
    days.write([{"shift": shift} for shift in (0, 0.6, 0.6, 1.5, 1.5, 0, 0.6)], FIXED)
    assert {day: alert["state"] for day, (alert,) in days.replay().items()} == {1: "new", 3: "worse", 6: "new"}
    states = [alert.state for alert in stored(days, 6) if alert.feature == "x"]
    assert states == ["new", "lasting", "worse", "lasting", "new"]


def test_late_rows_that_worsen_a_window_are_sent(days):
    days.write([{}, {"missing": 0.1}]).run(1)
    days.write([{}, {"missing": 0.6}]).run(1)
    assert list(map(features, days.sent)) == [["x"], ["x"]]


def test_a_retry_sends_only_to_the_channel_that_failed(days):
    first, second = [], []
    with pytest.raises(fsops.UnavailableError, match="notifier 1: ConnectionRefusedError: the mail server is down"):
        days.write(STEP).run(2, send=[broken, second.append])
    assert (len(stored(days, 2)), len(second)) == (1, 1)
    days.run(2, send=[first.append, second.append])
    assert first == second


def test_the_next_window_sends_what_failed_and_says_which_window_it_is_about(days):
    with pytest.raises(fsops.UnavailableError):
        days.write(STEP).run(2, send=[broken])
    days.run(3)
    days.run(4)
    (digest,) = days.sent
    assert "since 3 January 2024" in digest.text


def test_a_run_that_dies_while_sending_leaves_the_alert_owed(days):
    def dies(digest):
        raise SystemExit

    with pytest.raises(SystemExit):
        days.write(STEP).run(2, send=[dies])
    days.run(2)
    assert list(map(features, days.sent)) == [["x"]]


def test_a_step_in_a_window_that_no_run_covered_is_still_sent(days):
    days.write(STEP).run(1)
    assert days.run(4) == []
    assert list(map(features, days.sent)) == [["x"]]


def test_a_first_run_sends_no_old_news(days):
    days.write([*STEP, {"shift": 1, "missing": 0.3}]).run(5)
    assert [[alert["check"] for alert in digest.data["alerts"]] for digest in days.sent] == [["missing"]]


@pytest.mark.parametrize("order", [[1, 2, 3, 4], [4, 1, 3, 2]])
def test_a_backfill_sends_nothing_and_a_state_that_began_in_it_is_sent_once_after(days, order):
    days.write([{}] + [{"shift": 1}] * 6, FIXED)
    for day in order:
        assert days.run(day, backfill=True)
    assert days.sent == []
    days.run(5)
    days.run(4, backfill=True)
    days.run(6)
    assert list(map(features, days.sent)) == [["x"]]


@pytest.mark.parametrize("windows", [[2] * 8, [1, 2, 3, 4] * 2], ids=["one window", "four windows"])
def test_eight_runs_at_once_on_an_empty_history_send_once(tmp_path, database_url, windows):
    days = Days(tmp_path, database_url, send="all").write([{}] + [{"shift": 1}] * 4, FIXED)
    together = threading.Barrier(8)

    def run(day):
        together.wait()
        return days.run(day)

    with ThreadPoolExecutor(8) as pool:
        assert [len(alerts) for alerts in pool.map(run, windows)] == [1] * 8
    assert list(map(features, days.sent)) == [["x"]]


def test_with_late_labels_drift_alerts_at_once_and_the_rest_when_the_window_matures(days):
    fault = {"slope": -1, "positives": 0.35, "missing": 0.3}
    news = days.write([{}, {}, *[fault] * 4], {"label_delay": "2d"}).replay()
    checks = {day: [alert["check"] for alert in alerts] for day, alerts in news.items()}
    assert checks == {2: ["missing"], 4: ["class_mix", "relationship"]}
    assert {alert["window_start"] for alerts in news.values() for alert in alerts} == {"2024-01-03T00:00:00+00:00"}
    # With all of it in history, a replay still knows only what could be known then.
    assert {alert.check for alert in days.run(2)} == {alert.check for alert in stored(days, 3)} == {"missing"}
    assert {alert.check for alert in stored(days, 4)} == {"missing", "class_mix", "relationship"}
    assert len(days.sent) == 2


def test_a_column_that_goes_is_seen_though_late_labels_have_the_last_window_counted_again(days):
    days.write([{}] * 2, {"label_delay": "1d"}).run(1)
    days.write([one_day(day).drop(columns="noise") for day in range(3)], {"label_delay": "1d"})
    assert [alert.message for alert in days.run(2)] == ["noise: column removed"]


def test_the_webhook_gets_one_post_after_a_failure_and_none_from_a_backfill(days, tmp_path):
    with webhook_server() as hook:
        days.write(STEP, alerts={"webhook": hook.url})
        assert fsops.backfill(days.monitor, "2024-01-01", after(2), select=False)[-1].alerts
        assert hook.requests == []
        hook.status = 503
        with pytest.raises(fsops.UnavailableError, match=r"webhook: it answered HTTP 503"):
            fsops.run(days.monitor, after(2), select=False)
        hook.status = 200
        for _ in range(2):
            fsops.run(days.monitor, after(2), select=False)
    assert [post["count"] for post in hook.posts] == [1]
    assert b"s3cret" not in (tmp_path / "test.db").read_bytes()


@pytest.mark.parametrize("windows", [{}, FIXED], ids=["previous", "fixed"])
def test_a_fault_that_begins_over_a_weekend_is_sent_once(days, windows):
    working = [0, 1, 2, 3, 4, 7, 8, 9, 10, 11, 14]
    days.write([one_day(day, missing=0.5 * (day >= 7)) for day in working], windows)
    for day in working:
        days.run(day)
    assert [(digest.data["window_start"][:10], features(digest)) for digest in days.sent] == [("2024-01-08", ["x"])]


def test_a_change_of_settings_sends_nothing_again(days):
    days.write(STEP).run(2)
    days.write(STEP, features={"exclude": "noise"}).run(2)
    assert list(map(features, days.sent)) == [["x"]]
