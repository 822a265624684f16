"""The correlations that have been steady, and how much of them each feature has lost.

That share is 0 as a rule, 1 once the feature is shuffled, and 2 once it is reversed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fsops.breaks.baseline import Baseline, mean
from fsops.breaks.signs import ALMOST, Break

# A sparse feature's correlations rest on its events, each of which counts for about this many rows.
_ROWS_PER_EVENT = 3
# The loss from which a correlation counts as gone.
LOST = 0.45


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each array has one entry for each steady correlation."""

    baseline: Baseline
    feature: np.ndarray
    partner: np.ndarray  # a position along the last axis of the correlations that were given
    usual: np.ndarray
    lost_before: np.ndarray  # (windows, pairs)
    lost: np.ndarray
    noise: np.ndarray  # the sampling variance of `lost`
    weight: np.ndarray
    is_doubtful: bool = False  # whether they may all vanish by themselves

    @classmethod
    def of(cls, baseline: Baseline, owner: np.ndarray, past: np.ndarray, now: np.ndarray, serial: np.ndarray) -> Self:
        """`past` is (windows, terms, partners), and `owner` the feature of each term.

        `serial` is the product of the two sides' serial correlations. The higher it is, the fewer independent rows
        there are, and the more they correlate by chance. A longer past shows that by itself.
        """
        policy, rows_before = baseline.policy, baseline.usual_rows[owner, None]
        usual, windows = mean(past), (~np.isnan(past)).sum(axis=0)
        chance = np.maximum((1 + serial) / (1 - serial) * (1 - usual**2) ** 2 / windows**2, 1) / rows_before
        # Where the same units come back in every window, correlations vary less than those of fresh samples do.
        variance = np.maximum(mean((past - usual) ** 2), chance * np.minimum(policy.steady_windows / windows, 1) ** 2)
        is_steady = np.abs(usual) > np.maximum(policy.weakest_correlation, variance**0.5 * (1 + 4 / windows**0.5))
        is_steady &= ~np.isnan(now) & (2 * windows > baseline.good_windows[owner, None])
        term, partner = np.nonzero(is_steady)
        feature, usual = owner[term], usual[is_steady]
        noise = 1 / np.minimum(baseline.now["present"], _ROWS_PER_EVENT * baseline.events).clip(1)[feature] / usual**2
        noise *= np.minimum(variance * rows_before, 1)[is_steady]
        weight = 1 / (variance[is_steady] / usual**2 + noise + policy.steadiest_pair**2)
        lost_before, lost = 1 - past[:, term, partner] / usual, 1 - now[is_steady] / usual
        return cls(baseline, feature, partner, usual, lost_before, lost, noise, weight)

    def average(self, values: np.ndarray) -> np.ndarray:
        """For each feature, the weighted mean of the values that are not NaN."""
        features, weight = len(self.baseline.now), self.weight * ~np.isnan(values)
        total = np.bincount(self.feature, np.where(weight > 0, weight * values, 0), features)
        return total / np.bincount(self.feature, weight, features)

    @property
    def is_firm(self) -> np.ndarray:
        """For each feature, whether any of its correlations is strong, or has hardly varied."""
        policy = self.baseline.policy
        is_exact = mean(self.lost_before**2) + self.noise <= policy.exact_correlation**2
        # Among many pairs, some are alike in a few windows by chance.
        is_exact &= np.isfinite(self.lost_before).sum(axis=0) >= 2 * policy.steady_windows
        is_firm = ((np.abs(self.usual) >= policy.firm_correlation) | is_exact) & (not self.is_doubtful)
        return self.average(is_firm) > 0

    @property
    def unevenness(self) -> np.ndarray:
        """For each feature, how much its pairs differ in what they have lost. A fault takes the same from each."""
        lost = self.lost.clip(max=1)
        return np.sqrt((self.average(lost**2) - self.average(lost) ** 2 - self.average(self.noise)).clip(0))

    def severity(self, lost: np.ndarray, margin: float) -> np.ndarray:
        """Of each feature's loss. Weak correlations do vanish by themselves, so their loss is only ever suspected."""
        policy = self.baseline.policy
        if not (lost >= policy.hint * margin).any():  # as in nearly every window
            return np.zeros(len(lost))
        before = np.array([self.average(row) for row in self.lost_before])
        deviation = np.sqrt(mean((before - mean(before)) ** 2))
        # A feature's pairs are not independent, so their errors are taken to average out only slowly.
        pairs = np.bincount(self.feature, self.weight, len(lost)) / self.average(self.weight)
        noise = np.sqrt(self.average(self.noise) / np.sqrt(pairs))
        limit = (policy.agreement_deviations * deviation + margin) * self.baseline.caution
        # Nor does it say more that they have gone past zero.
        lost = np.where(self.is_firm, lost, lost.clip(max=1))
        severity = np.nan_to_num(lost / (limit + policy.agreement_noise * noise))
        return np.where(self.is_firm, severity, (severity * policy.weak_evidence).clip(max=ALMOST))

    def of_feature(self, at: int) -> np.ndarray:
        """Its pairs, those that show the loss best first."""
        (own,) = np.nonzero((self.feature == at) & (self.weight > 0))
        return own[np.argsort(-(self.weight * self.lost * np.abs(self.usual))[own], kind="stable")]

    def to_break(self, pair: int, severity: float, share: float) -> Break:
        name, before = self.baseline.current.features[self.feature[pair]], float(self.usual[pair])
        return Break("agreement", name, float(severity), float(share), before, before * float(1 - self.lost[pair]))
