"""Looks in the rows for a fault that their summaries did not show, in the features that the model leans on.

A faulty feature stops being what the other features of its row would suggest. That is too weak a sign to open an
incident, but it is worth a place in the estimate and in the blame.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from fsops.performance.regression import FOLDS, Regression
from fsops.performance.terms import terms

# By how much a feature's fit must worsen for one unit of evidence. A few in a hundred do so in real tables, unbroken.
# The logarithm of its error must exceed the worst earlier part's by this much, in all rows or in the later half.
_ERROR, _LATE_ERROR = 0.85, 1.0
# Or Fisher's transform of its correlation must fall by this much, plus so many times its spread and its noise.
_WEAKNESS, _SPREADS, _NOISE = 0.1, 2.5, 2
_BELOW_WEAKEST = 0.3  # or lie this far below the weakest part's
_DOUBTFUL, _CERTAIN = 0.55, 1.3  # units of evidence
# A feature that follows the calendar, such as the week's number, has more of its variance between parts than this.
_MOST_BETWEEN_PARTS = 0.7
_FEWEST_STEPS = 0.01  # or, now as before, it changes between less than this share of neighbouring rows
_TIE = 0.8
_FEWEST_ROWS = 100
_LEAST_ERROR = 0.003  # of a standardised term


class Misfit(NamedTuple):
    """How much worse the other features predict one now than in the parts of the earlier rows."""

    feature: str
    evidence: float
    lost_share: float | None = None
    """Of its correlation with what they predict. None where the size of their errors says more."""

    @property
    def chance(self) -> float:
        """That it is faulty."""
        return min((self.evidence - _DOUBTFUL) / (_CERTAIN - _DOUBTFUL), 1)

    def beyond_season(self) -> Self:
        """Without the evidence that a new season may give by itself."""
        return self._replace(evidence=self.evidence - _CERTAIN)


def find_suspect(regression: Regression, names: Sequence[str]) -> Misfit | None:
    """Among `names`, the most important first.

    A fault disturbs related features too, so only one is named.
    """
    if min(len(regression.earlier), len(regression.current)) < _FEWEST_ROWS or not names:
        return None
    found = [each for each in _misfits(regression, names) if each.chance > 0]
    if len(found) < 2:
        return found[0] if found else None
    # A sound feature fits again once the faulty one no longer predicts it.
    doubtful = [each.feature for each in found]
    left = [each.evidence for each in _misfits(regression, names, doubtful) if each.feature in doubtful]
    evidence = left if max(left) > _DOUBTFUL else [each.evidence for each in found]
    # Two features that go only with each other look equally faulty. The one that matters more is the safer guess.
    return next(each for each, own in zip(found, evidence, strict=True) if own >= _TIE * max(evidence))


def _misfits(regression: Regression, names: Sequence[str], without: Collection[str] = ()) -> list[Misfit]:
    """Less what most features have lost, which tells of other rows."""
    found = [_misfit_of(regression, name, without) for name in names]
    common = max(np.quantile([each.evidence for each in found], 1 / 3), 0) if len(found) > 2 else 0
    return [each._replace(evidence=each.evidence - common) for each in found]


def _misfit_of(regression: Regression, name: str, without: Collection[str]) -> Misfit:
    pool, count = regression.pool, len(regression.earlier)
    own = terms(pool, name, np.concatenate([regression.earlier, regression.current]), with_values=False)
    before, now = np.split(own if pool.kinds[name] == "category" else own[:1], [count], axis=1)
    parts = [regression.fold == fold for fold in range(FOLDS)]
    between_parts = np.var([before[:, part].mean(axis=1) for part in parts], axis=0).sum()
    steps = max(np.diff(each).any(axis=0).mean() for each in (before, now))
    if between_parts >= _MOST_BETWEEN_PARTS * before.var(axis=1).sum() or steps < _FEWEST_STEPS:
        return Misfit(name, 0)
    expected_before, expected_now = regression.expected(before, without={name, *without})
    errors, strengths = np.transpose([_misfit(before[:, part], expected_before[:, part]) for part in parts])
    late = slice(now.shape[1] // 2, None)  # a fault may have begun within the window
    (error, strength), (late_error, _) = _misfit(now, expected_now), _misfit(now[:, late], expected_now[:, late])
    by_error = max((error - errors.max()) / _ERROR, (late_error - errors.max()) / _LATE_ERROR)
    usual_weakness = _WEAKNESS + _SPREADS * strengths.std() + _NOISE / np.sqrt(now.shape[1])
    by_weakness = max((strengths.mean() - strength) / usual_weakness, (strengths.min() - strength) / _BELOW_WEAKEST)
    was, has = np.tanh([strengths.mean(), strength])
    if by_weakness > by_error and was > 0:
        return Misfit(name, by_weakness, 1 - has / was)
    return Misfit(name, by_error)


def _misfit(values: np.ndarray, expected: np.ndarray) -> tuple[float, float]:
    """The logarithm of the mean squared error, and Fisher's transform of the correlation."""
    error = np.log(np.mean((values - expected) ** 2) + _LEAST_ERROR)
    values, expected = (each - each.mean(axis=1, keepdims=True) for each in (values, expected))
    correlation = np.sum(values * expected) / np.sqrt(np.sum(values**2) * np.sum(expected**2) + 1e-9)
    return error, np.arctanh(np.clip(correlation, -0.99, 0.99))
