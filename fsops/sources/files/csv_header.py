"""Finds a CSV file's delimiter, width and header in its first lines."""

import csv
from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile

import pyarrow as pa

from fsops.errors import InputError, NeedsSettingError
from fsops.sources.files.csv_column import canonical
from fsops.sources.files.csv_lines import is_comment, is_value
from fsops.sources.times import looks_like_time


class MissingHeaderError(NeedsSettingError):
    """The first row holds values."""


@dataclass(frozen=True)
class Row:
    lines_above: int
    last_line: int
    cells: list[str]


def split_rows(lines: list[str], delimiter: str) -> list[Row]:
    """The rows that hold anything."""
    reader = csv.reader(lines, delimiter=delimiter)
    rows, above = [], 0
    try:
        for cells in reader:
            if "".join(cells).strip():
                rows.append(Row(above, reader.line_num, [cell.strip() for cell in cells]))
            above = reader.line_num
    except csv.Error:  # under a wrong delimiter, a very wide row is one overlong field
        return rows
    return rows


def usual_width(rows: list[Row]) -> int:
    table = [row for row in rows if not is_comment(row.cells[0])] or rows
    widths = Counter(len(row.cells) for row in reversed(table))
    return max(widths, key=lambda width: (width > 1, widths[width]))


def _names_time(row: Row, time: str) -> bool:
    return bool(time) and time.casefold() in map(str.casefold, row.cells)


def delimiter_fit(rows: list[Row], time: str) -> tuple[bool, int]:
    if not rows or (width := usual_width(rows)) == 1:
        return False, 0
    return any(_names_time(row, time) for row in rows), sum(len(row.cells) == width for row in rows)


def header_row(rows: list[Row], width: int, time: str) -> Row:
    """A title above it is narrower, or is padded with empty cells."""
    wide = [row for row in rows if len(row.cells) >= width - 1 and sum(map(bool, row.cells)) > 1] or rows
    if named := [row for row in wide if _names_time(row, time)]:
        return named[0]
    # A comment may be as wide as the header. But a header may also start as one does: "# of rooms".
    uncommented = list(dropwhile(lambda row: is_comment(row.cells[0]), wide))
    if uncommented and not any(map(is_value, uncommented[0].cells)):
        wide = uncommented
    filled = [sum(map(bool, row.cells)) for row in wide]
    return next(row for row, count in zip(wide, filled, strict=True) if 2 * count > max(filled))


def _has_row_names(header: list[str], rows: list[list[str]], time: str) -> bool:
    """Whether the field that the header lacks is the first, as when R writes a name or a number for each row."""
    names = [cells[0] for cells in rows]
    if len(set(names)) < len(names) or not all(names) or looks_like_time(names[0]):
        return False
    folded = [name.casefold() for name in header]
    if time and time.casefold() in folded:
        unshifted, shifted = map(looks_like_time, rows[0][folded.index(time.casefold()) :][:2])
        if unshifted != shifted:
            return shifted
    return any(cells[-1] for cells in rows)


def checked_header(place: str, header: list[str], below: list[Row], time: str) -> list[str]:
    width = usual_width(below) if below else len(header)
    sample = [row.cells for row in below if len(row.cells) == width] or [[""] * width]
    if len(header) == width - 1 and _has_row_names(header, sample, time):
        header = ["", *header]
    # Some writers end every row with a delimiter but not the header, or the other way round.
    if len(header) < width and not any(any(cells[len(header) :]) for cells in sample):
        header = header + [""] * (width - len(header))
    if len(header) != width and (len(header) < width or any(header[width:])):
        raise NeedsSettingError(
            f"{place}: The header has {len(header)} fields, but the rows below have {width}. Name every column, or "
            "set source.csv.skip_rows to the number of lines above the header, or source.csv.delimiter."
        )
    header = canonical(pa.array(header[:width])).to_pylist()
    values = [name for name in header if is_value(name)]
    named = (name and not is_value(name) and is_value(cell) for name, cell in zip(header, sample[0], strict=True))
    if values and time not in header and (any(map(looks_like_time, values)) or not any(named)):
        raise MissingHeaderError(
            f"{place}: The header is missing, as this row holds values such as {values[0]!r}. Set source.csv.header "
            "to false, and call the columns column_1, column_2 and so on."
        )
    if repeated := [name for name, count in Counter(filter(None, header)).items() if count > 1]:
        raise InputError(f"{place}: The header has more than one column named {repeated[0]!r}. Rename one of them.")
    return header
