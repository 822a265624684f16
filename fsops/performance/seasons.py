"""Tells a feature that has entered a new season from one whose rows no longer line up."""

from collections.abc import Collection, Sequence

import numpy as np

from fsops.performance.regression import FOLDS, Regression
from fsops.performance.terms import standardised, terms
from fsops.performance.what_if import WhatIf

_RUNS = 16
# On real tables a new season keeps over this share of a feature's fit. A shuffle of half the rows keeps half.
_KEPT_FIT, _LEAST_FIT = 0.8, 0.4
# A column that is computed from the wrong inputs fits anew too, but keeps less than this of its old fit.
_KEPT_OLD_FIT = 0.5
# A new unit keeps the fit too, but moves its feature alone. In a season the others foretell this share of the move, or
# miss it by less than this many times what they missed the parts of the earlier rows by.
_FORETOLD, _USUAL_MISSES, _LEAST_MISS = 0.5, 3, 0.05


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
    if by_old_fit >= _KEPT_FIT * before and _has_moved_alone(what_if, name, others):
        return False
    return (
        _correlation(now, Regression(pool, current, current[:0], others, _RUNS).expected(now)[0]) >= _KEPT_FIT * before
    )


def _has_moved_alone(what_if: WhatIf, name: str, others: Sequence[str]) -> bool:
    earlier, current = what_if.earlier_drawn, what_if.current_drawn
    ranks = terms(what_if.pool, name, np.concatenate([earlier, current]), with_values=False)[0]
    was, now = np.split(ranks, [len(earlier)])
    regression = Regression(what_if.pool, earlier, current, others, FOLDS)
    expected_before, expected_now = regression.expected(was)
    move, foretold = now.mean() - was.mean(), expected_now.mean() - expected_before.mean()
    usual_miss = np.std([(was - expected_before)[regression.fold == fold].mean() for fold in range(FOLDS)])
    alone = abs(move) - max(np.sign(move) * foretold, 0)
    return bool(alone > max((1 - _FORETOLD) * abs(move), _USUAL_MISSES * max(usual_miss, _LEAST_MISS)))


def _correlation(own: np.ndarray, expected: np.ndarray) -> float:
    return float(np.mean(own * standardised(expected)))
