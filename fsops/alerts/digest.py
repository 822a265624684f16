"""One run's alerts as one message. Names and values from the data stay text in every form of it."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from html import escape
from typing import Any
from zoneinfo import ZoneInfo

from fsops.alerts.alert import Alert
from fsops.text import printable
from fsops.windows import Window

MAX_LINES = 50
MAX_LISTED = 500


@dataclass(frozen=True)
class Digest:
    subject: str
    """One line, which holds nothing from the data and so is safe in a mail header."""
    text: str
    html: str
    """A fragment for the body of a mail."""
    slack: str
    """The text, escaped for Slack's markup."""
    data: dict[str, Any]
    """Plain JSON: id, monitor, window_start, window_end, subject, review_url, count, and the worst alerts."""


def digest_id(monitor: str, alerts: Sequence[Alert]) -> str:
    """The same for the same alerts, so that a receiver can drop a digest that comes twice."""
    contents = sorted((alert.window_end, alert.key, alert.severity) for alert in alerts)
    return hashlib.sha256(json.dumps([monitor, contents]).encode()).hexdigest()[:16]


def build_digest(
    monitor: str,
    window: Window,
    zone: ZoneInfo,
    alerts: Sequence[Alert],
    review_url: str | None = None,
    known_id: str | None = None,
) -> Digest:
    alerts = sorted(alerts, key=lambda alert: alert.urgency)
    count = f"{len(alerts):,} alert{'s' * (len(alerts) != 1)}"
    subject = f"[fsops] {printable(monitor)}: {count} for {window.describe(zone)}"
    lines = [_line(alert, window, zone) for alert in alerts[:MAX_LINES]]
    if rest := Counter(alert.kind for alert in alerts[MAX_LINES:]):
        kinds = ", ".join(f"{number:,} {kind}" for kind, number in rest.most_common())
        lines.append(f"... and {rest.total():,} more: {kinds}")
    data = {
        "id": known_id or digest_id(monitor, alerts),
        "monitor": monitor,
        "window_start": window.start.isoformat(),
        "window_end": window.end.isoformat(),
        "subject": subject,
        "review_url": review_url,
        "count": len(alerts),
        "alerts": [asdict(alert) for alert in alerts[:MAX_LISTED]],
    }
    text, html, slack = (form(subject, lines, review_url) for form in (_text, _html, _slack))
    return Digest(subject, text, html, slack, data)


def _line(alert: Alert, window: Window, zone: ZoneInfo) -> str:
    own = Window(datetime.fromisoformat(alert.window_start), datetime.fromisoformat(alert.window_end))
    notes = {"selected": alert.selected, "worse": alert.state == "worse", own.describe(zone): own != window}
    tags = ", ".join([alert.kind, *(note for note, holds in notes.items() if holds)])
    return f"{printable(alert.message)} [{tags}]"


def _text(subject: str, lines: list[str], review_url: str | None) -> str:
    review = ["", f"Review: {review_url}"] if review_url else []
    return "\n".join([subject, "", *(f"- {line}" for line in lines), *review])


def _html(subject: str, lines: list[str], review_url: str | None) -> str:
    link = f' <a href="{escape(review_url)}">Review</a>' if review_url else ""
    items = "".join(f"<li>{escape(line)}{link}</li>\n" for line in lines)
    return f"<h3>{escape(subject)}</h3>\n<ul>\n{items}</ul>"


def _slack(subject: str, lines: list[str], review_url: str | None) -> str:
    # Slack has no escape for * _ ~ or @. A code block disarms them, provided that nothing in it can close it.
    title, *rest = (
        escape(line, quote=False).replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}") for line in (subject, *lines)
    )
    review = f"\n<{escape(review_url, quote=False)}|Review>" if review_url else ""
    return "\n".join([title, "```", *rest, "```"]) + review
