"""An incident in a sentence or two: what to look at, since when, and what it costs."""

from collections.abc import Mapping, Sequence
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from fsops.alerts.alert import BACKWARDS, FURTHER, PREDICTIONS, Alert
from fsops.alerts.breaks import rows, spelled, symptom
from fsops.alerts.triage import Costs
from fsops.breaks.signs import Break
from fsops.performance.sentences import metric_title
from fsops.text import listed, printable

MANY_RELATIONS = 4
_NAMES, _EXAMPLES = 10, 3
_CORRECTION = " The labels have since put its cost at "
_DAYS_A_WEEK, _DAYS_A_MONTH, _DAYS_A_YEAR = 7, range(28, 32), (365, 366)


def summary(
    alerts: Sequence[Alert],
    breaks: Mapping[str | None, Break],
    since: str,
    cost: float | None,
    costs: Costs | None,
) -> str:
    """`alerts` are the incident's in one window, the most telling first, and `breaks` that window's."""
    what = _what(alerts, breaks)
    ends_with_advice = alerts[0].check in (PREDICTIONS, BACKWARDS, "model_failed")
    sentence = f"{what}. Seen since {since}." if ends_with_advice else f"{what}, since {since}."
    if cost is not None and costs and not any(alert.kind == "performance" and alert.reason for alert in alerts):
        size = _size(cost, costs.metric, costs.min_cost)
        whose = " in fsops's own model" if costs.is_own_model else ""
        # How much of a shortfall is due to one relation is not known.
        is_shortfall = all(alert.kind == "relationship" for alert in alerts if alert.reason)
        sentence += (
            f" At first, the score{whose} was {size} lower than expected." if is_shortfall else f" Costs {size}{whose}."
        )
    if len({alert.feature for alert in alerts if alert.kind == "relationship" and alert.reason}) >= MANY_RELATIONS:
        sentence += " When so many relations change at once, check the label itself."
    # A fall of the score that has joined the incident of its cause is not sent by itself.
    falls = [alert.message for alert in alerts if alert.check == "fall" and alert.message not in what]
    # Beside a break, a second fault or a broken rule may be the very reason for a message.
    has_break = any(alert.sign for alert in alerts)
    further = [each.message for each in alerts if each.check == FURTHER or (each.kind == "rule" and has_break)]
    further = [each for each in further if each not in what]
    return printable(" ".join([sentence, *(f"{each}." for each in (*further[:_EXAMPLES], *falls[:1]))]))


def with_corrected_cost(summary: str, cost: float, metric: str | None, min_cost: float) -> str:
    return f"{without_corrected_cost(summary)}{_CORRECTION}{_size(cost, metric, min_cost)}."


def without_corrected_cost(summary: str) -> str:
    return summary.partition(_CORRECTION)[0]


def beginning(start: datetime, length: timedelta, onset: datetime | None, zone: ZoneInfo) -> str:
    """What follows "since". Without an `onset`, only the window of that `start` and `length` is known."""
    moment, days = (onset or start).astimezone(zone), round(length / timedelta(days=1))
    date = f"{moment.day} {moment:%B %Y}"
    if onset and days > 1:
        return date
    if days <= 1:
        return date + (f", {moment:%H:%M}" if moment.time() != time() else "")
    if (moment.month, moment.day) == (1, 1) and days in _DAYS_A_YEAR:
        return str(moment.year)
    is_month = moment.day == 1 and days in _DAYS_A_MONTH
    return f"{moment:%B %Y}" if is_month else f"the {'week of' if days == _DAYS_A_WEEK else 'window from'} {date}"


def _size(cost: float, metric: str | None, min_cost: float) -> str:
    return f"about {cost:.2g} {metric_title(metric)}" if cost >= min_cost / 10 else "next to nothing"


def _what(alerts: Sequence[Alert], breaks: Mapping[str | None, Break]) -> str:
    broken = [found for alert in alerts if (found := _break_of(alert, breaks))]
    if len(broken) > 1 and (together := _together(broken)):
        return together
    told = [alert for alert in alerts if alert.sign] or [alert for alert in alerts if alert.reason]
    if told[0].kind == "performance":  # only findings in the features to blame have joined a fall
        told = list(alerts)
    parts = [_part(alert, breaks) for alert in told[:_EXAMPLES]]
    rest = list(dict.fromkeys(alert.feature or alert.check.replace("_", " ") for alert in told[_EXAMPLES:]))
    return "; ".join(parts) + (f"; also {listed(rest, _NAMES)}" if rest else "")


def _break_of(alert: Alert, breaks: Mapping[str | None, Break]) -> Break | None:
    """None also for a fault that another one hides in this window."""
    found = breaks.get(alert.feature)
    return found if found and found.sign == alert.sign and not alert.segment else None


def _part(alert: Alert, breaks: Mapping[str | None, Break]) -> str:
    if found := _break_of(alert, breaks):
        return symptom(found) if alert.feature is None else f"{alert.feature} {symptom(found)}"
    return alert.message


def _together(broken: Sequence[Break]) -> str | None:
    """One sentence for features that broke alike."""
    first, names = broken[0], [str(each.feature) for each in broken]
    if any(each.sign != first.sign or (each.sign == "fill" and each.value != first.value) for each in broken):
        return None
    names.sort()
    columns = f"The {len(names):,} columns {listed(names, _NAMES)}" if len(names) > 2 else " and ".join(names)
    share = rows(sorted(each.share for each in broken)[len(broken) // 2])
    match first.sign:
        case "missing":
            return f"{columns} are missing together in {share}"
        case "fill":
            return f"{columns} are {spelled(first.value)} together in {share}"
        case "swapped":
            return f"{columns} seem to have changed places"
        case "copied" if len(broken) == 2 and first.partners == (broken[1].feature,):
            return f"{columns} are equal in every row, as if one had been filled from the other"
        case "stale":
            return f"{columns} have just the values of the window before, as if they had not been refreshed"
        case "agreement":
            return f"{columns} no longer line up with the rest of their rows, as if rows were paired wrongly"
    return None
