"""The rules for the table as a whole: a load that ran twice, or was cut short."""

from collections.abc import Iterator

import numpy as np

from fsops.breaks.baseline import Baseline, angle
from fsops.breaks.signs import Break


def duplicates(baseline: Baseline) -> Iterator[Break]:
    policy, current = baseline.policy, baseline.current
    past = [each.duplicates for each in baseline.tables if each.keyed == current.keyed][-policy.memory :]
    if not past:
        return
    step = np.abs(np.diff(angle(np.array(past)))).max(initial=0)
    # Both copies must be drawn for a pair to show, so a small sample sees few of them.
    noise = policy.noise * np.sqrt(current.rows) / current.sampled
    if current.keyed and not max(past):
        severity = 1 + 10 * current.duplicates if current.duplicates else 0
    else:
        limit = (policy.duplicate_steps * step + policy.duplicate_margin) * (1 + policy.short_past / len(past))
        severity = float(angle(current.duplicates) - angle(max(past))) / (limit + noise)
    if severity >= 1:
        yield Break("duplicates", None, float(severity), current.duplicates, past[-1], current.duplicates)


def row_count(baseline: Baseline) -> Iterator[Break]:
    """It takes three windows to show that a count is steady. Two tables need not be of one size."""
    policy, rows = baseline.policy, baseline.current.rows
    counts = np.array([each.rows for each in baseline.tables[-policy.memory :]])
    if len(counts) < 3:
        return
    step = np.abs(np.diff(np.log(counts))).max()
    limit = (policy.row_steps * step + policy.row_margin) * (1 + policy.short_past / len(counts))
    beyond = np.log(max(rows / counts.max(), counts.min() / rows))
    severity = min(abs(np.log(rows / counts[-1])), 2 * beyond) / (limit + policy.noise / np.sqrt(counts[-1]))
    if severity >= 1:
        yield Break("rows", None, float(severity), float(abs(1 - rows / counts[-1])), float(counts[-1]), rows)
