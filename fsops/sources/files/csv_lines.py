"""Tells the rows of a CSV file from the lines between them: comments, totals, footers and repeated headers."""

import re
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from fsops.sources.times import is_placeholder, looks_like_time, start_with_digits

# The comma is last, and so loses a tie: in `1,5;2,5` it is a decimal mark.
DELIMITERS = "\t;|,"

_NUMBER = re.compile(r"[+-]?[\d.,]*\d[.,]?([eE][+-]?\d+)?")
# A comment mark, a ruled line, a total, or a count of rows. `#12` is an order's number.
_REMARK = (
    r"(?i)^\s*((#|//|--|==|%|;|!|\*)\D|((grand|sub)\W?)?(totals?|sum|summe|gesamt|average|mean|count|trailer)\b"
    r"|\(?\d+ (rows?|records?)\b)"
)
_COUNT_LABEL = rf"{_REMARK}|\b(rows|records|lines|count)\b|:\s*$"


def is_value(cell: str) -> bool:
    """Whether the cell is a number or a time, and so neither a name nor prose."""
    return bool(_NUMBER.fullmatch(cell)) or looks_like_time(cell)


def is_comment(first_cell: str) -> bool:
    return first_cell.startswith(("# ", "##", "// ", "-- ", "% "))


def is_remark(line: str, delimiter: str, width: int) -> bool:
    """For a line that does not have `width` fields: whether it is plainly no row, as opposed to a damaged one."""
    cells = [cell.strip('" ') for cell in max(map(line.split, delimiter + DELIMITERS), key=len)]
    if len(cells) == 1 or (len(cells) == 2 < width - 1 and not is_value(cells[0])):  # as in Exported,2024-01-31
        return True
    return not any(map(looks_like_time if re.match(_REMARK, cells[0]) else is_value, cells))


def find_remarks(batch: pa.RecordBatch, time: str) -> pa.Array:
    """Which lines are no rows, although they have a row's number of fields."""
    first, *others = batch.columns
    times = batch[time]
    remarks = pa.repeat(False, len(batch))
    if times.null_count or not start_with_digits(times):
        remarks = pc.and_not(_matches(times, _REMARK), is_placeholder(times))  # #N/A is no comment
        undated = pc.invert(_matches(times, r"\d"))
        if batch.schema.names[0] != time:
            remarks = pc.or_(remarks, pc.and_(undated, _matches(first, _REMARK)))
        if (worded := pc.and_not(undated, is_placeholder(times))).true_count:  # as in Checked by,Ann,,
            has_digit = reduce(pc.or_, (_matches(cells, r"\d") for cells in batch.columns))
            remarks = pc.or_(remarks, pc.and_not(worded, has_digit))
    if batch.schema.names[0] != time and not start_with_digits(first):
        remarks = pc.or_(remarks, _find_counts(first, times))
    if all(cells.null_count for cells in others):
        # Spreadsheets pad a footer with empty cells.
        alone = reduce(pc.and_, (cells.is_null() for cells in others))
        texts = first.filter(alone).unique().drop_null().to_pylist()
        prose = list(filter(_is_prose, texts))
        remarks = pc.or_(remarks, pc.and_(alone, pc.is_in(first, pa.array([*prose, None], pa.string()))))
    return remarks


def _find_counts(first: pa.Array, times: pa.Array) -> pa.Array:
    """Lines such as `Row count:,12,,`. Their number stands where the time should, and is unlike the rows' times."""
    counts = pc.ascii_is_decimal(times).fill_null(False)
    if not counts.true_count:
        return counts
    labelled = pc.and_(counts, _matches(first, _COUNT_LABEL))
    if labelled.true_count == len(times):  # no row to go by
        return _matches(first, r":\s*$")
    lengths = pc.binary_length(times)
    return pc.and_not(labelled, pc.is_in(lengths, lengths.filter(pc.and_not(counts, labelled)).unique()))


def find_headers(batch: pa.RecordBatch, header: list[str]) -> pa.Array:
    """Which lines repeat the header, as in files that were joined end to end."""
    repeated = pa.repeat(any(header), len(batch))
    for cells, name in zip(batch.columns, header, strict=True):
        if name and repeated.true_count:
            names = pc.ascii_lower(pc.utf8_trim(cells, ' "\ufeff'))
            repeated = pc.and_(repeated, pc.equal(names, pc.ascii_lower(name)).fill_null(False))
    return repeated


def _is_prose(cell: str) -> bool:
    return bool(re.match(_REMARK, cell)) or not (cell.strip()[:1].isdigit() or is_value(cell.strip()))


def _matches(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, pattern).fill_null(False)
