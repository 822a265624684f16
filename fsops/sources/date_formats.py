"""Finds the one format that fits all the dates of a column. Where two fit, it asks."""

import re
from collections.abc import Iterable
from datetime import date, datetime
from functools import lru_cache

from fsops.errors import InputError, NeedsSettingError

EPOCH_MICROSECONDS = {"epoch_s": 1e6, "epoch_ms": 1e3, "epoch_us": 1.0, "epoch_ns": 1e-3}
# Days since 30 December 1899, on the wall clock.
SPREADSHEET = "excel"
NUMBER_FORMATS = (*EPOCH_MICROSECONDS, SPREADSHEET)

_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d")
_NAMED_MONTHS = ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%d/%b/%Y", "%d%b%Y", "%b %d, %Y", "%b %d %Y", "%b %Y")
_DATE_FORMATS = (
    *(order.replace(" ", mark) for mark in "-/." for order in _ORDERS),
    *(day + form for form in _NAMED_MONTHS for day in ("", "%a, ")),
    *(day + form.replace("%b", "%B") for form in _NAMED_MONTHS for day in ("", "%A, ")),
    *("%Y%m%d", "%Y-%m", "%Y/%m"),
)


def is_date(text: str) -> bool:
    return any(read_date(text, form) for form in _DATE_FORMATS)


def find_format(column: str, texts: Iterable[str]) -> str | None:
    """None if there are no texts."""
    dates: dict[str, None] = {}
    formats = list(_DATE_FORMATS)
    for text in texts:
        if text not in dates:
            formats = _narrow(column, formats, text, next(iter(dates), None))
            dates[text] = None
    return _choose(column, formats, list(dates)) if dates else None


@lru_cache(maxsize=1 << 15)
def read_date(text: str, form: str) -> date | None:
    if form == "%Y%m%d" and len(text) != 8:  # strptime would take 202411 for 1 January
        return None
    try:
        return datetime.strptime(text, form).date()  # noqa: DTZ007 (a date has no zone)
    except (ValueError, re.error):
        return None


def _narrow(column: str, formats: list[str], text: str, first: str | None) -> list[str]:
    if fitting := [form for form in formats if read_date(text, form)]:
        return fitting
    if first is not None:
        raise InputError(
            f"Time column {column!r} holds {text[:60]!r}, which is not a date written like the others, such as "
            f"{first!r} ({formats[0]}). Mend the value: a column has one format."
        )
    if re.fullmatch(r"-?\d+(\.\d*)?(e\+\d+)?", text):
        raise NeedsSettingError(
            f"Time column {column!r} holds numbers such as {text}, and their unit is never guessed. "
            f"Set source.time_format to one of {', '.join(NUMBER_FORMATS)}, or to a format such as '%Y'."
        )
    raise NeedsSettingError(
        f"Time column {column!r} holds {text[:60]!r}, which is not a date in a known spelling. Set source.time to "
        "another column, or source.time_format to a strptime format such as '%d/%m/%Y %H:%M'."
    )


def _choose(column: str, formats: list[str], dates: list[str]) -> str:
    readings: dict[tuple[date, ...], str] = {}
    for form in formats:
        readings.setdefault(tuple(filter(None, (read_date(text, form) for text in dates))), form)
    # Any 25/04/24 is also a day in 2025. That rare order is a rival only where it keeps the dates as close together.
    shortest = min(max(days) - min(days) for days in readings)
    rivals = [(days, form) for days, form in readings.items() if form[:2] != "%y" or max(days) - min(days) == shortest]
    if len(rivals) == 1:
        return rivals[0][1]
    (one, one_form), (other, other_form) = rivals[:2]
    at = next(index for index in range(len(dates)) if one[index] != other[index])
    raise NeedsSettingError(
        f"Time column {column!r} can be read in more than one way: {dates[at]!r} is {one[at]:%d %B %Y} or "
        f"{other[at]:%d %B %Y}. Set source.time_format to {one_form!r} for the first, or {other_form!r} for the second."
    )
