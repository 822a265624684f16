"""CSV that is safe to open in a spreadsheet, and to print on a terminal."""

import re

import pandas as pd

from fsops.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def to_csv(table: pd.DataFrame) -> str:
    """The table without its index. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Control characters, but for tabs and line ends, are spelt out.
    """
    return table.astype(object).map(_inert, na_action="ignore").to_csv(index=False, lineterminator="\r\n")


def _inert(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = _CONTROLS.sub(lambda control: printable(control[0]), value)
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text
