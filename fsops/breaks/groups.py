"""Finds groups of features that still agree with each other, and no longer with the rest."""

import numpy as np

from fsops.breaks.pairs import LOST, Pairs
from fsops.breaks.signs import REVERSED

# Of its correlations with the other features, a wrongly joined group has lost this share, and not reversed it.
_MOST_GONE = 0.75


def leave_out_groups(pairs: Pairs, owner: np.ndarray) -> None:
    """Columns that are joined to the wrong rows together still agree with each other, which speaks for none of them.

    Features are grouped by the correlations that they clearly keep. Only those within the largest group still count.
    """
    if not (is_lost := pairs.lost > LOST).any():
        return
    other, policy = owner[pairs.partner % len(owner)], pairs.baseline.policy
    is_kept = (pairs.lost < policy.own_margin) & (np.sqrt(pairs.weight) > policy.noise)
    groups = _components(len(pairs.baseline.now), pairs.feature[is_kept], other[is_kept])
    own, sizes = groups[pairs.feature], np.bincount(groups)
    is_across = own != groups[other]
    # A group that has lost only what it had with a smaller one is the victim.
    is_outward = is_across & (sizes[groups[other]] >= sizes[own])
    gone, outward = (
        np.bincount(own, each * pairs.weight, len(sizes))
        for each in (is_outward & is_lost & (pairs.lost < REVERSED), is_outward)
    )
    is_cut_off = gone > _MOST_GONE * outward
    pairs.weight[~is_across & is_cut_off[own] & ~is_lost] = 0


def _components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each of so many nodes, the lowest one that those edges connect it with."""
    groups = np.arange(count)
    while (groups[first] != groups[second]).any():
        np.minimum.at(groups, first, groups[second])
        np.minimum.at(groups, second, groups[first])
    return groups
