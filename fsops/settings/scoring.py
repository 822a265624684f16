"""Which formulas score a feature."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, field_serializer, model_validator

from fsops.settings.base import Settings, describe_estimator

Relevance = Literal["mutual_info", "auc", "error_rate"]
Shift = Literal["information_loss", "kl", "conditional_kl", "moments", "conditional_moments"]
Combine = Literal["difference", "ratio", "log_ratio", "rank"]


class ScoringSettings(Settings):
    relevance: Relevance = "mutual_info"
    """FRS: how much the feature says about the label."""
    shift: Shift = "information_loss"
    """FSS: how far the feature moved. All are stored, and this one ranks."""
    combine: Combine | None = None
    """FGES. By default `difference` for mutual_info with information_loss, and `ratio` for any other pair."""
    bins: int | None = Field(None, ge=2, le=256)
    """Most bins for a number. By default 20, and fewer on small windows."""
    decay: float = Field(0.7, gt=0, le=1)
    """Weight of each comparison in the ranking, against the next newer one."""
    label_kind: Literal["auto", "classes", "numeric"] = "auto"
    """`auto` takes a label for numeric when it is a number with more than 20 values."""
    positive: str | bool | None = None
    """The positive one of two classes. By default the later in order: 1, true, yes."""
    min_class_rows: int = Field(15, ge=1)
    """Label scores need two classes with this many rows each, over both windows."""
    class_weights: dict[str | bool, NonNegativeFloat] | None = None
    """Weight of each class in the conditional shifts. By default, equal."""
    mean_weight: NonNegativeFloat = 0.5
    """Weight of the mean's change in `moments`."""
    variance_weight: NonNegativeFloat = 0.5
    """Weight of the variance's change in `moments`."""
    estimator: Any = None
    """A scikit-learn classifier as the one-feature model of `auc` and `error_rate`, in place of shares per bin."""

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.combine == "difference" and not self._shares_a_unit:
            raise ValueError(
                "`difference` needs scores in one unit: mutual_info with information_loss. Use `combine: ratio`."
            )
        if self.estimator is not None and self.relevance == "mutual_info":
            raise ValueError("mutual_info needs no estimator. Remove it, or set relevance to auc or error_rate.")
        return self

    @field_serializer("estimator")
    def _describe(self, estimator: Any) -> Any:
        return describe_estimator(estimator)

    @property
    def _shares_a_unit(self) -> bool:
        return self.relevance == "mutual_info" and self.shift == "information_loss"

    @property
    def combination(self) -> Combine:
        return self.combine or ("difference" if self._shares_a_unit else "ratio")
