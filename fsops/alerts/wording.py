"""How alerts write shares, numbers and users' values."""

import numpy as np

from fsops.profiles.bins import MISSING, RARE, CategoryBins, FeatureBins

_LONGEST_VALUE = 40


def percent(share: float) -> str:
    """With decimals where whole percents would mislead."""
    edge = min(share, 1 - share)
    digits = 0 if edge <= 0 or edge >= 0.015 else 1 - int(np.floor(np.log10(100 * edge)))
    return f"{round(100 * share, digits):g}%"


def share_change(before: float, after: float) -> str:
    return f"{percent(before)} -> {percent(after)}"


def number_change(before: float, after: float, scale: float) -> str:
    """'10.2 -> 12.5', to two digits of `scale`."""
    places = 1 - int(np.floor(np.log10(scale)))
    return " -> ".join(f"{round(float(number), places) + 0.0:,.12g}" for number in (before, after))


def quoted(value: str) -> str:
    return f"'{value[:_LONGEST_VALUE]}{'...' * (len(value) > _LONGEST_VALUE)}'"


def bin_name(bins: FeatureBins, at: int) -> str:
    if at == MISSING:
        return "missing"
    if isinstance(bins, CategoryBins):
        return "a rare value" if at == RARE else quoted(bins.levels[at - RARE - 1])
    return bins.names()[at]
