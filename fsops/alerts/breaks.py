"""Breaks as alerts, and in words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fsops.alerts.alert import FURTHER, Alert, Kind
from fsops.alerts.figures import Details, Figure, Quantity, figure
from fsops.alerts.wording import percent, quoted
from fsops.breaks.signs import REVERSED, Break, Subject
from fsops.settings.alerts import AlertSettings
from fsops.text import counted, printable
from fsops.windows import Window

_CHECKS: dict[str, tuple[Kind, str]] = {
    "missing": ("distribution", "missing"),
    "duplicates": ("volume", "duplicates"),
    "rows": ("volume", "row_count"),
}
_QUANTITIES: dict[str, Quantity] = {
    "missing": "missing",
    "fill": "value_share",
    "categories": "new_share",
    "scale": "spread",
    "level": "level",
    "decimals": "level",
    "stale": "mean",
    "agreement": "correlation",
    "duplicates": "duplicates",
    "rows": "rows",
}
_WITHOUT_FIGURES = ("swapped", "copied", "lost_level", "spacing")
_LEAST_MENTIONED = 0.01
_MOST, _SEGMENTS_NAMED = 0.9, 3
_DURATIONS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def with_breaks(alerts: Sequence[Alert], breaks: Mapping[str, Iterable[Break]], settings: AlertSettings) -> list[Alert]:
    """`breaks` are by segment. Where a check has found the same move, the two become one alert."""
    merged = {alert.key: alert for alert in alerts}
    for alert in (break_alert(each, settings).in_segment(name) for name, own in breaks.items() for each in own):
        known = merged.get(alert.key)
        if known and alert.sign == "rows":  # a step the other way is a new event, even if the count is still wrong
            alert = replace(_told_as(alert, known), direction=known.direction)
        elif known and alert.sign != "fill" and alert.direction in ("", known.direction):
            alert = _told_as(alert, known)
        merged[alert.key] = alert
    return list(merged.values())


def within_segments(
    breaks: Mapping[Subject, Break], in_segments: Mapping[str, Sequence[Break]]
) -> dict[Subject, Break]:
    """Says where a break in some of the rows lies, if few segments have it."""
    located = dict(breaks)
    for name, found in breaks.items():
        own = tuple(segment for segment, others in in_segments.items() if any(each.feature == name for each in others))
        if own and found.share < _MOST and len(own) <= min(len(in_segments) / 2, _SEGMENTS_NAMED):
            located[name] = replace(found, segments=own)
    return located


def further_alert(found: Break, window: Window, settings: AlertSettings) -> Alert:
    """It joins the incident of the feature's first fault, and has it sent again. Each is an event of its own."""
    message, event = printable(f"{found.feature} has changed again, and now {symptom(found)}"), f"{window.start:%F %R}"
    return replace(
        break_alert(found, settings), message=message, check=FURTHER, sign="", reason="break", direction=event
    )


def _told_as(alert: Alert, known: Alert) -> Alert:
    """It keeps the break's figures too, which its incident quotes."""
    return replace(alert, message=known.message, figures=[*alert.figures, *known.figures])


def break_alert(found: Break, settings: AlertSettings) -> Alert:
    kind, check = _CHECKS.get(found.sign, ("distribution", "values"))
    message = f"{found.feature} {symptom(found)}" if found.feature is not None else symptom(found)
    severity, direction = 100 * min(found.share, 1), "up" if found.sign == "missing" else ""
    if found.sign == "rows":
        severity = abs(np.log(found.after / found.before)) / np.log(settings.row_count)
    severity = round(max(float(severity), 1.0), 2)
    alert = Alert(found.feature, kind, "", printable(message), check, severity, direction=direction, sign=found.sign)
    return replace(alert, figures=_figures(found))


def _figures(found: Break) -> list[Figure]:
    is_plain_correlation = found.correlated == "values" and not found.value
    if found.sign in _WITHOUT_FIGURES or (found.sign == "agreement" and not is_plain_correlation):
        return []
    details: Details = {"partner": found.partners[0]} if found.partners else {}
    if found.value is not None and found.sign != "level":
        details["values"] = [value_text(found.value)]
    extreme: Quantity = "greatest" if found.after > found.before else "least"
    own = figure(_QUANTITIES.get(found.sign, extreme), found.before, found.after, **details)
    if found.sign == "level" and isinstance(found.value, float):
        return [own, figure("upper" if found.value > found.before else "lower", None, found.value)]
    return [own]


def symptom(found: Break) -> str:
    """What follows the feature's name in a sentence. For a break of the whole table, the sentence itself."""
    return _symptom(found) + (f", in {' and '.join(found.segments)}" if found.segments else "")


def _symptom(found: Break) -> str:
    before, after = found.before, found.after
    usually = f" (usually {percent(before)})" if before >= _LEAST_MENTIONED and before <= 1 else ""
    late = " in the window's last rows" * found.began_late
    match found.sign:
        case "missing":
            return f"is missing in {rows(after)}{usually}"
        case "fill":
            return f"is {spelled(found.value)} in {_part(found)}{usually}"
        case "swapped":
            return f"seems to hold the values of {found.partners[0]}"
        case "copied":
            return f"is equal to {found.partners[0]} in every row, as if one had been filled from the other"
        case "stale":
            return "has just the values of the window before, as if it had not been refreshed"
        case "categories":
            return f"has levels never seen before, such as {spelled(found.value)}, in {_part(found)}"
        case "lost_level":
            return f"has lost levels that made up {rows(before)}, such as {spelled(found.value)}"
        case "outliers":
            return f"has values far outside all earlier ones: {_number(after)}, where they ended at {_number(before)}"
        case "scale":
            times = (
                f"{_number(max(after / before, before / after), 2)} times {'wider' if after > before else 'narrower'}"
            )
            return f"is spread {times} than before{late}, as if its unit had changed"
        case "level":
            some = late or " in some rows" * isinstance(found.value, float)
            move = _numbers(before, found.value if isinstance(found.value, float) else after)
            return f"has jumped from about {move}{some}, as if its unit or origin had changed"
        case "decimals":
            move = f", and has gone from about {_numbers(before, after)}, as if its unit had changed"
            count = "fewer" if found.is_rounded else "more"
            return f"has {count} decimals than it ever had{move if found.certain else ''}"
        case "spacing":
            steps = f"{_number(after, 2)}, where it came in steps of {_number(before, 2)}"
            return f"comes in steps of about {steps}, as if its unit had changed"
        case "agreement" if found.value:
            cause = "a time zone had slipped or rows were paired wrongly"
            return f"no longer follows the time of {found.value} as it did, as if {cause}"
        case "agreement" if found.correlated == "levels":
            return f"has levels that now go with other values of {found.partners[0]}, as if its codes were mixed up"
        case "agreement" if found.correlated != "values":
            return f"no longer changes along with {found.partners[0]} from row to row, as if {_misalignment(found)}"
        case "agreement" if after > before and not found.partners:
            serial = f"correlation {before:.2f} -> {after:.2f}"
            return f"changes far less from row to row than it did ({serial}), as if it were stale, sorted or averaged"
        case "agreement":
            other = found.partners[0] if found.partners else "its own value in the row before"
            return (
                f"no longer agrees with {other} (correlation {before:.2f} -> {after:.2f}), as if {_misalignment(found)}"
            )
        case "duplicates":
            return f"{percent(after)} of rows are there more than once{usually}, as if a load had run twice"
        case "rows" if found.idle:
            return (
                f"No rows came for {_duration(found.idle)}, and there are {after:,.0f} where there were {before:,.0f}"
            )
        case "rows":
            cause = "run twice" if after > before else "been cut short"
            return f"There are {after:,.0f} rows in place of about {before:,.0f}, as if a load had {cause}"


def _misalignment(found: Break) -> str:
    return "it had been reversed" if found.share > REVERSED else "rows were paired wrongly"


def _part(found: Break) -> str:
    """The share of one value or of new levels, which is among the values that are present."""
    is_of_rows = found.share >= _MOST * (found.after - found.before)
    return rows(found.after) if is_of_rows else f"{percent(found.after)} of its values"


def rows(share: float) -> str:
    return "all rows" if share >= 1 else f"{percent(share)} of rows"


def value_text(value: float | str) -> str:
    return value if isinstance(value, str) else spelled(value)


def spelled(value: float | str | None) -> str:
    return quoted(value) if isinstance(value, str) else f"{value:.12g}"


def _numbers(before: float, after: float) -> str:
    """With as many digits as it takes to show the difference."""
    digits = int(np.clip(np.log10(max(abs(before), abs(after), 1e-300) / (abs(after - before) or 1)) + 2.5, 3, 12))
    return f"{_number(before, digits)} to {_number(after, digits)}"


def _duration(seconds: float) -> str:
    unit = next((name for name, size in _DURATIONS.items() if seconds >= 2 * size), "second")
    return counted(round(seconds / _DURATIONS[unit]), unit)


def _number(number: float, digits: int = 3) -> str:
    return f"{float(f'{number:.{digits}g}'):,.12g}"
