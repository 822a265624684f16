"""Tells a feature that has entered a new season from one whose rows no longer line up."""

from collections.abc import Collection

import numpy as np

from fsops.performance.regression import Regression
from fsops.performance.terms import standardised, terms
from fsops.performance.what_if import WhatIf

_RUNS = 16
# On real tables a new season keeps over this share of a feature's fit. A shuffle of half the rows keeps half.
_KEPT_FIT, _LEAST_FIT = 0.8, 0.4
# A column that is computed from the wrong inputs fits anew too, but keeps less than this of its old fit.
_KEPT_OLD_FIT = 0.5


def fits_in_a_new_way(what_if: WhatIf, name: str, left_out: Collection[str]) -> bool:
    """Whether the other features predict a number about as well as before, once they are fitted to the current rows."""
    pool, earlier, current = what_if.pool, what_if.earlier_drawn, what_if.current_drawn
    others = what_if.telling({name, *left_out})
    was, now = (terms(pool, name, rows, with_values=False)[:1] for rows in (earlier, current))
    if not (len(was) and len(now)):
        return False
    before, by_old_fit = map(_correlation, (was, now), Regression(pool, earlier, current, others, _RUNS).expected(was))
    if before < _LEAST_FIT or by_old_fit < _KEPT_OLD_FIT * before:
        return False
    return (
        _correlation(now, Regression(pool, current, current[:0], others, _RUNS).expected(now)[0]) >= _KEPT_FIT * before
    )


def _correlation(own: np.ndarray, expected: np.ndarray) -> float:
    return float(np.mean(own * standardised(expected)))
