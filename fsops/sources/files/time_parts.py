"""The columns that hold a row's time: one, or several such as year, month and day."""

from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import find_column
from fsops.settings.source import SourceSettings
from fsops.sources.times import is_instant, is_placeholder

# In order, what stands before each part, and its least number of digits.
_JOINS = {"month": ("-", 2), "day": ("-", 2), "hour": (" ", 1), "minute": (":", 2), "second": (":", 2)}


class TimeParts:
    def __init__(self, settings: SourceSettings, names: Collection[str]) -> None:
        self.column = find_column(settings.time, names, "source.time")
        self._parts: dict[str, str] = {
            part: find_column(name, names, f"source.time_parts.{part}") for part, name in settings.time_parts.items()
        }
        if settings.csv.time_of_day:
            self._parts["hour"] = find_column(settings.csv.time_of_day, names, "source.csv.time_of_day")
        self.names = list(dict.fromkeys([self.column, *self._parts.values()]))

    def join(self, columns: Mapping[str, pa.Array] | pa.RecordBatch) -> pa.Array:
        """The time column as it is, or else its parts as one text. That is null where any part is missing."""
        times = columns[self.column]
        if not self._parts:
            return times
        times = _as_text(times.cast(pa.date32()) if is_instant(times.type) else times)
        for part, (mark, digits) in _JOINS.items():
            if part in self._parts:
                values = pc.utf8_lpad(_as_text(columns[self._parts[part]]), digits, "0")
                times = pc.binary_join_element_wise(times, values, mark)
        return times


def _as_text(values: pa.Array) -> pa.Array:
    # pandas writes whole numbers as 3.0 where some are missing.
    texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(values.cast(pa.string())), r"^(\d+)\.0$", r"\1")
    is_missing = pc.and_not(is_placeholder(texts), pc.match_substring(texts, "0"))  # 00.00.00 is midnight
    return pc.if_else(is_missing, None, texts)
