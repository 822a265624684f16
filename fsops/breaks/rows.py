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
    limit = (policy.duplicate_steps * step + policy.duplicate_margin) * (1 + policy.short_past / len(past))
    limit = 0 if current.keyed and not max(past) else min(limit, policy.double_load)
    rise, beyond = (float(angle(current.duplicates) - angle(each)) for each in (np.median(past), max(past)))
    severity = max(min(rise, 2 * beyond) / (limit + noise), _doubled_stretch(baseline) * (rise > 0))
    if severity >= 1:
        yield Break("duplicates", None, float(severity), current.duplicates, past[-1], current.duplicates)


def _doubled_stretch(baseline: Baseline) -> float:
    """The severity by rows that follow each other and are all repeated. Rows that are alike by chance lie scattered."""
    policy, current = baseline.policy, baseline.current
    past = [each.doubled for each in baseline.tables[-policy.memory :] if each.doubled is not None]
    if current.doubled is None or len(past) < policy.steady_windows:
        return 0
    limit = (policy.run_steps * max(past) + policy.run_margin) * (1 + policy.short_past / len(past))
    return (current.doubled - max(past)) / (limit + policy.expected_rows / current.sampled)


def row_count(baseline: Baseline) -> Iterator[Break]:
    """A steady row count changes. One reference shows no steady count, as two tables need not be of one size."""
    policy, rows = baseline.policy, baseline.current.rows
    counts = np.array([each.rows for each in baseline.tables[-policy.memory :]])
    if len(counts) < policy.steady_windows:
        return
    # A table's first window is often a part of one, so a single large step does not make the count restless.
    steps = np.abs(np.diff(np.log(counts)))
    step = min(steps.max(), 3 * np.quantile(steps, 0.75, method="lower"))
    limit = (policy.row_steps * step + policy.row_margin) * (1 + policy.short_past / len(counts))
    beyond = np.log(max(rows / counts.max(), counts[1:].min() / rows))
    severity = min(abs(np.log(rows / counts[-1])), 2 * beyond) / (limit + policy.noise / np.sqrt(counts[-1]))
    if severity >= 1:
        yield Break("rows", None, float(severity), float(abs(1 - rows / counts[-1])), float(counts[-1]), rows)


def gap(baseline: Baseline) -> Iterator[Break]:
    """No rows came for far longer than ever before. Where counts vary, that shows what the row count does not."""
    policy, current = baseline.policy, baseline.current
    past = [each for each in baseline.tables[-policy.memory :] if each.gap]
    if len(past) < policy.steady_windows or not current.gap or current.sampled < policy.fewest_rows:
        return
    (start, end), length = current.gap, current.period[1] - current.period[0]
    longest = max(each.idle for each in past[1:])  # the first may be a part of a window
    margin = policy.final_gap_margin if end == current.period[1] else policy.gap_margin
    limit = policy.gap_steps * longest * (1 + policy.short_past / len(past)) + (margin + 2 / current.sampled) * length
    if (severity := (current.idle - longest) / limit) >= 1:
        yield Break("rows", None, severity, (end - start) / length, past[-1].rows, current.rows, idle=end - start)
