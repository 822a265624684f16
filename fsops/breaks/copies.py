"""Finds features that hold the values of another column, or of the window before."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fsops.breaks.baseline import Baseline, angle, filled, largest_step, mean, positions
from fsops.breaks.correlations import look_up
from fsops.breaks.signs import Break
from fsops.breaks.statistics import POSITIONS

# A part of the date, such as the minute, may have just the same values in two windows.
_MOST_CALENDAR_VALUES = 60
_NEAR = 160  # features on either side, beyond which no correlation is kept
_ROUNDING, _FEW_ROWS = 1e-12, 3


def copied(baseline: Baseline) -> Iterator[Break]:
    """Two features that always differed are equal in every row. The copy is the one that is less like its past."""
    policy, now, past = baseline.policy, baseline.now, baseline["checksum"]
    (varied,) = np.nonzero(now["stretches"] >= policy.fewest_rows)
    sums = pd.Series(now["checksum"][varied], varied)
    twins = sums[sums.duplicated(keep=False)]
    # What was the copy in the last windows still is.
    broken_for = np.argmax(baseline.has_values[::-1], axis=0)

    def has_differed(first: int, second: int) -> bool:
        differences = past[:, first] - past[:, second]
        # After a long time as a copy, it has no good window in common with the original.
        always = differences.all() if np.isfinite(differences).any() else broken_for[[first, second]].any()
        return bool(always and not _correlations(baseline, first, [second])[0][0] > policy.twin_correlation)

    for _, group in twins.groupby([twins, baseline.is_number[twins.index]]):
        if not any(has_differed(group.index[0], at) for at in group.index[1:]):
            continue
        change = {at: _change(baseline, at, group.index) for at in group.index}
        original, *others = sorted(group.index, key=lambda at: (broken_for[at], change[at]))
        pairs = [(at, original) for at in others if has_differed(at, original)]
        if (
            pairs
            and broken_for[original] == broken_for[pairs[0][0]]
            and change[pairs[0][0]] < change[original] + policy.noise
        ):
            pairs.append(pairs[0][::-1])  # either may be the copy
        for at, other in pairs:
            yield replace(baseline.to_break("copied", at, 100, 1, 0, 0), partners=(baseline.current.features[other],))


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


def _change(baseline: Baseline, at: int, twins: Collection[int]) -> float:
    """How unlike its past a feature is, in its values or its correlations. It is roughly in standard errors."""
    error = baseline.noise[at] / baseline.policy.noise
    if baseline.is_number[at]:
        series = {name: baseline[name][:, [at]] for name in POSITIONS}
        unit = error * mean(series["spread"])
        moves = [
            abs(baseline.now[name][at] - filled(own)[-1]) / (largest_step(own) / 2 + unit)
            for name, own in series.items()
        ]
    else:
        shares = baseline.shares
        moves = [np.abs(angle(shares.now) - angle(filled(shares.listed)[-1]))[shares.owner == at] / error]
    others = [other for other in range(max(at - _NEAR, 0), min(at + _NEAR, len(baseline.now))) if other not in twins]
    usual, now = _correlations(baseline, at, others)
    return float(np.nanmax(np.concatenate([*moves, np.abs(now - usual) / (2 * error)]), initial=0))


def _correlations(baseline: Baseline, at: int, others: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """A feature's usual and present ones with those others, by each one's first term. NaN where they are not known."""
    terms, features = baseline.current.terms, [at, *others]
    first = np.searchsorted(terms["feature"], features).clip(max=len(terms) - 1)
    *past, now = (
        look_up(
            each.correlations,
            np.where(terms["feature"][first] == features, positions(terms["key"][first], each.terms["key"]), -1),
        )[0, 1:]
        for each in (*baseline.past, baseline.current)
    )
    return mean(np.where(baseline.has_values[:, [at]] & baseline.has_values[:, others], past, np.nan)), now
