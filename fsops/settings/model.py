"""The user's deployed model."""

from typing import Any

from pydantic import Field, field_serializer, field_validator

from fsops.settings.base import Names, Settings
from fsops.settings.windows import MomentText


class ModelSettings(Settings):
    uri: str | None = Field(None, min_length=1)
    """An MLflow model URI, such as models:/cancel@champion, or a folder. Loading a model runs its code."""
    prediction: Names | dict[str, str] = ()
    """The column of logged predictions, or one for each class: a list, or {class: column}. Never a feature."""
    features: Names = ()
    """The columns that the model takes. By default those that it names, or else all features."""
    trained_until: MomentText | None = None
    """Rows before this time are never used to judge the model."""
    metric: Any = None
    """A scikit-learn scorer or its name. By default, `selection.scorer`."""
    min_score: float | None = Field(None, allow_inf_nan=False)
    """Alert when the score is below this."""

    @property
    def is_given(self) -> bool:
        """Otherwise fsops's own model stands in."""
        return bool(self.uri or self.prediction)

    @property
    def prediction_columns(self) -> tuple[str, ...]:
        return tuple(self.prediction.values()) if isinstance(self.prediction, dict) else self.prediction

    @field_validator("prediction", mode="before")
    @classmethod
    def _spell_classes(cls, prediction: Any) -> Any:
        if isinstance(prediction, dict):
            if len(prediction) < 2:
                raise ValueError("Give a column for every class, or just the name of the positive class's column.")
            return {str(int(key) if isinstance(key, bool) else key): column for key, column in prediction.items()}
        return prediction

    @field_serializer("metric")
    def _describe_metric(self, metric: Any) -> str | None:
        return metric if metric is None or isinstance(metric, str) else getattr(metric, "__name__", repr(metric))
