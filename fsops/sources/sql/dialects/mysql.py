"""MySQL and MariaDB."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from fsops.sources.sql.dialects.standard import AWARE_TIME, DECIMAL, DURATION, NAIVE_TIME, Dialect, Expression, Relation
from fsops.sources.sql.rows import execute

# The protocol's field types. Text and binary share theirs, so reflection or values tell those apart.
_FIELD_TYPES = {
    **dict.fromkeys((1, 2, 3, 8, 9, 13), pa.int64()),
    **dict.fromkeys((0, 246), DECIMAL),
    4: pa.float32(),
    5: pa.float64(),
    7: AWARE_TIME,  # TIMESTAMP is an instant, shown in the session's zone
    10: pa.date32(),
    11: DURATION,
    12: NAIVE_TIME,
    245: pa.json_(),
}
# Too many connections, shutdown, network faults, lock waits, killed queries and lost connections.
_TRANSIENT_CODES = {0, 1040, 1053, *range(1158, 1162), 1203, 1205, 1213, 1317, 1927, 2002, 2003, 2005, 2006, 2013, 4031}


class MySql(Dialect):
    session_setup = ("SET time_zone = '+00:00'", "START TRANSACTION READ ONLY")
    stores_rows = True
    hash_function = "sha2"

    def is_transient(self, error: BaseException) -> bool:
        return bool(error.args) and error.args[0] in _TRANSIENT_CODES

    def column_types(
        self, connection: sa.Connection, relation: Relation, description: Sequence[Any]
    ) -> list[pa.DataType | None]:
        reflected = super().column_types(connection, relation, description)
        return [_FIELD_TYPES.get(column[1], dtype) for column, dtype in zip(description, reflected, strict=True)]

    def batches(self, connection: sa.Connection, sql: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        session = execute(connection, "SELECT connection_id()").scalar_one()
        for batch in (rest := super().batches(connection, sql, schema)):
            try:
                yield batch
            except GeneratorExit:
                # The driver cannot leave a result without receiving all of it, so have the server cut it short.
                with suppress(sa.exc.DBAPIError), connection.engine.connect() as other:
                    execute(other, f"KILL QUERY {session}")
                    deque(rest, maxlen=0)
                raise

    def plain(self, column: Expression, dtype: pa.DataType) -> Expression:
        if dtype == DURATION:
            # MySQL's TIME_TO_SEC drops fractions of a second.
            origin: Expression = sa.literal_column("TIMESTAMP '2000-01-01 00:00:00'")
            return sa.func.timestampdiff(sa.literal_column("MICROSECOND"), origin, sa.func.addtime(origin, column))
        return self.as_double(column) if dtype == pa.float32() else column  # a FLOAT is sent with only six digits

    def as_double(self, column: Expression) -> Expression:
        return column + sa.literal_column("0e0")  # older servers cannot cast to DOUBLE

    def exact_text(self, text: Expression) -> Expression:
        # Even the binary collations ignore trailing spaces.
        return sa.cast(sa.cast(text, mysql.CHAR(charset="utf8mb4")), sa.BINARY)

    def nan_to_null(self, number: Expression) -> Expression:
        return number  # there is no NaN

    def hash(self, values: Sequence[Expression]) -> Expression:
        joined = sa.func.concat_ws(",", *(sa.func.coalesce(sa.cast(value, sa.BINARY), "") for value in values))
        return sa.cast(sa.func.conv(sa.func.left(super().hash([joined, sa.literal(256)]), 8), 16, 10), sa.Integer)

    def double(self, number: float) -> Expression:
        return sa.literal_column(f"{number:.16e}")

    def text(self, value: str) -> Expression:
        return sa.literal_column(f"X'{value.encode().hex()}'")

    def timestamp(self, moment: datetime) -> Expression:
        return super().timestamp(moment.replace(tzinfo=None))
