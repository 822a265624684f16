"""CSV files as one table. They are parsed once, as text, and a window converts only its own cells."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from fsops.errors import InputError, SettingsError, did_you_mean
from fsops.scoring.columns import find_column, match_columns
from fsops.settings.source import FeatureSettings, SourceSettings
from fsops.sources.csv_column import MISSING_MARKS, NEVER_VALUES, NumberColumn, Survey, TextColumn, without
from fsops.sources.csv_file import CsvFile
from fsops.sources.file_listing import DataFile
from fsops.sources.file_spool import FileSpool, Loader
from fsops.sources.file_table import Span, rows_in
from fsops.sources.text_numbers import plain_numbers, shared_unit
from fsops.sources.times import UTC_TIME, TimeParser
from fsops.windows import Window

# A spreadsheet's row of sums belongs to no window.
_NO_TIME = MISSING_MARKS | {"Total", "TOTAL", "total", "Grand Total", "Sum"}


@dataclass(frozen=True)
class _Block:
    cells: Loader
    times: Loader
    span: Span


class CsvTable:
    def __init__(
        self, files: list[DataFile], settings: SourceSettings, features: FeatureSettings, zone: ZoneInfo
    ) -> None:
        self._settings = settings
        self._zone = zone
        self._spool = FileSpool()
        self._surveys: dict[str, Survey] = defaultdict(Survey)
        self._loaders: list[Loader] = []
        self._delimiters: set[str] = set()
        self._unnamed: set[str] = set()
        self._parsers: dict[str, TimeParser] = {}
        for file in files:
            self._parse(file)
        if not self._loaders:
            raise InputError(f"{settings.path} holds no rows.")
        for name in self._unnamed:
            if not self._surveys[name].numbers + self._surveys[name].words:
                del self._surveys[name]
        self._categorical = match_columns(features.categorical, self._surveys, "features.categorical")
        self._numeric = match_columns(features.numeric, self._surveys, "features.numeric")
        self._label = settings.label and find_column(settings.label, self._surveys, "source.label")
        for name in settings.csv.missing if isinstance(settings.csv.missing, dict) else ():
            if name not in self._surveys:
                raise SettingsError(
                    f"source.csv.missing: There is no column {name!r}. {did_you_mean(name, self._surveys)}"
                )
        self._take_off_units()
        self._columns = {name: self._decide(name, survey) for name, survey in self._surveys.items()}
        self.schema = pa.schema({name: column.type if column else UTC_TIME for name, column in self._columns.items()})
        # A first column without a name is the row number that pandas and R write.
        self.primary_key = (
            ["column_1"] if settings.csv.header and "column_1" in self._unnamed & {*self._columns} else []
        )

    @property
    def notes(self) -> dict[str, str]:
        notes = {name: ", ".join(self._remarks(name)) for name in self._columns}
        return {name: note for name, note in notes.items() if note}

    def head(self, rows: int) -> pa.Table:
        return pa.table(_select(self._loaders[0](), self.schema.names)[:rows])

    def absent(self, window: Window) -> set[str]:
        blocks = [block for block in self._blocks if block.span.overlaps(window)]
        return set(self._columns).difference(*(block.cells().schema.names for block in blocks)) if blocks else set()

    def spans(self) -> list[Span]:
        return [block.span for block in self._blocks]

    def scan(self, window: Window, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for name in columns:
            self._refuse_doubt(name)
        for block in self._blocks:
            if block.span.overlaps(window):
                times, cells = rows_in(window, block.times().column(0), _select(block.cells(), columns))
                if len(times):
                    arrays = [times if name == self._time else self._convert(name, cells[name]) for name in columns]
                    yield pa.record_batch(arrays, names=list(columns))

    def close(self) -> None:
        self._spool.close()

    def _parse(self, file: DataFile) -> None:
        layout = CsvFile.inspect(file.path, self._settings.csv, self._settings.time)
        if layout is None:
            return
        self._delimiters.add(layout.delimiter)
        self._unnamed |= set(layout.names) - set(layout.header)
        time = [name for name in layout.names if name.casefold() == self._settings.time.casefold()]
        for batch in layout.batches():
            # Rows without a time, such as one of units, belong to no window, and so have no say in the types.
            if len(time) == 1 and batch[time[0]].null_count:
                batch = batch.filter(batch[time[0]].is_valid())
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            for name, value in file.partition.items():
                columns[name] = pa.repeat(pa.scalar(value, pa.string()), len(batch))
            for name in columns:
                if marks := self._sentinels(name):
                    columns[name] = without(columns[name], marks)
                self._surveys[name].add(columns[name])
            self._loaders.append(self._spool.keep(pa.record_batch(columns)))

    def _take_off_units(self) -> None:
        for name, survey in self._surveys.items():
            if name not in self._categorical and (unit := shared_unit(survey.some_words)):
                self._surveys[name] = Survey(unit)
                for load in self._loaders:
                    self._surveys[name].add(_select(load(), [name])[0])

    def _sentinels(self, name: str) -> Sequence[str]:
        missing = self._settings.csv.missing
        return missing.get(name, ()) if isinstance(missing, dict) else missing

    def _decide(self, name: str, survey: Survey) -> NumberColumn | TextColumn | None:
        """How to convert a column. None for times."""
        if name not in self._categorical:
            if name.casefold() == self._settings.time.casefold() or survey.is_times:
                return None
            if survey.is_booleans:
                return TextColumn(MISSING_MARKS, pa.bool_())
            if survey.is_numbers or name in self._numeric:
                decimal = self._settings.csv.decimal or survey.decimal or self._usual_decimal or "."
                sentinels = plain_numbers(pa.array(self._sentinels(name), pa.string()), ".").drop_null()
                dtype = pa.int64() if survey.whole else pa.float64()
                return NumberColumn(dtype, decimal, survey, sentinels.cast(pa.float64()))
        if name == self._label:
            return TextColumn(NEVER_VALUES | self._usual_marks | {"NA", "null", "?"})
        codes = all(word.isupper() for word in survey.some_words)
        return TextColumn(NEVER_VALUES | (self._usual_marks - {"NA"} if codes else self._usual_marks))

    @cached_property
    def _usual_marks(self) -> set[str]:
        """What the columns of numbers hold for missing is this file's way to write it."""
        numbers = [survey for survey in self._surveys.values() if survey.is_numbers and survey.numbers]
        return {mark for survey in numbers for mark in survey.marks}

    @cached_property
    def _usual_decimal(self) -> str | None:
        marks = {survey.decimal for survey in self._surveys.values() if survey.is_numbers and survey.decimal}
        return marks.pop() if len(marks) == 1 else None

    def _refuse_doubt(self, name: str) -> None:
        survey = self._surveys[name]
        if not (isinstance(self._columns[name], NumberColumn) and survey.doubtful):
            return
        standard = self._delimiters == {","} and "." in survey.doubtful
        if not (standard or self._settings.csv.decimal or survey.decimal or self._usual_decimal):
            point, comma = (plain_numbers(pa.array([survey.doubtful]), mark)[0].as_py() for mark in ".,")
            raise InputError(
                f"Column {name!r} holds {survey.doubtful!r}, which may be {float(point):.10g} or {float(comma):.10g}. "
                "Set source.csv.decimal to '.' for the first, or ',' for the second."
            )

    def _convert(self, name: str, cells: pa.Array) -> pa.Array:
        column = self._columns[name]
        return column.convert(cells) if column else self._parser(name).to_utc(without(cells, _NO_TIME))

    @cached_property
    def _time(self) -> str:
        return find_column(self._settings.time, self._columns, "source.time")

    @cached_property
    def _blocks(self) -> list[_Block]:
        blocks = []
        for load in self._loaders:
            times = self._parser(self._time).to_utc(self._time_texts(load(), self._time))
            if span := Span.of(times):
                blocks.append(_Block(load, self._spool.keep(pa.record_batch({"time": times})), span))
        return blocks

    def _parser(self, name: str) -> TimeParser:
        if name not in self._parsers:
            time_format = self._settings.time_format if name == self._time else None
            texts = (self._time_texts(load(), name) for load in self._loaders)
            self._parsers[name] = TimeParser.settle(name, self._zone, time_format, texts)
        return self._parsers[name]

    def _time_texts(self, cells: pa.RecordBatch, name: str) -> pa.Array:
        if name == self._time and name not in cells.schema.names:
            raise InputError(f"One of the files in {self._settings.path} lacks the time column {name!r}. Add it there.")
        dates = without(_select(cells, [name])[0], _NO_TIME)
        if name != self._time or not self._settings.csv.time_of_day:
            return dates
        clock = find_column(self._settings.csv.time_of_day, cells.schema.names, "source.csv.time_of_day")
        return pc.binary_join_element_wise(dates, without(cells[clock], MISSING_MARKS), " ")

    def _remarks(self, name: str) -> Iterator[str]:
        survey, column = self._surveys[name], self._columns[name]
        if name in self._parsers:
            yield f"read as {self._parsers[name].format}"
        if isinstance(column, NumberColumn):
            if column.decimal == "," and not survey.whole:
                yield "decimal commas"
            if survey.unit:
                yield f"in {survey.unit}"
            if survey.words:
                yield f"{survey.words:,} cells such as {next(iter(survey.some_words))[:30]!r} are no numbers"
        missing = column.missing if isinstance(column, TextColumn) else MISSING_MARKS
        if marks := sorted(survey.marks & missing - {""}):
            yield f"{' and '.join(map(repr, marks))} read as missing"
        if kept := sorted(survey.marks - missing):
            yield f"{' and '.join(map(repr, kept))} kept as a value"


def _select(cells: pa.RecordBatch, names: Sequence[str]) -> pa.RecordBatch:
    """These columns, null where the batch's file lacks one."""
    present = set(cells.schema.names)
    return pa.record_batch({name: cells[name] if name in present else pa.nulls(len(cells), "string") for name in names})
