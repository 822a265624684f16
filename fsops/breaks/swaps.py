"""Finds two broken features that each look like the other's past."""

from collections.abc import Iterator, Mapping

import numpy as np

from fsops.breaks.baseline import Baseline, filled, mean
from fsops.breaks.signs import Break
from fsops.breaks.statistics import POSITIONS
from fsops.breaks.summary import Summary

# Among more broken features than this, some pair would fit by chance.
_MOST_CANDIDATES = 12
# Each number is paired with this many of the next larger ones.
_NEIGHBOURS = 6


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
        is_near = max(distance[first, second], distance[second, first]) < baseline.policy.swap_limit
        if is_near and fit[first, second] < baseline.policy.swap_distance and fit[second].argmin() == first:
            severity = max(found[name].severity, found[other].severity)
            yield Break("swapped", name, severity, 1, 0, 0, partners=(other,))


def swaps_of_alike(baseline: Baseline, found: Mapping[str | None, Break]) -> Iterator[Break]:
    """Numbers of one size may each stay within their limits. But the steady differences between them reverse."""
    policy, names = baseline.policy, baseline.current.features
    first, second = _neighbours(baseline, np.array([name in found and found[name].is_outage for name in names], bool))
    # (windows + 1, statistics, features), with the current window last.
    series = np.stack([np.vstack([baseline[name], baseline.now[name]]) for name in POSITIONS], axis=1)
    differences, sums = series[..., first] - series[..., second], series[..., first] + series[..., second]
    usual, windows = mean(differences[:-1]), np.isfinite(differences[:-1]).sum(axis=0)
    noise = 2 * mean(baseline["spread"]) * baseline.noise / policy.noise
    variance = mean((differences[:-1] - usual) ** 2) * (1 + 2 * policy.short_past / windows)
    variance += (noise[first] + noise[second]) ** 2
    # In standard deviations: how far the differences are from the usual ones, and from their opposites.
    change, misfit = (np.sqrt(((differences[-1] - each) ** 2 / variance).sum(axis=0)) for each in (usual, -usual))
    # A fault in one of the two may reverse a difference too, but then their sum changes as much.
    steps = np.diff(filled(sums.reshape(len(sums), -1)).reshape(sums.shape), axis=0)
    misfit = np.maximum(misfit, np.sqrt((steps[-1] ** 2 / (variance + mean(steps[:-1] ** 2))).sum(axis=0) / 2))
    severity = change / (policy.swap_evidence * np.sqrt(baseline.caution[first]))
    fits = misfit < np.minimum(policy.swap_distance * change, policy.noise + change / 10)
    named: set[int] = set()
    for at in sorted(np.flatnonzero(fits & (severity >= policy.suspect)), key=lambda at: misfit[at] - change[at]):
        if named.isdisjoint(pair := (first[at], second[at])):
            named.update(pair)
            most = max(float(severity[at]), *(found[names[own]].severity if names[own] in found else 0 for own in pair))
            for own, other in (pair, pair[::-1]):
                yield Break("swapped", names[own], most, 1, 0, 0, partners=(names[other],))


def _neighbours(baseline: Baseline, left_out: np.ndarray) -> np.ndarray:
    """(2, pairs): the positions of numbers whose usual levels are near each other."""
    is_usable = (mean(baseline["spread"]) > 0) & (baseline.good_windows >= baseline.policy.steady_windows)
    (usable,) = np.nonzero(is_usable & ~(left_out | baseline.follows_clock | baseline.is_sparse))
    usable = usable[np.argsort(mean(baseline["level"])[usable], kind="stable")]
    return np.hstack([[usable[:-apart], usable[apart:]] for apart in range(1, _NEIGHBOURS + 1)])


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
