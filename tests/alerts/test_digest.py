import json
from datetime import UTC, datetime
from email.message import EmailMessage
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import pytest

import fsops
from fsops.alerts.alert import Alert
from fsops.alerts.digest import MAX_LINES, MAX_LISTED, build_digest
from fsops.alerts.incident import Incident
from fsops.outputs import webhook
from fsops.settings.alerts import AlertSettings
from fsops.windows import Window
from tests.support.webhook import webhook_server

WINDOW = Window(datetime(2013, 6, 1, tzinfo=UTC), datetime(2013, 7, 1, tzinfo=UTC))
BOUNDS = {"window_start": WINDOW.start.isoformat(), "window_end": WINDOW.end.isoformat()}
HOSTILE = "<script>x</script> <!channel> ``` *a* & {{ 7*7 }}\r\nBcc: someone"


def digest_of(*messages, monitor="flights", review_url="https://mlflow.example/?a=1&b=2"):
    alerts = [Alert("x", "distribution", "", message, reason="all", incident="ab12", **BOUNDS) for message in messages]
    incident = Incident("ab12", f"{messages[0]}.", ["x"], None, WINDOW.start, WINDOW.end)
    return build_digest(monitor, WINDOW, ZoneInfo("UTC"), alerts, [incident], review_url=review_url)


def test_a_digest_reads_as_a_list_with_a_link():
    assert digest_of("wind_speed: missing 2% -> 31%").text == (
        "[fsops] flights: 1 new incident for 2013-06-01 to 2013-07-01\n\n"
        "- New ab12: wind_speed: missing 2% -> 31%.\n\n"
        "If a change is meant to stay, run: fsops accept MONITOR ab12\nReview: https://mlflow.example/?a=1&b=2"
    )


@pytest.mark.parametrize("filler", ["x" * 150, "<" * 5000, "😀" * 300])
def test_slack_gets_a_message_that_it_will_not_split(filler):
    digest = digest_of(*(f"{at} @here {filler}" for at in range(MAX_LINES)))
    assert len(digest.slack.encode()) < 4000
    _, inside, after = digest.slack.split("```")
    assert inside.startswith("\nNew ab12: 0 @here")
    assert inside.endswith("the rest is in history and the report.\n")
    assert after.endswith("|Review>")


def test_hostile_text_stays_text_in_html_slack_and_mail_headers():
    digest = digest_of(HOSTILE, monitor=HOSTILE)
    page = ElementTree.fromstring(f"<body>{digest.html}</body>")
    assert [element.tag for element in page.iter()] == ["body", "h3", "ul", "li", "a"]
    assert page.find("ul/li").text.startswith("New ab12: <script>x</script> <!channel>")
    assert page.find("ul/li/a").get("href") == "https://mlflow.example/?a=1&b=2"

    assert (digest.slack.count("<"), digest.slack.count("`")) == (1, 6)
    assert len(digest.text.splitlines()) == 6

    mail = EmailMessage()
    mail["Subject"] = digest.subject
    assert "\nBcc" not in mail.as_string()


def test_thousands_of_alerts_make_a_message_of_bounded_size():
    digest = digest_of(*(f"feature_{at}: missing 2% -> 31%" for at in range(5000)), review_url=None)
    assert f"... and {5000 - MAX_LINES:,} more: {5000 - MAX_LINES:,} distribution\n" in digest.text
    assert (digest.data["count"], len(digest.data["alerts"])) == (5000, MAX_LISTED)


def test_the_webhook_gets_json_and_the_headers():
    digest = digest_of("x: größe")
    with webhook_server() as hook:
        webhook.post_digest(hook.url, {"Authorization": "Bearer abcdef"}, digest)
    assert hook.posts == [json.loads(json.dumps(digest.data)) | {"text": digest.slack}]
    assert hook.requests[0][1]["Authorization"] == "Bearer abcdef"


@pytest.mark.parametrize("status", [301, 302, 307, 404, 500])
def test_a_redirect_or_refusal_is_a_failure_that_does_not_quote_the_address(status):
    with webhook_server() as hook:
        hook.status = status
        with pytest.raises(fsops.UnavailableError, match=f"HTTP {status}") as raised:
            webhook.post_digest(hook.url, {}, digest_of("x"))
    assert len(hook.requests) == 1
    assert "s3cret" not in str(raised.value)


def test_a_webhook_that_is_down_or_stalls_is_given_up_on(monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.2)
    with webhook_server() as hook:
        hook.answering.clear()
        with pytest.raises(fsops.UnavailableError, match="TimeoutError"):
            webhook.post_digest(hook.url, {}, digest_of("x"))
    with pytest.raises(fsops.UnavailableError, match="Connection refused"):
        webhook.post_digest(hook.url, {}, digest_of("x"))


@pytest.mark.parametrize(
    "settings",
    [
        {"webhook": "file:///s3cret"},
        {"webhook": "hooks.example/s3cret"},
        {"webhook": "https://me:s3cret@hooks.example/"},
        {"webhook": "https://hooks.example/s3cret\n"},
        {"webhook_headers": {"Authorization": "s3cret\r\nHost: other"}},
    ],
)
def test_a_bad_address_or_header_is_refused_without_being_quoted(settings):
    with pytest.raises(fsops.SettingsError, match="webhook") as raised:
        AlertSettings(**settings)
    assert "s3cret" not in str(raised.value)


def test_the_address_and_headers_are_not_shown():
    assert "s3cret" not in repr(AlertSettings(webhook="https://hooks.example/s3cret", webhook_headers={"A": "s3cret"}))
