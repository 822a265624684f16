"""When drift is worth an alert, and where the alert goes."""

from pydantic import Field

from fsops.settings.base import Settings


class AlertSettings(Settings):
    psi: float = Field(0.1, gt=0)
    """The smallest change of distribution that matters."""
