"""The rule for a small change of unit: all of a feature's quantiles, and its spread, are multiplied by one factor."""

from collections.abc import Iterator

import numpy as np

from fsops.breaks.baseline import Baseline, filled, mean
from fsops.breaks.correlations import decoded
from fsops.breaks.signs import ALMOST, Break

_SIZES = ("level", "spread", "upper", "top")
_PARTNERS = 3


def rescaled(baseline: Baseline) -> Iterator[Break]:
    """It takes no wide margin if the feature's size is steady, drifts slowly, or keeps in step with its partners'."""
    policy = baseline.policy
    past, now = np.log([baseline[name] for name in _SIZES]).swapaxes(0, 1), np.log([baseline.now[n] for n in _SIZES])
    past[np.isinf(past)] = np.nan
    step = now - filled(past.reshape(len(past), -1))[-1].reshape(now.shape)
    steps = np.diff(past, axis=0)
    severity = np.fmax.reduce(
        [
            # Growth takes a feature from its usual size too, but by several steps.
            _severity(baseline, now - mean(past), past - mean(past)) * _is_most_of(step, now - mean(past)),
            _severity(baseline, step, steps),
            _against_partners(baseline, past, now, step),
        ]
    )
    found = baseline.suspects(np.where(baseline.follows_clock, 0, severity))
    # A short season lowers all counts alike.
    severity = severity.clip(max=ALMOST if len(found) >= policy.fewest_peers else None)
    for at in found:
        yield baseline.to_break("level", at, severity[at], 1, baseline.last_level[at], baseline.now["level"][at])


def _severity(baseline: Baseline, factors: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Of the logarithms of (sizes, features) factors, given those of (windows, sizes, features) earlier ones."""
    policy, factor, deviations = baseline.policy, np.median(factors, axis=0), np.sqrt(mean(earlier**2))
    limits = (policy.factor_deviations * deviations + policy.factor_margin) * baseline.caution + baseline.noise / 2
    is_even = (np.abs(factors - factor) < np.abs(factor) / 4 + 2 * deviations).all(axis=0)
    is_known = np.isfinite(earlier).sum(axis=0).min(axis=0) >= 2 * policy.steady_windows
    severity = np.where(is_even & is_known, (np.sign(factor) * factors / limits).min(axis=0), 0)
    # What often moves by a sixth now and then moves by far more.
    return np.where(np.median(deviations, axis=0) < policy.restless_size, severity, severity.clip(max=ALMOST))


def _is_most_of(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.median(part, axis=0) / np.median(whole, axis=0) > 2 / 3


def _against_partners(baseline: Baseline, past: np.ndarray, now: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Features that go closely together share their seasons, which therefore leave the ratio of their sizes alone."""
    # Either of the two may have changed their ratio. It is taken to be the one that is further from its usual size.
    found, oddness = [], np.abs(np.median(now - mean(past), axis=0))
    for partners in _closest(baseline):
        ratios, ratio = past - past[..., partners], now - now[..., partners]
        factors = ratio - mean(ratios)
        severity = _severity(baseline, factors, ratios - mean(ratios)) * _is_most_of(step, factors)
        found.append(np.where((partners >= 0) & (oddness > oddness[partners]), severity, np.nan))
    return np.fmax.reduce(found)


def _closest(baseline: Baseline) -> np.ndarray:
    """(partners, features): those that each number goes with most closely, or -1. A new unit keeps correlations."""
    current, width = baseline.current, baseline.current.correlations.shape[1]
    found = np.full((_PARTNERS, len(current.features)), -1)
    for start in range(0, current.numbers, max(width, 1)):
        size = min(width, current.numbers - start)
        block = np.nan_to_num(decoded(current.correlations[start // width, :size, :size])) * (1 - np.eye(size))
        order = np.argsort(-block, axis=0, kind="stable")[:_PARTNERS]
        is_close = np.take_along_axis(block, order, axis=0) >= baseline.policy.close_correlation
        found[: len(order), start : start + size] = np.where(is_close, start + order, -1)
    return found
