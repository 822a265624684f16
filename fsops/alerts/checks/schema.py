"""Columns that came, went or changed type."""

from collections.abc import Mapping

import pandas as pd

from fsops.alerts.alert import Alert
from fsops.text import printable

# Each column's kind, by name. One that is listed but not scored has None.
ColumnKinds = Mapping[str, str | None]

# A schema change has no size. It breaks a model outright, so it ranks with a large drift.
_SEVERITY = 100.0
_STATUSES = ("added", "removed", "type_changed")
_KINDS = {"number": "numbers", "category": "text", None: "values that cannot be scored"}


def status_alerts(scores: pd.DataFrame) -> list[Alert]:
    rows = zip(scores.index.tolist(), scores["status"].tolist(), scores["reason"].tolist(), strict=True)
    return [_alert(name, status, reason) for name, status, reason in rows if status in _STATUSES]


def column_alerts(before: ColumnKinds, after: ColumnKinds) -> list[Alert]:
    retyped = (name for name in after if before.get(name, after[name]) != after[name])
    return [
        *(_alert(name, "added") for name in after if name not in before),
        *(_alert(name, "removed") for name in before if name not in after),
        *(
            _alert(name, "type_changed", f"held {_KINDS[before[name]]} and now holds {_KINDS[after[name]]}")
            for name in retyped
        ),
    ]


def _alert(name: str, check: str, reason: str = "") -> Alert:
    words = f"type changed: {reason}" if check == "type_changed" else f"column {check}"
    return Alert(name, "schema", "", printable(f"{name}: {words}"), check, 1.0 if check == "added" else _SEVERITY)


def column_kinds(scores: pd.DataFrame) -> ColumnKinds:
    return dict(zip(scores.index, scores["kind"], strict=True))
