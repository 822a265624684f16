"""Columns that came, went or changed type."""

from collections.abc import Mapping

import pandas as pd

from fsops.scoring.alert import Alert, printable

# Each column's kind, by name. One that is listed but not scored has None.
ColumnKinds = Mapping[str, str | None]

# A schema change has no size. It breaks a model outright, so it ranks with a large drift.
_SEVERITY = 100.0
_STATUSES = {"added": "column added", "removed": "column removed", "type_changed": "type changed"}
_KINDS = {"number": "numbers", "category": "text", None: "values that cannot be scored"}


def schema_alerts(scores: pd.DataFrame, earlier: ColumnKinds | None = None) -> list[Alert]:
    """From the statuses, and from the columns of an earlier window, if there is one."""
    flagged = scores["status"].isin(_STATUSES).to_numpy()
    if earlier is not None:  # unreadable values in the reference alone were an earlier window's alert
        flagged = flagged & (scores["unreadable_rows"] != 0).to_numpy()
    found = {
        name: (status, f": {reason}" if status == "type_changed" else "")
        for name, status, reason in zip(
            scores.index[flagged], scores["status"][flagged], scores["reason"][flagged], strict=True
        )
    }
    if earlier is not None:
        kinds = column_kinds(scores)
        found |= dict.fromkeys(kinds.keys() - earlier.keys(), ("added", ""))
        found |= dict.fromkeys(earlier.keys() - kinds.keys(), ("removed", ""))
        for name in kinds.keys() & earlier.keys():
            if kinds[name] != earlier[name]:
                found[name] = "type_changed", f": held {_KINDS[earlier[name]]} and now holds {_KINDS[kinds[name]]}"
    return [
        Alert(
            name,
            "schema",
            "",
            printable(f"{name}: {_STATUSES[status]}{detail}"),
            status,
            1.0 if status == "added" else _SEVERITY,
        )
        for name, (status, detail) in found.items()
    ]


def column_kinds(scores: pd.DataFrame) -> ColumnKinds:
    return dict(zip(scores.index, scores["kind"], strict=True))
