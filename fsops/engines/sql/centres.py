"""The values around which the database takes its sums, since plain sums of squares lose every digit."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fsops.engines.sql.remote import Parts
from fsops.profiles.bins import Bins, NumberBins
from fsops.profiles.counting import profile
from fsops.profiles.profile import Profile

# Some databases fail a whole statement where a square overflows or underflows.
HUGE, TINY = 1e140, 1e-140
# Sums around a centre that is this many standard deviations away lose four digits.
_FAR = 100
NO_LABEL = -1  # the last group


class Centres(NamedTuple):
    """Of one feature in one part."""

    common: float = 0.0
    by_group: Mapping[int, float] = {}
    """For the classes, and the unlabelled rows, that lie far from the common one."""


def find_centres(parts: Parts, label: str | None) -> list[dict[str, Centres]]:
    """For each part in turn. Groups are numbered as the whole's classes, unless each part has quantiles of its own."""
    found: list[dict[str, Centres]] = []
    for part in parts.values():
        classes = parts[None].bins.classes if part.bins.classes.edges is None else part.bins.classes
        numbers = {name: bins for name, bins in part.bins.features.items() if isinstance(bins, NumberBins)}
        sample = profile(part.sample, Bins(dict(numbers), classes), label)
        found.append(_centres(list(numbers), sample, found[0] if found else {}))
    return found


def _centres(names: list[str], sample: Profile, of_whole: Mapping[str, Centres]) -> dict[str, Centres]:
    """The sample's means. A class that it lacks is taken to lie where it does in the whole."""
    n, means, m2, low, high, _ = sample.moments
    common, means = (np.where(np.abs(mean) < HUGE, mean, 0.0) for mean in (sample.overall.mean, means))
    with np.errstate(over="ignore", invalid="ignore"):
        # One value shows no spread, so the other classes' stands in for it.
        variances = np.where(low < high, m2 / n, m2.sum(axis=0) / n.sum(axis=0))
        is_far = (n > 0) & (np.abs(means - common) > _FAR * np.sqrt(variances))
    groups, found = [*range(len(n) - 1), NO_LABEL], {}
    for at, name in enumerate(names):
        elsewhere = of_whole.get(name, Centres()).by_group
        own = {group: elsewhere[group] for group in groups if group in elsewhere and not n[group, at]}
        own |= {groups[far]: float(means[far, at]) for far in np.flatnonzero(is_far[:, at])}
        found[name] = Centres(float(common[at]), own)
    return found
