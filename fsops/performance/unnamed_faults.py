"""Follows a fault that no break names from window to window, by the stored summaries alone.

Against the window before, such a fault shows only when it begins. But within any one window, the other features explain
a steady part of a feature, whatever the season. A fault takes its share of that away for as long as it lasts.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from itertools import takewhile
from statistics import median
from typing import NamedTuple

import numpy as np

from fsops.breaks.correlations import decoded
from fsops.breaks.signs import ALMOST, Break
from fsops.breaks.summary import Summary
from fsops.performance.result import Performance
from fsops.windows import Window

_GOOD_WINDOWS = 4
_STEADY_WINDOWS = 3  # fewer do not show how far a correlation swings, so it must drop further
_CHEAP_WINDOWS = 4  # a fault that has cost nothing for so long is forgotten
# A fault takes this share of the correlation at least, and more than so many times the range of the good windows'.
_LEAST_SHARE, _RANGES, _NOISE = 0.07, 1.5, 3
_LEAST_CORRELATION = 0.3
_MOST_OF_LEAD = 1.5  # times the share, which is known only roughly
_RIDGE = 0.05


class UnnamedFault(NamedTuple):
    feature: str
    last_good: Window
    windows: list[Window]
    """Once it has been mended: the earlier ones in which it did harm."""
    share: float
    """Of the current rows. 0 once it has been mended."""

    @property
    def as_break(self) -> Break:
        return Break("agreement", self.feature, ALMOST, self.share, 0, 0)


def unnamed_faults(
    past: Mapping[Window, Performance],
    current: Window,
    summary: Callable[[Window], Summary | None],
    broken: Collection[str],
) -> list[UnnamedFault]:
    """Those that began with a cost in one of the `past` windows. The features that are `broken` now explain none."""

    @cache
    def correlations(window: Window) -> dict[str, float]:
        return multiple_correlations(found, broken) if (found := summary(window)) else {}

    def follow(name: str, first: Window) -> UnnamedFault | None:
        good = [own for own, found in past.items() if own < first and not found.is_harmed][-_GOOD_WINDOWS:]
        usual = [correlations(own)[name] for own in good if name in correlations(own)]
        at_first, now, rows = correlations(first).get(name), correlations(current).get(name), summary(first)
        if at_first is None or now is None or not (usual and rows) or not _has_dropped(usual, at_first, rows.sampled):
            return None
        if _costs_too_much(past[first], name, share=1 - at_first / median(usual)):
            return None
        halfway = (median(usual) + at_first) / 2
        since = [own for own in past if own >= first]
        held = list(takewhile(lambda own: correlations(own).get(name, 0) < halfway, since))
        if held == since and now < halfway:
            return UnnamedFault(name, good[-1], [], 1 - now / median(usual))
        return UnnamedFault(name, good[-1], [own for own in held if name in _costly(past[own], 1)], 0)

    faults = []
    for name in sorted({name for found in list(past.values())[-_CHEAP_WINDOWS:] for name in _costly(found)}):
        for fault in filter(None, (follow(name, first) for first in _onsets(past, name))):
            faults.append(fault)
            if fault.share:
                break
    return faults


def _has_dropped(usual: Sequence[float], correlation: float, rows: int) -> bool:
    level, noise = median(usual), _NOISE * (1 - correlation**2) / np.sqrt(rows)
    least = _LEAST_SHARE * max(_STEADY_WINDOWS / len(usual), 1) * level
    return level >= _LEAST_CORRELATION and level - correlation > max(least, _RANGES * np.ptp(usual), noise)


def _costs_too_much(found: Performance, name: str, share: float) -> bool:
    """A fault in a tenth of the rows takes a tenth of the model's lead at most. Far more is a real change."""
    if found.reference is None or not (found.metric or "").startswith("roc_auc"):
        return False
    return found.costs[name] > _MOST_OF_LEAD * share * (found.reference - 0.5)


def multiple_correlations(summary: Summary, left_out: Collection[str]) -> dict[str, float]:
    """Of each feature with all the others, as far as the summary holds their correlations."""
    names, found = np.array(summary.features, object)[summary.terms["feature"]], {}
    for at, block in enumerate(summary.correlations):
        owners = names[at * len(block) :][: len(block)]
        (kept,) = np.nonzero([name not in left_out for name in owners])
        if summary.sampled < 2 * len(kept):
            continue
        matrix = np.nan_to_num(decoded(block[np.ix_(kept, kept)])).astype(float)
        np.fill_diagonal(matrix, 1)
        # Correlations that were rounded, or taken over different rows, need not be consistent with each other.
        sizes, axes = np.linalg.eigh(matrix)
        precision = axes / (sizes.clip(0) + _RIDGE) @ axes.T
        for name in set(owners[kept]):
            (own,) = np.nonzero(owners[kept] == name)
            left = np.diag(np.linalg.inv(precision[np.ix_(own, own)])).mean() - _RIDGE
            found[name] = float(np.sqrt(np.clip(1 - left / (1 - len(kept) / summary.sampled), 0, 1)))
    return found


def _onsets(past: Mapping[Window, Performance], name: str) -> list[Window]:
    """Oldest first: the windows in which its cost has jumped, since it was last cheap for long."""
    onsets: list[Window] = []
    before, cheap = 0.0, 0
    for window, found in past.items():
        cost = found.costs[name] if name in _costly(found) else 0
        cheap = 0 if cost else cheap + 1
        onsets = [] if cheap >= _CHEAP_WINDOWS else [*onsets, window] if cost > 2 * before else onsets
        before = cost
    return onsets


def _costly(found: Performance, times_min_cost: float = 0.5) -> list[str]:
    return [name for name, cost in found.costs.items() if cost >= times_min_cost * (found.min_cost or 0) and cost > 0]
