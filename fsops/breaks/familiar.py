"""Finds the features that are as they have been before, however far they have moved since the last window."""

from collections.abc import Sequence

import numpy as np

from fsops.breaks.baseline import Baseline, Excluded, angle, greatest, largest_step, least, mean
from fsops.breaks.policy import Policy
from fsops.breaks.signs import Subject
from fsops.breaks.summary import Summary


def familiar_features(
    current: Summary, past: Sequence[Summary], excluded: Sequence[Excluded], policy: Policy
) -> set[tuple[Subject, str]]:
    """Each with "values" or "missing", for what lies within its earlier range.

    None comes with "row_count" for the table's, and with "class_mix" for the mean of a numeric label.

    The values of a sparse feature at rest always count as familiar. So do those of a date's part, which also comes
    with "calendar".
    """
    with np.errstate(all="ignore"):
        baseline = Baseline(current, past, excluded, policy)
        now, noise, allowance = baseline.now, baseline.noise, policy.familiar_steps * baseline.caution

        def is_beyond(series: np.ndarray, value: np.ndarray, unit: np.ndarray | float = 1) -> np.ndarray:
            beyond = np.maximum(value - greatest(series), least(series) - value)
            return beyond > allowance * largest_step(series) + noise * unit

        spreads = np.where(baseline["spread"] > 0, baseline["spread"], np.nan)
        has_moved = is_beyond(baseline["level"], now["level"], np.nan_to_num(mean(spreads)))
        has_moved |= is_beyond(np.log(spreads), np.log(now["spread"]))

        (owner, _, share, listed, at_most), step = baseline.shares, baseline.share_step
        has_moved[owner[angle(share) - angle(greatest(at_most)) > (allowance * step + noise)[owner]]] = True
        at_rest = (mean(listed) > 0.5) & (share >= mean(listed)) & (step > noise)[owner]
        has_moved[owner[at_rest]] = False

        # A date's part may have been taken for a move in the first windows, which still show what it is.
        every = Baseline(current, past, [()] * len(past), policy) if any(excluded) else baseline
        is_calendar = every.is_calendar & ((greatest(every["distinct"]) > 1) | (every.share_step > 0))
        moved = {
            "calendar": ~is_calendar,
            "values": has_moved & ~is_calendar,
            "missing": is_beyond(angle(baseline.statistics["missing"]), angle(now["missing"])),
        }
    known = baseline.good_windows > 0
    found: set[tuple[Subject, str]] = {
        (current.features[at], part) for part in moved for at in np.flatnonzero(known & ~moved[part])
    }
    # The first window may be a part of one, and the last is what the table has moved from.
    earlier, slack = baseline.tables[1:-1], np.exp(policy.row_margin)
    counts, means = [each.rows for each in earlier], [each.label[0] for each in earlier if each.label]
    if counts and min(counts) / slack <= current.rows <= max(counts) * slack:
        found.add((None, "row_count"))
    if means and current.label and min(means) <= current.label[0] <= max(means):
        found.add((None, "class_mix"))
    return found
