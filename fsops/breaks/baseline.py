"""The good earlier windows, laid out along the current window's features."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsops.breaks.correlations import look_up_own
from fsops.breaks.policy import Policy
from fsops.breaks.signs import ALMOST, Break, Sign, Value
from fsops.breaks.statistics import STATISTICS
from fsops.breaks.summary import Summary


@dataclass(frozen=True)
class GapsOf:
    """Stands for a feature's missing share alone. After a partial outage, the values that it kept are still a guide."""

    feature: str


# The features for which an earlier window is no guide. None stands for the table's row count and duplicates.
Excluded = Collection[str | GapsOf | None]
_LARGEST_CALENDAR_NUMBER = 366


class Shares(NamedTuple):
    """Of each value that the current window or an earlier one lists. Those of the current window come first."""

    owner: np.ndarray  # (values,): the position of its feature
    texts: np.ndarray
    now: np.ndarray
    listed: np.ndarray  # (windows, values): 0 where a window does not list it, and NaN where that window is no guide
    at_most: np.ndarray  # likewise, the greatest share that it can have had


class Baseline:
    """Arrays are (windows, features), oldest first, and NaN where a window tells nothing of a feature."""

    def __init__(self, current: Summary, past: Sequence[Summary], excluded: Sequence[Excluded], policy: Policy) -> None:
        self.current, self.past, self.policy, self._excluded = current, past, policy, excluded
        self.now = current.statistics
        self.is_number = np.arange(len(current.features)) < current.numbers
        self.statistics = np.full((len(past), len(current.features)), np.nan, STATISTICS)
        self._names = names = pd.Index(current.features, dtype=object)
        for row, summary, left_out in zip(self.statistics, past, excluded, strict=True):
            self._lay_out(row, summary, ~names.isin(list(left_out)))
            row["missing"][names.isin([each.feature for each in left_out if isinstance(each, GapsOf)])] = np.nan
        good = ~np.isnan(self.statistics["missing"])
        self.statistics[good[::-1].cumsum(axis=0)[::-1] > policy.memory] = np.nan
        self.has_values = self.statistics["present"] >= policy.fewest_rows
        self.good_windows, self.usual_rows = self.has_values.sum(axis=0), mean(self["present"])
        self.has_long_past = self.good_windows > policy.steady_windows
        self.tables = [each for each, left_out in zip(past, excluded, strict=True) if None not in left_out]

    def _lay_out(self, row: np.ndarray, summary: Summary, wanted: np.ndarray) -> None:
        at = pd.Index(summary.features, dtype=object).get_indexer(self._names)
        usable = (at >= 0) & ((at < summary.numbers) == self.is_number) & wanted
        row[usable] = summary.statistics[at[usable]]

    @cached_property
    def last_broken(self) -> np.ndarray:
        """(features,): the statistics of the last window, for the features that were broken in it."""
        row = np.full(len(self.now), np.nan, STATISTICS)
        self._lay_out(row, self.past[-1], self._names.isin(list(self._excluded[-1])))
        return row

    def without_last_windows(self) -> "Baseline":
        """Without each feature's last good window. A move may then be of two steps."""
        is_last = self.has_values & (self.has_values[::-1].cumsum(axis=0)[::-1] == 1)
        excluded = [{*own, *self._names[marks]} for own, marks in zip(self._excluded, is_last, strict=True)]
        policy = replace(self.policy, level_steps=2 * self.policy.level_steps, scale_steps=2 * self.policy.scale_steps)
        return Baseline(self.current, self.past, excluded, replace(policy, fill_steps=2 * policy.fill_steps))

    def of_endings(self) -> "Baseline":
        return Baseline(self.current.of_ending, [each.of_ending for each in self.past], self._excluded, self.policy)

    def __getitem__(self, statistic: str) -> np.ndarray:
        """From the windows that hold enough of the feature's values."""
        return np.where(self.has_values, self.statistics[statistic], np.nan)

    def are_unheard_of(self, now: np.ndarray) -> np.ndarray:
        """(features,): whether many values of those statistics lie outside all earlier ones, or far closer together."""
        is_outside = (now["lower"] < least(self["low"])) | (now["upper"] > greatest(self["high"]))
        return is_outside | (now["spread"] < least(self["spread"]) / self.policy.narrower)

    def suspects(self, severity: np.ndarray, owner: np.ndarray | slice = slice(None)) -> list[int]:
        """Where the severity is worth reporting. It is by feature, or else by value with each one's `owner`."""
        has_rows = self.now["present"][owner] >= self.policy.fewest_rows
        return np.flatnonzero((severity >= self.policy.suspect) & has_rows).tolist()

    def to_break(
        self, sign: Sign, at: int, severity: float, share: float, before: float, after: float, value: Value = None
    ) -> Break:
        name, usual = self.current.features[at], float(self.last_level[at]) if self.is_number[at] else None
        figures = min(float(severity), 100), float(share), float(before), float(after)
        return Break(sign, name, *figures, value, usual=usual, stretch=float(self.stretch[at]))

    @cached_property
    def last_level(self) -> np.ndarray:
        return filled(self["level"])[-1]

    @cached_property
    def stretch(self) -> np.ndarray:
        """(features,): the spread as a multiple of the last good one, and 1 where either is unknown or 0."""
        ratio = self.now["spread"] / filled(self["spread"])[-1]
        return np.where(np.isfinite(ratio) & (ratio > 0), ratio, 1)

    @cached_property
    def growth(self) -> np.ndarray:
        """(windows, features): the factor by which a growing quantity has grown since each window, and else 1.

        Growth is by a share of what there is, so the early steps of such a feature understate the next.
        """
        levels, spreads = (np.log(filled(self[name])) for name in ("level", "spread"))
        steps = np.diff(levels, axis=0)
        rise, widening = np.nansum(steps, axis=0), np.nansum(np.diff(spreads, axis=0), axis=0)
        is_growing = (rise > self.policy.trend * np.nansum(np.abs(steps), axis=0)) & (widening > rise / 2)
        is_growing &= self.has_long_past & (least(self["low"]) >= 0) & (least(self["lower"]) > 0)
        return np.where(is_growing, np.exp(levels[-1] - levels).clip(1), 1)

    @cached_property
    def caution(self) -> np.ndarray:
        """(features,): how much wider the limits are, for a short past and for many features or segments."""
        many = np.log(max(len(self.current.features) / 10, 1) * self.policy.segments)
        return (1 + self.policy.short_past / self.good_windows.clip(1)) * (1 + self.policy.many_features * many)

    def doubted(
        self, change: np.ndarray, limit: np.ndarray, step: np.ndarray, owner: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """The severity of a change. `step` is the part of the limit that is due to steps beyond sampling noise.

        The largest of a few such steps says little of the next, so it takes several times as much to be certain.
        """
        severity = change / limit
        steps = (self.good_windows[owner] - 1).clip(1)
        return np.where(
            change >= limit + step.clip(0) * self.policy.few_steps / steps**2, severity, severity.clip(max=ALMOST)
        )

    @cached_property
    def noise(self) -> np.ndarray:
        """(features,): what sampling may add to a difference of two standardised means, or to Cohen's h."""
        return self.policy.noise * np.sqrt(1 / self.now["present"].clip(1) + 1 / np.nansum(self["present"], axis=0))

    @cached_property
    def serial(self) -> np.ndarray:
        """(windows + 1, features), the current window last: the correlation of each row's value with the last's."""
        owner, keys = self.current.terms["feature"], self.current.terms["key"]
        terms = np.array(
            [
                look_up_own(each.correlations, each.clock, positions(keys, each.terms["key"]))[:, 0]
                for each in (*self.past, self.current)
            ]
        )
        is_known, features = ~np.isnan(terms), len(self.now)
        sums, counts = (
            np.array([np.bincount(owner, row, features) for row in each]) for each in (np.nan_to_num(terms), is_known)
        )
        return np.where(np.vstack([self.has_values, np.ones(features, bool)]), sums / counts, np.nan)

    @cached_property
    def independent_rows(self) -> np.ndarray:
        """(features,): what a window's rows are usually worth. A day of temperatures holds only a few observations."""
        usual = np.nan_to_num(mean(self.serial[:-1])).clip(0, 0.99)
        return self.usual_rows * (1 - usual) / (1 + usual)

    @cached_property
    def is_smooth(self) -> np.ndarray:
        """(features,): whether rows resemble their neighbours. It then differs more between windows than within one."""
        return mean(self.serial[:-1]) > self.policy.clustered

    @cached_property
    def has_few_observations(self) -> np.ndarray:
        """(features,): whether many rows share a few readings, as a day's flights share the weather of three airports.

        Such a number differs more between windows than within one, and yet does not change smoothly from row to row.
        """
        steps = np.sqrt(mean(np.diff(self["level"], axis=0) ** 2))
        is_wandering = steps > self.policy.wandering * mean(self["spread"])
        is_repeated = self.policy.expected_rows * mean(self["distinct"]) < self.usual_rows
        return is_wandering & is_repeated & (mean(self.serial[:-1]) ** 2 < self.policy.smooth)

    @cached_property
    def slow_noise(self) -> np.ndarray:
        """(features,): like `noise`, for rows that resemble their neighbours. A long past shows that in its steps."""
        return np.fmax(self.noise, self.policy.noise / np.sqrt(self.independent_rows * self.good_windows))

    @cached_property
    def events(self) -> np.ndarray:
        """(features,): the rows that are not at the commoner extreme. What is measured of rainfall rests on those."""
        return self.now["present"] * (1 - np.nan_to_num(np.maximum(self.now["low_share"], self.now["high_share"])))

    @cached_property
    def is_grouping(self) -> np.ndarray:
        """(terms,): whether it stands for a category as a whole."""
        terms = self.current.terms
        return ~self.is_number[terms["feature"]] & ~np.isin(terms["key"], self.current.values["key"])

    @cached_property
    def is_sparse(self) -> np.ndarray:
        """(features,): whether a number is usually at one of its extremes."""
        return mean(np.maximum(self["low_share"], self["high_share"])) > self.policy.sparse

    @cached_property
    def has_come_to_rest(self) -> np.ndarray:
        """(features,): whether a number has few events, and far fewer than usual, as visibility has in a clear week."""
        now, past = (1 - np.maximum(each["low_share"], each["high_share"]) for each in (self.now, self))
        return (now < 1 - self.policy.sparse) & (now < mean(past) / self.policy.narrower)

    @cached_property
    def has_bursts(self) -> np.ndarray:
        """(features,): whether a sparse number rests for long stretches, as rainfall does."""
        return self.is_sparse & (mean(self["run"]) > self.policy.long_rest)

    @cached_property
    def follows_clock(self) -> np.ndarray:
        """(features,): whether it holds each value for one stretch of time, as a month's number or a season does."""
        windows = np.concatenate([self.statistics, self.now[None]])
        stepwise = (windows["stretches"] <= 2 * windows["distinct"]) & (5 * windows["stretches"] <= windows["present"])
        # Rows of one time may be sorted by any feature, such as a town.
        stepwise &= windows["stretches"] <= [[each.moments or np.inf] for each in (*self.past, self.current)]
        return stepwise[-1] & (2 * (stepwise[:-1] & self.has_values).sum(axis=0) > self.good_windows)

    @cached_property
    def is_calendar(self) -> np.ndarray:
        """(features,): whether it follows the clock as a part of the date does, which wraps round."""
        low, high = self.now["low"], self.now["high"]
        is_small_whole = (low % 1 == 0) & (high % 1 == 0) & (low >= 0) & (high <= _LARGEST_CALENDAR_NUMBER)
        return self.follows_clock & (is_small_whole | ~self.is_number)

    @cached_property
    def is_periodic(self) -> np.ndarray:
        """(features,): whether it runs through the same values in each window, as a weekday does in each week."""
        steps = [largest_step(self[name][-self.policy.steady_windows :]) for name in ("distinct", "low", "high")]
        return ~np.any(steps, axis=0) & (self.now["distinct"] == filled(self["distinct"])[-1].clip(3))

    @cached_property
    def shares(self) -> Shares:
        summaries = [self.current, *self.past]
        values = np.concatenate([each.values for each in summaries])
        owner = np.concatenate([self._names.get_indexer(each.features)[each.values["feature"]] for each in summaries])
        window = np.repeat(np.arange(len(summaries)), [len(each.values) for each in summaries])
        texts = np.array([text for each in summaries for text in each.value_texts], object)
        codes, keys = pd.factorize(values["key"])
        table = np.zeros((len(summaries), len(keys)), np.float32)
        table[window, codes] = values["share"]
        first = np.unique(codes, return_index=True)[1]
        table, first = table[:, owner[first] >= 0], first[owner[first] >= 0]
        unlisted = self["unlisted"][:, owner[first]]
        listed = np.where(np.isnan(unlisted), np.nan, table[1:])
        return Shares(owner[first], texts[first], table[0], listed, np.maximum(listed, unlisted))

    @cached_property
    def share_step(self) -> np.ndarray:
        """(features,): the largest change, as Cohen's h, that the share of any one value has made between windows."""
        steps = np.zeros(len(self.now))
        np.maximum.at(steps, self.shares.owner, largest_step(angle(self.shares.at_most)))
        return steps


def positions(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each key is, and -1 where it is not."""
    return pd.Index(among).get_indexer(keys)


def angle(share: np.ndarray | float) -> np.ndarray:
    """The transform whose differences are Cohen's h."""
    return 2 * np.arcsin(np.sqrt(np.clip(share, 0, 1)))


def greatest(series: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(series, axis=0, initial=np.nan)


def least(series: np.ndarray) -> np.ndarray:
    return np.fmin.reduce(series, axis=0, initial=np.nan)


def mean(series: np.ndarray) -> np.ndarray:
    return np.nansum(series, axis=0) / (~np.isnan(series)).sum(axis=0)


def filled(series: np.ndarray) -> np.ndarray:
    """With each NaN replaced by the last value before it."""
    rows = np.maximum.accumulate(np.where(np.isnan(series), 0, np.arange(len(series))[:, None]))
    return np.take_along_axis(series, rows, axis=0)


def largest_step(series: np.ndarray) -> np.ndarray:
    """Between consecutive values, and 0 where there are fewer than two."""
    return np.fmax.reduce(np.abs(np.diff(filled(series), axis=0)), axis=0, initial=0)
