"""How a source writes a column, where that differs from the values that fsops reads from it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Spelling:
    decimal: str = "."
    unit: str | None = None
    """Written after each number, such as kg."""
    sentinels: tuple[float, ...] = ()
    """Numbers that mean missing, such as -200."""
