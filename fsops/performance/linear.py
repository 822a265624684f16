"""A ridge regression, or for classes a logistic one. Unlike trees, it carries a trend on to values it has not seen."""

import numpy as np
from scipy.special import log_softmax

_MOST_STEPS, _TOLERANCE = 60, 1e-6


class Linear:
    """Fitted to standardised (terms, rows), and to `targets`, which are numbers or (rows, classes) indicators.

    A term's penalty counts as that many rows in which it had no effect.
    """

    def __init__(self, terms: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalties: np.ndarray) -> None:
        weights, penalties = weights / weights.sum(), np.append(penalties, 0) / len(weights)
        terms = np.vstack([terms, np.ones(len(weights))], dtype=np.float32)
        if targets.ndim > 1:
            self._slopes = _logistic_slopes(terms, np.ascontiguousarray(targets.T), weights, penalties)
            return
        mean, weighted = weights @ targets, terms * weights
        self._slopes = np.linalg.solve(weighted @ terms.T + np.diag(penalties), weighted @ (targets - mean))
        self._slopes[-1] += mean

    def predict(self, terms: np.ndarray) -> np.ndarray:
        """Numbers, or the logarithms of (rows, classes) chances."""
        margins = (self._slopes[..., :-1] @ terms).T + self._slopes[..., -1]
        return margins if margins.ndim == 1 else log_softmax(margins, axis=1)


def _logistic_slopes(terms: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize  # slow to import, and only one task of a DAG needs it

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = flat.reshape(len(targets), -1)
        logarithms = log_softmax(slopes.astype(np.float32) @ terms, axis=0)
        loss = (penalties * slopes**2).sum() / 2 - (targets * logarithms).sum(axis=0) @ weights
        errors = ((np.exp(logarithms) - targets) * weights).astype(np.float32)
        return loss, (errors @ terms.T + penalties * slopes).ravel()

    start = np.zeros((len(targets), len(terms)))
    start[:, -1] = np.log((targets @ weights).clip(1e-9))
    options = {"maxiter": _MOST_STEPS, "ftol": _TOLERANCE}
    return minimize(loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(
        start.shape
    )
