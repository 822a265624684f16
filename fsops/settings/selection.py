"""How a subset of the features is chosen."""

from typing import Any, Literal, Self

from pydantic import Field, field_serializer, model_validator

from fsops.settings.base import Names, Settings, describe_estimator

_FILTER_SIZE = 20


class SelectionSettings(Settings):
    search: Literal["auto", "prefix", "none"] = "auto"
    """`none` keeps the top of the ranking, `prefix` tries its first 1, 2, ... N, and `auto` drops on evidence."""
    n_features: int | None = Field(None, ge=1)
    """The most features to choose. By default `auto` keeps all that earn their place, and the other searches 20."""
    tolerance: float = Field(0, ge=0, allow_inf_nan=False)
    """Accept this much less score, in the scorer's unit, for a shorter list."""
    current: Names = ()
    """Names or patterns of the features that your model uses now: the list to beat, until fsops has chosen one."""
    keep: Names = ()
    """Names or patterns of features that are always chosen. They count toward `n_features`."""
    exclude: Names = ()
    """Names or patterns of features that are scored and alerted on, but never chosen."""
    allow_leaks: Names = ()
    """Names or patterns of features that may be chosen although they all but give the label away."""
    estimator: Any = None
    """The scikit-learn model that judges subsets and is logged: {class: ..., params: ...}. Default: boosted trees."""
    scorer: Any = None
    """A scikit-learn scorer or its name. By default `roc_auc`, `roc_auc_ovr` for more classes, or `r2` for a number."""
    target_score: float | None = Field(None, allow_inf_nan=False)
    """Stop at the first subset that scores this much."""
    max_rows: int = Field(50_000, ge=100, le=5_000_000)
    """The most rows to sample for the search and the model."""
    max_fits: int | None = Field(None, ge=1)
    """Judge no further subset once this many models are fitted."""
    max_seconds: float | None = Field(None, gt=0)
    """Judge no further subset after this long. Unlike `max_fits`, it can make a rerun choose differently."""

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.target_score is not None and self.search == "none":
            raise ValueError("`search: none` judges no subsets, so it cannot use target_score. Use `search: prefix`.")
        return self

    @property
    def size_limit(self) -> int | None:
        return self.n_features or (None if self.search == "auto" else _FILTER_SIZE)

    @field_serializer("estimator")
    def _describe_estimator(self, estimator: Any) -> Any:
        return describe_estimator(estimator)

    @field_serializer("scorer")
    def _describe_scorer(self, scorer: Any) -> str | None:
        return scorer if scorer is None or isinstance(scorer, str) else getattr(scorer, "__name__", repr(scorer))
