"""Numbers as people and spreadsheets write them: 1.234,5 and 1 234.5, $12, 45%, (300), 7 kg."""

import re
from collections.abc import Collection
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

_SPACE = r"[\s\p{Zs}]*"
_DECORATIONS = (
    ("\u2212", "-"),
    (r'^=?"(.*)"$|^\'(.*?)\'?$', r"\1\2"),  # how spreadsheets keep a number as text
    (rf"{_SPACE}((R|US)?\p{{Sc}}|USD|EUR|GBP|CHF|JPY|CNY|INR){_SPACE}", ""),
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
    (rf"^([+-]?[\d.,]+){_SPACE}%$", r"\1e-2"),
)
_GROUPED = {
    ".": r"[1-9]\d{0,2}([,\p{Zs}'\x{2019}]\d{3})+|[1-9]\d?(,\d\d)+,\d{3}",  # the second is India's 12,34,567
    ",": r"[1-9]\d{0,2}([.\p{Zs}'\x{2019}]\d{3})+",
}
_QUANTITY = re.compile(r"[+-]?\d+(?P<fraction>[.,\d]+)?\s?(?P<unit>[^\d\s.,][^\s]{0,7})")
# "36 months" and "60 months" are fair categories. More values than this are a measurement.
_MOST_NAMED_QUANTITIES = 20


def cast_or_none(texts: pa.Array, dtype: pa.DataType, decimal: str = ".") -> pa.Array | None:
    """The quick way: Arrow's own conversion, if it can read every value."""
    if decimal == ",":
        if pc.match_substring(texts, ".").true_count:
            return None
        texts = pc.replace_substring(texts, ",", ".")
    with suppress(pa.ArrowInvalid):
        texts[:8].cast(dtype)  # a cast that fails on every value is slow
        return texts.cast(dtype)
    return None


def undecorated(texts: pa.Array) -> pa.Array:
    """Without currency signs and the like, and with the sign in front."""
    wide_digits = pc.match_substring_regex(texts, "[\uff10-\uff19]")
    if wide_digits.true_count:
        texts = pc.if_else(wide_digits, pc.utf8_normalize(texts, "NFKC"), texts)
    for pattern, replacement in _DECORATIONS:
        if pc.match_substring_regex(texts, pattern).true_count:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def currency_signs(texts: pa.Array) -> set[str]:
    """Amounts under different signs are not on one scale."""
    return set(pc.extract_regex(texts, r"(?P<sign>\p{Sc})").drop_null().field("sign").unique().to_pylist())


def plain_numbers(texts: pa.Array, decimal: str) -> pa.Array:
    """Each undecorated number respelt so that Arrow can convert it, and null for every other text."""
    digits = rf"(\d+|{_GROUPED[decimal]})([{decimal}]\d*)?|[{decimal}]\d+"
    numbers = pc.if_else(
        pc.match_substring_regex(texts, rf"(?i)^[+-]?(({digits})(e[+-]?\d+)?|inf(inity)?)$"), texts, None
    )
    return pc.replace_substring(pc.replace_substring_regex(numbers, rf"^\+|[^\w{decimal}+-]", ""), decimal, ".")


def shared_unit(words: Collection[str]) -> str | None:
    """The unit, if these distinct texts are measurements that all end in the same one."""
    quantities = [match for word in words if (match := _QUANTITY.fullmatch(word))]
    units = {quantity["unit"] for quantity in quantities}
    measured = len(quantities) > _MOST_NAMED_QUANTITIES or any(quantity["fraction"] for quantity in quantities)
    return units.pop() if measured and len(units) == 1 and 2 * len(quantities) > len(words) else None


def without_unit(texts: pa.Array, unit: str | None) -> pa.Array:
    return pc.replace_substring_regex(texts, rf"{_SPACE}\Q{unit}\E$", "") if unit else texts
