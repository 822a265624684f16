"""Numbers as the page carries them."""

import math
from collections.abc import Iterable


def rounded(values: Iterable[float | None], digits: int = 3) -> list[float | None]:
    """To so many significant digits, with None for what was not measured."""
    return [float(f"{value:.{digits}g}") if value is not None and math.isfinite(value) else None for value in values]
