"""`fsops init`: proposes a monitor's time column, label and window length from a look at the source."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from statistics import median
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import find_column, kind_of
from fsops.data.values import as_numbers, as_text
from fsops.errors import InputError
from fsops.monitor import Monitor
from fsops.onboarding.check_windows import FEW_ROWS, WindowCount, best_window, count_windows, present, sample_of
from fsops.onboarding.proposal_columns import Advice, advise, choose_label, words_of
from fsops.settings.windows import WindowSettings
from fsops.sources import open_source
from fsops.sources.base import Source
from fsops.sources.date_formats import EPOCH_MICROSECONDS
from fsops.sources.files.csv_file import MissingHeaderError
from fsops.sources.files.listing import list_files
from fsops.sources.times import is_instant, looks_like_time

_HEAD_ROWS = 1000
_TIME_WORDS = {"ts", "time", "timestamp", "datetime", "date", "day", "dt", "at", "epoch", "ds"}
# These times come after the fact, or belong to something other than the row's event.
_OTHER_TIME_WORDS = {"updated", "modified", "deleted", "loaded", "birth", "dob", "end", "expiry", "expires", "last"}
_CLOCK_NAMES = {"time", "hour", "hr", "time_of_day", "uhrzeit", "heure", "hora"}
_CLOCK = r"(?i)^([01]?\d|2[0-4])([:.][0-5]\d){0,2}( ?[AP]M)?$"
_EPOCH_YEARS = (datetime(1990, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC))

_LENGTHS = ("1d", "7d", "1mo", "3mo", "6mo", "1y")
_SHORT_LENGTHS = ("6h", "1h", "15min", "1min")
_WINDOWS_COUNTED = 12
_ENOUGH_ROWS = 2000


@dataclass
class Proposal:
    source: dict[str, Any]
    """The `source` section."""
    every: str = ""
    as_of: datetime | None = None
    """When to run, for a first result."""
    start: datetime | None = None
    """When the second window was due."""
    reasons: dict[str, str] = field(default_factory=dict)
    """By the name of a setting."""
    advice: Advice = field(default_factory=Advice)

    @property
    def monitor(self) -> Monitor:
        return Monitor(name="proposal", source={"time": "", **self.source}, windows={"every": self.every or "1d"})

    def open(self) -> closing[Source]:
        return closing(open_source(self.monitor))

    def suggest_csv(self, setting: str, value: object, reason: str) -> None:
        self.source["csv"] = {**self.source.get("csv", {}), setting: value}
        self.reasons[setting] = reason


def propose(source: dict[str, Any], every: str | None = None) -> Proposal:
    """Fill in what the `source` section and `every` leave open."""
    proposal = Proposal(dict(source), every or "")
    head = _head(proposal)
    _propose_time(proposal, head)
    with proposal.open() as opened:
        if not (span := opened.time_range()):
            raise InputError(f"No row has a time in {proposal.source['time']!r}. Choose another column with --time.")
        counts = _propose_windows(proposal, opened, span)
        filled = [count.window for count in counts if count.rows]
        names = [name for name in opened.schema.names if name == proposal.source["time"] or _scored(opened, name)]
        sample = sample_of(opened, filled[-3:], names)
        texts = {name for name in names if kind_of(opened.schema.field(name).type) == "category"}
        keys = opened.primary_key if len(opened.primary_key) == 1 else ()
    times = sample.pop(proposal.source["time"])
    if label := proposal.source.get("label"):
        proposal.source["label"] = find_column(label, sample, "--label")
    elif label is None:
        proposal.source["label"], proposal.reasons["label"] = choose_label(sample)
    proposal.advice = advise(sample, times, proposal.monitor, keys, texts)
    if proposal.advice.missing and _is_csv(proposal) and "missing" not in proposal.source.get("csv", {}):
        proposal.suggest_csv("missing", proposal.advice.missing, "far below all other values, in several columns")
    return proposal


def _scored(source: Source, name: str) -> bool:
    return kind_of(source.schema.field(name).type) is not None


def _is_csv(proposal: Proposal) -> bool:
    return "path" in proposal.source and not list_files(proposal.source["path"])[0].is_parquet


def _head(proposal: Proposal) -> pa.Table:
    try:
        with proposal.open() as source:
            head = source.head(_HEAD_ROWS)
            if not head.num_rows:
                raise InputError(f"There are no rows in {source.name}. Load some first.")
            return head
    except MissingHeaderError:
        proposal.suggest_csv("header", False, "the first row holds values, so columns are named by position")
        return _head(proposal)


def _propose_time(proposal: Proposal, head: pa.Table) -> None:
    source = proposal.source
    if "time" in source:
        source["time"] = find_column(source["time"], head.column_names, "--time")
    else:
        candidates = sorted(_time_columns(head), key=lambda name: _time_rank(name, head[name]))
        if not candidates:
            shown = ", ".join(head.column_names[:25]) + ", ..." * (head.num_columns > 25)
            raise InputError(
                f"No column holds dates or times, and a monitor compares windows of time. The columns are: {shown}. "
                "Add a column of full dates, or name one with --time and --set source.time_format=FORMAT. "
                "For two tables without times, there is fsops.compare(reference, current) in Python."
            )
        source["time"], *others = candidates
        proposal.reasons["time"] = f"or {_listed(others)}" if others else "the only column of dates or times"
    times = head[source["time"]]
    if "time_format" not in source and (unit := _epoch_unit(times)):
        source["time_format"] = unit
        proposal.reasons["time_format"] = "the only unit that puts the rows between 1990 and 2100"
    clocks = [name for name in head.column_names if name.lower() in _CLOCK_NAMES and name != source["time"]]
    if clocks and _is_csv(proposal) and "time_format" not in source and "time_of_day" not in source.get("csv", {}):
        dates_only = not pc.match_substring(times, ":").combine_chunks().true_count
        clock = head[clocks[0]]
        fits = pc.all(pc.match_substring_regex(clock, _CLOCK)).as_py()
        if dates_only and fits and clock.filter(times.is_valid()).null_count == 0:
            proposal.suggest_csv("time_of_day", clocks[0], f"{source['time']!r} holds only the date")


def _time_columns(head: pa.Table) -> Iterator[str]:
    for name, values in zip(head.column_names, head.columns, strict=True):
        if values.null_count == len(values) or not (is_instant(values.type) or kind_of(values.type)):
            continue
        if is_instant(values.type):
            yield name
            continue
        texts = as_text(values).drop_null()[:20].to_pylist()
        dates = [text for text in texts if looks_like_time(text.strip())]
        # A number is taken for a time only under a time's name.
        named = bool(words_of(name) & _TIME_WORDS)
        if (2 * len(dates) > len(texts) and (named or not dates[0].isdigit())) or (named and _epoch_unit(values)):
            yield name


def _time_rank(name: str, values: pa.ChunkedArray) -> tuple[bool, bool, bool]:
    words = words_of(name)
    return bool(words & _OTHER_TIME_WORDS), values.null_count > len(values) / 10, not words & _TIME_WORDS


def _epoch_unit(values: pa.ChunkedArray) -> str | None:
    if not kind_of(values.type):
        return None
    first = as_numbers(values.drop_null()[:1])[0]
    low, high = (moment.timestamp() * 1e6 for moment in _EPOCH_YEARS)
    return next(
        (unit for unit, size in EPOCH_MICROSECONDS.items() if len(first) and low < first[0] * size < high), None
    )


def _propose_windows(proposal: Proposal, source: Source, span: tuple[datetime, datetime]) -> list[WindowCount]:
    def counted(every: str) -> list[WindowCount]:
        settings = WindowSettings(every=every)
        return count_windows(source, settings, span, present(settings, span), _WINDOWS_COUNTED)

    tried: dict[str, list[WindowCount]] = {}
    for every in [proposal.every] if proposal.every else [*_LENGTHS, *_SHORT_LENGTHS]:
        tried[every] = counted(every)
        grade = _grade(tried[every])
        if grade == (3, True) or (every == _LENGTHS[-1] and max(map(_grade, tried.values()))[0] > 1):
            break
    # Of lengths with too few rows, the longest that still leaves enough windows.
    proposal.every = max(tried, key=lambda every: (_grade(tried[every]), _usual_rows(tried[every])))
    counts, settings = tried[proposal.every], WindowSettings(every=proposal.every)
    proposal.start = settings.calendar.containing(settings.calendar.containing(span[0]).end).end
    proposal.as_of = settings.due(best_window(counts) or settings.calendar.containing(span[0]))
    proposal.reasons["every"] = (
        f"about {_usual_rows(counts):,.0f} rows a window; the rows run from {span[0]:%Y-%m-%d} to {span[1]:%Y-%m-%d}"
    )
    return counts


def _grade(counts: list[WindowCount]) -> tuple[int, bool]:
    """How well a length suits: 3 for windows enough to fill a lookback, down to 0 for gaps. Then, rows enough."""
    filled = sum(count.rows > 0 for count in counts)
    steady = filled >= 0.8 * len(counts)
    rows = _usual_rows(counts)
    return steady * sum(filled >= least for least in ((2, 4, 7) if rows >= FEW_ROWS else (2,))), rows >= _ENOUGH_ROWS


def _usual_rows(counts: list[WindowCount]) -> float:
    return median([count.rows for count in counts if count.rows] or [0])


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:5]))
