"""The model of a selection. It is made of stock scikit-learn parts, so it loads where fsops is not installed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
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
from threadpoolctl import ThreadpoolController

from fsops.data.columns import Columns, Kind, kind_of
from fsops.data.values import as_numbers, as_text
from fsops.models.label import Label
from fsops.profiles.levels import MAX_LEVELS
from fsops.settings.base import build_estimator
from fsops.settings.scoring import ScoringSettings
from fsops.settings.selection import SelectionSettings

# A category's rarer levels share one code, or one indicator for a user's estimator.
TREE_LEVELS = 63
INDICATORS = 32


def fit_model(
    rows: pa.Table, columns: Columns, features: Sequence[str], selection: SelectionSettings, scoring: ScoringSettings
) -> Pipeline:
    """Fit on labelled rows. The model takes a raw DataFrame that has `features`, and predicts the label's values."""
    assert columns.label is not None
    label = Label.of(rows, columns.label, scoring, selection.estimator)
    rows, label = rows.filter(label.known), label.take(label.known)
    groups: dict[tuple[Kind, str], list[str]] = {}
    for name in features:
        groups.setdefault((columns.features[name], _storage(rows[name], columns.features[name])), []).append(name)

    is_category = [kind == "category" for (kind, _), names in groups.items() for _ in names]
    own = None if selection.estimator is None else users_model(selection.estimator)
    parts = [
        (f"{kind}_{storage}", make_pipeline(*_readers(storage, rows, names), *_encoders(kind, own)), names)
        for (kind, storage), names in groups.items()
    ]
    model = boosted_trees(label.numeric, is_category) if own is None else own
    pipeline = Pipeline([("columns", ColumnTransformer(parts)), ("model", model)])
    with one_thread():
        return pipeline.fit(raw_frame(rows, features), label.values)


def raw_frame(rows: pa.Table, names: Sequence[str]) -> pd.DataFrame:
    """The columns as pandas gives them to a user, who will call the model on such a frame."""
    return rows.select(names).to_pandas(ignore_metadata=True)


def boosted_trees(numeric_label: bool, is_category: Sequence[bool], rounds: int = 50) -> Any:
    """The default model. Fewer rounds take larger steps, which gives much the same model sooner."""
    return (HistGradientBoostingRegressor if numeric_label else HistGradientBoostingClassifier)(
        max_iter=rounds,
        learning_rate=min(6 / rounds, 0.35),
        max_leaf_nodes=12,
        max_bins=TREE_LEVELS + 1,
        l2_regularization=5.0,
        categorical_features=list(is_category) if any(is_category) else None,
        early_stopping=False,
        random_state=0,
    )


@contextmanager
def one_thread() -> Iterator[None]:
    """OpenMP's threads spin while they wait for each other, which on busy cores makes a fit many times as slow."""
    with _thread_pools().limit(limits=1):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def users_model(estimator: Any) -> Any:
    """Unfitted, and seeded where the user left that open, so that a rerun gives the same answer."""
    model = build_estimator(estimator)
    params = model.get_params()
    return model.set_params(**{name: 0 for name in params if name.endswith("random_state") and params[name] is None})


def takes_missing(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.allow_nan


def _storage(column: pa.ChunkedArray, kind: Kind) -> str:
    values = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not pc.any(pc.is_finite(column) if pa.types.is_floating(column.type) else pc.is_valid(column)).as_py():
        return "empty"
    if pa.types.is_duration(values):
        return "duration"
    # Codes are read as floats too, because pandas turns 7 into 7.0 as soon as one value is missing.
    return "float" if kind == "number" or kind_of(values) == "number" else "text"


def _readers(storage: str, rows: pa.Table, names: Sequence[str]) -> list[FunctionTransformer]:
    """Steps from whatever dtype pandas chose to floats or to strings, with NaN for a missing value."""
    aliases = {name: found for name in names if storage == "text" and (found := _as_pandas_reads(rows[name]))}
    calls: dict[str, list[tuple[Any, ...]]] = {
        "float": [("fillna", np.nan), ("astype", "float64"), ("replace", [np.inf, -np.inf], np.nan)],
        "duration": [("astype", "timedelta64[us]"), ("div", np.timedelta64(1, "s"))],
        "text": [("astype", "string"), *[("replace", aliases)] * bool(aliases), ("to_numpy", "object", False, np.nan)],
        "empty": [("isna",), ("astype", "float64")],  # boosted trees refuse a column that has no value
    }
    return [FunctionTransformer(methodcaller(*call)) for call in calls[storage]]


def _as_pandas_reads(codes: pa.ChunkedArray) -> dict[str, str]:
    """From '7' and '7.0' to the level '07': pandas reads a file's codes as numbers, and with a gap as floats."""
    counted = as_text(codes).drop_null().value_counts()
    commonest = counted.field("values").take(np.argsort(-counted.field("counts").to_numpy(), kind="stable"))
    numbers, unreadable = as_numbers(commonest)
    if unreadable:
        return {}
    # Where two levels read as one number, the commoner has it.
    pairs = list(zip(numbers.tolist(), commonest.to_pylist(), strict=True))[:MAX_LEVELS][::-1]
    aliases = {spelling: level for number, level in pairs for spelling in (str(number), str(number).removesuffix(".0"))}
    return {spelling: aliases[spelling] for spelling in sorted(aliases.keys() - set(commonest.to_pylist()))}


def _encoders(kind: Kind, own_model: Any) -> list[Any]:
    if kind == "number":
        fine = own_model is None or takes_missing(own_model)
        return [] if fine else [SimpleImputer(strategy="median", keep_empty_features=True)]
    if own_model is None:
        return [OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=TREE_LEVELS)]
    return [OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=INDICATORS, sparse_output=False)]
