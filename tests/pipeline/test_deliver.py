"""What a channel gets when runs are killed, slow or side by side."""

import pytest

import fsops
from tests.support.days import Days, after, one_day


def test_a_digest_that_a_kill_interrupted_goes_again_under_its_id_and_news_goes_apart(tmp_path, sqlite_url):
    days, answered = Days(tmp_path, sqlite_url, send="all"), []

    def killed_after_the_answer(digest):
        answered.append(digest)
        raise SystemExit

    days.write([{}, {}, {"missing": 0.5}, one_day(3, missing=0.5).assign(steady=None)])
    with pytest.raises(SystemExit):
        days.run(2, send=[killed_after_the_answer])
    days.run(3)
    again, news = (digest.data for digest in days.sent)
    assert (again["id"], again["alerts"]) == (answered[0].data["id"], answered[0].data["alerts"])
    assert (news["id"] == again["id"], [alert["feature"] for alert in news["alerts"]]) == (False, ["steady"])


def test_history_takes_writes_while_a_channel_is_waited_for(tmp_path, database_url):
    days, written = Days(tmp_path, database_url, send="all").write([{}, {}, {"missing": 0.5}, {"missing": 0.5}]), []

    def slow(digest):
        for monitor in (days.monitor, days.monitor.model_copy(update={"name": "other"})):
            written.append(fsops.run(monitor, after(3), select=False).scored.rows)

    days.run(2, send=[slow])
    assert written == [1500, 1500]


@pytest.mark.parametrize(
    "events",
    [[{"rows": 294}, {"rows": 600}], [{"positives": 0.1}, {"positives": 0.85}]],
    ids=["row count", "class mix"],
)
def test_a_move_the_other_way_is_a_new_event(tmp_path, sqlite_url, events):
    days = Days(tmp_path, sqlite_url, send="all").write(
        [{"rows": 2300}] * 4 + [{"rows": 2300} | event for event in events]
    )
    days.run(4)
    assert [alert.state for alert in days.run(5) if alert.feature is None] == ["new"]
