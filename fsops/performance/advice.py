"""Keeps the advice to retrain steady, although one window measures the gain only roughly."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from statistics import fmean

from fsops.performance.result import Performance

_RECENT_WINDOWS = 3


def with_standing_advice(series: Iterable[Performance]) -> Iterator[Performance]:
    """Of windows in time order. Once given, the advice stands for that version until the gain is seen to have gone.

    It has gone when its recent mean is below half of `min_cost`, or the whole of its newest interval is.
    """
    gains: list[float] = []  # since the advice was given
    model = None
    for each in series:
        gain, low, least = each.retraining_gain, each.retraining_gain_low, (each.min_cost or 0) / 2
        if model != (each.model_version, each.metric):
            gains, model = [], (each.model_version, each.metric)
        if gain is not None and low is not None and not each.is_harmed:
            recent = [*gains, gain][-_RECENT_WINDOWS:]
            stands = bool(gains) and min(fmean(recent), 2 * gain - low) >= least
            gains = recent if stands or each.worth_retraining else []
        yield replace(each, advice_stands=True) if gains else each
