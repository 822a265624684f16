"""Tells a feature that has entered a new season from one whose rows no longer line up."""

from collections.abc import Collection

import numpy as np

from fsops.performance.regression import Regression
from fsops.performance.terms import standardised, terms
from fsops.performance.what_if import WhatIf

_RUNS = 16
# On real tables a new season keeps over this share of a feature's fit. A shuffle of half the rows keeps half.
_KEPT_FIT, _LEAST_FIT = 0.8, 0.4


def fits_in_a_new_way(what_if: WhatIf, name: str, left_out: Collection[str]) -> bool:
    """Whether the other features predict a number about as well as before, once they are fitted to the current rows."""
    others = what_if.telling({name, *left_out})

    def fit(rows: np.ndarray) -> float:
        own = terms(what_if.pool, name, rows, with_values=False)[:1]
        expected = Regression(what_if.pool, rows, rows[:0], others, _RUNS).expected(own)[0]
        return float(np.sum(own * standardised(expected)) / len(rows))

    before = fit(what_if.earlier_drawn)
    return before >= _LEAST_FIT and fit(what_if.current_drawn) >= _KEPT_FIT * before
