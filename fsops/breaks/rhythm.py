"""Tells a break that the calendar brings, such as each weekend's, from a fault."""

from collections.abc import Sequence

import numpy as np

from fsops.breaks.signs import Break

_ALIKE = np.log(1.5)


def recurs(found: Break, earlier: Sequence[Sequence[Break]]) -> bool:
    """Whether each of the earlier windows shows a like break, when held against the same good windows."""
    return bool(earlier) and all(any(_is_like(found, other) for other in breaks) for breaks in earlier)


def _is_like(found: Break, other: Break) -> bool:
    if (found.feature, found.sign) != (other.feature, other.sign):
        return False
    if found.sign == "level":
        sizes = found.after - found.before, other.after - other.before
    else:
        sizes = (found.after, other.after) if found.sign in ("scale", "rows") else (found.share, other.share)
    return bool(sizes[0] * sizes[1] > 0 and abs(np.log(sizes[0] / sizes[1])) <= _ALIKE)
