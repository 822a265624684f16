"""Users' data frames as Arrow tables, copying as little as possible."""

from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fsops.data.values import Column
from fsops.errors import InputError
from fsops.threads import thread_map

_FLOAT = np.dtype(float)
# In such a frame, taking all floats as one array is quicker than one by one, even where that copies them.
_WIDE, _SHORT = 150, 20_000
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
    rest = frame.copy(deep=False)
    rest.columns = range(frame.shape[1])  # looking up a column's name costs more than converting it
    arrays: dict[int, Column] = {}
    if frame.shape[1] >= _WIDE and len(frame) <= _SHORT:
        is_float = np.array([dtype == _FLOAT for dtype in rest.dtypes], bool)
        arrays.update(zip(np.flatnonzero(is_float), map(pa.array, rest.loc[:, is_float].to_numpy().T), strict=True))
        rest = rest.loc[:, ~is_float]
    columns = [column for _, column in rest.items()]
    # Only the columns of a row-major array are worth a thread: they are copied, without the GIL.
    scattered = any(_is_plain(each, "fiub") and not each.to_numpy().flags.contiguous for each in columns[:4])
    arrays.update(zip(rest.columns, thread_map(_to_array, columns, worthwhile=scattered), strict=True))
    return [arrays[at] for at in range(frame.shape[1])]


def _is_plain(column: pd.Series, kinds: str) -> bool:
    return isinstance(dtype := column.dtype, np.dtype) and dtype.kind in kinds


def _to_array(column: pd.Series) -> Column:
    if _is_plain(column, "fiub"):
        return pa.array(column.to_numpy())  # NaN counts as missing as it is, which saves a pass to mark it null
    if isinstance(column.dtype, pd.SparseDtype):
        return _to_array(column.sparse.to_dense())
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        levels = pa.array([str(level) for level in column.cat.categories], pa.string())
        if column.cat.categories.dtype.kind in "fiub":
            levels = pa.array(column.cat.categories.to_numpy())
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels)
    if _is_plain(column, "O") and (shared := _shared_text(column.to_numpy())) is not None:
        return shared
    try:
        return pa.array(column.array if isinstance(column.dtype, pd.StringDtype) else column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return _mixed(column)


def _shared_text(values: np.ndarray) -> pa.Array | None:
    """Text whose rows share a few string objects, told apart by address, which is far quicker than by content."""
    head = values[:_PROBED_ROWS]
    if len(values) < 2 * _PROBED_ROWS or len(set(map(id, head))) > _PROBED_ROWS / 2:
        return None
    encoded = pa.array(np.frombuffer(values.tobytes(), np.uintp)).dictionary_encode()
    example = np.empty(len(encoded.dictionary), np.intp)
    example[encoded.indices.to_numpy()] = np.arange(len(values))
    if pd.api.types.infer_dtype(values[example]) != "string":
        return None
    return pa.array(values[example], from_pandas=True).dictionary_encode().take(encoded.indices)


def _mixed(column: pd.Series) -> pa.Array:
    """Python objects of several types: numbers if all of them are, and text otherwise."""
    values = [None if missing else value for value, missing in zip(column, column.isna(), strict=True)]
    if all(isinstance(value, Real | Decimal | np.bool_ | None) for value in values):
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    if any(isinstance(value, dict | list | tuple | set | bytes | np.ndarray) for value in values):
        return pa.nulls(len(values), pa.binary())
    return pa.array([None if value is None else str(value) for value in values], pa.string())
