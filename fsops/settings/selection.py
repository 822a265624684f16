"""How a subset of the features is chosen."""

from typing import Literal

from pydantic import Field

from fsops.settings.base import Settings


class SelectionSettings(Settings):
    search: Literal["auto", "prefix", "none"] = "auto"
    """`none` keeps the top of the ranking, `prefix` tries its first 1, 2, ... N, and `auto` judges several lists."""
    n_features: int = Field(20, ge=1)
    """The most features to choose."""
