"""Keeps the advice to retrain steady, although one window measures the gain only roughly."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import sqrt
from statistics import fmean

from fsops.performance.result import Performance

_RECENT_WINDOWS = 3


def with_standing_advice(series: Iterable[Performance]) -> Iterator[Performance]:
    """Of windows in time order. The advice is given on one clear gain, or on `min_cost` in all the recent windows.

    It stands for that version while the recent mean gain is `min_cost`, and the newest window still shows a gain.
    """
    gains: list[float] = []
    advised, model = 0, None  # in so many of the last windows
    for each in series:
        gain, low, least = each.retraining_gain, each.retraining_gain_low, each.min_cost or 0
        if model != (each.model_version, each.metric):
            gains, advised, model = [], 0, (each.model_version, each.metric)
        # A window without labels only repeats an earlier one's gain.
        if gain is not None and low is not None and each.realised is not None and not each.is_harmed:
            gains = [*gains, gain][-_RECENT_WINDOWS:]
            stands = advised and fmean(gains[-advised - 1 :]) >= least and gain > 0 and 2 * gain - low >= least / 2
            is_beyond_noise = fmean(gains) > (gain - low) / sqrt(len(gains))
            is_steady = len(gains) == _RECENT_WINDOWS and min(gains) >= least and is_beyond_noise
            is_steady &= not each.is_reversed
            advised = advised + 1 if stands or is_steady or each.worth_retraining else 0
        yield replace(each, advice_stands=True) if advised else each
