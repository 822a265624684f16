"""Snowflake, BigQuery and Trino. None has read-only transactions that its driver can use, so use a reading role."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from fsops.sources.sql.dialects.standard import ARRAY, AWARE_TIME, DECIMAL, NAIVE_TIME, Dialect, Expression, Relation

# By the connector's type codes. 0 is NUMBER, and VARIANT, OBJECT and ARRAY arrive as JSON text.
_SNOWFLAKE_TYPES = {
    0: DECIMAL,
    1: pa.float64(),
    2: pa.string(),
    3: pa.date32(),
    **dict.fromkeys((4, 8), NAIVE_TIME),
    **dict.fromkeys((6, 7), AWARE_TIME),
    **dict.fromkeys((5, 9, 10), pa.json_()),
    13: pa.bool_(),
}
_TRINO_TYPES = {
    "boolean": pa.bool_(),
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint"), pa.int64()),
    **dict.fromkeys(("real", "double"), pa.float64()),
    "decimal": DECIMAL,
    **dict.fromkeys(("varchar", "char", "uuid"), pa.string()),
    "date": pa.date32(),
    "timestamp": NAIVE_TIME,
    "timestamp with time zone": AWARE_TIME,
    "json": pa.json_(),
}
_BIGQUERY_TYPES = {
    "BOOLEAN": pa.bool_(),
    "INTEGER": pa.int64(),
    "FLOAT": pa.float64(),
    "NUMERIC": DECIMAL,
    "BIGNUMERIC": DECIMAL,
    "STRING": pa.string(),
    "DATE": pa.date32(),
    "DATETIME": NAIVE_TIME,
    "TIMESTAMP": AWARE_TIME,
    "JSON": pa.json_(),
}


class Snowflake(Dialect):
    hash_function = "hash"
    is_remote = True

    def column_types(
        self, connection: sa.Connection, relation: Relation, description: Sequence[Any]
    ) -> list[pa.DataType | None]:
        return [
            pa.int64() if (code, scale) == (0, 0) else _SNOWFLAKE_TYPES.get(code, pa.binary())
            for _, code, _, _, _, scale, *_ in description
        ]

    def exact_text(self, text: Expression) -> Expression:
        return sa.func.collate(text, "")

    def double(self, number: float) -> Expression:
        return self.as_double(sa.literal_column(f"'{number!r}'"))  # 'inf' and 'nan', as in Python

    def text(self, value: str) -> Expression:
        return sa.func.hex_decode_string(value.encode().hex())  # a quoted literal has backslash escapes

    def timestamp(self, moment: datetime) -> Expression:
        return sa.Function("TO_TIMESTAMP_TZ" if moment.tzinfo else "TO_TIMESTAMP_NTZ", moment.isoformat())


class BigQuery(Dialect):
    timestamp_keywords = ("DATETIME", "TIMESTAMP")
    hash_function = "farm_fingerprint"
    is_remote = True

    def column_types(
        self, connection: sa.Connection, relation: Relation, description: Sequence[Any]
    ) -> list[pa.DataType | None]:
        """From the names in the description, since even a look at the first rows is billed as a whole scan."""
        reflected = super().column_types(connection, relation, description)
        return [
            ARRAY if dtype == ARRAY else _BIGQUERY_TYPES.get(column[1], pa.binary())  # which names only the elements
            for column, dtype in zip(description, reflected, strict=True)
        ]

    def exact_text(self, text: Expression) -> Expression:
        return sa.cast(text, sa.LargeBinary)

    def nan_to_null(self, number: Expression) -> Expression:
        return sa.case((sa.not_(sa.func.is_nan(number)), number))  # NaN equals nothing, not even itself

    def hash(self, values: Sequence[Expression]) -> Expression:
        return super().hash([sa.func.to_json_string(sa.func.struct(*values))])

    def text(self, value: str) -> Expression:
        return sa.func.from_hex(value.encode().hex())


class Trino(Dialect):
    hash_function = "xxhash64"
    is_remote = True

    def column_types(
        self, connection: sa.Connection, relation: Relation, description: Sequence[Any]
    ) -> list[pa.DataType | None]:
        return [_TRINO_TYPES.get(re.sub(r"\(.*\)", "", column[1]), pa.binary()) for column in description]

    def plain(self, column: Expression, dtype: pa.DataType) -> Expression:
        if dtype == pa.string():
            return self.as_text(column)
        # A REAL is sent as its shortest decimal, which is another double than the one that Trino compares.
        return self.as_double(column) if pa.types.is_floating(dtype) else column

    def nan_to_null(self, number: Expression) -> Expression:
        return sa.case((sa.not_(sa.func.is_nan(number)), number))

    def hash(self, values: Sequence[Expression]) -> Expression:
        joined = sa.func.concat_ws(",", *(sa.func.coalesce(self.as_text(value), "") for value in values))
        return sa.func.from_big_endian_64(super().hash([sa.func.to_utf8(joined)]))
