"""BigQuery. It has no read-only transactions, so use a reading role."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from fsops.databases import class_names_of
from fsops.sources.sql.dialects.standard import (
    ARRAY,
    AWARE_TIME,
    DECIMAL,
    NAIVE_TIME,
    Dialect,
    Expression,
    Relation,
    is_passing_status,
)

_TYPES = {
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
    "ARRAY": ARRAY,
}
# These come with the status 400 or 403, as a wrong statement or a missing right does.
_PASSING_REASONS = {
    *("backendError", "internalError", "jobBackendError", "jobInternalError", "tableUnavailable"),
    *("jobRateLimitExceeded", "rateLimitExceeded", "quotaExceeded"),
}


class BigQuery(Dialect):
    timestamp_keywords = ("DATETIME", "TIMESTAMP")
    hash_function = "farm_fingerprint"
    bills_by_column = True

    def begin(self, connection: sa.Connection) -> None:
        sa.event.listen(connection, "before_cursor_execute", _keep_percent_signs, retval=True)

    def is_transient(self, error: BaseException) -> bool:
        cause: Any = error.args[0] if error.args and isinstance(error.args[0], Exception) else error
        if "GoogleAPICallError" in (names := class_names_of(cause)):
            reasons = {each.get("reason") for each in cause.errors if isinstance(each, dict)}
            return is_passing_status(cause.code or 500) or bool(reasons & _PASSING_REASONS)
        is_passing = {"RetryError", "TransportError"} & names or getattr(cause, "retryable", False)
        return bool(is_passing) or super().is_transient(error)

    def describe(self, cursor: Any) -> Sequence[Any]:
        """The cursor's own description gives an array the type of its elements."""
        fields = cursor._query_rows.schema
        return [(field.name, "ARRAY" if field.mode == "REPEATED" else field.field_type) for field in fields]

    def column_types(
        self, connection: sa.Connection, relation: Relation, description: Sequence[Any]
    ) -> list[pa.DataType | None]:
        return [_TYPES.get(kind, pa.binary()) for _, kind in description]

    def exact_text(self, text: Expression) -> Expression:
        return sa.cast(text, sa.LargeBinary)

    def nan_to_null(self, number: Expression) -> Expression:
        return sa.case((sa.not_(sa.func.is_nan(number)), number))  # NaN equals nothing, not even itself

    def hash(self, values: Sequence[Expression]) -> Expression:
        return super().hash([sa.func.to_json_string(sa.func.struct(*values))])

    def text(self, value: str) -> Expression:
        return sa.func.from_hex(value.encode().hex())


def _keep_percent_signs(_connection: Any, _cursor: Any, sql: str, parameters: Any, *_: Any) -> tuple[str, Any]:
    """The driver turns %% into % even in a statement without parameters."""
    return sql.replace("%", "%%"), parameters
