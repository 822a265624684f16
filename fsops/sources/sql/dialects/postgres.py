"""PostgreSQL."""

import math
import sys
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from fsops.sources.sql.adbc import read_postgres
from fsops.sources.sql.dialects.standard import (
    ARRAY,
    AWARE_TIME,
    DECIMAL,
    DURATION,
    NAIVE_TIME,
    Dialect,
    Expression,
    Relation,
)
from fsops.sources.sql.rows import execute

_TYPES_BY_NAME = {
    "bool": pa.bool_(),
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "numeric": DECIMAL,
    "money": DECIMAL,
    "interval": DURATION,
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": NAIVE_TIME,
    "timestamptz": AWARE_TIME,
    "uuid": pa.string(),
    "json": pa.json_(),
    "jsonb": pa.json_(),
}
# Strings, enums and network addresses; arrays.
_TYPES_BY_CATEGORY = {**dict.fromkeys("SEI", pa.string()), "A": ARRAY}
# Connection, rollback, resources, locks, operator intervention and system errors.
_TRANSIENT_CLASSES = ("08", "40", "53", "55P", "57", "58")
# libpq gives no SQLSTATE for a refused login.
_REFUSALS = ("authentication failed", "no password supplied", "does not exist", "pg_hba.conf", "invalid ", "permi")
_INHERITED_SETTINGS = """SELECT format('SET LOCAL ROLE %I', current_user),
    format('SELECT set_config(''search_path'', %L, true)', current_setting('search_path'))"""


class Postgres(Dialect):
    session_setup = (
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        "SET LOCAL TIME ZONE 'UTC'",
        "SET LOCAL jit = off",  # compiling a thousand aggregates takes longer than running them
    )
    timestamp_keywords = ("TIMESTAMP", "TIMESTAMPTZ")
    stores_rows = True
    hash_function = "hash_record"

    def is_transient(self, error: BaseException) -> bool:
        if state := getattr(error, "sqlstate", None) or getattr(error, "pgcode", None):
            return state.startswith(_TRANSIENT_CLASSES)
        return super().is_transient(error) and not any(refusal in str(error) for refusal in _REFUSALS)

    def column_types(
        self, connection: sa.Connection, relation: Relation, description: Sequence[Any]
    ) -> list[pa.DataType | None]:
        oids = ", ".join({str(column[1]) for column in description})
        found = execute(connection, f"SELECT oid, typname, typcategory FROM pg_type WHERE oid IN ({oids})")
        types = {oid: _TYPES_BY_NAME.get(name, _TYPES_BY_CATEGORY.get(kind, pa.binary())) for oid, name, kind in found}
        return [types[column[1]] for column in description]

    def batches(self, connection: sa.Connection, sql: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        if connection.dialect.driver not in ("psycopg", "psycopg2") or not find_spec("adbc_driver_postgresql"):
            return super().batches(connection, sql, schema)
        # These two decide which table a name means and which of its rows may be seen, so the twin must share them.
        inherited = execute(connection, _INHERITED_SETTINGS).one()
        connection.rollback()  # or a long read would outlast idle_in_transaction_session_timeout
        return read_postgres(connection, [*self.session_setup, *inherited], sql, schema)

    def plain(self, column: Expression, dtype: pa.DataType) -> Expression:
        if dtype == DURATION:
            return sa.cast(sa.extract("epoch", column) * 1_000_000, sa.BigInteger)
        if dtype == DECIMAL:
            return sa.cast(column, sa.Numeric)  # money casts to nothing else
        return self.as_text(column) if dtype == pa.string() else column

    def decimal_as_double(self, column: Expression) -> Expression:
        """A `numeric` may be too large or too small for a float, and the plain cast then fails."""
        size, infinite = sa.func.abs(column), self.as_double(sa.func.sign(column)) * self.double(math.inf)
        fits = size.between(sa.literal_column("1e-323"), sa.literal_column(repr(sys.float_info.max)))
        return sa.case((fits, self.as_double(column)), (size < 1, self.double(0.0)), else_=infinite)

    def as_text(self, column: Expression) -> Expression:
        return sa.cast(column, sa.Text)

    def exact_text(self, text: Expression) -> Expression:
        return text.collate("C")

    def hash(self, values: Sequence[Expression]) -> Expression:
        return sa.func.hashint4(super().hash([sa.func.row(*values)]))

    def computed_once(self, select: sa.Select[Any]) -> sa.Select[Any]:
        return select.suffix_with("OFFSET 0")
