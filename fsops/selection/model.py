"""The model of a selection. It is made of stock scikit-learn parts, so it loads where fsops is not installed."""

from collections.abc import Sequence
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.utils import get_tags

from fsops.scoring.columns import Columns, Kind, kind_of
from fsops.settings.base import build_estimator
from fsops.settings.scoring import ScoringSettings
from fsops.settings.selection import SelectionSettings


def fit_model(
    rows: pa.Table, columns: Columns, features: Sequence[str], selection: SelectionSettings, scoring: ScoringSettings
) -> Pipeline:
    """Fit on labelled rows. The model takes a raw DataFrame that has `features`, and predicts the label's values."""
    label = raw_frame(rows, [str(columns.label)]).iloc[:, 0].to_numpy()
    numeric = scoring.label_kind == "numeric" or (
        scoring.label_kind == "auto" and kind_of(rows[columns.label].type) == "number" and len(set(label)) > 20
    )
    kinds = {name: columns.features[name] for name in features}
    model = make_model(rows, kinds, selection.estimator, numeric)
    return model.fit(raw_frame(rows, features), label.astype(float) if numeric else label)


def raw_frame(rows: pa.Table, names: Sequence[str]) -> pd.DataFrame:
    """The columns as pandas gives them to a user, who will call the model on such a frame."""
    return rows.select(names).to_pandas(ignore_metadata=True)


def make_model(rows: pa.Table, kinds: dict[str, Kind], estimator: Any, numeric_label: bool) -> Pipeline:
    """An unfitted pipeline from raw columns to the user's estimator, or else to boosted trees."""
    groups: dict[tuple[Kind, str], list[str]] = {}
    for name, kind in kinds.items():
        groups.setdefault((kind, _storage(rows[name], kind)), []).append(name)

    if estimator is None:
        trees = HistGradientBoostingRegressor if numeric_label else HistGradientBoostingClassifier
        model = trees(
            max_iter=50,
            learning_rate=0.15,
            max_leaf_nodes=12,
            max_bins=64,
            l2_regularization=5.0,
            categorical_features=[kind == "category" for (kind, _), names in groups.items() for _ in names],
            early_stopping=False,
            random_state=0,
        )
    else:
        model = build_estimator(estimator)

    parts = [
        (
            f"{kind}_{storage}",
            make_pipeline(*_readers(storage), *_encoders(kind, None if estimator is None else model)),
            names,
        )
        for (kind, storage), names in groups.items()
    ]
    return Pipeline([("columns", ColumnTransformer(parts)), ("model", model)])


def _storage(column: pa.ChunkedArray, kind: Kind) -> str:
    values = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not pc.any(pc.is_finite(column) if pa.types.is_floating(column.type) else pc.is_valid(column)).as_py():
        return "empty"
    if pa.types.is_duration(values):
        return "duration"
    # Codes are read as floats too, because pandas turns 7 into 7.0 as soon as one value is missing.
    return "float" if kind == "number" or kind_of(values) == "number" else "text"


def _readers(storage: str) -> list[FunctionTransformer]:
    """Steps from whatever dtype pandas chose to floats or to strings, with NaN for a missing value."""
    calls: dict[str, list[tuple[Any, ...]]] = {
        "float": [("fillna", np.nan), ("astype", "float64"), ("replace", [np.inf, -np.inf], np.nan)],
        "duration": [("astype", "timedelta64[us]"), ("div", np.timedelta64(1, "s"))],
        "text": [("astype", "string"), ("to_numpy", "object", False, np.nan)],
        "empty": [("isna",), ("astype", "float64")],  # boosted trees refuse a column that has no value
    }
    return [FunctionTransformer(methodcaller(*call)) for call in calls[storage]]


def _encoders(kind: Kind, users_model: Any) -> list[Any]:
    if users_model is None:
        codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=63)
        return [codes] if kind == "category" else []
    if kind == "category":
        return [OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=32, sparse_output=False)]
    takes_missing = hasattr(users_model, "__sklearn_tags__") and get_tags(users_model).input_tags.allow_nan
    return [] if takes_missing else [SimpleImputer(strategy="median", keep_empty_features=True)]
