"""Holds a window against the good windows before it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fsops.breaks import copies, levels, rows, stretches, values
from fsops.breaks.agreement import agreement
from fsops.breaks.baseline import Baseline, Excluded
from fsops.breaks.levels import NINES, stands_for_nothing
from fsops.breaks.policy import POLICY, Policy
from fsops.breaks.population import moved_with_population
from fsops.breaks.signs import Break
from fsops.breaks.summary import Summary
from fsops.breaks.swaps import swaps, swaps_of_alike

# A feature is named by the first rule that is certain of it, so the more specific causes come first.
RULES = {
    "duplicates": rows.duplicates,
    "gap": rows.gap,
    "row_count": rows.row_count,
    "missing": values.missing,
    "copied": copies.copied,
    "stale": copies.stale,
    "sentinel": values.sentinel,
    "categories": levels.categories,
    "scale": values.scale,
    "fill": levels.fill,
    "run": stretches.run,
    "lost_level": levels.lost_level,
    "level": values.level,
    "decimals": values.decimals,
    "outliers": values.outliers,
    "smoothed": stretches.smoothed,
}


def find_breaks(
    current: Summary, past: Sequence[Summary], policy: Policy = POLICY, excluded: Sequence[Excluded] | None = None
) -> list[Break]:
    """At most one break for each feature and one for the table, the most severe first.

    `past` is in time order, and may be a single reference. `excluded` has, for each of its windows, the features
    that were broken in it.
    """
    if not past or not current.sampled:
        return []
    found: dict[str | None, Break] = {}

    def keep(new: Break) -> None:
        old = found.get(new.feature)
        if old is None or _explains(new, old) or (not old.certain and new.severity > old.severity):
            found[new.feature] = new

    with np.errstate(all="ignore"):  # what cannot be measured is NaN, which passes no limit
        baseline = Baseline(current, past, excluded or [()] * len(past), policy)
        for name, rule in RULES.items():
            for each in () if name in policy.off else rule(baseline):
                keep(each)
        if "swapped" not in policy.off:
            found |= {each.feature: each for each in (*swaps_of_alike(baseline, found), *swaps(baseline, found))}
        if "groups" not in policy.off:
            found = {name: _doubted_in_groups(each, baseline) for name, each in found.items()}
        broken = {name for name, each in found.items() if each.certain}
        explained = set() if "population" in policy.off else set(moved_with_population(baseline, found))
        found = {name: each for name, each in found.items() if name not in explained}
        unaligned = agreement(baseline, broken, is_other_population=bool(explained & broken))
        for each in () if "agreement" in policy.off else unaligned:
            # Rows that are paired wrongly keep their values, so a sign in the values names the cause better.
            own = found.get(each.feature, each)
            keep(each if own.sign == "agreement" else replace(own, severity=each.severity))
    return sorted(found.values(), key=lambda each: (-each.severity, each.feature or ""))


def _doubted_in_groups(found: Break, baseline: Baseline) -> Break:
    """Where like rows usually come in groups, as a party's bookings do, one group can make any value common."""
    policy, past = baseline.policy, [each.duplicates for each in baseline.tables]
    is_partial = found.sign in ("fill", "categories") and found.share < 0.5 and found.severity < policy.beyond_doubt
    value = found.value
    is_placeholder = (value < 0 or value in NINES) if isinstance(value, float) else stands_for_nothing(str(value))
    is_doubtful = is_partial and not is_placeholder and past and np.median(past) > policy.grouped_rows
    return replace(found, severity=policy.suspect) if is_doubtful else found


def _explains(new: Break, old: Break) -> bool:
    """The spread also changes when a known value takes over many rows, or when values jump far. It is then no cause.

    A partial outage may move the other values too, but not that far. Those then have a fault of their own.
    """
    if old.sign == "missing":
        return new.severity >= POLICY.beyond_doubt and new.sign in ("scale", "level", "categories")
    is_default = new.sign == "fill" and new.before > 0
    is_far = new.sign == "level" and abs(new.after - new.before) > max(old.before, old.after)
    return old.sign == "scale" and new.certain and (is_default or is_far)
