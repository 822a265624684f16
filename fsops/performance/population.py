"""Tells rows of another kind from a fault that looks like them, so that they are not mended."""

from collections.abc import Sequence

import numpy as np

from fsops.breaks.signs import Break
from fsops.performance.pool import Pool
from fsops.performance.scores import FEWEST_ROWS
from fsops.performance.terms import standardised, terms

# The signs that rows of another kind may show by themselves.
_SIGNS = {"number": ("level", "scale", "agreement"), "category": ("fill", "lost_level", "agreement")}
_MOST_UNKNOWN = 0.25  # the share of rows with values that no earlier row came near
# The outermost bins also take in values that lie this many times the earlier range beyond it, as in a new unit.
_FAR, _MOST_FAR = 2, 0.05
_NOISE = 3  # standard errors by which a witness should move, to count
# The witnesses must have moved in the direction that was foretold, to this cosine, and by this share of the distance.
_LEAST_COSINE, _FORETOLD_SHARE = 0.5, 0.75
_LEFT_WITHOUT_NEWCOMERS = 0.4  # of the witnesses' move
_PARTS = 4


def has_truly_shifted(
    pool: Pool, earlier: np.ndarray, current: np.ndarray, found: Break, witnesses: Sequence[str]
) -> bool:
    """When students replace pensioners, income falls along with age. When a default replaces age, income stays."""
    name = str(found.feature)
    witnesses = [each for each in witnesses if each != name]
    if found.sign not in (*_SIGNS[pool.kinds[name]], "categories") or not witnesses:
        return False
    if pool.kinds[name] == "number" and _far_share(pool.values(name), earlier, current) > _MOST_FAR:
        return False
    rows = np.concatenate([earlier, current])
    before, after = np.split(
        np.vstack([terms(pool, each, rows, with_values=False) for each in witnesses]), [len(earlier)], axis=1
    )
    # Numbers that no earlier row had may be a new source's fault. A new level may well be that source's name.
    if found.sign == "categories":
        codes = pool.values(name)
        return _have_joined(~np.isin(codes[current], codes[earlier]), before, after)
    return _moved_as_foretold(pool, earlier, current, found, before, after)


def _far_share(values: np.ndarray, earlier: np.ndarray, current: np.ndarray) -> float:
    known = values[earlier][np.isfinite(values[earlier])]
    if not len(known):
        return 0
    margin = _FAR * np.ptp(known)
    return float(np.mean((values[current] < known.min() - margin) | (values[current] > known.max() + margin)))


def _have_joined(is_new: np.ndarray, before: np.ndarray, after: np.ndarray) -> bool:
    """Whether the witnesses have moved, and are as they were without these rows."""
    # Rows from some time on differ from the others by the passing of time alone.
    shares = [part.mean() for part in np.array_split(is_new, _PARTS) if len(part)]
    if min(is_new.sum(), (~is_new).sum()) < FEWEST_ROWS or np.ptp(shares) > min(is_new.mean(), 1 - is_new.mean()):
        return False
    of_all, of_rest = (each.mean(axis=1) - before.mean(axis=1) for each in (after, after[:, ~is_new]))
    has_moved = np.abs(of_all) > _NOISE * np.sqrt(1 / before.shape[1] + 1 / (~is_new).sum())
    return bool(np.linalg.norm(of_rest[has_moved]) < _LEFT_WITHOUT_NEWCOMERS * np.linalg.norm(of_all[has_moved]))


def _moved_as_foretold(
    pool: Pool, earlier: np.ndarray, current: np.ndarray, found: Break, before: np.ndarray, after: np.ndarray
) -> bool:
    """Whether the witnesses now look as they did in those earlier rows that had such values."""
    name = str(found.feature)
    codes = pool.binned[pool.positions[name]]
    was, now = (np.bincount(codes[rows], minlength=int(codes.max()) + 1) / len(rows) for rows in (earlier, current))
    if now[was == 0].sum() > _MOST_UNKNOWN:
        return False
    weights = now[codes[earlier]] / was[codes[earlier]]
    weights /= weights.sum()
    foretold, seen = before @ weights - before.mean(axis=1), after.mean(axis=1) - before.mean(axis=1)
    noise = _NOISE * np.sqrt(weights @ weights + 1 / len(current))
    foretold *= np.abs(foretold) > noise
    size = np.linalg.norm(foretold)
    if not foretold @ seen > size * max(_FORETOLD_SHARE * size, _LEAST_COSINE * np.linalg.norm(seen)):
        return False
    if found.sign != "agreement":
        return True
    # A narrower range weakens correlations too, but no more than in the earlier rows of that range.
    rows = np.concatenate([earlier, current])
    own_before, own_now = np.split(terms(pool, name, rows, with_values=False), [len(earlier)], axis=1)
    foretold = (standardised(before, weights) * weights) @ standardised(own_before, weights).T
    foretold *= np.abs(foretold) > noise
    seen = standardised(after) @ standardised(own_now).T / len(current)
    return bool(np.sum(foretold * seen) >= _FORETOLD_SHARE * np.sum(foretold**2))
