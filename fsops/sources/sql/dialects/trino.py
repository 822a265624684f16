"""Trino. Not every connector has read-only transactions, so use a reading role."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from fsops.sources.sql.dialects.standard import (
    AWARE_TIME,
    DECIMAL,
    NAIVE_TIME,
    Dialect,
    Expression,
    Relation,
    is_passing_status,
)

_TYPES = {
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


class Trino(Dialect):
    hash_function = "xxhash64"
    prefers_pushdown = True  # its rows come as JSON

    def is_transient(self, error: BaseException) -> bool:
        if kind := getattr(error, "error_type", None):
            return kind != "USER_ERROR"
        if status := re.match(r"error (\d{3})", str(error)):  # the client keeps an HTTP status only as text
            return is_passing_status(int(status[1]))
        return type(error).__name__ != "TrinoAuthError" and super().is_transient(error)

    def column_types(
        self, connection: sa.Connection, relation: Relation, description: Sequence[Any]
    ) -> list[pa.DataType | None]:
        return [_TYPES.get(re.sub(r"\(.*\)", "", column[1]), pa.binary()) for column in description]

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
