"""fsops's own model: a sum of one effect for each feature's bin, fitted by backfitting.

Every monitor with a label fits one in every run. It takes milliseconds and no scikit-learn, whose import alone
would double the time of a small run.
"""

import numpy as np
from scipy.special import softmax

from fsops.performance.pool import LEVELS, quantile_edges

_ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS = 80, 3, 16
_PASSES, _STEP = 5, 0.6
_PENALTY = 10  # in rows: a bin's effect is shrunk as if that many more had none


class OwnModel:
    """On (rows, features) as `Pool.inputs` gives them. Without a number of `classes` it predicts a number."""

    def __init__(
        self, inputs: np.ndarray, is_category: np.ndarray, target: np.ndarray, weights: np.ndarray, classes: int | None
    ) -> None:
        bins = int(np.clip(len(target) // _ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS))
        self._edges = [
            np.arange(1, LEVELS) if coded else quantile_edges(each, bins)
            for each, coded in zip(inputs.T, is_category, strict=True)
        ]
        self._classes, codes, weights = classes, self._codes(inputs), weights / weights.mean()
        # Outliers would set the effects.
        wanted = np.eye(classes)[target].T if classes else target.clip(*np.quantile(target, [0.001, 0.999]))[None]
        means = np.average(wanted, axis=1, weights=weights)
        self._start = np.log(means.clip(1e-9)) if classes else means
        self._effects = np.zeros((len(codes), len(wanted), LEVELS + 1))
        margins = np.repeat(self._start[:, None], len(weights), axis=1)
        predicted = self._link(margins)
        # Of two classes, the first needs no effects of its own.
        outputs = [at for at in range(classes == 2, len(wanted)) if np.ptp(wanted[at])]
        for _ in range(_PASSES):
            for own, effects in zip(codes, self._effects, strict=True):
                steps = {at: self._step(own, wanted[at], predicted[at], weights) for at in outputs}
                for at, step in steps.items():
                    effects[at] += step
                    margins[at] += step[own]
                if any(step.any() for step in steps.values()):
                    predicted = self._link(margins)

    @property
    def is_constant(self) -> bool:
        return not self._effects.any()

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Numbers, or (rows, classes) chances."""
        margins = np.repeat(self._start[:, None], len(inputs), axis=1)
        for at in np.flatnonzero(self._effects.any(axis=(1, 2))):
            margins += self._effects[at][:, _bins(inputs[:, at], self._edges[at])]
        return self._link(margins).T if self._classes else margins[0]

    def _step(self, bins: np.ndarray, wanted: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A Newton step for each bin, shrunk by the share of its gain that noise would give (James-Stein)."""
        errors = wanted - predicted
        curvatures = weights * predicted * (1 - predicted) if self._classes else weights
        slopes, totals = (np.bincount(bins, values, LEVELS + 1) for values in (weights * errors, curvatures))
        step = slopes / (totals + _PENALTY * (0.25 if self._classes else 1))
        gain = slopes @ step
        noise = np.count_nonzero(totals) * (1 if self._classes else errors @ errors / len(errors))
        return _STEP * (1 - noise / gain) * step if gain > noise else np.zeros(LEVELS + 1)

    def _codes(self, inputs: np.ndarray) -> list[np.ndarray]:
        return [_bins(values, edges) for values, edges in zip(inputs.T, self._edges, strict=True)]

    def _link(self, margins: np.ndarray) -> np.ndarray:
        return softmax(margins, axis=0) if self._classes else margins.copy()


def _bins(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), LEVELS, edges.searchsorted(values, side="right"))
