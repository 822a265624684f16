"""`fsops.estimate`: a model's score on a table whose labels have not come, from a table whose labels have."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa

from fsops.breaks.detection import find_breaks
from fsops.breaks.summary import Summary, summarise
from fsops.data.columns import Columns, find_column, is_text, kind_of, plan_columns, types_by_name
from fsops.data.frames import to_table
from fsops.data.sampling import Sample, sample_table
from fsops.data.values import Column, as_text
from fsops.errors import InputError, SettingsError
from fsops.models.deployed import DeployedModel
from fsops.performance.assessment import Assessment
from fsops.performance.changes import Changes, moved_features
from fsops.performance.preparation import Watched
from fsops.performance.result import Performance
from fsops.performance.sentences import prediction_notes
from fsops.settings.alerts import AlertSettings
from fsops.settings.mlflow import MlflowSettings
from fsops.settings.model import ModelSettings
from fsops.settings.scoring import ScoringSettings
from fsops.settings.source import FeatureSettings

_MOST_ROWS = 100_000
# The reference is cut into parts, which show how much its features usually move.
_MOST_PARTS, _FEWEST_ROWS_A_PART = 4, 150
_ORDER = "\0order"


def estimate(
    reference: Any,
    current: Any,
    label: str,
    *,
    model: Any = None,
    prediction: str | Sequence[str] | Mapping[Any, str] = (),
    features: Sequence[str] = (),
    categorical: Sequence[str] = (),
    time: str | None = None,
    metric: Any = None,
    positive: Any = None,
    label_kind: str = "auto",
) -> Performance:
    """Estimate a model's score on the current rows, and name the features to blame for a loss.

    Args:
        reference: Earlier rows with labels, which the model was not trained on: a pandas or polars DataFrame or an
            Arrow table.
        current: The later rows. If they have labels, the realised score is given too. The estimate never uses them.
        label: The column that the model predicts.
        model: A fitted model, an MLflow model URI or a folder. Loading a model runs its code.
        prediction: The column of logged predictions, or one for each class. With neither this nor `model`, a model
            of fsops's own stands in.
        features: The columns that the model takes. By default those that it names, or else all.
        categorical: Names or patterns of numeric columns that hold codes.
        time: The column that orders the rows. By default they are taken to be in time order.
        metric: A scikit-learn scorer or its name. By default `roc_auc`, `roc_auc_ovr` or `r2`.
        positive, label_kind: As in a monitor's `scoring`.
    """
    if not isinstance(label, str | int):
        raise SettingsError("label is the name of a column in the reference, not its values.")
    before, after = to_table(reference, "The reference"), to_table(current, "The current table")
    for table, what in ((before, "reference"), (after, "current")):
        if not table.num_rows:
            raise InputError(f"The {what} table has no rows, so there is nothing to estimate. Check its filter.")
    label = find_column(str(label), types_by_name(before.schema), "label in the reference")
    if label not in types_by_name(after.schema):
        after = after.append_column(label, pa.nulls(after.num_rows))
    shared = [name for name in before.column_names if name in after.column_names]

    deployed: DeployedModel | None
    if isinstance(model, str | PathLike):
        from fsops.outputs.mlflow.deployed import load_model  # MLflow takes a second to import

        deployed = load_model(str(model), MlflowSettings())
    else:
        deployed = None if model is None else DeployedModel(model)
    settings = ModelSettings(prediction=prediction, features=features, metric=metric)
    watched = Watched.of(settings, deployed, shared, label, ScoringSettings(positive=positive, label_kind=label_kind))
    wanted = FeatureSettings(include=watched.features, exclude=watched.prediction, categorical=categorical)
    after = _typed_where_empty(after, before, shared)
    before = _typed_where_empty(before, after, shared)
    columns = plan_columns(before.select(shared).schema, wanted, label=label, time=time)
    watched = watched.with_features(columns.features, shared)

    needed = [*columns.needed, *watched.features, *watched.prediction]
    earlier, later = (_sample(table, columns) for table in _typed_alike(before, after, needed))
    if not len(earlier.labelled(label)):
        raise InputError(f"No row of the reference has a value in {label!r}. Pass rows whose labels have come.")
    result = Assessment(earlier, later, columns, watched).of(_changes(earlier, later, columns))
    for note in prediction_notes(result):
        warnings.warn(note, stacklevel=2)
    return result


def _typed_where_empty(table: pa.Table, other: pa.Table, names: Sequence[str]) -> pa.Table:
    """A column without values has whatever type its reader fell back on, so it takes the other table's."""
    for name in names:
        column, wanted = table[name], other[name].type
        if column.type != wanted and column.is_null(nan_is_null=True).to_numpy().all():
            table = table.set_column(table.column_names.index(name), name, pa.nulls(len(column), wanted))
    return table


def _typed_alike(before: pa.Table, after: pa.Table, needed: Sequence[str]) -> tuple[pa.Table, pa.Table]:
    """Just the needed columns, in types that can be joined."""
    sides: tuple[dict[str, Column], dict[str, Column]] = {}, {}
    for name in needed:
        old, new = (as_text(side[name]) if is_text(side[name].type) else side[name] for side in (before, after))
        if kind_of(old.type) == "number" and is_text(new.type):
            raise InputError(f"{name!r} held numbers and now holds text. Give it one type in both tables.")
        sides[0][name], sides[1][name] = old, new
    return pa.table(sides[0]), pa.table(sides[1])


def _sample(table: pa.Table, columns: Columns) -> Sample:
    table = table.sort_by(columns.time) if columns.time else table
    table = table.append_column(_ORDER, pa.array(np.arange(table.num_rows)))
    if table.num_rows <= _MOST_ROWS:
        return Sample(table, np.ones(table.num_rows))
    drawn = sample_table(table, Columns({}, columns.label, _ORDER), _MOST_ROWS)
    return Sample(table.take(drawn.rows[_ORDER]), drawn.weights)


def _changes(earlier: Sample, current: Sample, columns: Columns) -> Changes:
    def summary(sample: Sample, rows: np.ndarray) -> Summary:
        return summarise(sample.rows.take(rows), columns.features, weights=sample.weights[rows], time=_ORDER)

    parts = np.array_split(np.arange(len(earlier)), np.clip(len(earlier) // _FEWEST_ROWS_A_PART, 1, _MOST_PARTS))
    found = find_breaks(summary(current, np.arange(len(current))), [summary(earlier, rows) for rows in parts])
    return Changes.of(found, moved_features(earlier, current, columns.features, AlertSettings().psi))
