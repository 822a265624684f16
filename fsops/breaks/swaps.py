"""Finds two broken features that each look like the other's past."""

from collections.abc import Iterator, Mapping

import numpy as np

from fsops.breaks.baseline import Baseline, filled
from fsops.breaks.signs import Break
from fsops.breaks.summary import Summary

# Among more broken features than this, some pair would fit by chance.
_MOST_CANDIDATES = 12


def swaps(baseline: Baseline, found: Mapping[str | None, Break]) -> Iterator[Break]:
    """Breaks to take the place of those `found` for both columns of each swapped pair."""
    names = baseline.current.features
    broken = [at for at, name in enumerate(names) if name in found]
    if not 2 <= len(broken) <= _MOST_CANDIDATES:
        return
    distance = _distances(baseline, broken)
    own = np.diag(distance)
    fit = np.nan_to_num(np.maximum(distance / own[:, None], distance.T / own), nan=np.inf)
    for first, second in enumerate(fit.argmin(axis=1)):
        name, other = names[broken[first]], names[broken[second]]
        if fit[first, second] < baseline.policy.swap_distance and fit[second].argmin() == first:
            severity = max(found[name].severity, found[other].severity)
            yield Break("swapped", name, severity, 1, 0, 0, partners=(other,))


def _distances(baseline: Baseline, features: list[int]) -> np.ndarray:
    """From each feature now to each feature as it last was. NaN between a number and a category."""
    now = baseline.now[features]
    level, spread = (filled(baseline[name])[-1][features] for name in ("level", "spread"))
    apart = np.abs(now["level"][:, None] - level) / (now["spread"][:, None] + spread)
    distance = np.log1p(apart) + np.abs(np.log(now["spread"][:, None] / spread))
    last_good = np.where(baseline.has_values, np.arange(len(baseline.past))[:, None], 0).max(axis=0)
    categories = [(place, at) for place, at in enumerate(features) if not baseline.is_number[at]]
    for column, then in categories:
        before = _shares(baseline.past[last_good[then]], baseline.current.features[then])
        for row, at in categories:
            shares = _shares(baseline.current, baseline.current.features[at])
            distance[row, column] = sum(max(share - before.get(text, 0), 0) for text, share in shares.items())
    return distance


def _shares(summary: Summary, name: str) -> dict[str, float]:
    own = np.flatnonzero(summary.values["feature"] == [*summary.features, name].index(name))
    return {summary.value_texts[at]: summary.values["share"][at] for at in own}
