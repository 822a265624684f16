"""Finds a second fault in a feature that is broken already."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fsops.breaks.baseline import Baseline
from fsops.breaks.detection import find_breaks
from fsops.breaks.policy import Policy
from fsops.breaks.signs import Break, Subject
from fsops.breaks.summary import Summary

_OF_POSITION = ("level", "scale", "spacing", "outliers")


def further_breaks(
    current: Summary,
    past: Sequence[Summary],
    broken: Sequence[frozenset[Subject]],
    first: Mapping[str, int],
    signs: Mapping[Subject, str],
    policy: Policy,
) -> list[Break]:
    """Holds each feature of `first` against its broken windows, as if that fault had been accepted.

    `first` has the position in `past` of its first broken window, and `broken` what was broken in each of them.
    `signs` are those of the last one.
    """
    policy = replace(policy, off=policy.off | {"late start"})
    others = [own.difference(first) for own in broken]
    start, last = max(min(first.values()), 0), len(past) - 1
    # The first fault may have begun within its first window, which is therefore used only if there is no other.
    unused = [
        own.union(name for name, at in first.items() if place < min(at + 1, last)) for place, own in enumerate(others)
    ]
    found = [each for each in find_breaks(current, past[start:], policy, unused[start:]) if each.certain]
    found = [each for each in found if each.feature in first and each.sign != "missing"]
    if not found:
        return []
    # A mend, also within a window, brings back only what the good or the broken windows have held.
    unheard_of = {each.feature for each in find_breaks(current, past, policy, others) if each.sign not in _OF_POSITION}
    with np.errstate(all="ignore"):
        is_outside = Baseline(current, past, others, policy).are_unheard_of(current.statistics)

    def is_further(each: Break) -> bool:
        # More new levels or more of a default are the first fault growing. So may anything be, against one window.
        may_have_grown = each.sign in ("fill", "categories") and each.sign == signs.get(each.feature)
        may_have_grown |= first[str(each.feature)] == last
        if may_have_grown and not (each.sign == "fill" and each.before == 0):
            return False
        if each.sign in _OF_POSITION:
            return bool(is_outside[current.features.index(str(each.feature))])
        return each.sign == "agreement" or each.feature in unheard_of

    return list(filter(is_further, found))
