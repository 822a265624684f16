"""The rules for a feature that has stopped changing from row to row as it used to."""

from collections.abc import Iterator

import numpy as np

from fsops.breaks.baseline import Baseline, greatest, largest_step, least, mean
from fsops.breaks.correlations import RESOLUTION
from fsops.breaks.fills import to_fill
from fsops.breaks.signs import Break


def run(baseline: Baseline) -> Iterator[Break]:
    """One value fills a far longer stretch of rows than ever before, as when a feed freezes within the window."""
    policy, (owner, _, now, listed, _) = baseline.policy, baseline.shares
    past, length, before = baseline["run"], baseline.now["run"], mean(listed)
    limit = (policy.run_steps * greatest(past) + policy.run_margin) * baseline.caution
    severity = (length - greatest(past)) / (limit + policy.expected_rows / baseline.now["present"])
    severity[baseline.follows_clock | (np.isfinite(past).sum(axis=0) < policy.steady_windows)] = 0
    # Another order of the rows makes stretches too, but leaves the shares alone. A sparse feature may rest for long.
    has_grown = (now == baseline.now["run_share"][owner]) & (now - before > length[owner] * (1 - before) / 2)
    for at in baseline.suspects(np.where(has_grown & (before < 0.5), severity[owner], 0), owner):
        yield to_fill(baseline, at, severity[owner[at]])


def smoothed(baseline: Baseline) -> Iterator[Break]:
    """A feature changes far less from row to row than it ever did: it is stale, sorted or averaged."""
    if not baseline.current.span:  # without times, the rows may merely have been sorted
        return
    policy, serial = baseline.policy, baseline.serial
    roughness = np.log(1 + RESOLUTION - serial)
    beyond = least(roughness[:-1]) - roughness[-1]
    # What most features share tells of other rows, such as one site's alone.
    measured = beyond[~np.isnan(beyond)]
    beyond -= max(np.median(measured), 0) if len(measured) >= policy.fewest_peers else 0
    severity = beyond / (np.log(policy.smoothing) + largest_step(roughness[:-1]) * baseline.caution)
    is_judged = np.isfinite(roughness[:-1]).sum(axis=0) >= policy.steady_windows
    is_judged &= (baseline.independent_rows > policy.fewest_rows) & ~baseline.follows_clock & ~baseline.is_sparse
    for at in baseline.suspects(np.where(is_judged, severity, 0)):
        yield baseline.to_break("agreement", at, severity[at], 1, mean(serial[:-1])[at], serial[-1, at])
