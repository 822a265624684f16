"""Finds a category in which two levels have changed places.

The other levels keep their correlations, so the category as a whole has lost few. But all that told the two apart has
reversed: which of them is commoner, and what each goes with.
"""

from collections.abc import Collection, Iterator

import numpy as np

from fsops.breaks.baseline import Baseline, angle, mean, positions
from fsops.breaks.correlations import RESOLUTION, look_up
from fsops.breaks.signs import Break, Subject

# Standard deviations from which a difference between two levels tells them apart.
_TELLING = 2


def exchanged_levels(baseline: Baseline, broken: Collection[Subject]) -> Iterator[Break]:
    """The `broken` features are not judged, and are nobody's partners."""
    current, policy = baseline.current, baseline.policy
    owner, width = current.terms["feature"], current.correlations.shape[1]
    usable = np.array([name not in broken for name in current.features]) & ~baseline.follows_clock
    usable &= baseline.has_long_past & (baseline.now["present"] >= policy.fewest_rows)
    is_term = usable[owner] & ~baseline.is_grouping
    # An exchange of just two levels reverses all of a category's correlations, which is a loss of agreement.
    is_level = is_term & ~baseline.is_number[owner] & (baseline.now["distinct"] > 2)[owner]
    for block in np.unique(np.flatnonzero(is_level) // width):
        terms = block * width + np.flatnonzero(is_term[block * width :][:width])
        profiles = _profiles(baseline, terms)
        for at in np.unique(owner[terms[is_level[terms]]]).tolist():
            is_own = owner[terms] == at
            own = profiles[:, is_own][..., np.append(~is_own, True)]
            yield from _exchanged(baseline, at, own, np.append(owner[terms[~is_own]], at))


def _profiles(baseline: Baseline, terms: np.ndarray) -> np.ndarray:
    """(windows + 1, terms, terms + 1), the current window last: each term's correlations, then its share's angle."""
    keys, owner = (baseline.current.terms[field][terms] for field in ("key", "feature"))
    found = []
    for summary, good in zip([*baseline.past, baseline.current], [*baseline.has_values[:, owner], True], strict=True):
        correlations = look_up(summary.correlations, np.where(good, positions(keys, summary.terms["key"]), -1))
        shares = np.append(summary.values["share"], np.nan)[np.where(good, positions(keys, summary.values["key"]), -1)]
        found.append(np.column_stack([correlations, angle(shares)]))
    return np.array(found)


def _exchanged(baseline: Baseline, at: int, profiles: np.ndarray, witness: np.ndarray) -> Iterator[Break]:
    """`profiles` are (windows + 1, the feature's levels, traits), and `witness` has each trait's feature."""
    policy, (first, second) = baseline.policy, np.triu_indices(profiles.shape[1], 1)
    differences = profiles[:, first] - profiles[:, second]
    past, now = differences[:-1], differences[-1]
    usual, windows = mean(past), np.isfinite(past).sum(axis=0)
    variance = mean((past - usual) ** 2) * (1 + 2 * policy.short_past / windows)
    variance = np.maximum(variance, 2 / baseline.now["present"][at] + RESOLUTION**2)
    is_telling = (usual**2 > _TELLING**2 * variance) & (windows > policy.steady_windows) & np.isfinite(now)
    # In variances: how far each difference is from the usual one, and from its opposite.
    change, misfit = (np.where(is_telling, (now - each) ** 2 / variance, 0) for each in (usual, -usual))
    fits = misfit.sum(axis=1) < policy.swap_distance**2 * change.sum(axis=1)
    if not fits.any():
        return
    gains = (change - misfit)[np.argmax(fits * (change - misfit).sum(axis=1))]
    by_witness = np.bincount(witness, gains, len(baseline.now))
    limit = policy.swap_evidence**2 * baseline.caution[at]
    severity = float(np.sqrt(by_witness.sum() / limit))
    # It takes a second witness. A lone partner may itself have been reversed, and shares alone do change places.
    if severity >= policy.suspect and by_witness.sum() - by_witness.max() > policy.noise**2:
        by_witness[at] = 0
        name, partner = (baseline.current.features[each] for each in (at, by_witness.argmax()))
        yield Break("agreement", name, severity, 1, 0, 0, partners=(partner,), correlated="levels")
