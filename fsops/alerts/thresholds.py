"""The settings' thresholds, for each feature."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np

from fsops.alerts.checks.base import Check
from fsops.data.columns import match_columns
from fsops.errors import SettingsError
from fsops.settings.alerts import AlertSettings

SETTING = "alerts.features"


def thresholds(check: Check, names: Sequence[str | None], settings: AlertSettings) -> np.ndarray:
    """Per name, the least effect that matters, in the unit of the check's evidence. Infinite for a muted feature."""
    default = check.threshold(settings)
    if check.feature_setting is None:
        return np.array([default])
    features = [name for name in names if name is not None]
    own = overrides(check.feature_setting, features, settings) | dict.fromkeys(muted(features, settings), np.inf)
    return np.array([own.get(name, default) for name in features])


def muted(features: Collection[str], settings: AlertSettings) -> set[str]:
    return {name for name, mute in overrides("mute", features, settings).items() if mute}


def overrides(field: str, features: Collection[str], settings: AlertSettings) -> dict[str, float]:
    found: dict[str, float] = {}
    for pattern in sorted(settings.features, key=lambda pattern: pattern in features):
        if (value := getattr(settings.features[pattern], field)) is not None:
            # A column that has gone must not silence the alert that says so.
            with suppress(SettingsError):
                found |= dict.fromkeys(match_columns([pattern], features, SETTING), value)
    return found
