"""Tells rows of another kind from a fault that looks like them, so that they are not mended."""

from collections.abc import Sequence

import numpy as np

from fsops.breaks.signs import Break
from fsops.performance.pool import Pool
from fsops.performance.terms import standardised, terms

# The signs that rows of another kind may show by themselves.
_SIGNS = {"number": ("level", "scale", "agreement"), "category": ("fill", "lost_level", "agreement")}
_MOST_UNKNOWN = 0.25  # the share of rows with values that no earlier row came near
_NOISE = 3  # standard errors by which a witness should move, to count
# The witnesses must have moved in the direction that was foretold, to this cosine, and by this share of the distance.
_LEAST_COSINE, _FORETOLD_SHARE = 0.5, 0.75


def has_truly_shifted(
    pool: Pool, earlier: np.ndarray, current: np.ndarray, found: Break, witnesses: Sequence[str]
) -> bool:
    """Whether the witnesses now look as they did in those earlier rows that had such values.

    When students replace pensioners, income falls along with age. When a default replaces age, income stays.
    """
    name = str(found.feature)
    witnesses = [each for each in witnesses if each != name]
    if found.sign not in _SIGNS[pool.kinds[name]] or not witnesses:
        return False
    codes = pool.binned[pool.positions[name]]
    was, now = (np.bincount(codes[rows], minlength=int(codes.max()) + 1) / len(rows) for rows in (earlier, current))
    if now[was == 0].sum() > _MOST_UNKNOWN:
        return False
    weights = now[codes[earlier]] / was[codes[earlier]]
    weights /= weights.sum()
    rows = np.concatenate([earlier, current])
    before, after = np.split(
        np.vstack([terms(pool, each, rows, with_values=False) for each in witnesses]), [len(earlier)], axis=1
    )
    foretold, seen = before @ weights - before.mean(axis=1), after.mean(axis=1) - before.mean(axis=1)
    noise = _NOISE * np.sqrt(weights @ weights + 1 / len(current))
    foretold *= np.abs(foretold) > noise
    size = np.linalg.norm(foretold)
    if not foretold @ seen > size * max(_FORETOLD_SHARE * size, _LEAST_COSINE * np.linalg.norm(seen)):
        return False
    if found.sign != "agreement":
        return True
    # A narrower range weakens correlations too, but no more than in the earlier rows of that range.
    own_before, own_now = np.split(terms(pool, name, rows, with_values=False), [len(earlier)], axis=1)
    foretold = (standardised(before, weights) * weights) @ standardised(own_before, weights).T
    foretold *= np.abs(foretold) > noise
    seen = standardised(after) @ standardised(own_now).T / len(current)
    return bool(np.sum(foretold * seen) >= _FORETOLD_SHARE * np.sum(foretold**2))
