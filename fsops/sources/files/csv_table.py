"""CSV files as one table. They are parsed once, as text, and a window converts only its own cells."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.spill import Loader, SpillStore
from fsops.errors import InputError, SettingsError, did_you_mean
from fsops.settings.source import FeatureSettings, SourceSettings
from fsops.sources.base import SkippedRows
from fsops.sources.files.csv_column import NumberColumn, Survey, without
from fsops.sources.files.csv_file import CsvFile
from fsops.sources.files.csv_types import CsvTypes
from fsops.sources.files.table import STORED_TIME, DataFile, named_time, rows_in
from fsops.sources.files.time_parts import TimeParts
from fsops.sources.text_numbers import shared_unit
from fsops.sources.time_summary import TimeSummary
from fsops.sources.times import UTC_TIME, TimeParser, is_placeholder
from fsops.windows import Window


@dataclass(frozen=True)
class _Block:
    cells: Loader
    instants: Loader
    columns: frozenset[str]
    times: TimeSummary
    is_surveyed: bool


class CsvTable:
    def __init__(
        self, files: list[DataFile], settings: SourceSettings, features: FeatureSettings, zone: ZoneInfo
    ) -> None:
        self._settings = settings
        self._zone = zone
        self._store = SpillStore()
        self._surveys: dict[str, Survey] = defaultdict(Survey)
        self._loaders: list[Loader] = []
        self._timeless: list[Loader] = []
        self._delimiters: set[str] = set()
        self._unnamed: set[str] = set()
        self._parsers: dict[str, TimeParser] = {}
        self.skipped: list[SkippedRows] = []
        for file in files:
            self._parse(file)
        if not self._loaders:
            raise InputError(f"{settings.path} holds no rows.")
        self._drop_unused()
        self._take_off_units()
        if not settings.query:  # whose columns may be in any of its files
            self._check_missing_setting()
        self._time_name = named_time(settings.time, self._surveys)
        self._types = CsvTypes(self._surveys, settings, features)
        self.schema = self._types.schema
        self.spellings = {
            name: column.spelling
            for name, column in self._types.columns.items()
            if column and column.type != pa.string()
        }
        self.numbers_with_text = {
            name
            for name, column in self._types.columns.items()
            if isinstance(column, NumberColumn) and column.survey.words
        }
        # A first column without a name is the row number that pandas and R write.
        self.primary_key = list({"column_1"} & self._unnamed & self._surveys.keys()) if settings.csv.header else []

    @property
    def notes(self) -> dict[str, str]:
        notes = {name: ", ".join(self._types.remarks(name)) for name in self._surveys}
        notes |= {name: f"dates read as {parser.format}" for name, parser in self._parsers.items()}
        return {name: note for name, note in notes.items() if note}

    def head(self, rows: int) -> pa.Table:
        return pa.table(_select(self._loaders[0](), self.schema.names)[:rows])

    def scan(
        self, window: Window | None, columns: Sequence[str], only: _Block | None = None
    ) -> Iterator[pa.RecordBatch]:
        names, time = [name for name in columns if name != STORED_TIME], self._time_name
        for name in names:
            self._types.refuse_doubt(name, commas_delimit=self._delimiters == {","})
        if not (window or time):
            for cells in (_select(load(), names) for load in self._loaders):
                yield pa.record_batch({name: self._convert(name, cells[name]) for name in names})
            return
        for block in [only] if only else self.blocks:
            if window and not block.times.overlaps(window):
                continue
            times, cells = block.instants().column(0), _select(stored := block.cells(), names)
            if window:
                times, cells = rows_in(window, times, cells)
            made = {time: times, STORED_TIME: self._time_texts(stored, time) if STORED_TIME in columns else None}
            convert = self._convert if block.is_surveyed else self._convert_unsurveyed
            if len(times):
                arrays = [made[name] if name in made else convert(name, cells[name]) for name in columns]
                yield pa.record_batch(arrays, names=list(columns))

    def close(self) -> None:
        self._store.close()

    def _parse(self, file: DataFile) -> None:
        layout = CsvFile.inspect(file.location, self._settings.csv, self._settings.time)
        if layout is None:
            return
        self._delimiters.add(layout.delimiter)
        self._unnamed |= set(layout.names) - set(layout.header)
        time = named_time(self._settings.time, layout.names)
        for batch in layout.batches(time, self.skipped):
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            for name, value in file.partition.items():
                columns[name] = pa.repeat(pa.scalar(value, pa.string()), len(batch))
            for name in columns:
                if name != time and (marks := self._settings.csv.missing_in(name)):
                    columns[name] = without(columns[name], marks)
            cells = pa.record_batch(columns)
            # Rows without a time, such as one of units, belong to no window, and so have no say in the types.
            if time and (timeless := self._lack_time(time, batch[time])).true_count:
                self._timeless.append(self._store.keep(cells.filter(timeless)))
                cells = cells.filter(pc.invert(timeless))
            for name, values in zip(columns, cells.columns, strict=True):
                self._surveys[name].add(values)
            self._loaders.append(self._store.keep(cells))

    def _lack_time(self, name: str, texts: pa.Array) -> pa.Array:
        marks = self._settings.csv.missing_in(name)
        return is_placeholder(without(texts, marks) if marks else texts)

    def _drop_unused(self) -> None:
        for name in self._unnamed:
            if not self._surveys[name].numbers + self._surveys[name].words:
                del self._surveys[name]

    def _check_missing_setting(self) -> None:
        missing = self._settings.csv.missing
        for name in missing.keys() - self._surveys.keys() if isinstance(missing, dict) else ():
            raise SettingsError(f"source.csv.missing: There is no column {name!r}. {did_you_mean(name, self._surveys)}")

    def _take_off_units(self) -> None:
        for name, survey in self._surveys.items():
            if unit := shared_unit(survey.some_words):
                self._surveys[name] = Survey(unit)
                for load in self._loaders:
                    self._surveys[name].add(_select(load(), [name])[0])

    def _convert(self, name: str, cells: pa.Array) -> pa.Array:
        column = self._types.columns[name]
        return column.convert(cells) if column else self._parser(name).to_utc(cells)

    def _convert_unsurveyed(self, name: str, cells: pa.Array) -> pa.Array:
        """These cells had no say in the column's type. One that does not fit it is null."""
        dtype = self.schema.field(name).type
        try:
            return self._convert(name, cells).cast(dtype)
        except (pa.ArrowInvalid, InputError):
            distinct, codes = (encoded := cells.dictionary_encode()).dictionary, encoded.indices
            if (half := len(distinct) // 2) == 0:
                return pa.nulls(len(cells), dtype)
            halves = [self._convert_unsurveyed(name, part) for part in (distinct[:half], distinct[half:])]
            return pa.concat_arrays(halves).take(codes)

    @cached_property
    def _time(self) -> TimeParts:
        return TimeParts(self._settings, self._surveys)

    @cached_property
    def blocks(self) -> list[_Block]:
        blocks = []
        for loaders, is_surveyed in ((self._timeless, False), (self._loaders, True)):
            for load in loaders:
                texts = self._time_texts(cells := load(), self._time.column)
                times = self._parser(self._time.column).to_utc(texts) if is_surveyed else pa.nulls(len(cells), UTC_TIME)
                instants = self._store.keep(pa.record_batch({"time": times}))
                summary = TimeSummary.of(times, texts)
                blocks.append(_Block(load, instants, frozenset(cells.schema.names), summary, is_surveyed))
        return blocks

    def _parser(self, name: str) -> TimeParser:
        if name not in self._parsers:
            time_format = self._settings.time_format if name == self._time_name else None
            texts = (self._time_texts(load(), name) for load in self._loaders)
            self._parsers[name] = TimeParser.settle(name, self._zone, time_format, texts)
        return self._parsers[name]

    def _time_texts(self, cells: pa.RecordBatch, name: str) -> pa.Array:
        if name != self._time_name:
            return _select(cells, [name])[0]
        for lacking in set(self._time.names).difference(cells.schema.names):
            raise InputError(f"A file in {self._settings.path} lacks the time column {lacking!r}. Add it there.")
        return self._time.join(cells)


def _select(cells: pa.RecordBatch, names: Sequence[str]) -> pa.RecordBatch:
    """These columns, null where the batch's file lacks one."""
    present = set(cells.schema.names)
    return pa.record_batch({name: cells[name] if name in present else pa.nulls(len(cells), "string") for name in names})
