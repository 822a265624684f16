"""`fsops init`: proposes a monitor's time column, label and window length from a look at the source."""

from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median
from typing import Any

import pyarrow as pa

from fsops.data.columns import find_column, kind_of
from fsops.errors import InputError
from fsops.monitor import Monitor
from fsops.onboarding.check_windows import FEW_ROWS, WindowCount, best_window, count_windows, present, sample_of
from fsops.onboarding.proposal_columns import Advice, advise, texts_of
from fsops.onboarding.proposal_label import choose_label
from fsops.onboarding.proposal_model import positive_class, prediction_columns
from fsops.onboarding.proposal_time import clock_column, dates_in_parts, epoch_unit, time_columns
from fsops.settings.windows import WindowSettings
from fsops.sources import open_source
from fsops.sources.base import Source, describe_skipped
from fsops.sources.files.csv_header import MissingHeaderError
from fsops.sources.files.listing import list_files
from fsops.text import printable

_HEAD_ROWS = 1000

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
    prediction: list[str] = field(default_factory=list)
    """The columns for `model.prediction`."""
    positive: str | None = None
    """For `scoring.positive`."""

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
            found = " ".join(map(describe_skipped, opened.skipped_rows()))
            raise InputError(f"No row has a time in {proposal.source['time']!r}. {found} Choose another with --time.")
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
        proposal.source["label"], proposal.reasons["label"] = choose_label(
            {name: texts_of(chunks) for name, chunks in sample.items()}, texts
        )
    proposal.advice = advise(sample, times, proposal.monitor, keys, texts)
    proposal.prediction = prediction_columns(sample, proposal.source["label"])
    proposal.positive = positive_class(sample, proposal.source["label"], proposal.prediction)
    for name in proposal.prediction:
        proposal.advice.exclude.pop(name, None)
        proposal.advice.numeric.pop(name, None)
    if proposal.advice.missing and _is_csv(proposal) and "missing" not in proposal.source.get("csv", {}):
        proposal.suggest_csv("missing", proposal.advice.missing, "far below all other values, in several columns")
    return proposal


def _scored(source: Source, name: str) -> bool:
    return kind_of(source.schema.field(name).type) is not None


def _is_csv(proposal: Proposal) -> bool:
    source = proposal.monitor.source
    return source.path is not None and not list_files(source.path, source.credentials).is_parquet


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
    in_parts = dict(dates_in_parts(head)) if "path" in source else {}
    if "time" in source:
        source["time"] = find_column(source["time"], head.column_names, "--time")
    elif candidates := [*time_columns(head), *in_parts]:
        source["time"], *others = candidates
        proposal.reasons["time"] = f"or {_listed(others)}" if others else "the only column of dates or times"
    else:
        shown = ", ".join(map(printable, head.column_names[:25])) + ", ..." * (head.num_columns > 25)
        raise InputError(
            f"No column holds dates or times, and a monitor compares windows of time. The columns are: {shown}. "
            "Add a column of full dates, or name one with --time and --set source.time_format=FORMAT. "
            "For two tables without times, there is fsops.compare(reference, current) in Python."
        )
    time = source["time"]
    if {"time_format", "time_parts"} & source.keys() or "time_of_day" in source.get("csv", {}):
        return
    if unit := epoch_unit(head[time]):
        source["time_format"] = unit
        proposal.reasons["time_format"] = "the only unit that puts the rows between 1990 and 2100"
    elif time in in_parts:
        source["time_parts"], proposal.reasons["time_parts"] = in_parts[time], f"{time!r} holds only the year"
    elif "path" in source and (clock := clock_column(head, time)):
        if _is_csv(proposal):
            proposal.suggest_csv("time_of_day", clock, f"{time!r} holds only the date")
        else:
            source["time_parts"], proposal.reasons["time_parts"] = {"hour": clock}, f"{time!r} holds only the date"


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
    proposal.as_of = settings.due(best_window(counts, span) or settings.calendar.containing(span[0]))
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
