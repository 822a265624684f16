"""When drift is worth an alert, and where the alert goes."""

import re

from pydantic import Field, field_validator

from fsops.redaction import keep_secret
from fsops.settings.base import Settings


class FeatureThresholds(Settings):
    psi: float | None = Field(None, gt=0)
    """In place of `alerts.psi`."""
    relationship: float | None = Field(None, gt=0)
    """In place of `alerts.relationship`."""
    mute: bool | None = None
    """True raises no alert of any kind. The feature is still scored."""


class AlertSettings(Settings):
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
    """Thresholds by name or pattern. A name wins over a pattern, and a later pattern over an earlier one."""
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
