"""The rule for missing values."""

from collections.abc import Iterator

import numpy as np

from fsops.breaks.baseline import Baseline, angle, greatest, largest_step, least, mean
from fsops.breaks.policy import Policy
from fsops.breaks.signs import Break


def missing(baseline: Baseline) -> Iterator[Break]:
    policy, now = baseline.policy, baseline.now["missing"]
    past = _since_introduction(baseline.statistics["missing"], policy)
    before, most = mean(past), greatest(past)
    noise = policy.noise * np.sqrt(1 / baseline.current.rows + 1 / np.sum([each.rows for each in baseline.past]))
    limit = (policy.missing_steps * largest_step(angle(past)) + policy.missing_margin) * baseline.caution
    severity = (angle(now) - angle(most)) / (limit + noise)

    # However restless the share has been, an outage is a break, and half of one is suspected.
    is_new_peak = (now - most >= (now - before) / 2) & (angle(now) - angle(before) > 2 * noise)
    is_new_peak &= (before < 0.5) | (now == 1)
    outage = _of_loss(is_new_peak * _lost(before, now), policy.outage, policy)

    # So it is in a feature that had as many gaps long ago.
    recent = past[-max(len(past) // 2, 2 * policy.steady_windows) :]
    is_outage = _lost(greatest(recent), now) >= policy.outage
    is_clear = (angle(now) - angle(greatest(recent)) > 2 * noise) & ((mean(recent) < 0.5) | (now == 1))
    outage = np.fmax(outage, is_outage * np.where(is_clear, 1, policy.suspect))
    # Some features are there only now and then, as gusts are.
    is_occasional = (greatest(recent) - least(recent) > policy.slow_outage) & (now < 1)
    is_occasional |= (mean(recent) > 0.5) & (greatest(recent) + largest_step(recent) / 2 > 1)
    severity = np.fmax(severity, np.where(is_occasional, outage.clip(max=policy.suspect), outage))
    before = np.where(now > most, before, np.fmin(before, mean(recent)))

    # Gaps that grow a little in each window take no large step, but add up to an outage.
    first, middle, last = (mean(part) for part in np.array_split(past, 3))
    has_grown = (first < middle) & (middle < last) & (now > most) & (greatest(past[: len(past) // 3]) < last)
    has_grown &= (angle(now) - angle(first) > 2 * noise) & (first < 0.5)
    slow = _of_loss(has_grown * _lost(first, now), policy.slow_outage, policy)
    before, severity = np.where(slow > severity, first, before), np.fmax(severity, slow)

    for at in np.flatnonzero(severity >= policy.suspect).tolist():
        yield baseline.to_break("missing", at, severity[at], _lost(before, now)[at], before[at], now[at])


def _since_introduction(past: np.ndarray, policy: Policy) -> np.ndarray:
    """The missing shares, without those of the windows before a feature was first filled."""
    is_introduced = np.logical_or.accumulate(past < 1)
    is_clear = (is_introduced.sum(axis=0) >= policy.steady_windows) & ((past == 1).sum(axis=0) > 1)
    return np.where(is_introduced | ~is_clear, past, np.nan)


def _lost(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """The share of the values that used to be there."""
    return (now - before) / (1 - before)


def _of_loss(lost: np.ndarray, certain: float, policy: Policy) -> np.ndarray:
    return np.select([lost >= certain, lost >= policy.outage / 2], [1, policy.suspect], 0)
