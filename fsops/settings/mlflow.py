"""Where runs are logged."""

from pydantic import Field

from fsops.settings.base import Settings


class MlflowSettings(Settings):
    tracking_uri: str | None = Field(None, repr=False)
    """Address of the tracking server or store."""
    conn_id: str | None = None
    """Airflow connection that holds the address and credentials. Under Airflow it wins over `tracking_uri`."""
    experiment: str | None = None
    """By default, the monitor's name."""
