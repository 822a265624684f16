"""CSV that is safe to open in a spreadsheet."""

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def to_csv(table: pd.DataFrame) -> str:
    """The table without its index. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return table.astype(object).map(_inert, na_action="ignore").to_csv(index=False, lineterminator="\r\n")


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
