"""Learns from earlier labelled rows what to expect of later ones, given their features and the model's predictions."""

import numpy as np

from fsops.performance.expectation import Calibration
from fsops.performance.pool import Donors, Pool
from fsops.performance.scores import Labelled, headline, quantile_groups
from fsops.performance.trees import Trees

# The trees also get the period that an earlier row lies in, and take the later rows to lie in the last. Without it,
# they would put a change over time down to any feature that happened to drift as well.
_PERIODS = 8
_LEAST_CHANCE = 0.003


class Learner:
    """`earlier` and `later` are positions in the pool. `known` are the earlier rows, as changed by the `donors`."""

    def __init__(
        self, pool: Pool, earlier: np.ndarray, known: Labelled, donors: Donors, later: np.ndarray, predicted: np.ndarray
    ) -> None:
        def inputs(codes: np.ndarray, own: np.ndarray, periods: np.ndarray) -> np.ndarray:
            groups = quantile_groups(headline(own), headline(known.predicted))
            return np.vstack([codes, groups, periods], dtype=np.uint8, casting="unsafe")

        self._known, self._predicted = known, predicted
        self._is_category = np.append(pool.matrix.is_category, [False, False])
        self._before = inputs(
            pool.codes(earlier, donors), known.predicted, np.arange(len(known)) * _PERIODS // len(known)
        )
        self._after = inputs(pool.codes(later), predicted, np.full(len(later), _PERIODS - 1))

    def learn(self, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What trees say of the earlier rows' numbers or (rows, classes) indicators, in those and in the later rows."""
        trees = Trees(self._before, self._is_category, targets, weights, are_chances=targets.ndim > 1)
        return trees.predict(self._before), trees.predict(self._after)

    def retrained(self) -> np.ndarray:
        """The later rows' predictions by a model of the earlier ones.

        Real retraining keeps the old training rows too, which are not at hand. So the trees start from the deployed
        model's predictions, which hold what those rows taught.
        """
        known = self._known
        before, after = known.predicted, self._predicted
        if not known.numeric:
            calibration = Calibration(known)
            before, after = (np.log(calibration.chances(each).clip(_LEAST_CHANCE)) for each in (before, after))
        trees = Trees(
            self._before, self._is_category, known.right, known.weights, are_chances=not known.numeric, start=before
        )
        return trees.predict(self._after, after)
