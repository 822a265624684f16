import json
from html import escape

from tests.airflow.support import DRIFT_DAY, HOSTILE, http_server, smtp_server

IMPORTS = """
from airflow.providers.slack.notifications.slack import SlackNotifier
from airflow.providers.slack.notifications.slack_webhook import SlackWebhookNotifier
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
"""


def write(airflow, monitor, notifiers):
    return airflow.write(
        f"DriftAlertOperator(task_id='alert', monitor={monitor}, notifiers={notifiers})", imports=IMPORTS
    )


def test_one_mail_goes_out_for_drift_with_names_as_text_and_none_for_a_quiet_day_or_a_rerun(airflow, monitor):
    with smtp_server() as inbox:
        airflow.connections["smtp_default"] = inbox.connection
        write(airflow, monitor, "SmtpNotifier(to='team@example.com')")
        states = [airflow.run(day).state for day in ("2024-01-08T00:00Z", DRIFT_DAY, DRIFT_DAY)]

    (mail,) = inbox.mails
    assert states == ["success"] * 3
    assert mail["Subject"] == "[fsops] orders: 1 new incident for 2024-01-08 to 2024-01-09"
    assert escape(HOSTILE) in mail.get_body(["html"]).get_content()


def test_a_failed_delivery_is_retried_and_the_others_are_not_sent_twice(airflow, monitor):
    with smtp_server(refusals=1) as inbox, http_server() as (url, posts):
        airflow.connections = {
            "smtp_default": inbox.connection,
            "slack_default": {"conn_type": "slackwebhook", "password": f"{url}/hook"},
        }
        mail = "SmtpNotifier(to='team@example.com', subject='{{ dag.dag_id }}: {{ digest.data.count }}')"
        run = write(airflow, monitor, f"[{mail}, SlackWebhookNotifier(text='')]").run(DRIFT_DAY)

    assert (run.state, run.tries) == ("success", {"alert": 2})
    assert [mail["Subject"] for mail in inbox.mails] == [f"{airflow.dag_id}: 1"]
    (post,) = posts
    assert escape(HOSTILE) in json.loads(post.body)["text"]


def test_slack_gets_the_digest_in_place_of_its_default_message(airflow, monitor):
    with http_server(answer=b'{"ok": true}') as (url, posts):
        airflow.connections["slack_api_default"] = {"conn_type": "slack", "password": "xoxb-test"}
        write(airflow, monitor, f"[SlackNotifier(channel='#ml', base_url='{url}/')]").run(DRIFT_DAY)

    (post,) = posts
    assert json.loads(post.body)["text"].startswith("[fsops] orders: 1 new incident")
