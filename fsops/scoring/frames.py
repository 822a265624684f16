"""Users' data frames as Arrow tables, copying as little as possible."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fsops.errors import InputError
from fsops.scoring.threads import thread_map


def to_table(frame: Any, what: str = "The table") -> pa.Table:
    """From pandas, Arrow, polars, or anything else that offers an Arrow stream. Names become text."""
    if isinstance(frame, pd.DataFrame):
        columns = [column for _, column in frame.items()]
        # Only the columns of a row-major array are worth a thread: they are copied, without the GIL.
        scattered = len(frame) > 10_000 and any(
            isinstance(column.values, np.ndarray) and not column.values.flags.c_contiguous for column in columns[:4]
        )
        return pa.Table.from_arrays(thread_map(_to_array, columns, worthwhile=scattered), list(map(str, frame.columns)))
    if isinstance(frame, pa.Table):
        return frame
    if hasattr(frame, "__arrow_c_stream__"):
        return pa.table(frame)
    raise InputError(f"{what} is a {type(frame).__name__}. Pass a pandas or polars DataFrame, or an Arrow table.")


def _to_array(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    values = column.values
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
        return pa.array(values)  # NaN counts as missing as it is, which saves a pass to mark it null
    if isinstance(column.dtype, pd.SparseDtype):
        return _to_array(column.sparse.to_dense())
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        levels = pa.array([str(level) for level in column.cat.categories], pa.string())
        if column.cat.categories.dtype.kind in "fiub":
            levels = pa.array(column.cat.categories.to_numpy())
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return _mixed(column)


def _mixed(column: pd.Series) -> pa.Array:
    """Python objects of several types: numbers if all of them are, and text otherwise."""
    values = [None if missing else value for value, missing in zip(column, column.isna(), strict=True)]
    if all(isinstance(value, Real | Decimal | np.bool_ | None) for value in values):
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    if any(isinstance(value, dict | list | tuple | set | bytes | np.ndarray) for value in values):
        return pa.nulls(len(values), pa.binary())
    return pa.array([None if value is None else str(value) for value in values], pa.string())
