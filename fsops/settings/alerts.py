"""When drift is worth an alert, and where the alert goes."""

import re
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, StrictBool, StrictFloat, StrictInt, field_validator, model_validator

from fsops.redaction import keep_secret
from fsops.settings.base import Settings
from fsops.settings.windows import MomentText
from fsops.windows import Window, to_utc


class FeatureThresholds(Settings):
    psi: float | None = Field(None, gt=0)
    """In place of `alerts.psi`."""
    relationship: float | None = Field(None, gt=0)
    """In place of `alerts.relationship`."""
    mute: bool | None = None
    """True raises no alert on its values. Its rules still hold, and its removal or a new type is still sent."""
    min: float | None = Field(None, allow_inf_nan=False)
    """A rule: no value may be less."""
    max: float | None = Field(None, allow_inf_nan=False)
    """A rule: no value may be greater."""
    allowed: tuple[StrictBool | StrictInt | StrictFloat | str, ...] | None = Field(
        None, min_length=1, max_length=10_000
    )
    """A rule: every value that is not missing must be one of these."""
    max_missing: float | None = Field(None, ge=0, le=1)
    """A rule: at most this share of a window's values may be missing."""

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        low, high = float("-inf") if self.min is None else self.min, float("inf") if self.max is None else self.max
        if low > high:
            raise ValueError(f"`min` ({low:g}) is above `max` ({high:g}), so no value could pass. Change one of them.")
        for value in self.allowed or ():
            if re.fullmatch(r"-?\d+(\.\d*)?(e[+-]?\d+)?", str(value)) and not low <= float(value) <= high:
                raise ValueError(f"`allowed` holds {value}, which `min` and `max` rule out. Change one of them.")
        return self


class KnownEvent(Settings):
    start: MomentText
    """When it begins. Without an offset, in the windows' time zone."""
    end: MomentText
    """When it is over. This moment is not part of it."""
    note: str = ""
    """What it is, such as Black Friday."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        period = self.period(ZoneInfo("UTC"))
        if period.start >= period.end:
            raise ValueError("`end` must be after `start`. For one whole day, give the next day as `end`.")
        return self

    def period(self, zone: ZoneInfo) -> Window:
        return Window(to_utc(self.start, zone), to_utc(self.end, zone))


class AlertSettings(Settings):
    send: Literal["important", "all"] = "important"
    """Which findings open an incident, and so are sent and fail `fail_on_drift`."""
    min_cost: float | None = Field(None, gt=0, allow_inf_nan=False)
    """The smallest loss of the model's score that matters, in its metric's unit. By default about a point of AUC."""
    known_events: tuple[KnownEvent, ...] = ()
    """Periods that are expected to be unusual. Their moves and row counts are not sent, and teach nothing."""
    psi: float = Field(0.1, gt=0)
    """The smallest change of a feature's distribution that matters, as PSI."""
    relationship: float = Field(0.05, gt=0)
    """The smallest change of a feature's relation to the label that matters, roughly in AUC."""
    class_mix: float = Field(1.5, gt=1)
    """The smallest factor on a class's odds that matters."""
    row_count: float = Field(1.5, gt=1)
    """The smallest factor on the number of rows that matters, up or down."""
    label_coverage: float = Field(0.1, gt=0)
    """The smallest fall in the share of labelled rows that matters."""
    false_alarm_rate: float = Field(0.005, gt=0, lt=1)
    """The share of runs on unchanged data that may raise any alert, over all features, kinds and segments."""
    memory: int = Field(16, ge=0, le=400)
    """How many earlier windows show what is usual for a feature, and reveal creep. 0 judges each window alone."""
    features: dict[str, FeatureThresholds] = Field({})
    """Thresholds and rules by name or pattern. A name wins over a pattern, and a later pattern over an earlier one."""
    webhook: str | None = Field(None, repr=False)
    """Each digest is posted here as JSON, in a form that a Slack incoming webhook also takes."""
    webhook_headers: dict[str, str] = Field({}, repr=False)
    """Sent with each post, such as Authorization."""

    @field_validator("webhook")
    @classmethod
    def _check_webhook(cls, url: str | None) -> str | None:
        keep_secret(url)
        if url and not re.fullmatch(r"https?://[\w.:\[\]-]+([/?][!-~]*)?", url, re.ASCII):
            raise ValueError("Write it as https://host/path, in ASCII without spaces. A login goes in webhook_headers.")
        return url or None

    @field_validator("webhook_headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and re.fullmatch(r"[!-~][ -~]*", value)):
                raise ValueError("A header's name and its value must each be one line of plain ASCII.")
        return headers
