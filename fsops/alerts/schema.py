"""Alerts on columns that came, went or changed their kind."""

from collections.abc import Mapping

import pandas as pd

from fsops.alerts.alert import Alert
from fsops.alerts.thresholds import muted
from fsops.data.columns import Unscored
from fsops.settings.alerts import AlertSettings
from fsops.text import printable

# A schema change has no size. It breaks a model outright, so it ranks with a large drift.
_SEVERITY = 100.0
_STATUSES = ("added", "removed", "type_changed")


def changed_columns(scores: pd.DataFrame) -> dict[str, Unscored]:
    """Those that scoring found to differ between a window and its reference."""
    rows = zip(scores.index.tolist(), scores["status"].tolist(), scores["reason"].tolist(), strict=True)
    return {name: Unscored(status, reason) for name, status, reason in rows if status in _STATUSES}


def with_schema(alerts: list[Alert], changed: Mapping[str, Unscored], settings: AlertSettings) -> list[Alert]:
    """A changed column has missing values as a result, so its alert replaces those on them and on a break.

    One that has changed its type keeps a break in its values, which it has only on the way back to an earlier type.
    """
    silent = muted([name for name, change in changed.items() if change.status == "added"], settings)

    def is_replaced(alert: Alert) -> bool:
        change = changed.get(alert.feature or "")
        return change is not None and (
            alert.check == "missing" or (bool(alert.sign) and change.status != "type_changed")
        )

    others = [alert for alert in alerts if not is_replaced(alert)]
    return [_alert(name, change) for name, change in changed.items() if name not in silent] + others


def _alert(name: str, change: Unscored) -> Alert:
    words = f"type changed: {change.reason}" if change.status == "type_changed" else f"column {change.status}"
    severity = 1.0 if change.status == "added" else _SEVERITY
    return Alert(name, "schema", "", printable(f"{name}: {words}"), change.status, severity)
