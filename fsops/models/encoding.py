"""The one encoder from a user's DataFrame to a model's inputs.

It is made of stock scikit-learn and pandas parts, so a logged model loads where fsops is not installed.
"""

import operator
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.utils import get_tags

from fsops.data.columns import Kind, is_text, kind_of
from fsops.data.spelling import Spelling
from fsops.data.values import Column, as_numbers, as_text
from fsops.profiles.levels import MAX_LEVELS

# A category's rarer levels share one code, or one indicator for a user's estimator.
TREE_LEVELS = 63
_INDICATORS = 32
_CURRENCY = r"(?:R|US)?[$\u00a2-\u00a5\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR"


class Encoder:
    """Fitted to `rows`, for the default trees or for a user's `estimator`. It never sees the label.

    Trees get one column a feature, with a code for each level. A user's estimator gets an indicator for each level,
    and the median for a missing number unless it takes those itself. An unknown level counts as missing.
    With `spellings`, the transformer also takes values as the source writes them, which is slower.
    """

    def __init__(
        self,
        rows: pa.Table,
        kinds: Mapping[str, Kind],
        estimator: Any = None,
        spellings: Mapping[str, Spelling] | None = None,
    ) -> None:
        self._kinds = kinds
        groups: dict[tuple[Kind, str, Spelling | None], list[str]] = {}
        for name, kind in kinds.items():
            storage = _storage(rows[name], kind)
            spelling = None if spellings is None else Spelling() if storage == "text" else spellings.get(name)
            groups.setdefault((kind, storage, spelling), []).append(name)
        parts = [
            (f"{kind}_{at}", make_pipeline(*_readers(storage, spelling, rows, names), *_coders(kind, estimator)), names)
            for at, ((kind, storage, spelling), names) in enumerate(groups.items())
        ]
        self.transformer = ColumnTransformer(parts).set_output(transform="default")
        self.inputs: np.ndarray = self.transformer.fit_transform(self.frame(rows))
        """(rows, columns): the rows that it was fitted to."""
        owners: list[str] = []
        for _, steps, names in self.transformer.transformers_:
            one_hot = isinstance(steps[-1], OneHotEncoder)
            owners.extend(np.repeat(names, list(map(len, steps[-1].categories_)) if one_hot else 1).tolist())
        self.owners = np.array(owners, object)
        """The feature behind each column."""
        self.is_category = np.array([kinds[name] == "category" for name in owners])

    def __call__(self, rows: pa.Table) -> np.ndarray:
        return self.transformer.transform(self.frame(rows))

    def frame(self, rows: pa.Table) -> pd.DataFrame:
        """The features as pandas gives them to a user."""
        return pa.table({name: _as_read(rows[name], kind) for name, kind in self._kinds.items()}).to_pandas()


def _as_read(column: Column, kind: Kind) -> Column | np.ndarray:
    """Text as the numbers that it stands for, or as levels without padding."""
    if not is_text(column.type.value_type if pa.types.is_dictionary(column.type) else column.type):
        return column
    if kind == "number":
        return as_numbers(column)[0]
    return pc.replace_substring(pc.utf8_trim_whitespace(as_text(column)), "\xa0", " ")


def _storage(column: Column, kind: Kind) -> str:
    values = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    # Codes are read as numbers too, because pandas turns 7 into 7.0 as soon as one value is missing.
    if kind == "category" and kind_of(values) != "number":
        return "text" if pc.any(pc.is_valid(column)).as_py() else "empty"
    if not np.isfinite(as_numbers(column)[0]).any():
        return "empty"
    return "duration" if pa.types.is_duration(values) else "number"


def _readers(storage: str, spelling: Spelling | None, rows: pa.Table, names: Sequence[str]) -> list[Any]:
    """Steps from whatever dtype pandas chose to floats or to strings, with NaN for a missing value."""
    if storage == "empty":
        return [_call("isna"), _call("astype", "float64")]  # boosted trees refuse a column that has no value
    if storage == "duration":
        return [_call("astype", "timedelta64[us]"), _call("div", np.timedelta64(1, "s"))]
    if storage == "text":
        aliases = {name: found for name in names if (found := _aliases(rows[name]))}
        return [
            _call("astype", "string"),
            *(_substitute({r"^\s+|\s+$": "", "\xa0": " "}) if spelling else []),
            *([_call("replace", aliases)] if aliases else []),
            _call("to_numpy", "object", False, np.nan),
        ]
    return [
        *(_substitute(_plain_number(spelling)) if spelling else []),
        _call("apply", partial(pd.to_numeric, errors="coerce")),
        _call("astype", "float64"),
        _call("replace", [np.inf, -np.inf, *(spelling.sentinels if spelling else ())], np.nan),
    ]


def _call(method: str, *arguments: Any) -> FunctionTransformer:
    return FunctionTransformer(operator.methodcaller(method, *arguments))


def _substitute(patterns: dict[str, str]) -> list[FunctionTransformer]:
    """`frame.replace(regex=patterns)`, in two steps because skops cannot save a methodcaller's keywords."""
    return [
        FunctionTransformer(operator.attrgetter("replace")),
        FunctionTransformer(operator.call, kw_args={"regex": patterns}),
    ]


def _plain_number(spelling: Spelling) -> dict[str, str]:
    """Rewrites, in order. pandas applies each only to the cells that it matched before any other was applied."""
    unit = {re.escape(spelling.unit) + r"\s*$": ""} if spelling.unit else {}
    thousands = r"(?<=\d),(?=(?:\d\d,)*\d{3}(?!\d))" if spelling.decimal == "." else r"(?<=\d)\.(?=\d{3}(?!\d))"
    return unit | {
        r"(?i)^\s*true\s*$": "1",
        r"(?i)^\s*false\s*$": "0",
        thousands: "",
        rf"[\s'\u2019\"=]|{_CURRENCY}": "",
        "\u2212": "-",
        r"\((.*)\)": r"-\1",
        r"^(.*\d\D*)-\W*$": r"-\1",
        "%": "e-2",
        **({",": "."} if spelling.decimal == "," else {}),
    }


def _aliases(column: Column) -> dict[str, str]:
    """Other spellings of the levels. pandas reads '07' as 7, or as 7.0 beside a gap, and 'TRUE' as True."""
    counted = as_text(_as_read(column, "category")).drop_null().value_counts()
    commonest = counted.field("values").take(np.argsort(-counted.field("counts").to_numpy(), kind="stable"))
    levels = commonest.to_pylist()
    aliases: dict[str, str] = {}
    for level, number in zip(levels[:MAX_LEVELS], as_numbers(commonest[:MAX_LEVELS])[0].tolist(), strict=True):
        spellings = [unicodedata.normalize("NFD", level)]
        if np.isfinite(number):
            spellings += [str(number), str(number).removesuffix(".0")]
        if level.lower() in ("true", "false"):
            spellings.append(level.capitalize())
        for spelling in spellings:
            aliases.setdefault(spelling, level)  # where two levels read alike, the commoner has it
    return {spelling: aliases[spelling] for spelling in sorted(aliases.keys() - set(levels))}


def _coders(kind: Kind, estimator: Any) -> list[Any]:
    if kind == "number":
        tagged = hasattr(estimator, "__sklearn_tags__")
        takes_missing = estimator is None or (tagged and get_tags(estimator).input_tags.allow_nan)
        return [] if takes_missing else [SimpleImputer(strategy="median", keep_empty_features=True)]
    codes = partial(OrdinalEncoder, handle_unknown="use_encoded_value", unknown_value=np.nan)
    if estimator is None:
        return [codes(max_categories=TREE_LEVELS)]
    return [codes(max_categories=_INDICATORS), OneHotEncoder(handle_unknown="ignore", sparse_output=False)]
