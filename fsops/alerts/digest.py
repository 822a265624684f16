"""What has happened to a monitor's incidents, as one message. Names and values from the data stay text in it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from html import escape
from itertools import accumulate
from typing import Any
from zoneinfo import ZoneInfo

from fsops.alerts.alert import CLOSED, Alert
from fsops.alerts.incident import Incident
from fsops.breaks.signs import GAPS
from fsops.text import counted, digest, printable
from fsops.windows import Window

MAX_LINES = 50
MAX_LISTED = 500
# Slack splits a message of over 4,000 characters, and the part after the split would be outside the code block.
_SLACK_BYTES, _SLACK_LINE_LENGTH = 3800, 400
# An incident has passed if it closed before its opening could be sent.
_HEADINGS = {
    "new": "New {}:",
    "worse": "Worse {}:",
    "passed": "Over already {}:",
    "closed": "Closed {}, which was last:",
}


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
    """Plain JSON: id, monitor, window_start, window_end, subject, review_url, count, alerts and incidents."""


def digest_id(monitor: str, alerts: Sequence[Alert]) -> str:
    """The same for the same alerts, so that a receiver can drop a digest that comes twice."""
    contents = sorted((alert.window_end, alert.key, alert.severity) for alert in alerts)
    return digest([monitor, contents])


def build_digest(
    monitor: str,
    window: Window,
    zone: ZoneInfo,
    alerts: Sequence[Alert],
    incidents: Sequence[Incident],
    *,
    announced: Collection[str] = (),
    earlier: Collection[Incident] = (),
    others: Sequence[Alert] = (),
    review_url: str | None = None,
    known_id: str | None = None,
) -> Digest:
    """`alerts` are what is due, each of one of the `incidents`.

    `announced` are the ids of those that the channel knows, `earlier` the incidents that they may repeat, and `others`
    the new findings that open none.
    """
    due: dict[str, list[Alert]] = {incident.id: [] for incident in incidents}
    for alert in sorted(alerts, key=lambda alert: alert.urgency):
        due[alert.incident] += [alert] if alert.check != CLOSED else []
    incidents = sorted(incidents, key=lambda incident: (not incident.is_open, incident.urgency))
    events = {incident.id: _event(incident, due[incident.id], incident.id in announced) for incident in incidents}
    counts = [(event, number) for event in _HEADINGS if (number := list(events.values()).count(event))]
    told = ", ".join(f"{number:,} {event}" for event, number in counts)
    subject = f"[fsops] {printable(monitor)}: {told} incident{'s' * (len(events) != 1)} for {window.describe(zone)}"

    repeated = {each.id: list(filter(each.repeats, earlier)) for each in incidents[:MAX_LISTED]}
    lines = [_incident_line(each, events[each.id], repeated[each.id], zone) for each in incidents[:MAX_LINES]]
    untold = [alert for each in incidents for alert in due[each.id] if not _is_told(alert, each)]
    shown = untold[: MAX_LINES - len(lines)]
    lines += [_line(alert, window, zone) for alert in shown]
    if len(incidents) > MAX_LINES:
        lines.append(f"... and {len(incidents) - MAX_LINES:,} more incidents")
    if rest := Counter(alert.kind for alert in untold[len(shown) :]):
        kinds = ", ".join(f"{number:,} {kind}" for kind, number in rest.most_common())
        lines.append(f"... and {rest.total():,} more: {kinds}")
    if others:
        lines.append(f"Recorded in history and the report: {counted(len(others), 'other new finding')}.")
    opened = [each for each in incidents if each.is_open and events[each.id] == "new"]
    advice = _advice(opened, {id_ for id_, before in repeated.items() if before})
    findings = sorted(
        (each for each in (*alerts, *others) if each.check != CLOSED), key=lambda each: (not each.reason, each.urgency)
    )
    data = {
        "id": known_id or digest_id(monitor, alerts),
        "monitor": monitor,
        "window_start": window.start.isoformat(),
        "window_end": window.end.isoformat(),
        "subject": subject,
        "review_url": review_url,
        "count": len(findings),
        "alerts": [asdict(alert) for alert in findings[:MAX_LISTED]],
        "incidents": [
            {name: value for name, value in each.to_dict().items() if name != "alerts"}
            | {"event": events[each.id], "repeats": [other.id for other in repeated[each.id]]}
            for each in incidents[:MAX_LISTED]
        ],
    }
    text, html, slack = (form(subject, lines, advice, review_url) for form in (_text, _html, _slack))
    return Digest(subject, text, html, slack, data)


def _event(incident: Incident, due: Sequence[Alert], is_announced: bool) -> str:
    if not due:
        return "closed"
    if not incident.is_open and not all(alert.is_one_off for alert in due):
        return "closed" if is_announced else "passed"
    return "worse" if is_announced else "new"


def _incident_line(incident: Incident, event: str, repeated: Sequence[Incident], zone: ZoneInfo) -> str:
    line = f"{_HEADINGS[event].format(incident.id)} {printable(incident.summary)}"
    if not repeated or event not in ("new", "passed"):
        return line
    last = max(repeated, key=lambda each: each.until)
    times = {1: "once", 2: "twice"}.get(len(repeated), f"{len(repeated):,} times")
    accepted = ", which was accepted" * (last.state == "accepted")
    when = Window(last.since, last.until).describe(zone)
    return f"{line} It has happened {times} before, last in {when} ({last.id}{accepted})."


def _advice(opened: Sequence[Incident], recurring: Collection[str]) -> list[str]:
    """The command that accepts the first of the recurring gaps, and that for the first of the other incidents."""
    ids: dict[str, str] = {}
    for each in opened:
        is_gap = each.id in recurring and each.cause in GAPS
        ids.setdefault("such gaps are normal here" if is_gap else "a change is meant to stay", each.id)
    return [f"If {condition}, run: fsops accept MONITOR {id_}" for condition, id_ in ids.items()]


def _is_told(alert: Alert, incident: Incident) -> bool:
    """An incident's sentence has room for only a few alerts. Under `send: all`, the rest follow it."""
    return alert.reason != "all" or alert.message in incident.summary


def _line(alert: Alert, window: Window, zone: ZoneInfo) -> str:
    own = alert.window
    notes = {"selected": alert.selected, "worse": alert.state == "worse", own.describe(zone): own != window}
    tags = ", ".join([alert.kind, *(note for note, holds in notes.items() if holds)])
    return f"{printable(alert.message)} [{tags}]"


def _text(subject: str, lines: list[str], advice: list[str], review_url: str | None) -> str:
    footer = [*advice, f"Review: {review_url}"] if review_url else advice
    return "\n".join([subject, "", *(f"- {line}" for line in lines), *[""] * bool(footer), *footer])


def _html(subject: str, lines: list[str], advice: list[str], review_url: str | None) -> str:
    link = f' <a href="{escape(review_url)}">Review</a>' if review_url else ""
    items = "".join(f"<li>{escape(line)}{link}</li>\n" for line in lines)
    return f"<h3>{escape(subject)}</h3>\n<ul>\n{items}</ul>" + "".join(f"\n{escape(line)}" for line in advice)


def _slack(subject: str, lines: list[str], advice: list[str], review_url: str | None) -> str:
    # Slack has no escape for * _ ~ or @. A code block disarms them, provided that nothing in it can close it.
    cut = (line[:_SLACK_LINE_LENGTH] + "..." * (len(line) > _SLACK_LINE_LENGTH) for line in (subject, *lines, *advice))
    title, *rest = (escape(line, quote=False).replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}") for line in cut)
    review = f"\n<{escape(review_url, quote=False)}|Review>" if review_url else ""
    room = _SLACK_BYTES - len((title + review).encode())
    fitting = sum(size <= room for size in accumulate(len(line.encode()) + 1 for line in rest))
    more = ["... the rest is in history and the report."] if fitting < len(rest) else []
    return "\n".join([title, "```", *rest[:fitting], *more, "```"]) + review
