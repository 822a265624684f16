"""Finds features that hold the values of another column, or of the window before."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from fsops.breaks.baseline import Baseline, filled, largest_step, mean, positions
from fsops.breaks.correlations import look_up
from fsops.breaks.signs import Break
from fsops.breaks.statistics import POSITIONS

# A part of the date, such as the minute, may have just the same values in two windows.
_MOST_CALENDAR_VALUES = 60
_ROUNDING, _FEW_ROWS = 1e-12, 3


def copied(baseline: Baseline) -> Iterator[Break]:
    """Two features that always differed are equal in every row. The copy is the one that is less like its past."""
    now, past = baseline.now, baseline["checksum"]
    (varied,) = np.nonzero(now["stretches"] >= baseline.policy.fewest_rows)
    sums = pd.Series(now["checksum"][varied], varied)
    twins = sums[sums.duplicated(keep=False)]
    if twins.empty:
        return
    moves = sum(
        np.abs(now[name] - filled(baseline[name])[-1])
        / (largest_step(baseline[name]) + mean(baseline["spread"]) * baseline.noise)
        for name in POSITIONS
    )
    shares = baseline.shares
    new_shares = np.bincount(shares.owner, (shares.now - filled(shares.listed)[-1]).clip(0), len(now))
    moves = np.where(baseline.is_number, moves, new_shares)
    # What was the copy in the last windows still is.
    broken_for = np.argmax(baseline.has_values[::-1], axis=0)
    for _, group in twins.groupby([twins, baseline.is_number[twins.index]]):
        original, *others = sorted(group.index, key=lambda at: (broken_for[at], moves[at]))
        for at in others:
            differences = past[:, at] - past[:, original]
            # After a long time as a copy, it has no good window in common with the original.
            has_differed = differences.all() if np.isfinite(differences).any() else broken_for[at] > 0
            if has_differed and not _usual_correlation(baseline, at, original) > baseline.policy.twin_correlation:
                found = baseline.to_break("copied", at, 100, 1, 0, 0)
                yield replace(found, partners=(baseline.current.features[original],))


def stale(baseline: Baseline) -> Iterator[Break]:
    """A number that moved in every window has the values of the last, as when its table is not refreshed."""
    policy, now, means = baseline.policy, baseline.now, baseline["mean"]
    change = np.max([np.abs(now[name] - filled(baseline[name])[-1]) for name in ("mean", "deviation")], axis=0)
    # A snapshot's attributes hardly move, and on a quiet day they stand still.
    steps = np.abs(np.diff(filled(means), axis=0)) + np.where(np.isnan(means[1:]), np.nan, 0)
    moves = mean(steps) > policy.stale_step * now["deviation"] / np.sqrt(baseline.current.rows)
    ordered = np.sort(means, axis=0)
    moves &= ~np.isclose(ordered[1:], ordered[:-1], _ROUNDING, 0).any(axis=0)
    moves &= (np.isfinite(means).sum(axis=0) >= policy.steady_windows) & (now["distinct"] > _MOST_CALENDAR_VALUES)
    is_same = change <= _ROUNDING * np.maximum(np.abs(now["mean"]), now["deviation"])
    # A few rows more or less do not mend it.
    is_still = ~baseline.has_values[-1] & (change < _FEW_ROWS * now["deviation"] / baseline.current.rows)
    for at in np.flatnonzero(moves & (is_same | is_still)).tolist():
        yield baseline.to_break(
            "stale", at, 100 if is_same[at] else policy.suspect, 1, now["mean"][at], now["mean"][at]
        )


def _usual_correlation(baseline: Baseline, first: int, second: int) -> float:
    """Of two numbers, or of two categories' commonest levels. NaN where it is not known."""
    terms = baseline.current.terms
    at = np.searchsorted(terms["feature"], [first, second]).clip(max=len(terms) - 1)
    if (terms["feature"][at] != [first, second]).any():
        return np.nan
    past = [look_up(each.correlations, positions(terms["key"][at], each.terms["key"]))[0, 1] for each in baseline.past]
    return float(mean(np.where(baseline.has_values[:, [first, second]].all(axis=1), past, np.nan)))
