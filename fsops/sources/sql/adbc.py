"""Reads PostgreSQL as Arrow, through ADBC."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from fsops.data.spill import pooled_floats

_BATCH_BYTES = 8 << 20
_ARRAY_HEADER = 20
# Few enough to stay in the processor's cache.
_TRANSPOSED_ROWS = 512
_EXACT_AS_FLOATS = (pa.float64(), pa.float32(), pa.int32(), pa.int16())


def read_postgres(
    connection: sa.Connection, setup: Sequence[str], sql: str, schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """The rows of `sql`, whose columns are named c0, c1 and so on, over a twin of `connection`."""
    import adbc_driver_manager as manager
    import adbc_driver_postgresql as driver
    from adbc_driver_manager._reader import AdbcRecordBatchReader  # Arrow's own reader drops an error's SQLSTATE

    floats = [index for index, dtype in enumerate(schema.types) if dtype in _EXACT_AS_FLOATS]
    others = sorted(set(range(len(schema))) - set(floats))
    selected = [f"c{index}" for index in others] + ([_pack(floats)] if floats else [])
    with ExitStack() as stack:
        database = stack.enter_context(driver.connect(_connection_string(connection)))
        statement = stack.enter_context(manager.AdbcStatement(stack.enter_context(manager.AdbcConnection(database))))
        for line in ("BEGIN", *setup):
            statement.set_sql_query(line)
            statement.execute_update()
        statement.set_options(**{driver.StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(_BATCH_BYTES)})
        statement.set_sql_query(f"SELECT {', '.join(selected)} FROM ({sql}) AS fsops_rows")
        stream, _ = statement.execute_query()
        for batch in stack.enter_context(AdbcRecordBatchReader._import_from_c(stream.address)):
            # Copied, because any one of the driver's columns keeps its whole batch alive, with the packed floats.
            columns = {index: pa.concat_arrays([batch.column(at)]) for at, index in enumerate(others)}
            if floats:
                for index, values in zip(floats, _unpack(batch.columns[-1]), strict=False):
                    columns[index] = pa.array(values, from_pandas=pa.types.is_integer(schema.field(index).type))
            yield pa.record_batch([columns[index] for index in range(len(schema))], schema.names).cast(schema)


def _connection_string(connection: sa.Connection) -> str:
    """Taken from the live connection, which knows what a URL may not: a hook's sslmode, or a fresh token."""
    info: Any = connection.connection.driver_connection.info  # type: ignore[union-attr]
    options = info.get_parameters() if hasattr(info, "get_parameters") else info.dsn_parameters
    quoted = {
        key: value.replace("\\", "\\\\").replace("'", "\\'")
        for key, value in {**options, "password": info.password}.items()
        if value
    }
    return " ".join(f"{key}='{value}'" for key, value in quoted.items())


def _pack(indices: list[int]) -> str:
    """All floats as one value of fixed width, with NaN for NULL.

    Both ends spend their time per value sent, not per byte. A line segment is four floats that travel as one.
    """
    values = [f"coalesce(c{index}::float8, 'NaN')" for index in indices] + ["0"] * (-len(indices) % 4)
    segments = ["lseg(point({}, {}), point({}, {}))".format(*values[at : at + 4]) for at in range(0, len(values), 4)]
    return f"array_send(ARRAY[{', '.join(segments)}])"


def _unpack(packed: pa.BinaryArray) -> np.ndarray:
    """(floats, rows), with any padding at the end."""
    rows = np.frombuffer(packed.buffers()[2], np.uint8, packed.total_values_length).reshape(len(packed), -1)
    segments = rows[:, _ARRAY_HEADER:].view([("length", ">i4"), ("floats", ">f8", 4)])["floats"]
    floats = pooled_floats(*segments.shape[1:], len(packed))
    for start in range(0, len(packed), _TRANSPOSED_ROWS):
        block = slice(start, start + _TRANSPOSED_ROWS)
        floats[..., block] = segments[block].transpose(1, 2, 0)
    return floats.reshape(-1, len(packed))
