"""Turns a time column of any type into instants in UTC. A column has one format, settled on all its values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import is_text
from fsops.errors import InputError, NeedsSettingError, SettingsError
from fsops.sources.date_formats import EPOCH_MICROSECONDS, NUMBER_FORMATS, SPREADSHEET, find_format, is_date, read_date
from fsops.sources.text_numbers import cast_or_none
from fsops.windows import Window

UTC_TIME = pa.timestamp("us", "UTC")
ISO = "%Y-%m-%d"

# Among dates such as 20240131 these mean "no date". Among epoch times they are real.
NO_DATE_NUMBERS = ("0", "0.0", "-1")

_WALL_TIME = pa.timestamp("us")
_SPREADSHEET_EPOCH = 25_569 * 86_400 * 10**6
# Only the date can be read in two ways. The time of day is free to vary: exporters drop zero seconds and midnights.
_DATE_AND_CLOCK = (
    r"(?i)^(?P<date>.{4,}?\d)(?:(?:T|,?\s+)(?P<hour>[01]?\d|2[0-4])"
    r"(?:[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?)?\s*(?:(?P<half>[AP])\.?M\.?)?"
    r"\s*(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<offset_hour>\d\d):?(?P<offset_minute>\d\d)?)?)?$"
)
_MAY_BE_DATE = re.compile(
    r"(?i)(?=.*\d\d)(\d|q\d|[a-z]+, |mon|tue|wed|thu|fri|sat|sun|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)"
)
_TIME_DIRECTIVE = re.compile(r"%[HIXc]")
_LAST_MICROSECOND = 253_402_387_200e6  # of the year 9999, in any zone
# What people and programs write for "no date": a word, punctuation, or a date of zeros or nines.
_NO_DATE = (
    r"(?i)^\W*(n\W?[ad]|na[nt]|n|null|none|nil|missing|unk(nown)?|undefined|never|pending|tb[acd]|empty|blank"
    r"|(no|invalid) date|not (available|applicable|known|set|recorded)|inf(inity)?|value|ref|num|div/0"
    r"|0+[-/.]0+[-/.]0+([T ].*)?|0{8}|9999\W?99\W?99|99\W99\W9999)?\W*$"
)


@dataclass(frozen=True)
class TimeParser:
    column: str
    zone: ZoneInfo
    """Of times that carry no offset. A time that the autumn change repeats is taken as the first of the two."""
    format: str | None = None
    """Of text and numbers: an epoch unit, or a strptime format. One of a date alone may be followed by any clock."""

    @classmethod
    def settle(cls, column: str, zone: ZoneInfo, time_format: str | None, values: Iterable[pa.Array]) -> Self:
        """The parser for the one format that fits all `values`. They are not consumed if `time_format` is given."""
        if time_format:
            if time_format not in NUMBER_FORMATS and "%" not in time_format:
                raise SettingsError(
                    f"source.time_format: {time_format!r} is no format. Write a strptime format such as "
                    f"'%d/%m/%Y', or one of {', '.join(NUMBER_FORMATS)}."
                )
            return cls(column, zone, time_format)
        chunks = (_as_dates(column, chunk) for chunk in map(_decoded, values) if not is_instant(chunk.type))
        return cls(column, zone, find_format(column, (date for chunk in chunks for date in _distinct_dates(chunk))))

    def to_utc(self, values: pa.Array) -> pa.Array:
        """The values as timestamp[us, UTC]. Text for "no date" gives null. Other unreadable text is an error."""
        values = _decoded(values)
        if is_instant(values.type):
            return self._from_instants(values)
        if self.format in EPOCH_MICROSECONDS:
            return self._from_epoch(values, EPOCH_MICROSECONDS[self.format])
        if self.format == SPREADSHEET:
            # To the second, as a fraction of a day cannot hold 01:00 exactly.
            wall = pc.round_temporal(self._from_epoch(values, 86_400e6).cast(_WALL_TIME), unit="second")
            return self._from_instants(pc.subtract(wall, pa.scalar(_SPREADSHEET_EPOCH, pa.duration("us"))))
        form = self.format or ISO
        if form == ISO and is_text(values.type) and (instants := _cast_iso(values)) is not None:
            return self._from_instants(instants)
        texts = _as_dates(self.column, values)
        if form == ISO and (instants := _cast_iso(texts)) is not None:
            return self._from_instants(instants)
        encoded = texts.dictionary_encode()
        distinct = encoded.dictionary
        times = self._from_whole(distinct, form) if _TIME_DIRECTIVE.search(form) else self._from_parts(distinct, form)
        if times.null_count:
            raise self._misfit(distinct.filter(times.is_null())[0].as_py())
        return times.take(encoded.indices)

    def _from_instants(self, values: pa.Array) -> pa.Array:
        if pa.types.is_timestamp(values.type) and values.type.tz:
            return values.cast(UTC_TIME, safe=False)
        wall = values.cast(_WALL_TIME, safe=False)
        if self.zone.key != "UTC":
            wall = pc.assume_timezone(wall, self.zone.key, ambiguous="earliest", nonexistent="latest")
        return wall.cast(UTC_TIME)

    def _from_epoch(self, values: pa.Array, unit: float) -> pa.Array:
        if is_text(values.type):
            values = _as_text(self.column, values)
            if len(
                words := values.filter(pc.invert(pc.match_substring_regex(values, r"^-?\d+(\.\d*)?([eE]\+?\d+)?$")))
            ):
                raise self._misfit(words[0].as_py())
        microseconds = pc.multiply(values.cast(pa.float64(), safe=False), unit)
        microseconds = pc.if_else(pc.is_nan(microseconds), None, microseconds)
        if len(too_far := values.filter(pc.greater(pc.abs(microseconds), _LAST_MICROSECOND))):
            raise self._misfit(too_far[0].as_py())
        if unit < 1 and pa.types.is_integer(values.type):  # a float cannot hold every nanosecond
            return pc.divide(values.cast(pa.int64()), round(1 / unit)).cast(UTC_TIME)
        return pc.round(microseconds).cast(pa.int64()).cast(UTC_TIME)

    def _from_whole(self, texts: pa.Array, form: str) -> pa.Array:
        import pandas as pd  # Arrow's strptime lacks %f, and takes 31 February for a day in March

        try:
            times = pd.to_datetime(texts.to_pandas(), format=form, errors="coerce", utc="%z" in form.lower())
        except (ValueError, re.error) as error:
            raise SettingsError(f"source.time_format: {form!r} is no strptime format: {error}.") from None
        return self._from_instants(pa.Array.from_pandas(times))

    def _from_parts(self, texts: pa.Array, form: str) -> pa.Array:
        parts = pc.extract_regex(texts, _DATE_AND_CLOCK)

        def number(name: str) -> pa.Array:
            digits = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
            return pc.utf8_lpad(digits, 1, "0").cast(pa.float64())

        def has(name: str, pattern: str = ".") -> pa.Array:
            return pc.match_substring_regex(pc.struct_field(parts, name), pattern)

        def microseconds(hours: pa.Array, minutes: pa.Array, seconds: pa.Array | float = 0.0) -> pa.Array:
            whole = pc.multiply(pc.add(pc.multiply(hours, 60), minutes), 60e6)
            # Cut rather than rounded, so that 23:59:59.9999999 stays in its day.
            return pc.floor(pc.add(whole, pc.add(pc.multiply(seconds, 1e6), 1e-4))).cast(pa.int64())

        dates = pc.if_else(parts.is_valid(), pc.struct_field(parts, "date"), texts).dictionary_encode()
        days = pa.array([read_date(text, form) for text in dates.dictionary.to_pylist()], pa.date32())
        hour = number("hour")
        hour = pc.if_else(pc.and_(has("half"), pc.equal(hour, 12)), 0.0, hour)
        hour = pc.if_else(pc.and_(has("half", "[Pp]"), pc.less(hour, 12)), pc.add(hour, 12), hour)
        clock = microseconds(hour, number("minute"), number("second")).fill_null(0)
        wall = pc.add(days.take(dates.indices).cast(_WALL_TIME), clock.cast(pa.duration("us")))
        offset = microseconds(number("offset_hour"), number("offset_minute"))
        offset = pc.if_else(has("sign", "-"), pc.negate(offset), offset).cast(pa.duration("us"))
        aware = pc.or_(has("utc"), has("sign")).fill_null(False)
        return pc.if_else(aware, pc.subtract(wall, offset).cast(UTC_TIME), self._from_instants(wall))

    def _misfit(self, value: object) -> InputError:
        return NeedsSettingError(
            f"Time column {self.column!r} holds {str(value)[:60]!r}, which does not fit the format {self.format!r}. "
            "Mend the value, or set source.time_format."
        )


def is_instant(dtype: pa.DataType) -> bool:
    """Whether values of this type need no format."""
    return pa.types.is_timestamp(dtype) or pa.types.is_date(dtype) or pa.types.is_null(dtype)


def is_inside(times: pa.Array, window: Window) -> pa.Array:
    start, end = (pa.scalar(bound, UTC_TIME) for bound in (window.start, window.end))
    return pc.and_(pc.greater_equal(times, start), pc.less(times, end))


def is_placeholder(texts: pa.Array) -> pa.Array:
    """Which texts say that there is no time. Real dates that say so, such as 1900-01-01, are `TimeSummary`'s."""
    if start_with_digits(texts):
        return texts.is_null()
    return pc.match_substring_regex(texts, _NO_DATE).fill_null(True)


def start_with_digits(texts: pa.Array) -> bool:
    """A quick test that spares most columns a search for words. It also fails on a start of 00 or 99."""
    least, greatest = pc.min_max(texts).as_py().values()
    return least is None or (least >= "01" and greatest < "99")


def looks_like_time(text: str, *, or_period: bool = True) -> bool:
    """Whether the text is a date in a known spelling, with or without a time of day."""
    if not _MAY_BE_DATE.match(text):
        return False
    parts = re.match(_DATE_AND_CLOCK, text)
    return is_date(parts["date"] if parts else text, or_period=or_period)


def _decoded(values: pa.Array) -> pa.Array:
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _as_text(column: str, values: pa.Array) -> pa.Array:
    dtype = values.type
    if not (is_text(dtype) or pa.types.is_integer(dtype) or pa.types.is_floating(dtype) or pa.types.is_decimal(dtype)):
        raise InputError(f"Time column {column!r} is of type {dtype}. Set source.time to a column of dates or times.")
    texts = pc.utf8_trim_whitespace(values.cast(pa.string()))
    return pc.if_else(is_placeholder(texts), None, texts)


def _as_dates(column: str, values: pa.Array) -> pa.Array:
    texts = _as_text(column, values)
    return pc.if_else(pc.is_in(texts, pa.array(NO_DATE_NUMBERS)), None, texts)


def _cast_iso(texts: pa.Array) -> pa.Array | None:
    """The quick way, for a column in strict ISO 8601 whose values all have an offset or all lack one."""
    wall = cast_or_none(texts, _WALL_TIME)
    return cast_or_none(texts, UTC_TIME) if wall is None else wall


def _distinct_dates(texts: pa.Array) -> list[str]:
    texts = texts.drop_null()
    if _cast_iso(texts) is not None:
        return pc.utf8_slice_codeunits(texts, 0, 10).unique().to_pylist()
    texts = texts.unique()
    return pc.coalesce(pc.struct_field(pc.extract_regex(texts, _DATE_AND_CLOCK), "date"), texts).unique().to_pylist()
