"""Finds the one format that fits all the dates of a column. Where two fit, it asks."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

from fsops.errors import InputError, NeedsSettingError

EPOCH_MICROSECONDS = {"epoch_s": 1e6, "epoch_ms": 1e3, "epoch_us": 1.0, "epoch_ns": 1e-3}
# Days since 30 December 1899, on the wall clock.
SPREADSHEET = "excel"
NUMBER_FORMATS = (*EPOCH_MICROSECONDS, SPREADSHEET)

_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%Y %m", "%m %Y")
_NAMED_ORDERS = ("%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d", "%b %Y", "%b %y", "%Y %b")
_DATE_FORMATS = (
    *(order.replace(" ", mark) for mark in "-/." for order in _ORDERS),
    *(order.replace(" ", mark) for mark in (" ", "-", "/", "") for order in _NAMED_ORDERS),
    *("%b %d, %Y", "%b, %Y", "%Y%m%d", "%Y%m", "%YM%m", "%G-W%V-%u"),
)
# strptime is lenient about widths, and would take the numbers 202411 and 1.2345 for dates.
_SHAPES = {
    "%Y%m%d": r"\d{8}",
    "%Y%m": r"(19|20|99)\d{4}",
    "%m.%Y": r"\d\d\.(19|20)\d\d",
    "%Y.%m": r"(19|20)\d\d\.\d\d",
}
# A date that fits no format as it stands is tried again after these. A period stands for its first day.
_RESPELLINGS: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (
        r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(r?uary|ch|il|e|y|ust|t?ember|t|ober)?(\.(?= )|(?![a-z]))",
        r"\1",
    ),
    (r"(?<=\d)(st|nd|rd|th)\b", ""),
    (r"^(\d{6}|\d{8})\.0$", r"\1"),
    (r"^q([1-4])[ /-]?(\d{4})$", r"\2Q\1"),
    (r"^(\d{4})[ /-]?q([1-4])$", lambda quarter: f"{quarter[1]}-{3 * int(quarter[2]) - 2}"),
    (r"^(\d{4})-?w(\d\d)$", r"\1-W\2-1"),
    (r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$", r"\1"),
)
# Programs write these so, whatever the format of the real dates.
_ISO_PLACEHOLDERS = {"0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "9999-12-31"}


def is_date(text: str, *, or_period: bool = True) -> bool:
    shape = _shape(_respelt(text))
    formats = (form for form in _DATE_FORMATS if or_period or "%d" in form)
    return any(read_date(text, form) for form in formats if _shape(form) == shape)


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
    if text in _ISO_PLACEHOLDERS:
        return date.fromisoformat(text)
    for spelling in dict.fromkeys((text, _respelt(text))):
        if form not in _SHAPES or re.fullmatch(_SHAPES[form], spelling):
            with suppress(ValueError, re.error):
                return datetime.strptime(spelling, form).date()  # noqa: DTZ007 (a date has no zone)
    return None


@lru_cache(maxsize=16)
def _respelt(text: str) -> str:
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text


def _shape(text: str) -> str:
    """The punctuation alone. Comparing it first spares most of strptime's slow failures."""
    return re.sub(r"[\w%\s]", "", text)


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
