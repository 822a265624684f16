"""Numbers as people and spreadsheets write them: 1.234,5 and 1 234.5, $12, 45%, (300)."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

_DECORATIONS = (
    ("\u2212", "-"),
    (r'^="(.*)"$|^\'(.*)$', r"\1\2"),  # how spreadsheets keep a number as text
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
    (r"[\s\p{Zs}]*\p{Sc}[\s\p{Zs}]*", ""),
    (r"^([+-]?[\d.,]+)[\s\p{Zs}]*%$", r"\1e-2"),
)
_SPACES = "\\p{Zs}'\u2019"


def cast_or_none(texts: pa.Array, dtype: pa.DataType) -> pa.Array | None:
    """Arrow's own conversion, if it can read every value."""
    with suppress(pa.ArrowInvalid):
        texts[:8].cast(dtype)  # a cast that fails on every value is slow
        return texts.cast(dtype)
    return None


def plain_numbers(texts: pa.Array, decimal: str) -> pa.Array:
    """Each number respelt so that Arrow can convert it, and null for every other text."""
    for pattern, replacement in _DECORATIONS:
        if pc.match_substring_regex(texts, pattern).true_count:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    group = f"[{'.' if decimal == ',' else ','}{_SPACES}]"
    # Groups of two are India's: 12,34,567.
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})" if decimal == "." else ""
    whole = whole or rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    number = rf"(?i)^[+-]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf|infinity)$"
    numbers = pc.if_else(pc.match_substring_regex(texts, number), texts, None)
    return pc.replace_substring(pc.replace_substring_regex(numbers, rf"^\+|{group}", ""), decimal, ".")
