"""Users' data frames as Arrow tables, copying as little as possible."""

from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from fsops.data.values import Column
from fsops.errors import InputError
from fsops.threads import thread_map

_THREADED_ROWS = 10_000
_PROBED_ROWS = 1000


def to_table(frame: Any, what: str = "The table") -> pa.Table:
    """From pandas, Arrow, polars, or anything else that offers an Arrow stream. Names become text."""
    if isinstance(frame, pd.DataFrame):
        return pa.Table.from_arrays(_to_arrays(frame), list(map(str, frame.columns.tolist())))
    if isinstance(frame, pa.Table):
        return frame
    if hasattr(frame, "__arrow_c_stream__"):
        with suppress(pa.ArrowInvalid):  # a single column offers a stream too
            return pa.table(frame)
    raise InputError(f"{what} is a {type(frame).__name__}. Pass a pandas or polars DataFrame, or an Arrow table.")


def _to_arrays(frame: pd.DataFrame) -> list[Column]:
    # The public ways make a Series of each column, which takes five times as long as converting it.
    columns = list(frame._iter_column_arrays())
    # Only the columns of a row-major array are worth a thread: they are copied, without the GIL.
    scattered = any(isinstance(values, np.ndarray) and not values.flags.contiguous for values in columns[:4])
    return thread_map(_to_array, columns, worthwhile=scattered and len(frame) >= _THREADED_ROWS)


def _to_array(values: np.ndarray | ExtensionArray) -> Column:
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "fiub":
            return pa.array(values)  # NaN counts as missing as it is, which saves a pass to mark it null
        if (shared := _shared_text(values)) is not None:
            return shared
    elif isinstance(values, pd.arrays.SparseArray):
        return _to_array(values.to_dense())
    elif isinstance(values, pd.Categorical):
        levels = pa.array([str(level) for level in values.categories], pa.string())
        if values.categories.dtype.kind in "fiub":
            levels = pa.array(values.categories.to_numpy())
        return pa.DictionaryArray.from_arrays(pa.array(values.codes, mask=values.codes < 0), levels)
    try:
        is_text = isinstance(values.dtype, pd.StringDtype)
        return pa.array(values if is_text else pd.Series(values, dtype=values.dtype, copy=False), from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return _mixed(values)


def _shared_text(values: np.ndarray) -> pa.Array | None:
    """Text whose rows share a few string objects, told apart by address, which is far quicker than by content."""
    head = values[:_PROBED_ROWS]
    if values.dtype != object or len(values) < 2 * _PROBED_ROWS or len(set(map(id, head))) > _PROBED_ROWS / 2:
        return None
    encoded = pa.array(np.frombuffer(values.tobytes(), np.uintp)).dictionary_encode()
    example = np.empty(len(encoded.dictionary), np.intp)
    example[encoded.indices.to_numpy()] = np.arange(len(values))
    if pd.api.types.infer_dtype(values[example]) != "string":
        return None
    return pa.array(values[example], from_pandas=True).dictionary_encode().take(encoded.indices)


def _mixed(column: np.ndarray | ExtensionArray) -> pa.Array:
    """Python objects of several types: numbers if all of them are, and text otherwise."""
    values = [None if missing else value for value, missing in zip(column, pd.isna(column), strict=True)]
    if all(isinstance(value, Real | Decimal | np.bool_ | None) for value in values):
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    if any(isinstance(value, dict | list | tuple | set | bytes | np.ndarray) for value in values):
        return pa.nulls(len(values), pa.binary())
    return pa.array([None if value is None else str(value) for value in values], pa.string())
