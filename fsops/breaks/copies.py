"""Finds features that hold the values of another column, or of the window before."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from fsops.breaks.baseline import Baseline, filled, largest_step, mean
from fsops.breaks.signs import Break
from fsops.breaks.statistics import POSITIONS

# A part of the date, such as the minute, may have just the same values in two windows.
_MOST_CALENDAR_VALUES = 60
_ROUNDING = 1e-12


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
    for _, group in twins.groupby([twins, baseline.is_number[twins.index]]):
        original, *others = sorted(group.index, key=lambda at: moves[at])
        for at in others:
            differences = past[:, at] - past[:, original]
            if np.isfinite(differences).any() and differences.all():
                yield replace(
                    baseline.to_break("copied", at, 100, 1, 0, 0), partners=(baseline.current.features[original],)
                )


def stale(baseline: Baseline) -> Iterator[Break]:
    """A number that differed in every window has the values of the last, as when its table is not refreshed."""
    now, names = baseline.now, ("mean", "deviation")
    is_same = np.all([np.isclose(now[name], filled(baseline[name])[-1], _ROUNDING, 0) for name in names], axis=0)
    is_same &= now["distinct"] > _MOST_CALENDAR_VALUES
    past = np.sort(baseline["mean"], axis=0)
    is_same &= np.isfinite(past).sum(axis=0) >= baseline.policy.steady_windows
    for at in np.flatnonzero(is_same & ~np.isclose(past[1:], past[:-1], _ROUNDING, 0).any(axis=0)).tolist():
        yield baseline.to_break("stale", at, 100, 1, now["mean"][at], now["mean"][at])
