"""Whether a model's score has fallen by more than noise and `min_cost`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import sqrt
from statistics import fmean
from typing import Literal, NamedTuple

from scipy.special import ndtri

from fsops.performance.result import Performance
from fsops.performance.scores import Z

_BASELINE_WINDOWS, _SLOW_WINDOWS, _SWING_WINDOWS = 4, 3, 16
# However much the score has swung before, a fall of this many times `min_cost` beyond sampling noise is news.
_ALWAYS_NEWS = 3


@dataclass(frozen=True)
class Fall:
    kind: Literal["sudden", "slow", "min_score"]
    before: float
    """The level of the last good windows, that of the first ones, or `min_score`."""
    after: float
    realised: bool = True
    """Otherwise `after` is an estimate."""

    @property
    def size(self) -> float:
        return self.before - self.after


class _Level(NamedTuple):
    score: float
    variance: float

    @classmethod
    def of(cls, windows: Sequence["_Level"]) -> "_Level":
        return cls(fmean([each.score for each in windows]), fmean([each.variance for each in windows]) / len(windows))


def find_fall(
    series: Sequence[Performance], false_alarm_rate: float, min_score: float | None = None, *, segment: bool = False
) -> Fall | None:
    """Of the last window in `series`, which is in time order. Only windows of its model version are compared.

    Windows that fell or had a broken feature set no baseline, so a fall lasts until the score is back.
    """
    newest = series[-1]
    if min_score is not None and (fall := _below(newest, min_score, segment)):
        return fall
    if newest.realised is None:
        return _expected_fall(newest)
    z = -ndtri(false_alarm_rate / 2)  # for a sudden and for a slow fall
    good: list[_Level] = []
    # The good windows and those of a slow fall. One that fell at once and came back is no part of a trend.
    trend: list[_Level] = []
    fall, is_first = None, True
    for each in series:
        if (each.model_version, each.metric, each.own_model) != (newest.model_version, newest.metric, newest.own_model):
            continue
        if each.realised is None or each.realised_low is None:
            continue
        level = _Level(each.realised, ((each.realised - each.realised_low) / Z) ** 2)
        # The rows before the first window are all that is known of the model's past.
        if is_first and each.reference is not None:
            good.append(_Level(each.reference, level.variance))
        fall, is_first = _realised_fall(each, [*trend, level], good, z) if good else None, False
        if not each.is_harmed and not (fall and fall.kind == "sudden"):
            trend.append(level)
            good += [] if fall else [level]
    return fall


def _realised_fall(newest: Performance, seen: list[_Level], good: list[_Level], z: float) -> Fall | None:
    min_cost = newest.min_cost or 0
    # fsops's own model is fitted anew for each window, so only a fall beyond its usual swings says anything.
    if newest.own_model and len(good) < _BASELINE_WINDOWS:
        return None
    steps = [(later.score - earlier.score) ** 2 for earlier, later in pairwise(good[-_SWING_WINDOWS:])]
    swing = sqrt(fmean(steps) / 2) if len(steps) > 1 else 0

    def fell(before: list[_Level], after: list[_Level]) -> bool:
        was, now = _Level.of(before), _Level.of(after)
        usual = z * swing * sqrt(1 / len(before) + 1 / len(after))
        usual = usual if newest.own_model else min(usual, _ALWAYS_NEWS * min_cost)
        return was.score - now.score > max(min_cost, z * sqrt(was.variance + now.variance), usual)

    if fell(last := good[-_BASELINE_WINDOWS:], seen[-1:]):
        return Fall("sudden", _Level.of(last).score, seen[-1].score)
    first, recent = good[: min(_BASELINE_WINDOWS, max(len(seen) - _SLOW_WINDOWS, 0))], seen[-_SLOW_WINDOWS:]
    if (
        first
        and not newest.is_harmed
        and fell(first, recent)
        and max(each.score for each in recent) < _Level.of(first).score - min_cost / 2
    ):
        return Fall("slow", _Level.of(first).score, _Level.of(recent).score)
    return None


def _expected_fall(newest: Performance) -> Fall | None:
    """A broken feature is an alert of its own, which names its cost."""
    if newest.is_harmed or newest.estimated is None or newest.high is None or newest.reference is None:
        return None
    fell = newest.reference - newest.high > (newest.min_cost or 0)
    return Fall("sudden", newest.reference, newest.estimated, realised=False) if fell else None


def _below(newest: Performance, min_score: float, segment: bool) -> Fall | None:
    """An estimate, or a small segment's score, must be below it with its whole interval."""
    realised = newest.realised is not None
    score, high = (newest.realised, newest.realised_high) if realised else (newest.estimated, newest.high)
    judged = score if realised and not segment else high
    return (
        Fall("min_score", min_score, score, realised)
        if score is not None and judged is not None and judged < min_score
        else None
    )
