"""`fsops init`: proposes the columns that hold the time, from the first rows as they are stored."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import kind_of
from fsops.data.values import as_numbers, as_text
from fsops.onboarding.proposal_label import words_of
from fsops.sources.date_formats import EPOCH_MICROSECONDS
from fsops.sources.times import is_instant, is_placeholder, looks_like_time

_TIME_WORDS = {"ts", "time", "timestamp", "datetime", "date", "day", "dt", "at", "epoch", "ds", "month", "period"}
# These times come after the fact, or belong to something other than the row's event.
_OTHER_TIME_WORDS = {"updated", "modified", "deleted", "loaded", "birth", "dob", "end", "expiry", "expires", "last"}
_CLOCK_NAMES = {"time", "hour", "hr", "time_of_day", "uhrzeit", "heure", "hora"}
_CLOCK = r"(?i)^([01]?\d|2[0-4])([:.][0-5]\d){0,2}( ?[AP]M)?$"
_EPOCH_YEARS = (datetime(1990, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC))
# In order: the words that name each part of a date, and its values.
_PARTS = {
    "year": ({"year", "yr", "yyyy"}, r"(19|20)\d\d"),
    "month": (
        {"month", "mo", "mon", "mnth", "mm"},
        r"0?[1-9]|1[0-2]|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)\w*",
    ),
    "day": ({"day", "dy", "da", "dd", "dom", "dayofmonth"}, r"0?[1-9]|[12]\d|3[01]"),
    "hour": ({"hour", "hr", "hh"}, r"[01]?\d|2[0-4]"),
    "minute": ({"minute", "min"}, r"[0-5]?\d"),
}


def time_columns(head: pa.Table) -> list[str]:
    """The columns of whole dates or times, the likeliest first."""

    def rank(name: str) -> tuple[bool, bool, bool]:
        words = words_of(name)
        return bool(words & _OTHER_TIME_WORDS), head[name].null_count > len(head) / 10, not words & _TIME_WORDS

    return sorted((name for name in head.column_names if _holds_times(name, head[name])), key=rank)


def dates_in_parts(head: pa.Table) -> Iterator[tuple[str, dict[str, str]]]:
    """Each column of years that has further parts beside it, such as sale_year with sale_month and sale_day."""
    for year in head.column_names:
        if _holds_part("year", year, head[year]):
            prefix, parts = words_of(year) - _PARTS["year"][0], {}
            for part, (words, _) in list(_PARTS.items())[1:]:
                spare = {"of", "month"} if part == "day" else set()
                fits = (name for name in head.column_names if words_of(name) - words - spare == prefix)
                if not (name := next((name for name in fits if _holds_part(part, name, head[name])), None)):
                    break
                parts[part] = name
            if parts and not prefix & _OTHER_TIME_WORDS:
                yield year, parts


def clock_column(head: pa.Table, time: str) -> str | None:
    """The column with the hour or the clock time, where `time` holds only dates."""
    dates = head[time].cast(pa.string())
    if pc.any(pc.match_substring_regex(dates, r":\d*[1-9]|[1-9]0?:|[Z+]")).as_py():
        return None
    for name in head.column_names:
        if name.lower() in _CLOCK_NAMES and name != time and not is_instant(head[name].type):
            clocks = head[name].filter(dates.is_valid())
            if not clocks.null_count and pc.all(pc.match_substring_regex(clocks.cast(pa.string()), _CLOCK)).as_py():
                return name
    return None


def epoch_unit(values: pa.ChunkedArray) -> str | None:
    numbers = as_numbers(values)[0] if kind_of(values.type) else np.empty(0)
    if not len(numbers := numbers[numbers > 0]):
        return None
    low, high = (moment.timestamp() * 1e6 for moment in _EPOCH_YEARS)
    return next((unit for unit, size in EPOCH_MICROSECONDS.items() if low < np.median(numbers) * size < high), None)


def _filled(values: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = pc.utf8_trim_whitespace(as_text(values))
    return texts.filter(pc.invert(is_placeholder(texts)))


def _holds_times(name: str, values: pa.ChunkedArray) -> bool:
    if is_instant(values.type) or not kind_of(values.type):
        return is_instant(values.type) and values.null_count < len(values)
    # A number is taken for a time only under a time's name.
    named = bool(words_of(name) & _TIME_WORDS)
    texts = _filled(values)[:20].to_pylist() if named or kind_of(values.type) == "category" else []
    dates = [text for text in texts if (named or not text.replace(".", "", 1).isdigit()) and looks_like_time(text)]
    return 2 * len(dates) > len(texts) or (named and bool(epoch_unit(values)))


def _holds_part(part: str, name: str, values: pa.ChunkedArray) -> bool:
    words, pattern = _PARTS[part]
    if not (words_of(name) & words and kind_of(values.type)):
        return False
    return bool(pc.all(pc.match_substring_regex(_filled(values), rf"(?i)^({pattern})(\.0)?$")).as_py())
