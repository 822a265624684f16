"""Columns that came, went or changed their kind."""

from collections.abc import Mapping

from fsops.data.columns import ADDED, REMOVED, Unscored

# Each column's kind, by name. One that is neither a number nor a category has None.
ColumnKinds = Mapping[str, str | None]

_CONTENTS = {"number": "numbers", "category": "text", None: "values that cannot be scored"}


def schema_difference(before: ColumnKinds, after: ColumnKinds) -> dict[str, Unscored]:
    """The status, and the reason for it, of each column that differs."""
    retyped = (name for name in after if before.get(name, after[name]) != after[name])
    return {
        **{name: ADDED for name in after if name not in before},
        **{name: REMOVED for name in before if name not in after},
        **{
            name: Unscored("type_changed", f"held {_CONTENTS[before[name]]} and now holds {_CONTENTS[after[name]]}")
            for name in retyped
        },
    }
