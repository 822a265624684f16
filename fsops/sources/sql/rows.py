"""Turns a DB-API driver's rows into Arrow, a bounded batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

_UNFIT = (pa.ArrowException, OverflowError, TypeError)
_MOST_BATCH_ROWS = 2**16


def execute(connection: sa.Connection, sql: str, **options: Any) -> Any:
    """Run SQL just as it is written: neither SQLAlchemy nor the driver looks for placeholders in it."""
    return connection.exec_driver_sql(sql, execution_options={"no_parameters": True, **options})


def batch_rows(schema: pa.Schema, cells: int) -> int:
    return min(max(cells // len(schema), 100), _MOST_BATCH_ROWS)


def stream_rows(connection: sa.Connection, sql: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    size = batch_rows(schema, cells=1_000_000)
    with execute(connection, sql, stream_results=True, max_row_buffer=size) as result:
        for rows in result.partitions(size):
            columns = zip(zip(*rows, strict=True), schema.types, strict=True)
            yield pa.record_batch([to_array(values, dtype) for values, dtype in columns], schema.names)


def to_array(values: Sequence[Any], dtype: pa.DataType | None = None) -> pa.Array:
    """The values as `dtype` where that loses nothing, else under the type that they do share, else as text."""
    try:
        array = pa.array(values)
    except _UNFIT:
        array = _as_text(values)
    if dtype is None or array.type == dtype:
        return array
    if dtype == pa.string() and array.type != pa.binary():
        return _as_text(values)
    try:
        return array.cast(dtype)
    except _UNFIT:
        return array


def _as_text(values: Sequence[Any]) -> pa.Array:
    return pa.array([None if value is None else str(value) for value in values], pa.string())
