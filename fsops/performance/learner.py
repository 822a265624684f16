"""Learns from earlier labelled rows what to expect of later ones, given their features and the model's predictions."""

from functools import cached_property

import numpy as np

from fsops.performance.expectation import Calibration
from fsops.performance.linear import Linear
from fsops.performance.pool import Donors, Pool
from fsops.performance.predictions import margins
from fsops.performance.scores import Labelled, headline
from fsops.performance.terms import deviations, standardised, terms
from fsops.performance.trees import Trees, most_telling

# A fit also gets the period that an earlier row lies in, and takes the later rows to lie in the last. Without it, it
# would put a change over time down to any feature that happened to drift as well.
_PERIODS = 8
_PREDICTION_BINS = 32
_LEAST_CHANCE = 0.003
# Of the linear fits, in rows. A class says far less about a slope than a number does. The predictions go nearly free.
_CLASS_PENALTY, _NUMBER_PENALTY, _PREDICTION_PENALTY = 250, 40, 0.5

Sides = tuple[np.ndarray, np.ndarray]
"""Something of the earlier rows, and the same of the later ones."""


class Learner:
    """`earlier` and `later` are positions in the pool. `known` are the earlier rows. `donors` mend the later."""

    def __init__(
        self, pool: Pool, earlier: np.ndarray, known: Labelled, later: np.ndarray, predicted: np.ndarray, donors: Donors
    ) -> None:
        self._pool, self._earlier, self._known, self._donors = pool, earlier, known, donors
        self._later, self._predicted = later, predicted
        self._periods = np.append(np.arange(len(known)) * _PERIODS // len(known), np.full(len(later), _PERIODS - 1))
        own = np.concatenate([headline(known.predicted), headline(predicted)])
        bins = np.quantile(own, np.arange(1, _PREDICTION_BINS) / _PREDICTION_BINS).searchsorted(own)
        features = np.hstack([pool.codes(earlier), pool.codes(later, donors)])
        codes = np.vstack([features, bins, self._periods], dtype=np.uint8, casting="unsafe")
        self._before, self._after = codes[:, : len(known)], codes[:, len(known) :]
        self._is_category = np.append(pool.matrix.is_category, [False, False])

    def error_sizes(self) -> Sides:
        """For a number: how far off the model is to be expected."""
        known = self._known
        trees = Trees(self._before, self._is_category, np.abs(known.truth - known.predicted), known.weights)
        return trees.predict(self._before), trees.predict(self._after)

    @cached_property
    def linear(self) -> Sides:
        """The label by a linear model of the features and the predictions: numbers, or the logarithms of chances."""
        known, names = self._known, list(self._pool.kinds)
        chosen = most_telling(self._before[:-2], known.right - known.predicted)
        own = np.atleast_2d(margins(np.concatenate([known.predicted, self._predicted])).T)
        found = [*(deviations(each, each) for each in own), standardised(self._periods)]
        for name in (names[at] for at in chosen):
            rows = np.concatenate([self._earlier, self._donors.get(name, self._later)])
            found.append(terms(self._pool, name, rows, with_values=known.numeric))
        before, after = np.split(np.vstack(found), [len(known)], axis=1)
        penalties = np.full(len(before), _NUMBER_PENALTY if known.numeric else _CLASS_PENALTY, float)
        penalties[: len(own)] = _PREDICTION_PENALTY
        model = Linear(before, known.right, known.weights, penalties)
        return model.predict(before), model.predict(after)

    @cached_property
    def boosted(self) -> Sides:
        """The label by trees: numbers, or chances. They start from the linear model, or from the calibrated chances."""
        known = self._known
        if known.numeric:
            before, after = self.linear
        else:
            chances = map(Calibration(known).chances, (known.predicted, self._predicted))
            before, after = (np.log(each.clip(_LEAST_CHANCE)) for each in chances)
        trees = Trees(
            self._before, self._is_category, known.right, known.weights, are_chances=not known.numeric, start=before
        )
        return trees.predict(self._before, before), trees.predict(self._after, after)
