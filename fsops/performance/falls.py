"""Whether a model's score has fallen by more than noise and `min_cost`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import inf, sqrt
from statistics import fmean, median, quantiles
from typing import Literal, NamedTuple

from scipy.special import ndtri

from fsops.performance.costs import within
from fsops.performance.estimation import COST_ERROR
from fsops.performance.result import Performance
from fsops.performance.scores import Z

_BASELINE_WINDOWS, _SLOW_WINDOWS, _SWING_WINDOWS = 4, 3, 16
_INHERITED_WINDOWS = 2
# Until its swings are proven, a fall of this many times `min_cost` beyond sampling noise is news.
_ALWAYS_NEWS = 3
_FEWEST_STEPS = 5
# A standard deviation is 1.05 median steps. This allows for how little a few steps say.
_SWING_IN_STEPS, _BEYOND_SAMPLING, _UPWARD = 1.3, 3, 2.5
_BLAMED_SHARE, _MOST = 0.2, 0.5  # of a fall
_MEDIAN_STEPS = 1.5  # the most that a swing can be, in median steps from one window to the next


@dataclass(frozen=True)
class Fall:
    kind: Literal["sudden", "slow", "min_score"]
    before: float
    """The level of the last good windows, that of the first ones, or `min_score`."""
    after: float
    shown_by: Performance
    realised: bool = True
    """Otherwise `after` is an estimate."""
    is_of_new_version: bool = False
    """Whether `before` is the score of the version that this one replaced."""
    outlasts_version: bool = False
    """Whether it began under an earlier version."""
    blamed: dict[str, float] = field(default_factory=dict)
    """The features that explain a good part of it and are not broken, with their costs, the largest first."""
    first_blamed: tuple[str, ...] = ()
    """Those of an earlier window of this fall."""
    bias: float | None = None
    """The mean prediction less the mean label, if that explains most of it and no feature does."""
    window: str = ""
    """The name of the window of `shown_by`, if that is an earlier one."""
    only_lasts: bool = False
    """An earlier window showed it, and the score is not known to be halfway back. That opens no incident."""
    still_at: float | None = None
    """Where it only lasts: this window's score, if it has one that no fault has lowered."""

    @property
    def size(self) -> float:
        return self.before - self.after

    @property
    def halfway(self) -> float:
        return self.before - self.size / 2


class _Level(NamedTuple):
    score: float
    variance: float
    bias_cost: float = 0

    @classmethod
    def of_window(cls, judged: Performance) -> "_Level":
        score = judged.realised or 0
        return cls(score, ((score - (judged.realised_low or 0)) / Z) ** 2, judged.bias_cost or 0)

    @classmethod
    def of(cls, windows: Sequence["_Level"]) -> "_Level":
        """Their mean, in which a window with few rows counts for less."""
        usual = median(each.variance for each in windows)
        weights = [usual / each.variance if each.variance > usual else 1 for each in windows]
        variance = sum(weight**2 * each.variance for weight, each in zip(weights, windows, strict=True))
        return cls(fmean([each.score for each in windows], weights), variance / sum(weights) ** 2)


def realised_fall(
    series: Sequence[Performance], false_alarm_rate: float, min_score: float | None = None, *, segment: bool = False
) -> Fall | None:
    """Of the last window in `series`, which is in time order. One without a score leaves a fall as it was."""
    judged = [each for each in series if each.realised is not None and each.realised_low is not None]
    if not judged:
        return None
    newest = judged[-1]
    # A small segment's score must be below the limit with its whole interval.
    highest = newest.realised_high if segment else newest.realised
    if min_score is not None and highest is not None and highest < min_score:
        fall: Fall | None = Fall("min_score", min_score, newest.realised or 0, newest)
    else:
        alike = [each for each in judged if (each.metric, each.own_model) == (newest.metric, newest.own_model)]
        fall = _last_fall(alike, z=-ndtri(false_alarm_rate / 2))  # half for a sudden fall, and half for a slow one
    return replace(fall, only_lasts=True, still_at=None) if fall and newest is not series[-1] else fall


def _last_fall(series: Sequence[Performance], z: float) -> Fall | None:
    """Windows that fell or had a broken feature set no baseline. A new version starts from the old one's last scores.

    A fall lasts until the score is at least halfway back, also under a new version.
    """
    good: list[_Level] = []
    # The good windows and those of a slow fall. One that fell at once and came back is no part of a trend.
    trend: list[_Level] = []
    seen: list[_Level] = []
    settled = 0  # how many of `seen` came before the fall that lasts
    lasting: Fall | None = None
    mildest: Fall | None = None  # of its windows, the one whose halfway mark is the highest
    fall = version = None
    halfway, is_new_version = -inf, False
    for each in series:
        level = _Level.of_window(each)
        if seen and each.model_version != version:
            good, trend, is_new_version = seen[-_INHERITED_WINDOWS:], [], True
            lasting = lasting and replace(lasting, is_of_new_version=False, outlasts_version=True)
        elif not seen and not good and each.reference is not None:  # all that is known of the model's past
            good.append(_Level(each.reference, level.variance))
        fall, version = _evident_fall(each, [*trend, level], good, seen[:settled], z), each.model_version
        if lasting and each.is_harmed and not _is_beyond_fault(each, lasting):
            # What the score would be without the fault tells whether the earlier fall is over.
            cost = 0 if each.prediction_fault else each.cost_of_breaks or 0
            mended = _Level(level.score + cost, level.variance + (COST_ERROR * cost) ** 2)
            if mended.score >= halfway and not _evident_fall(each, [*trend, mended], good, seen[:settled], z):
                fall, lasting, halfway = None, None, -inf
            else:
                fall = replace(lasting, only_lasts=True, still_at=None)
        elif fall:
            # Later windows are judged against fallen ones, in which the feature no longer stands out.
            first = (lasting.first_blamed or tuple(lasting.blamed)) if lasting else ()
            fall = _explained(replace(fall, is_of_new_version=is_new_version, first_blamed=first), good)
        elif lasting and level.score < halfway:
            if mildest and level.score >= lasting.halfway:  # back from its worst, but not from the rest
                lasting = replace(
                    mildest,
                    is_of_new_version=mildest.is_of_new_version and lasting.is_of_new_version,
                    outlasts_version=mildest.shown_by.model_version != version,
                )
            fall = replace(lasting, only_lasts=True, still_at=level.score)
        if each.is_harmed:
            continue
        seen.append(level)
        trend += [] if fall and fall.kind == "sudden" else [level]
        mildest = fall if fall and fall.halfway > halfway else mildest
        lasting, halfway = fall, max(halfway, fall.halfway) if fall else -inf
        if not fall:
            settled = len(seen)
            good, is_new_version = [level] if is_new_version else [*good, level], False
    return fall


def _is_beyond_fault(found: Performance, lasting: Fall) -> bool:
    """Whether a fallen score has dropped again by far more than a new fault explains, which has its own incident."""
    if found.prediction_fault or found.cost_of_breaks is None or found.realised_high is None:
        return False
    return lasting.after - found.realised_high > 2 * found.cost_of_breaks + lasting.size


def _evident_fall(
    newest: Performance, trend: list[_Level], good: list[_Level], seen: list[_Level], z: float
) -> Fall | None:
    min_cost = newest.min_cost or 0
    # fsops's own model is fitted anew for each window, so only a fall beyond its usual swings says anything.
    if len(good) < (_BASELINE_WINDOWS if newest.own_model else 1):
        return None
    # A few large errors, or the label's own spread, move a number's score far more than resampling shows. So there,
    # windows that fell and came back count among the swings too, and no fall within the swings is news.
    swings_freely = newest.own_model or newest.is_of_number
    past = (seen if newest.is_of_number else good)[-_SWING_WINDOWS:]
    steps = [(later.score - earlier.score) ** 2 for earlier, later in pairwise(past)]
    swing = sqrt(fmean(steps) / 2) if len(steps) > 1 else 0
    if newest.is_of_number and len(steps) > 2:  # one large fall must not excuse the next
        swing = min(swing, _MEDIAN_STEPS * sqrt(median(steps)))

    # Over enough windows, the usual step shows how far the score swings by itself, whatever was taken for a fall.
    all_steps = [abs(later.score - earlier.score) for earlier, later in pairwise(seen[-_SWING_WINDOWS:])]
    proven = _SWING_IN_STEPS * median(all_steps) if len(all_steps) >= _FEWEST_STEPS else 0
    # Falls that recur make large steps too. Only a swing spreads the better half of the scores as well.
    scores = [each.score for each in seen[-_SWING_WINDOWS:]]
    upward = quantiles(scores, n=8)[-1] - median(scores) if proven else 0
    noise = sqrt(trend[-1].variance)
    proven *= proven > _BEYOND_SAMPLING * noise and upward > _UPWARD * noise

    def fell(before: list[_Level], after: list[_Level]) -> bool:
        was, now = _Level.of(before), _Level.of(after)
        factor = z * sqrt(1 / len(before) + 1 / len(after))
        usual = factor * swing if swings_freely else max(min(factor * swing, _ALWAYS_NEWS * min_cost), factor * proven)
        return was.score - now.score > max(min_cost, z * sqrt(was.variance + now.variance), usual)

    if fell(last := good[-_BASELINE_WINDOWS:], trend[-1:]):
        return Fall("sudden", _Level.of(last).score, trend[-1].score, newest)
    first, recent = good[: min(_BASELINE_WINDOWS, max(len(trend) - _SLOW_WINDOWS, 0))], trend[-_SLOW_WINDOWS:]
    if (
        first
        and not newest.is_harmed
        and fell(first, recent)
        and max(each.score for each in recent) < _Level.of(first).score - min_cost / 2
    ):
        return Fall("slow", _Level.of(first).score, _Level.of(recent).score, newest)
    return None


def expected_fall(series: Sequence[Performance], min_score: float | None = None) -> Fall | None:
    """Whether the last estimate's whole interval is below `min_score`, or below the score of its earlier rows.

    A new version is held against the old one's last scores. A break is an alert of its own.
    """
    *past, newest = series
    if newest.estimated is None or newest.high is None or newest.reference is None:
        return None
    if min_score is not None and newest.high < min_score:
        return Fall("min_score", min_score, newest.estimated, newest, realised=False)
    judged = [each for each in past if each.metric == newest.metric and each.realised is not None][-_INHERITED_WINDOWS:]
    old = [each.realised or 0 for each in judged if each.model_version != newest.model_version]
    is_new_version = bool(old) and len(old) == len(judged) and min(old) > newest.reference
    before = min(old) if is_new_version else newest.reference
    if newest.is_harmed or before - newest.high <= (newest.min_cost or 0):
        return None
    fall = Fall("sudden", before, newest.estimated, newest, realised=False, is_of_new_version=is_new_version)
    return replace(fall, blamed=_blamed(newest, fall.size))


def _explained(fall: Fall, good: Sequence[_Level]) -> Fall:
    """A feature that has changed may bias the predictions too, so bias is the cause only where features are not."""
    found = fall.shown_by
    blamed = _blamed(found, fall.size)
    of_features = sum(blamed.values()) + (found.cost_of_breaks or 0)
    of_bias = (found.bias_cost or 0) - fmean(each.bias_cost for each in good[-_BASELINE_WINDOWS:])
    if of_features < _MOST * fall.size < of_bias and not (fall.first_blamed or found.is_harmed):
        return replace(fall, bias=(found.mean_predicted or 0) - (found.mean_actual or 0))
    return replace(fall, blamed=blamed)


def _blamed(found: Performance, size: float) -> dict[str, float]:
    least = max(_BLAMED_SHARE * size, found.min_cost or 0)
    costs = {name: cost for name, cost in found.costs.items() if cost >= least and name not in found.broken}
    return within(dict(sorted(costs.items(), key=lambda each: -each[1])), size)
