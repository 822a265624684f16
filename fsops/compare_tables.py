"""`fsops.compare`: every score for two tables in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from fsops.alerts.detection import mark_drift
from fsops.alerts.rules import broken_rules
from fsops.data.columns import (
    Columns,
    Unscored,
    find_column,
    kind_of,
    match_columns,
    plan_columns,
    types_by_name,
)
from fsops.data.frames import to_table
from fsops.data.rules import check_rules, count_violations, rules_of
from fsops.data.schema import schema_difference
from fsops.data.values import as_numbers, as_written
from fsops.errors import InputError, SettingsError
from fsops.scoring.ranking import rank_scores
from fsops.scoring.tables import score_tables
from fsops.settings.alerts import AlertSettings
from fsops.settings.scoring import ScoringSettings
from fsops.settings.source import FeatureSettings


def compare(
    reference: Any,
    current: Any,
    label: str | None = None,
    *,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    alerts: Mapping[str, Any] | None = None,
    **scoring: Any,
) -> pd.DataFrame:
    """Score each feature's relevance, shift and generalisation between two tables.

    Args:
        reference: The earlier rows, as a pandas or polars DataFrame or an Arrow table.
        current: The later rows.
        label: The column to predict. Without one, only drift is scored.
        include, exclude, categorical, numeric: Names or patterns, as in a monitor's `features`.
        alerts: Thresholds, as in a monitor's `alerts`.
        **scoring: `relevance`, `shift`, `combine`, `bins`, and the rest of a monitor's `scoring`.

    Returns:
        One row a feature, indexed by name, best first. A score that was not measured is NaN, and `status` and
        `reason` say why. `drifted` says whether the feature would alert, and `drift_kind` how.
    """
    settings, alert_settings = ScoringSettings(**scoring), AlertSettings(**(alerts or {}))
    features = FeatureSettings(include=include, exclude=exclude, categorical=categorical, numeric=numeric)
    before, after = to_table(reference, "The reference"), to_table(current, "The current table")
    for table, what in ((before, "reference"), (after, "current")):
        if not table.num_rows:
            raise InputError(f"The {what} table has no rows, so there is nothing to compare. Check its filter.")
    if pd.api.types.is_list_like(label):
        raise SettingsError("label is the name of a column in both tables, not its values.")
    before, after = _widened(before, after), _widened(after, before)
    columns = _shared_columns(before, after, features, None if label is None else str(label))
    comparison, scores = score_tables(before, after, columns, settings)
    check_rules(alert_settings, columns.features, columns.unscored)
    rules = rules_of(alert_settings, columns.features)
    violations = broken_rules(rules, comparison, lambda some: [count_violations([after], rule) for rule in some])
    return mark_drift(rank_scores(scores), comparison, alert_settings, violations)


def _widened(table: pa.Table, other: pa.Table) -> pa.Table:
    """A column that is float32 in this table alone must still hold the same values as the other's."""
    if table.schema.equals(other.schema):
        return table
    wide = {field.name for field in other.schema if pa.types.is_float64(field.type)}
    for at, field in enumerate(table.schema):
        if field.name in wide and pa.types.is_float32(field.type):
            table = table.set_column(at, field.name, as_written(table.column(at)))
    return table


def _shared_columns(before: pa.Table, after: pa.Table, settings: FeatureSettings, label: str | None) -> Columns:
    """The columns' roles, with those that came, went or changed their kind set apart."""
    old, new = types_by_name(before.schema), types_by_name(after.schema)
    if label is not None:
        label = find_column(find_column(label, new, "label"), old, "label in the reference")
    # A column without values has whatever type its reader fell back on, which says nothing.
    differing = [name for name, dtype in old.items() if new.get(name, dtype) != dtype]
    new |= {name: old[name] for name in differing if _is_blank(after.column(name))}
    old |= {name: new[name] for name in differing if _is_blank(before.column(name))}
    columns = plan_columns(pa.schema(old | new), settings, label=label)
    changed = schema_difference(
        *(
            {name: _kind(dtype) for name, dtype in side.items() if other.get(name) != dtype}
            for side, other in ((old, new), (new, old))
        )
    )
    if label in changed:
        raise InputError(f"The label {label!r} {changed[label].reason}. Give it one type in both tables.")

    declared = (
        match_columns([*settings.categorical, *settings.numeric], old | new, "features") & old.keys() & new.keys()
    )
    changed = {
        name: _with_unreadable(change, after, name) if name in old and _kind(old[name]) == "number" else change
        for name, change in changed.items()
        if name not in declared and (name in columns.features or name in columns.unscored)
    }
    features = {name: kind for name, kind in columns.features.items() if name not in changed}
    return replace(columns, features=features, unscored=columns.unscored | changed)


def _kind(dtype: pa.DataType) -> str | None:
    """Numbers marked as categories in one table only are still the same values."""
    return kind_of(dtype.value_type if pa.types.is_dictionary(dtype) else dtype)


def _is_blank(column: pa.ChunkedArray) -> bool:
    return bool(column.is_null(nan_is_null=True).to_numpy().all())


def _with_unreadable(change: Unscored, table: pa.Table, name: str) -> Unscored:
    """For a column of numbers that has become text, how much of it cannot be read."""
    is_text = change.status == "type_changed" and _kind(table[name].type) == "category"
    unreadable = as_numbers(table[name])[1] if is_text else 0
    return (
        replace(change, reason=f"{change.reason}, with {unreadable:,} values unreadable as numbers")
        if unreadable
        else change
    )
