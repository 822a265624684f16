"""Looks in the rows for a fault that their summaries did not show, in the features that the model leans on.

A faulty feature stops being what the other features of its row would suggest. That is too weak a sign to open an
incident, but it is worth a place in the estimate and in the blame.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsops.performance.regression import FOLDS, Regression
from fsops.performance.terms import terms

# By how much a feature's fit must worsen for one unit of evidence: the logarithm of its error in all rows and in the
# later half, and Fisher's transform of its correlation. About 2% of the features in real tables do so with no fault.
_ERROR, _LATE_ERROR, _WEAKNESS = 0.85, 1.0, 0.3
_DOUBTFUL, _CERTAIN = 0.5, 1.3  # units of evidence
# A feature that follows the calendar, such as the week's number, has more of its variance between periods than this.
_MOST_BETWEEN_PARTS = 0.7
_FEWEST_ROWS = 100
_LEAST_ERROR = 0.003  # of a standardised term


class Suspect(NamedTuple):
    feature: str
    chance: float
    """That it is faulty."""


def find_suspect(regression: Regression, names: Sequence[str]) -> Suspect | None:
    """Among those features. A fault disturbs a feature's neighbours too, so only the worst is named."""
    if min(len(regression.earlier), len(regression.current)) < _FEWEST_ROWS:
        return None
    evidence = np.array([_evidence(regression, name) for name in names])
    if len(names) > 2:  # what most features have lost tells of other rows
        evidence -= max(np.median(evidence), 0)
    if evidence.max(initial=0) <= _DOUBTFUL:
        return None
    return Suspect(names[int(evidence.argmax())], min((evidence.max() - _DOUBTFUL) / (_CERTAIN - _DOUBTFUL), 1))


def _evidence(regression: Regression, name: str) -> float:
    """How much worse the others predict it now than in the worst part of the earlier rows."""
    pool, count = regression.pool, len(regression.earlier)
    own = terms(pool, name, np.concatenate([regression.earlier, regression.current]), with_values=False)
    before, now = np.split(own if pool.kinds[name] == "category" else own[:1], [count], axis=1)
    parts = [regression.fold == fold for fold in range(FOLDS)]
    if (
        np.var([before[:, part].mean(axis=1) for part in parts], axis=0).sum()
        >= _MOST_BETWEEN_PARTS * before.var(axis=1).sum()
    ):
        return 0
    expected_before, expected_now = regression.expected(before, without=name)
    worst = np.max([_misfit(before[:, part], expected_before[:, part]) for part in parts], axis=0)
    late = slice(now.shape[1] // 2, None)  # a fault may have begun within the window
    error, weakness = _misfit(now, expected_now) - worst
    late_error = _misfit(now[:, late], expected_now[:, late])[0] - worst[0]
    return max(error / _ERROR, late_error / _LATE_ERROR, weakness / _WEAKNESS)


def _misfit(values: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The logarithm of the mean squared error, and the correlation's Fisher transform with its sign turned."""
    error = np.log(np.mean((values - expected) ** 2) + _LEAST_ERROR)
    values, expected = (each - each.mean(axis=1, keepdims=True) for each in (values, expected))
    correlation = np.sum(values * expected) / np.sqrt(np.sum(values**2) * np.sum(expected**2) + 1e-9)
    return np.array([error, -np.arctanh(np.clip(correlation, -0.99, 0.99))])
