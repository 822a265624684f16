"""Where runs are logged."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from fsops.settings.base import Settings


class MlflowSettings(Settings):
    tracking_uri: str | None = Field(None, repr=False)
    """Address of the tracking server, or of a store such as sqlite:///mlflow.db. By default, MLFLOW_TRACKING_URI."""
    conn_id: str | None = None
    """Airflow connection that holds the address and credentials. Under Airflow it wins over `tracking_uri`."""
    username: str | None = Field(None, repr=False)
    """For a server with basic authentication. It may also stand in `tracking_uri`, as may the password."""
    password: str | None = Field(None, repr=False)
    """The password of `username`."""
    token: str | None = Field(None, repr=False)
    """For a server that takes a bearer token."""
    ui_url: str | None = Field(None, pattern=r"^https?://[^@]+$")
    """Where a browser finds MLflow, for links. By default the tracking server's address."""
    experiment: str | None = Field(None, min_length=1, max_length=250)
    """By default, the monitor's name."""
    registered_model: str | None = Field(None, pattern=r"^[^/:%]+$", max_length=250)
    """Register each window's model as a version of this name."""
    alias: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]+$", max_length=250)
    """Point this alias, such as `champion`, at the version of the newest window."""
    timeout_seconds: float = Field(30, gt=0, le=3600)
    """How long to wait for the server to answer one request."""

    @field_validator("alias")
    @classmethod
    def _check_not_reserved(cls, alias: str | None) -> str | None:
        name = (alias or "").lower()
        if name == "latest" or (name.startswith("v") and name[1:].isdigit()):
            raise ValueError(f"MLflow reserves the name {alias!r}. Use another, such as champion.")
        return alias

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.alias and not self.registered_model:
            raise ValueError("An alias belongs to a registered model. Add registered_model, or remove alias.")
        return self
