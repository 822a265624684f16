"""`fsops init`: proposes what to leave out and how to read the rest, from names and a sample of values."""

from calendar import month_name
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import kind_of
from fsops.data.values import as_numbers, as_text
from fsops.monitor import Monitor
from fsops.onboarding.check_columns import numbers_as_text
from fsops.onboarding.proposal_label import is_prediction, words_of
from fsops.sources.times import UTC_TIME

Sample = Mapping[str, Sequence[pa.Array]]

_KEY_WORDS = {"id", "uuid", "guid", "key", "index", "unnamed", "instant", "no", "nr", "number"}
_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "postal"}
_FEWEST_KEY_ROWS = 30
_HIGHEST_SENTINEL = -99


@dataclass
class Advice:
    """Columns for each list under `features`, with the reason."""

    exclude: dict[str, str] = field(default_factory=dict)
    categorical: dict[str, str] = field(default_factory=dict)
    numeric: dict[str, str] = field(default_factory=dict)
    missing: list[int] = field(default_factory=list)


def advise(sample: Sample, times: Sequence[pa.Array], monitor: Monitor, keys: Sequence[str], texts: set[str]) -> Advice:
    """`texts` are the columns whose type is text. A column of numbers with a stray word is not among them."""
    advice = Advice(missing=_sentinels(sample))
    calendar = _calendar(times)
    as_numeric = numbers_as_text({name: sample[name] for name in sample if name in texts}, monitor.features)
    # Where other quantities have the type of a number, whole numbers were made text on purpose.
    on_purpose = not texts.issuperset(sample) and all(_whole(sample[name]) for name in as_numeric)
    # An hour is a fair feature, as every day has them all. A clock time or a part of the date is not.
    parts = {monitor.source.csv.time_of_day: "hour"} | {name: part for part, name in monitor.source.time_parts.items()}
    for name, chunks in sample.items():
        if name == monitor.source.label or name in keys or not chunks:
            continue
        is_text = name in texts
        if name in parts and (is_text or parts[name] != "hour"):
            advice.exclude[name] = "part of the time"
        elif is_prediction(name, monitor.source.label):
            advice.exclude[name] = "by its name a model's output, not an input"
        elif part := _calendar_part(name, chunks, calendar):
            advice.exclude[name] = f"the {part} of {monitor.source.time!r}, so it drifts in every window"
        elif _is_key(name, chunks, is_text and name not in as_numeric):
            advice.exclude[name] = "every row has a value of its own"
        elif words_of(name) & _CODE_WORDS and (name in as_numeric or (not is_text and _whole(chunks))):
            advice.categorical[name] = "by its name a code, not a quantity"
        elif name in as_numeric and on_purpose:
            advice.categorical[name] = "whole numbers stored as text; move it to `numeric` if it is a quantity"
        elif name in as_numeric:
            advice.numeric[name] = "numbers stored as text"
    return advice


def texts_of(chunks: Sequence[pa.Array]) -> pa.ChunkedArray:
    return pa.chunked_array(map(as_text, chunks), pa.large_string())


def _numbers(chunks: Sequence[pa.Array]) -> np.ndarray:
    numbers = np.concatenate([np.empty(0), *(as_numbers(chunk)[0] for chunk in chunks)])
    return numbers[np.isfinite(numbers)]


def _whole(chunks: Sequence[pa.Array]) -> bool:
    numbers = _numbers(chunks)
    return bool(len(numbers) and (numbers == np.floor(numbers)).all())


def _calendar(times: Sequence[pa.Array]) -> dict[str, pa.ChunkedArray]:
    moments = pa.chunked_array(times, UTC_TIME)
    parts = {"year": pc.year, "month": pc.month, "week": pc.iso_week, "day of the year": pc.day_of_year}
    calendar = {part: as_text(function(moments)) for part, function in parts.items()}
    months = pa.array([name.lower() for name in month_name], pa.large_string()).take(pc.month(moments))
    return calendar | {"month's name": months, "month's short name": pc.utf8_slice_codeunits(months, 0, 3)}


def _calendar_part(name: str, chunks: Sequence[pa.Array], calendar: Mapping[str, pa.ChunkedArray]) -> str | None:
    values = pc.utf8_lower(texts_of(chunks))
    for part, expected in calendar.items():
        # A constant may equal a month by chance.
        if values.equals(expected) and (part == "year" or len(expected.unique()) > 1):
            return part
    # Weeks are numbered in several ways, so there the name and a near miss will do.
    if "week" in words_of(name) and len(numbers := _numbers(chunks)) == len(values):
        weeks = as_numbers(calendar["week"])[0]
        return "week" if np.mean(np.abs(numbers - weeks) <= 1) > 0.9 else None
    return None


def _is_key(name: str, chunks: Sequence[pa.Array], is_text: bool) -> bool:
    values = texts_of(chunks)
    if len(values) < _FEWEST_KEY_ROWS or len(values.unique()) < len(values):
        return False
    if is_text:
        return True
    row_numbers = len(numbers := _numbers(chunks)) > 1 and np.median(np.diff(np.sort(numbers))) == 1
    return _whole(chunks) and bool(words_of(name) & _KEY_WORDS or row_numbers)


def _sentinels(sample: Sample) -> list[int]:
    """Such as -999: the least value of several columns, and far from their next."""
    lowest: Counter[int] = Counter()
    for chunks in sample.values():
        values = np.unique(_numbers(chunks)) if chunks and kind_of(chunks[0].type) == "number" else np.empty(0)
        if len(values) > 1 and values[0] <= _HIGHEST_SENTINEL and values[0].is_integer() and values[1] > values[0] / 2:
            lowest[int(values[0])] += 1
    return sorted(value for value, columns in lowest.items() if columns > 1)
