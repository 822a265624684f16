"""An incident in a sentence or two: what to look at, since when, and what it costs."""

from collections.abc import Mapping, Sequence
from datetime import datetime, time
from zoneinfo import ZoneInfo

from fsops.alerts.alert import Alert
from fsops.alerts.breaks import rows, spelled, symptom
from fsops.alerts.triage import Costs
from fsops.breaks.signs import Break
from fsops.performance.sentences import metric_title
from fsops.text import listed, printable

_NAMES, _EXAMPLES = 10, 3


def summary(
    alerts: Sequence[Alert],
    breaks: Mapping[str | None, Break],
    since: datetime,
    zone: ZoneInfo,
    cost: float | None,
    costs: Costs | None,
) -> str:
    """`alerts` are the incident's in one window, the most telling first, and `breaks` that window's."""
    start = since.astimezone(zone)
    date = f"{start.day} {start:%B %Y}" + (f", {start:%H:%M}" if start.time() != time() else "")
    what = _what(alerts, breaks)
    ends_with_advice = alerts[0].check in ("predictions", "model_failed")
    sentence = f"{what}. First seen in the window from {date}." if ends_with_advice else f"{what}, since {date}."
    if cost is not None and costs and not any(alert.kind == "performance" and alert.reason for alert in alerts):
        size = f"about {cost:.2g} {metric_title(costs.metric)}" if cost >= costs.min_cost / 10 else "next to nothing"
        whose = " in fsops's own model" if costs.is_own_model else ""
        # How much of a shortfall is due to one relation is not known.
        is_shortfall = all(alert.kind == "relationship" for alert in alerts if alert.reason)
        sentence += f" The score{whose} is {size} below its estimate." if is_shortfall else f" Costs {size}{whose}."
    # A fall of the score that has joined the incident of its cause is not sent by itself.
    falls = [alert.message for alert in alerts if alert.check == "fall" and alert.message not in what]
    return printable(" ".join([sentence, *(f"{fall}." for fall in falls[:1])]))


def _what(alerts: Sequence[Alert], breaks: Mapping[str | None, Break]) -> str:
    broken = [breaks[alert.feature] for alert in alerts if alert.sign and not alert.segment and alert.feature in breaks]
    if len(broken) > 1 and (together := _together(broken)):
        return together
    told = [alert for alert in alerts if alert.sign] or [alert for alert in alerts if alert.reason]
    if told[0].kind == "performance":  # the findings that it explains are what to look at
        told = list(alerts)
    parts = [_part(alert, breaks) for alert in told[:_EXAMPLES]]
    rest = list(dict.fromkeys(alert.feature or alert.check.replace("_", " ") for alert in told[_EXAMPLES:]))
    return "; ".join(parts) + (f"; also {listed(rest, _NAMES)}" if rest else "")


def _part(alert: Alert, breaks: Mapping[str | None, Break]) -> str:
    if alert.sign and not alert.segment and (found := breaks.get(alert.feature)):
        return symptom(found) if alert.feature is None else f"{alert.feature} {symptom(found)}"
    return alert.message


def _together(broken: Sequence[Break]) -> str | None:
    """One sentence for features that broke alike."""
    first, names = broken[0], [str(each.feature) for each in broken]
    if any(each.sign != first.sign or (each.sign == "fill" and each.value != first.value) for each in broken):
        return None
    columns = f"The {len(names):,} columns {listed(names, _NAMES)}" if len(names) > 2 else " and ".join(names)
    share = rows(sorted(each.share for each in broken)[len(broken) // 2])
    match first.sign:
        case "missing":
            return f"{columns} are missing together in {share}"
        case "fill":
            return f"{columns} are {spelled(first.value)} together in {share}"
        case "swapped":
            return f"{columns} seem to have changed places"
        case "agreement":
            return f"{columns} no longer line up with the rest of their rows, as if rows were paired wrongly"
    return None
