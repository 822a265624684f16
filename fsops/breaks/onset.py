"""Finds the row at which a break began, among a window's rows in time order."""

import numpy as np
import pandas as pd
import pyarrow as pa

from fsops.breaks.signs import Break
from fsops.data.values import as_numbers, as_text

# The rows before an onset must be this much likelier to be good than broken, as a logarithm.
_EVIDENCE = 6
# Where a number has jumped, this share of the pairs of an earlier and a later row must be in the jump's order.
_SEPARATION = 0.8
# And the later rows must lie this many times as far from the usual level as the earlier ones.
_FARTHER = 3
# This share of the jump must come about near the split.
_SUDDEN = 0.65
_FEWEST_ROWS = 10


def first_row(found: Break, rows: pa.Table) -> int | None:
    """0 if it was there from the start, and None where the rows do not show when it began."""
    if found.feature is None:
        return None
    column = rows[found.feature]
    values = as_text(column).to_numpy(zero_copy_only=False) if found.usual is None else as_numbers(column)[0]
    is_present = ~pd.isna(values)
    if found.sign == "missing":
        return _first_marked(~is_present, found.before)
    (present,) = np.nonzero(is_present)
    values = values[present]
    match found.sign:
        case "fill" | "categories":
            first = _first_marked(values == found.value, found.before)
        case "outliers":
            first = _first_marked(np.sign(found.after - found.before) * (values - found.before) > 0, 0)
        case "scale" | "level" | "decimals" | "spacing" if found.usual is not None:
            first = _first_after_jump(values, found.usual)
        case _:
            return None
    return first and int(present[first])


def _first_marked(is_marked: np.ndarray, usual_share: float) -> int | None:
    """The end of the stretch at the start that best fits the usual share of marked rows, and not the present one."""
    if not (share := is_marked.mean() if len(is_marked) else 0) > usual_share:
        return None
    usual, share = max(usual_share, share / 100), min(share, 0.999)
    evidence = np.where(is_marked, np.log(usual / share), np.log((1 - usual) / (1 - share))).cumsum()
    last_good = int(evidence.argmax())
    return min(last_good + 1, len(evidence) - 1) if evidence[last_good] > _EVIDENCE else 0


def _first_after_jump(values: np.ndarray, usual: float) -> int | None:
    """The split that best separates low from high values (Pettitt's test), if the values before it are usual ones."""
    count = len(values)
    if count < 2 * _FEWEST_ROWS:
        return None
    before = np.arange(1, count)
    sums = np.abs((pd.Series(values).rank().to_numpy() - (count + 1) / 2).cumsum()[:-1])
    split = (
        int(np.argmax((sums / np.sqrt(before * (count - before)))[_FEWEST_ROWS - 1 : count - _FEWEST_ROWS]))
        + _FEWEST_ROWS
    )
    is_clear = 0.5 + sums[split - 1] / (split * (count - split)) >= _SEPARATION
    early, late = map(np.median, np.split(values, [split]))
    # A trend separates early from late values too, but is no steeper at the split than elsewhere.
    near = max(min(split, count - split) // 4, _FEWEST_ROWS)
    is_sudden = abs(np.median(values[split : split + near]) - np.median(values[split - near : split])) > _SUDDEN * abs(
        late - early
    )
    return split if is_clear and is_sudden and abs(late - usual) > _FARTHER * abs(early - usual) else None
