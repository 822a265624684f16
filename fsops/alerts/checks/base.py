"""What a check is, what it is given, and what it finds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fsops.alerts.alert import Kind
from fsops.alerts.checks.evidence import Evidence
from fsops.alerts.figures import Description, Details
from fsops.profiles.bins import FeatureBins, NumberBins
from fsops.profiles.profile import Comparison
from fsops.settings.alerts import AlertSettings
from fsops.windows import Window

Measured = TypeVar("Measured")


@dataclass(frozen=True)
class Check:
    """One question about a comparison. `fsops.alerts.checks.CHECKS` lists them all."""

    name: str
    kind: Kind
    measure: Callable[[Change], Evidence | None]
    """None where the check cannot be made."""
    threshold: Callable[[AlertSettings], float]
    """The least effect that matters."""
    describe: Callable[[Finding], Description]
    direction: Callable[[Finding], str] = lambda _: ""
    """Tells events apart, such as 'up' from 'down'. Empty where the move has no clear direction."""
    symptoms: Callable[[Change], dict[str, np.ndarray]] = lambda _: {}
    """Further measures of a move, each held against its own past. They are of interest from 1 up."""
    matters: Callable[[Finding, Sequence[Finding]], bool] = lambda *_: True
    """A last filter, which is given all the comparison's findings."""
    absorbs: Check | None = None
    """A feature's finding of that check is told as part of this one's."""
    feature_setting: str | None = None
    """The key under `alerts.features` that overrides the threshold. None for a check of the whole table."""
    needs_labels: bool = False
    needs_value_bins: bool = True
    """False if it can be made even where all of a feature's values share one bin."""


@dataclass(frozen=True, eq=False)
class Change:
    """A comparison, with whatever has been measured on it so far."""

    comparison: Comparison
    expected_rows: int | None = None  # None where the number of rows is not to be checked
    reference: Window | None = None  # None for two tables that are no windows
    _measured: dict[Any, Any] = field(default_factory=dict, repr=False)

    def measured(self, measure: Callable[[Change], Measured]) -> Measured:
        """Computed once, because checks share their work and each window serves as the past of many."""
        if measure not in self._measured:
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                self._measured[measure] = measure(self)
        return self._measured[measure]

    def evidence(self, check: Check) -> Evidence | None:
        return self.measured(check.measure)

    def effects(self, check: Check, names: Sequence[str | None]) -> np.ndarray:
        """NaN where the check was not made."""
        evidence = self.evidence(check)
        return evidence.align(evidence.effect, names) if evidence else np.full(len(names), np.nan)

    @property
    def is_comparable(self) -> bool:
        """Whether both windows have rows and features."""
        return all(side.total_rows for side in self.comparison.sides) and bool(self.comparison.bins.features)


class Finding(NamedTuple):
    """An effect that matters, with more evidence than sampling noise gives."""

    change: Change
    check: Check
    evidence: Evidence
    at: int  # the position in the evidence
    severity: float  # the effect as a multiple of its threshold
    steps: int = 0  # for creep, the number of comparisons that it spans

    @property
    def feature(self) -> str | None:
        return self.evidence.names[self.at]

    @property
    def comparison(self) -> Comparison:
        return self.change.comparison

    @property
    def bins(self) -> FeatureBins:
        return self.comparison.bins.features[str(self.feature)]

    @property
    def shares(self) -> np.ndarray:
        """(2, bins): the share of each of the feature's bins, in the reference and in the current window."""
        place = self.comparison.bins.places[str(self.feature)]
        return np.array([side.marginal[place] / side.total_rows for side in self.comparison.sides])

    def of_bin(self, at: int) -> Details:
        """One of the feature's bins, in a form that other windows' bins can be matched with."""
        bins = self.bins
        if isinstance(bins, NumberBins) and 1 < at < bins.size - 1:
            return {"values": [bins.names()[at]], "interval": [None, *bins.edges, None][at - 2 : at]}
        return {"values": [bins.names()[at]]}

    def of_class(self, at: int) -> Details:
        classes = self.comparison.bins.classes
        return {"label": classes.names[at], "quantile": at} if classes.edges else {"label": classes.names[at]}


def up_or_down(before: float, after: float) -> str:
    return "up" if after > before else "down"
