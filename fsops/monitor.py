"""A monitor: everything that defines one table's scoring, selection and alerts."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from fsops.errors import SettingsError
from fsops.redaction import redact
from fsops.settings.alerts import AlertSettings
from fsops.settings.base import Names, Settings
from fsops.settings.history import HistorySettings
from fsops.settings.mlflow import MlflowSettings
from fsops.settings.model import ModelSettings
from fsops.settings.scoring import ScoringSettings
from fsops.settings.selection import SelectionSettings
from fsops.settings.source import FeatureSettings, SourceSettings
from fsops.settings.windows import WindowSettings
from fsops.settings.yaml_file import read_settings
from fsops.text import digest
from fsops.windows import Window


class Monitor(Settings):
    """One table, cut into windows and scored. Build it from keywords, or with `Monitor.from_yaml`."""

    name: str = Field(min_length=1, max_length=120)
    """Names this monitor in history, alerts and MLflow."""
    source: SourceSettings
    """Where the rows are."""
    windows: WindowSettings
    """How time is cut."""
    history: HistorySettings = HistorySettings()
    """Where scores are kept."""
    features: FeatureSettings = FeatureSettings()
    """Which columns are features, and of what kind."""
    segments: Names = ()
    """Columns whose values are each scored and alerted on apart, beside the whole."""
    scoring: ScoringSettings = ScoringSettings()
    """Which formulas score a feature."""
    model: ModelSettings = ModelSettings()
    """The deployed model to watch: give `uri`, `prediction` or both. Without either, fsops's own model stands in."""
    selection: SelectionSettings = SelectionSettings()
    """How a subset of the features is chosen."""
    alerts: AlertSettings = AlertSettings()
    """When drift is worth an alert, and where the alert goes."""
    mlflow: MlflowSettings | None = None
    """Where runs are logged. Without this section, nowhere."""
    engine: Literal["auto", "local", "pushdown", "spark"] = "auto"
    """Where rows are counted: in this process, inside the warehouse, or on Spark."""

    @model_validator(mode="after")
    def _check_min_score(self) -> Self:
        metric, least = self.model.metric or self.selection.scorer or "", self.model.min_score
        if least is not None and isinstance(metric, str) and least > (best := 0 if metric.startswith("neg_") else 1):
            mend = f"Larger is better, so write {-least:g}." if best == 0 else "Write a share, such as 0.75."
            raise ValueError(f"model.min_score: No model can score more than {best} by this metric. {mend}")
        return self

    @classmethod
    def from_yaml(cls, path: str | PathLike[str], *, history_only: bool = False) -> Self:
        """Read a monitor file. `${NAME}` comes from the environment, and relative paths start beside the file.

        With `history_only`, the variables for the source, the webhook and MLflow need not be set.
        """
        try:
            return cls(**read_settings(Path(path), history_only=history_only))
        except SettingsError as error:
            raise SettingsError(f"{path}: {error}") from None

    @classmethod
    def load(cls, monitor: Self | str | PathLike[str], *, history_only: bool = False) -> Self:
        """A monitor as it is, or the one in a YAML file."""
        return cls.from_yaml(monitor, history_only=history_only) if isinstance(monitor, str | PathLike) else monitor

    @property
    def source_zone(self) -> ZoneInfo:
        """The zone of the source's times that carry no offset."""
        return ZoneInfo(self.source.timezone or self.windows.timezone)

    @property
    def experiment(self) -> str:
        """The name of its experiment in MLflow."""
        return (self.mlflow and self.mlflow.experiment) or self.name

    @property
    def settings_key(self) -> str:
        """A digest of the settings that shape scores. Scores under different keys never meet in a ranking.

        Defaults are left out, so that a version which adds a setting keeps the key. So are addresses, so that
        a new password, or a move from the command line to Airflow, keeps the history.
        """
        shaping = self.model_dump(
            mode="json",
            exclude_defaults=True,
            include={"source", "windows", "features", "scoring"},
            exclude={"source": {"url", "conn_id", "credentials"}, "windows": {"data_delay", "label_delay"}},
        )
        if self.source.path:
            shaping["source"]["path"] = Path(self.source.path).name
        if self.source.files:
            shaping["source"]["files"] = {name: Path(path).name for name, path in self.source.files.items()}
        if self.model.prediction:  # those columns are no features
            shaping["prediction"] = sorted(self.model.prediction_columns)
        return digest(shaping)

    def is_in_known_event(self, period: Window) -> bool:
        return any(period.overlaps(event.period(self.windows.zone)) for event in self.alerts.known_events)

    def public_settings(self) -> dict[str, Any]:
        """The settings as plain data that is safe to log. Fields declared with `repr=False` are left out."""
        return _public(self, self.model_dump(mode="json"))


def _public(value: Any, dumped: Any) -> Any:
    if isinstance(value, Settings):
        fields = type(value).model_fields
        return {name: _public(getattr(value, name), item) for name, item in dumped.items() if fields[name].repr}
    return redact(dumped) if isinstance(dumped, str) else dumped
