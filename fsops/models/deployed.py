"""The user's model, called on a table's rows for chances where it can give them."""

import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit, softmax

from fsops.data.columns import find_column, is_text
from fsops.data.frames import to_table
from fsops.data.values import as_numbers, as_text
from fsops.errors import InputError, SettingsError
from fsops.text import listed

_LONGEST_CAUSE, _GAPS_NAMED = 300, 5


class ModelError(InputError):
    """The user's model cannot be loaded or called, or its predictions cannot be used."""


@dataclass(frozen=True, eq=False)
class DeployedModel:
    """A fitted scikit-learn, LightGBM or XGBoost model, or anything else with `predict`."""

    model: Any
    version: str | None = None
    trained_until: str | None = None
    signature: Mapping[str, np.dtype | None] = field(default_factory=dict)
    """The inputs that were logged with it, and their types where those are fixed."""

    def __post_init__(self) -> None:
        if not hasattr(self.model, "predict") and not hasattr(self.model, "predict_proba"):
            raise ModelError(
                f"The model is a {type(self.model).__name__}, which cannot predict. Pass a fitted model or its URI."
            )

    @property
    def classes(self) -> list[Any] | None:
        """Those of the columns that `predict` returns, if the model names them."""
        classes = getattr(self.model, "classes_", None)
        return None if classes is None else np.asarray(classes).tolist()

    @property
    def label_kind(self) -> str | None:
        if self.classes is not None:
            return "classes"
        tags = self.model.__sklearn_tags__() if hasattr(self.model, "__sklearn_tags__") else None
        return "numeric" if tags and tags.estimator_type == "regressor" else None

    def features(self, columns: Collection[str]) -> list[str] | None:
        """The columns that it takes, in its order and the table's spelling. None if it does not say."""
        names = list(self.signature) or _feature_names(self.model)
        # LightGBM writes an underscore for each space.
        respelt = {name.replace(" ", "_"): name for name in columns} | {name: name for name in columns}
        try:
            return names and [respelt.get(name) or find_column(name, columns, "The model's input") for name in names]
        except SettingsError as error:
            raise ModelError(f"{error} Add the column to the source, or name a model that does without it.") from None

    def predict(self, rows: pa.Table) -> pa.Table:
        """From its features, in its order: a column of chances for each class, or whatever else it returns."""
        try:
            with warnings.catch_warnings(action="ignore"):
                output = self._call_with_any_types(self._frame(rows))
        except Exception as error:
            gaps = [name for name in rows.column_names if rows[name].is_null(nan_is_null=True).to_numpy().any()]
            hint = f" Values are missing in {listed(gaps, _GAPS_NAMED)}, which it may not take." if gaps else ""
            raise ModelError(
                f"The model raised {describe_error(error)}.{hint} Check that the source has the columns and types "
                "that it was trained on, in the order of model.features."
            ) from None
        if not isinstance(output, pd.DataFrame):
            output = np.asarray(output)
            output = pd.DataFrame(output.reshape(len(output), -1) if output.ndim else [])
        if len(output) != rows.num_rows:
            raise ModelError(f"The model gave {len(output):,} predictions for {rows.num_rows:,} rows. Give one a row.")
        return to_table(output)

    def _call_with_any_types(self, frame: pd.DataFrame) -> Any:
        """A column without any value has lost its type, so where numbers fail it is tried as text."""
        try:
            return self._call(frame)
        except (TypeError, ValueError):
            empty = [name for name in frame.select_dtypes("number") if frame[name].isna().all()]
            if not empty:
                raise
            return self._call(frame.astype(dict.fromkeys(empty, object)))

    def _call(self, frame: pd.DataFrame) -> Any:
        model = self.model
        if hasattr(model, "predict_proba"):
            return model.predict_proba(frame)
        if self.classes is not None and hasattr(model, "decision_function"):
            margins = model.decision_function(frame)
            return softmax(margins, axis=1) if margins.ndim > 1 else expit(np.column_stack([-margins, margins]))
        return model.inplace_predict(frame) if hasattr(model, "inplace_predict") else model.predict(frame)

    def _frame(self, rows: pa.Table) -> pd.DataFrame:
        own_names = list(self.signature) or _feature_names(self.model) or []
        names = own_names if len(own_names) == rows.num_columns else rows.column_names
        columns = (_typed(column, self.signature.get(name)) for name, column in zip(names, rows.columns, strict=True))
        frame = pa.table(dict(zip(names, columns, strict=True))).to_pandas()
        for at, levels in _categories(self.model, frame).items():
            column = frame[names[at]]
            frame[names[at]] = pd.Categorical(column if levels is None else column.where(column.isin(levels)), levels)
        inner_names = _feature_names(self.model) or []
        return frame[inner_names] if set(inner_names) == set(names) else frame


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:_LONGEST_CAUSE].rstrip('.')}"


def _feature_names(model: Any) -> list[str] | None:
    if hasattr(model, "feature_name"):
        names = model.feature_name()
    else:
        names = getattr(model, "feature_names_in_", getattr(model, "feature_names", None))
    # LightGBM makes names up when it is fitted to an array.
    return None if names is None or all(re.fullmatch(r"Column_\d+", name) for name in names) else list(map(str, names))


def _typed(column: pa.ChunkedArray, logged: np.dtype | None) -> Any:
    """In the type that was logged for it, or else in one that pandas does not turn into Python objects."""
    dtype = column.type
    if logged is not None and logged.kind in "UO":
        return as_text(column)
    if logged is not None and logged.kind in "fiub" and not pa.types.is_temporal(dtype):
        if dtype == pa.from_numpy_dtype(logged) and not column.null_count:
            return column
        numbers, unreadable = as_numbers(column)
        fits = logged.kind == "f" or (np.isfinite(numbers).all() and (numbers == numbers.astype(logged)).all())
        return column if unreadable else numbers.astype(logged) if fits else numbers
    if pa.types.is_decimal(dtype) or pa.types.is_null(dtype) or (pa.types.is_boolean(dtype) and column.null_count):
        return as_numbers(column)[0]
    return as_text(column) if is_text(dtype) else column


def _categories(model: Any, frame: pd.DataFrame) -> dict[int, Sequence[Any] | None]:
    """The columns that LightGBM or XGBoost was given as pandas categories, and the levels that it must be held to."""
    booster = model.get_booster() if hasattr(model, "get_booster") else getattr(model, "booster_", model)
    if getattr(booster, "pandas_categorical", None):
        numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]
        text = [at for at, is_number in enumerate(numeric) if not is_number]
        enough = len(text) == len(booster.pandas_categorical)
        return dict.fromkeys(text if enough else {*text, *booster.params.get("categorical_column", ())})
    if "c" in (getattr(booster, "feature_types", None) or ()):
        # XGBoost raises on a level that it has not seen. Before 3.1 it kept no levels, and cannot be called safely.
        stored = booster.get_categories(export_to_arrow=True).to_arrow()
        return {at: levels.to_pylist() for at, (_, levels) in enumerate(stored) if levels is not None}
    return {}
