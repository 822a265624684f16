"""A ridge regression, or for classes a logistic one. Unlike trees, it carries a trend on to values it has not seen."""

import numpy as np
from scipy.special import log_softmax

_MOST_STEPS, _TOLERANCE = 60, 1e-6


def linear_fit(
    terms: np.ndarray, later: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fitted to standardised (terms, rows), and applied to those and to the `later` ones.

    `targets` are numbers, or (rows, classes) indicators, for which it gives the logarithms of chances. A term's
    penalty counts as that many rows in which it had no effect.
    """
    weights, penalties = weights / weights.sum(), np.append(penalties, 0) / len(weights)
    terms, later = (np.vstack([each, np.ones(each.shape[1])], dtype=np.float32) for each in (terms, later))
    if targets.ndim == 1:
        mean, weighted = weights @ targets, terms * weights
        slopes = np.linalg.solve(weighted @ terms.T + np.diag(penalties), weighted @ (targets - mean))
        return mean + slopes @ terms, mean + slopes @ later
    slopes = _logistic_slopes(terms, np.ascontiguousarray(targets.T), weights, penalties)
    return log_softmax(slopes @ terms, axis=0).T, log_softmax(slopes @ later, axis=0).T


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
