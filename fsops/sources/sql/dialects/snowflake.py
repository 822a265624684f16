"""Snowflake. It has no read-only transactions, so use a reading role."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from fsops.databases import class_names_of
from fsops.sources.sql.dialects.standard import AWARE_TIME, DECIMAL, NAIVE_TIME, Dialect, Expression, Relation
from fsops.sources.sql.rows import execute

# By the connector's type codes. 0 is NUMBER, and VARIANT, OBJECT and ARRAY arrive as JSON text.
_TYPES = {
    0: DECIMAL,
    1: pa.float64(),
    2: pa.string(),
    3: pa.date32(),
    **dict.fromkeys((4, 8), NAIVE_TIME),
    **dict.fromkeys((6, 7), AWARE_TIME),
    **dict.fromkeys((5, 9, 10), pa.json_()),
    13: pa.bool_(),
}
# The connector has a class for each HTTP status, outside the DB-API's families.
_PASSING_FAULTS = {
    *("InternalServerError", "BadGatewayError", "ServiceUnavailableError", "GatewayTimeoutError"),
    *("RequestTimeoutError", "TooManyRequests", "OtherHTTPRetryableError", "RequestExceedMaxRetryError"),
}
# An internal error, a cancelled or timed-out statement, and an expired session.
_PASSING_CODES = {603, 604, 630, 390111, 390112, 390114}


class Snowflake(Dialect):
    hash_function = "hash"

    def is_transient(self, error: BaseException) -> bool:
        is_passing = getattr(error, "errno", None) in _PASSING_CODES or _PASSING_FAULTS & class_names_of(error)
        return bool(is_passing) or super().is_transient(error)

    def message(self, error: BaseException) -> str:
        """The first line may say no more than "SQL compilation error"."""
        return " ".join(str(getattr(error, "orig", None) or error).split()).rstrip(".")

    def column_types(
        self, connection: sa.Connection, relation: Relation, description: Sequence[Any]
    ) -> list[pa.DataType | None]:
        return [
            pa.int64() if (code, scale) == (0, 0) else _TYPES.get(code, pa.binary())
            for _, code, _, _, _, scale, *_ in description
        ]

    def batches(self, connection: sa.Connection, sql: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with execute(connection, sql) as result:
            for table in result.cursor.fetch_arrow_batches():
                # Not `safe`, which would refuse a time with nanoseconds.
                yield from table.rename_columns(schema.names).cast(schema, safe=False).to_batches()

    def exact_text(self, text: Expression) -> Expression:
        return sa.func.collate(text, "")

    def double(self, number: float) -> Expression:
        return self.as_double(sa.literal_column(f"'{number!r}'"))  # 'inf' and 'nan', as in Python

    def text(self, value: str) -> Expression:
        return sa.func.hex_decode_string(value.encode().hex())  # a quoted literal has backslash escapes

    def timestamp(self, moment: datetime) -> Expression:
        return sa.Function("TO_TIMESTAMP_TZ" if moment.tzinfo else "TO_TIMESTAMP_NTZ", moment.isoformat())
