"""What is known of a model's score in one window."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

import pandas as pd

_REVERSED_SLACK, BACKWARDS_AUC = 0.05, 0.4  # of AUC
# The fields that need the window's own labels.
FROM_LABELS = (
    *("realised", "realised_low", "realised_high", "calibration_error", "mean_predicted", "mean_actual"),
    *("class_mix_cost", "retrained", "retraining_gain", "retraining_gain_low"),
)
ESTIMATED = ("estimated", "low", "high", "reference")
_RETRAINING = ("retrained", "retraining_gain", "retraining_gain_low", "advice_stands")
_COSTS = ("min_cost", "costs", "broken", "cost_of_breaks", "class_mix_cost")


class Gap(StrEnum):
    """Why a score was not measured."""

    NO_LABELS = "no_labels"
    FEW_LABELS = "few_labels"
    UNDEFINED = "undefined"
    TRAINED_ON = "trained_on"
    NO_PREDICTIONS = "no_predictions"
    NOT_IN_TIME = "not_in_time"
    MODEL_FAILED = "model_failed"
    BAD_PREDICTIONS = "bad_predictions"


class PredictionFault(StrEnum):
    MISSING = "missing"
    CONSTANT = "constant"
    DISAGREES = "disagrees"
    """The logged predictions no longer follow from the features."""
    DEPARTS = "departs"
    """Many logged predictions lie far from what their features used to get, as after a change of unit."""
    BACKWARDS = "backwards"
    """They rank the labelled rows the wrong way round. Only under a metric other than AUC, which shows that itself."""


@dataclass(frozen=True)
class Performance:
    """Scores and costs are in the unit of `metric`, for which larger is better. Intervals hold 95% of the time."""

    metric: str | None
    """None where no row has a label."""
    own_model: bool = False
    """True where the user named no model, or theirs failed, and fsops's own stands in."""
    model_version: str | None = None
    min_cost: float | None = None
    """The smallest loss that matters."""

    realised: float | None = None
    realised_low: float | None = None
    realised_high: float | None = None
    why_not_realised: Gap | None = None
    calibration_error: float | None = None
    """The mean gap between what was predicted and what came true, over ten groups of like predictions.

    It and the two means are None for a model that gives classes and no chances.
    """
    mean_predicted: float | None = None
    """The mean number, the mean chance of the positive class, or of more classes that of the likeliest."""
    mean_actual: float | None = None
    """What `mean_predicted` turned out to be."""

    estimated: float | None = None
    """The score to expect, judged without this window's labels. `low` and `high` bound the realised score."""
    low: float | None = None
    high: float | None = None
    why_not_estimated: Gap | None = None
    reference: float | None = None
    """The realised score of the earlier rows that the estimate rests on."""
    prediction_psi: float | None = None
    """How far the predictions' distribution is from that of the earlier rows."""

    costs: dict[str, float] = field(default_factory=dict)
    """What each changed feature takes from the score."""
    broken: tuple[str, ...] = ()
    """The features that the estimate takes to be broken."""
    cost_of_breaks: float | None = None
    """The sum of theirs: what mending them would gain."""
    class_mix_cost: float | None = None
    """What the label's own distribution takes: new shares of the classes, or for a number see `bias_cost`."""

    retrained: float | None = None
    """The score of a model fitted to recent rows, on the newest labelled rows, which it has not seen."""
    retraining_gain: float | None = None
    """`retrained` less the deployed model's score on the same rows."""
    retraining_gain_low: float | None = None
    advice_stands: bool = False
    """Whether retraining was advised in this window or an earlier one, and its gain has not gone since."""

    missing_predictions: int = 0
    """Rows without a prediction. They are in no score."""
    invalid_predictions: int = 0
    """Rows whose chances lie outside 0 to 1, or whose number is a placeholder such as -9999. They are in no score."""
    stray_labels: dict[str, int] = field(default_factory=dict, compare=False)
    """The rows of each label that is none of the model's classes. They are in no score. History does not keep this."""
    prediction_fault: PredictionFault | None = None
    prediction_fault_size: float | None = None
    """The share of rows with that fault. For `disagrees` the rank correlation left, and for `backwards` the AUC."""

    @property
    def score(self) -> float | None:
        """The realised score, or until there is one the estimate."""
        return self.estimated if self.realised is None else self.realised

    @property
    def bias_cost(self) -> float | None:
        """Of a number: what the predictions would gain if their mean were the label's."""
        return self.class_mix_cost if self.is_of_number else None

    @property
    def blame(self) -> pd.Series:
        """`costs`, largest first. Among equal ones, broken features come first."""
        names = sorted(self.costs, key=lambda name: (-self.costs[name], name not in self.broken, name))
        return pd.Series({name: self.costs[name] for name in names}, dtype=float, name="cost").rename_axis("feature")

    def without_labels(self) -> Self:
        """What could be known before the window's labels came."""
        if self.realised is None:
            return self
        unknown: dict[str, Any] = dict.fromkeys(FROM_LABELS)
        return replace(self, why_not_realised=Gap.NO_LABELS, **unknown)

    def without_retraining(self) -> Self:
        return replace(self, retrained=None, retraining_gain=None, retraining_gain_low=None)

    def with_retraining_of(self, mature: "Performance") -> Self:
        """A window without labels shows what retraining gained on the newest one that has them."""
        is_same_model = (mature.model_version, mature.metric) == (self.model_version, self.metric)
        if mature.is_harmed or not is_same_model:
            return self
        taken: dict[str, Any] = {name: getattr(mature, name) for name in _RETRAINING}
        return replace(self, **taken)

    def as_failed(self) -> Self:
        """Just the costs, for when fsops's own model stands in for one that failed."""
        kept: dict[str, Any] = {name: getattr(self, name) for name in _COSTS}
        return type(self)(
            self.metric, True, why_not_realised=Gap.MODEL_FAILED, why_not_estimated=Gap.MODEL_FAILED, **kept
        )

    @property
    def is_of_number(self) -> bool:
        """Whether the metric is one for a numeric label."""
        return self.metric in ("r2", "explained_variance") or (self.metric or "").endswith(("_error", "_deviance"))

    @property
    def has_failed(self) -> bool:
        return self.why_not_estimated == Gap.MODEL_FAILED

    @property
    def is_harmed(self) -> bool:
        """Whether the predictions have a fault, or broken features cost `min_cost` or more, or an unknown amount."""
        if self.prediction_fault:
            return True
        return bool(self.broken) and (self.cost_of_breaks is None or self.cost_of_breaks >= (self.min_cost or 0))

    @property
    def is_backwards(self) -> bool:
        """Whether the user's model clearly ranks the rows the wrong way round."""
        if self.metric != "roc_auc" or self.own_model:
            return False
        if self.realised is None or self.realised_high is None:
            return self.reference is not None and self.reference < BACKWARDS_AUC
        return self.realised < BACKWARDS_AUC and self.realised_high < 0.5

    @property
    def has_no_skill(self) -> bool:
        """Whether a constant prediction would score as well."""
        constant = {"roc_auc": 0.5, "roc_auc_ovr": 0.5, "r2": 0}.get(self.metric or "")
        return constant is not None and self.score is not None and self.score <= constant

    @property
    def is_reversed(self) -> bool:
        """Whether the model's ranking, turned round, is as good as a retrained one. Swapped labels look like that."""
        if self.metric != "roc_auc" or self.retrained is None or self.retraining_gain is None:
            return False
        turned = 1 - (self.retrained - self.retraining_gain)
        return turned > max(self.retrained - _REVERSED_SLACK, 0.5 + 2 * _REVERSED_SLACK)

    @property
    def worth_retraining(self) -> bool:
        """Whether retraining gains enough, with nothing broken."""
        return self.retraining_gains and not (self.broken or self.prediction_fault or self.is_reversed)

    @property
    def retraining_gains(self) -> bool:
        """Whether it gains more than noise and `min_cost`, or earlier advice stands."""
        if self.retraining_gain is None or self.retraining_gain_low is None or self.min_cost is None:
            return False
        # A gain that is only just above noise is often gone in the next window.
        is_clear = self.retraining_gain >= self.min_cost and self.retraining_gain_low > self.min_cost / 2
        return self.advice_stands or is_clear
