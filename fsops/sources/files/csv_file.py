"""One CSV file: finds its delimiter and header, and has Arrow parse its rows into text."""

import csv
import io
import lzma
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from fsops.data.columns import MAX_FEATURES
from fsops.errors import InputError, NeedsSettingError
from fsops.settings.csv import CsvSettings
from fsops.sources.base import SkippedRows
from fsops.sources.files.csv_header import checked_header, delimiter_fit, header_row, split_rows, usual_width
from fsops.sources.files.csv_lines import DELIMITERS, find_headers, find_remarks, is_comment, is_remark, is_value
from fsops.stores import Location, explained

_HEAD_LINES = 200
_MOST_HEAD_LINES = 10_000
# Arrow reads some tens of blocks ahead. Wide files get larger ones, as every column of a block costs some Python.
_BLOCK_BYTES = 4 << 20
_STORE_READ_BUFFER = 1 << 18  # in an object store, each read is a request
_MOST_COLUMNS = 2 * MAX_FEATURES


@dataclass(frozen=True)
class CsvFile:
    path: Location
    encoding: str
    delimiter: str
    lines_above_data: int
    header: list[str]
    """A cell for each column, empty where it has no name."""
    titles: list[str]
    """The lines above the table that hold anything."""

    @classmethod
    def inspect(cls, path: Location, settings: CsvSettings, time: str) -> Self | None:
        """Read the layout off the first lines. None if the file holds no rows."""
        skipped = settings.skip_rows or 0
        with _opened(path, settings.encoding) as stream:
            lines = _head(islice(_lines(path, io.TextIOWrapper(stream, settings.encoding)), skipped, None))
            lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
            text = "".join(lines)
            delimiters = settings.delimiter or [each for each in DELIMITERS if each in text] or DELIMITERS[0]
            splits = {delimiter: split_rows(lines, delimiter) for delimiter in delimiters}
        if not any(splits.values()):
            return None
        delimiter = max(splits, key=lambda candidate: delimiter_fit(splits[candidate], time))
        rows = splits[delimiter]
        width = usual_width(rows)
        if width == 1:
            raise NeedsSettingError(
                f"{path} has one column only: {rows[0].cells[0][:60]!r}. Set source.csv.delimiter to the character "
                "between its fields."
            )
        if width > _MOST_COLUMNS:
            raise InputError(f"{path} has {width:,} columns, past the limit of {_MOST_COLUMNS:,}. Check its line ends.")
        if not settings.header:
            values = (row for row in rows if len(row.cells) == width and any(map(is_value, row.cells)))
            first = next(values, rows[0]) if settings.skip_rows is None else rows[0]
            titles = [lines[row.lines_above].strip() for row in rows[: rows.index(first)]]
            return cls(path, settings.encoding, delimiter, skipped + first.lines_above, [""] * width, titles)
        first = header_row(rows, width, time) if settings.skip_rows is None else rows[0]
        below = rows[rows.index(first) + 1 :]
        header = checked_header(f"{path}, line {skipped + first.lines_above + 1}", first.cells, below, time)
        if not "".join(lines[first.last_line :]).strip():
            return None
        titles = [lines[row.lines_above].strip() for row in rows[: rows.index(first)]]
        return cls(path, settings.encoding, delimiter, skipped + first.last_line, header, titles)

    @property
    def names(self) -> list[str]:
        return [name or f"column_{position}" for position, name in enumerate(self.header, 1)]

    def batches(self, time: str | None, skipped: list[SkippedRows]) -> Iterator[pa.RecordBatch]:
        """Every cell as text, or as null where it is empty. Lines that are no rows are added to `skipped`."""
        skipped += [SkippedRows("not_a_row", 1, title) for title in self.titles]
        misfits: list[arrow_csv.InvalidRow] = []

        def judge(row: arrow_csv.InvalidRow) -> str:
            if not row.text.strip(" \t\x1a"):
                return "skip"
            # A line break in it means that a quote in it has taken in the lines below.
            if "\n" not in row.text.strip() and is_remark(row.text, self.delimiter, row.expected_columns):
                skipped.append(SkippedRows("not_a_row", 1, row.text[:100]))
                return "skip"
            misfits.append(row)
            return "error"

        with _opened_for_arrow(self.path, self.encoding) as stream:
            try:
                reader = arrow_csv.open_csv(
                    stream,
                    arrow_csv.ReadOptions(
                        column_names=self.names,
                        skip_rows=self.lines_above_data,
                        block_size=_BLOCK_BYTES * (2 if len(self.header) > 500 else 1),
                        use_threads=False,
                    ),
                    arrow_csv.ParseOptions(
                        delimiter=self.delimiter, newlines_in_values=True, invalid_row_handler=judge
                    ),
                    arrow_csv.ConvertOptions(
                        column_types=dict.fromkeys(self.names, pa.string()), null_values=[""], strings_can_be_null=True
                    ),
                )
                for batch in reader:
                    self._refuse_swallowed_rows(batch)
                    yield self._only_rows(batch, time, skipped)
            except pa.ArrowInvalid:
                if not misfits:
                    raise
                row = misfits[0]
                raise InputError(
                    f"{self.path}, row {row.number}, has {row.actual_columns} fields where the others have "
                    f"{row.expected_columns}: {row.text[:60]!r}. Mend or remove that row, and put double quotes "
                    f"around any value that holds {self.delimiter!r}."
                ) from None

    def _refuse_swallowed_rows(self, batch: pa.RecordBatch) -> None:
        """A quote that is never closed takes the rows after it into its cell, and what is left still parses."""
        for name, cells in zip(batch.schema.names, batch.columns, strict=True):
            data = cells.buffers()[2]
            if data is None or b"\n" not in data.to_pybytes():  # far quicker than a search in each cell
                continue
            for text in cells.filter(pc.match_substring(cells, "\n")).to_pylist():
                first, *inner, _ = text.split("\n")
                counts = [line.count(self.delimiter) for line in inner]
                if len(counts) > 1 and 2 * counts.count(len(self.header) - 1) > len(counts):
                    raise InputError(
                        f"{self.path}: In column {name!r}, the quote before {first[:40]!r} is not closed, and takes "
                        "in the rows after it. Close or remove that quote."
                    )

    def _only_rows(self, batch: pa.RecordBatch, time: str | None, skipped: list[SkippedRows]) -> pa.RecordBatch:
        others = find_headers(batch, self.header)
        if time:
            others = pc.or_(others, find_remarks(batch, time))
        if not others.true_count:
            return batch
        example = self.delimiter.join(cells[0].as_py() or "" for cells in batch.filter(others).columns)
        skipped.append(SkippedRows("not_a_row", others.true_count, example))
        return batch.filter(pc.invert(others))


@contextmanager
def _opened(path: Location, encoding: str) -> Iterator[IO[bytes]]:
    try:
        with explained(path), _open_bytes(path) as stream:
            yield stream
    except (UnicodeError, pa.ArrowInvalid, csv.Error, zipfile.BadZipFile, lzma.LZMAError, EOFError) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise NeedsSettingError(
                f"{path} is not {encoding} text. Save it as UTF-8, or set source.csv.encoding: Excel on Windows "
                "writes cp1252, or utf-16 for Unicode text."
            ) from None
        if "straddling object" in str(error):  # Arrow's errors have no codes
            raise _row_too_long(path) from None
        raise InputError(
            f"Cannot read {path} as CSV: {error}. Check that it is whole, and that every double quote is closed."
        ) from None


@contextmanager
def _opened_for_arrow(path: Location, encoding: str) -> Iterator[pa.NativeFile]:
    """As UTF-8, with no Python behind it: Arrow reads ahead on a thread that would abort a process on its way out."""
    with _opened(path, encoding) as stream:
        if isinstance(stream, pa.NativeFile) and encoding == "utf-8":
            yield stream
            return
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="") as copy:
            shutil.copyfileobj(io.TextIOWrapper(stream, encoding, newline=""), copy)
            copy.flush()
            with pa.OSFile(copy.name) as native:
                yield native


@contextmanager
def _open_bytes(path: Location) -> Iterator[IO[bytes]]:
    if path.suffix != ".zip":
        # This also unpacks .gz, .bz2, .zst and .lz4.
        buffer = _STORE_READ_BUFFER if path.bucket else None
        with path.filesystem.open_input_stream(path.path, buffer_size=buffer) as stream:
            yield lzma.LZMAFile(stream) if path.suffix == ".xz" else stream  # noqa: SIM115 (it holds only the stream)
        return
    with path.filesystem.open_input_file(path.path) as file, zipfile.ZipFile(file) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(members) != 1:
            raise InputError(f"{path} holds {len(members)} files. Unpack it, and set source.path to the folder.")
        yield io.BufferedReader(archive.open(members[0]), _STORE_READ_BUFFER)  # type: ignore[type-var]


def _lines(path: Location, text: IO[str]) -> Iterator[str]:
    while line := text.readline(2 * _BLOCK_BYTES):
        if len(line) == 2 * _BLOCK_BYTES:
            raise _row_too_long(path)
        yield line


def _head(lines: Iterator[str]) -> list[str]:
    """The first lines. Empty ones and comments do not count, as there may be hundreds above the header."""
    head, counted = [], 0
    for line in lines:
        head.append(line)
        counted += len(head) > _MOST_HEAD_LINES or bool(line.strip() and not is_comment(line))
        if counted == _HEAD_LINES:
            break
    return head


def _row_too_long(path: Location) -> InputError:
    return InputError(
        f"{path} has a row past the limit of {_BLOCK_BYTES >> 20} MB. Check that its lines end and that every double "
        "quote is closed, or save it as Parquet."
    )
