"""The good earlier windows, laid out along the current window's features."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from fsops.breaks.policy import Policy
from fsops.breaks.statistics import STATISTICS
from fsops.breaks.summary import Summary

# The features for which an earlier window is no guide. None stands for the table's row count and duplicates.
Excluded = Collection[str | None]


class Baseline:
    """Arrays are (windows, features), oldest first, and NaN where a window tells nothing of a feature."""

    def __init__(self, current: Summary, past: Sequence[Summary], excluded: Sequence[Excluded], policy: Policy) -> None:
        self.current, self.past, self.policy = current, past, policy
        self.now = current.statistics
        self.is_number = np.arange(len(current.features)) < current.numbers
        self.statistics = np.full((len(past), len(current.features)), np.nan, STATISTICS)
        names = pd.Index(current.features, dtype=object)
        for row, summary, left_out in zip(self.statistics, past, excluded, strict=True):
            at = pd.Index(summary.features, dtype=object).get_indexer(names)
            usable = (at >= 0) & ((at < summary.numbers) == self.is_number) & ~names.isin(list(left_out))
            row[usable] = summary.statistics[at[usable]]
        good = ~np.isnan(self.statistics["missing"])
        self.statistics[good[::-1].cumsum(axis=0)[::-1] > policy.memory] = np.nan
        self.has_values = self.statistics["present"] >= policy.fewest_rows
        self.tables = [each for each, left_out in zip(past, excluded, strict=True) if None not in left_out]

    def __getitem__(self, statistic: str) -> np.ndarray:
        """From the windows that hold enough of the feature's values."""
        return np.where(self.has_values, self.statistics[statistic], np.nan)

    @cached_property
    def caution(self) -> np.ndarray:
        """(features,): how much wider the limits are, for a short past and for many features."""
        many = np.log(max(len(self.current.features) / 10, 1))
        return (1 + self.policy.short_past / self.has_values.sum(axis=0).clip(1)) * (
            1 + self.policy.many_features * many
        )

    @cached_property
    def noise(self) -> np.ndarray:
        """(features,): what sampling may add to a difference of two standardised means, or to Cohen's h."""
        return self.policy.noise * np.sqrt(1 / self.now["present"].clip(1) + 1 / np.nansum(self["present"], axis=0))

    @cached_property
    def follows_clock(self) -> np.ndarray:
        """(features,): whether it holds each value for one stretch of time, as a month's number or a season does."""
        windows = np.concatenate([self.statistics, self.now[None]])
        stepwise = (windows["stretches"] <= 2 * windows["distinct"]) & (5 * windows["stretches"] <= windows["present"])
        return stepwise[-1] & (2 * (stepwise[:-1] & self.has_values).sum(axis=0) > self.has_values.sum(axis=0))

    @cached_property
    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        """(windows, values): the least and the greatest share that each value listed now can have had."""
        values = self.current.values
        listed = np.zeros((len(self.past), len(values)), np.float32)
        for row, summary in zip(listed, self.past, strict=True):
            at = positions(values["key"], summary.values["key"])
            row[at >= 0] = summary.values["share"][at[at >= 0]]
        unlisted = self["unlisted"][:, values["feature"]]
        return np.where(np.isnan(unlisted), np.nan, listed), np.maximum(listed, unlisted)

    @cached_property
    def turnover(self) -> tuple[np.ndarray, np.ndarray]:
        """For each window: the largest change in one value's share, and the share of values not seen before."""
        names = pd.Index(self.current.features, dtype=object)
        owners = [names.get_indexer(summary.features)[summary.values["feature"]] for summary in self.past]
        codes, keys = pd.factorize(np.concatenate([summary.values["key"] for summary in self.past]))
        owner = np.zeros(len(keys), np.intp)
        owner[codes] = np.concatenate(owners)
        listed = np.zeros((len(self.past), len(keys)), np.float32)
        windows = np.repeat(np.arange(len(self.past)), list(map(len, owners)))
        listed[windows, codes] = np.concatenate([summary.values["share"] for summary in self.past])
        listed, owner = listed[:, owner >= 0], owner[owner >= 0]

        changes, new = np.full((2, *self.has_values.shape), np.nan)
        last, seen = np.full(len(owner), np.nan), np.zeros(len(owner), bool)
        for at, (shares, unlisted) in enumerate(zip(listed, self["unlisted"][:, owner], strict=True)):
            now = angle(np.maximum(shares, unlisted))
            compared = ~np.isnan(now - last)
            np.fmax.at(changes[at], owner[compared], np.abs(now - last)[compared])
            new[at] = np.bincount(owner, np.where(compared & ~seen, (shares - unlisted).clip(0), 0), len(names))
            last, seen = np.where(np.isnan(now), last, now), seen | (~np.isnan(now) & (shares > 0))
        return changes, new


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
