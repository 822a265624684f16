"""Spark SQL, and the little of a driver that lets a session stand in for a database."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import registry
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql import compiler

from fsops.databases import class_names_of
from fsops.sources.sql.dialects.standard import AWARE_TIME, DURATION, Dialect, Expression, Relation
from fsops.sources.sql.rows import execute

_WRONG_INPUT = {
    "AnalysisException",
    "IllegalArgumentException",
    "ArithmeticException",
    "NumberFormatException",
    "PythonException",
}


class Spark(Dialect):
    timestamp_keywords = ("TIMESTAMP_NTZ", "TIMESTAMP_LTZ")
    hash_function = "xxhash64"

    def is_transient(self, error: BaseException) -> bool:
        return _WRONG_INPUT.isdisjoint(class_names_of(error))

    def message(self, error: BaseException) -> str:
        """The cause, which gRPC and a worker's traceback bury under other lines."""
        buried = re.search(r'^\s*details = "(.*)"|^(ModuleNotFoundError: .*)', str(error), re.MULTILINE)
        return buried[1] or buried[2] if buried else super().message(error)

    def column_types(
        self, connection: sa.Connection, relation: Relation, description: Sequence[Any]
    ) -> list[pa.DataType | None]:
        return [AWARE_TIME if getattr(dtype, "tz", None) else dtype for _, dtype, *_ in description]

    def primary_key(self, connection: sa.Connection, relation: Relation) -> list[str]:
        return []

    def batches(self, connection: sa.Connection, sql: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """Collected all at once: only samples and single columns are ever read from Spark."""
        with execute(connection, sql) as result:
            yield from result.cursor.table.rename_columns(schema.names).cast(schema).to_batches()

    def plain(self, column: Expression, dtype: pa.DataType) -> Expression:
        if dtype == DURATION:
            return sa.func.unix_micros(sa.func.timestamp_micros(0) + column)
        return column

    def text(self, value: str) -> Expression:
        # Spark would replace ${name} inside a quoted literal.
        return self.as_text(sa.literal_column(f"X'{value.encode().hex()}'"))


def session_engine(session: Any) -> sa.Engine:
    registry.register("spark.fsops", __name__, SessionDriver.__name__)
    return sa.create_engine("spark+fsops://", creator=lambda: _Session(session), poolclass=sa.NullPool)


class _Session:
    """A DB-API connection, and its cursor too."""

    paramstyle = "named"

    class Error(Exception):
        """Never raised: Spark's own errors pass through."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def cursor(self) -> Self:
        return type(self)(self._session)

    def execute(self, sql: str) -> None:
        self.table = self._session.sql(sql).toArrow()
        self.description = [(field.name, field.type, *[None] * 5) for field in self.table.schema]

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(zip(*(column.to_pylist() for column in self.table.columns), strict=True))

    def close(self) -> None:
        """The session outlives its statements."""

    rollback = close


class _Backticks(compiler.IdentifierPreparer):
    def __init__(self, dialect: sa.Dialect, *_: Any, **options: Any) -> None:
        super().__init__(dialect, initial_quote="`", escape_quote="`", **options)


class _Types(compiler.GenericTypeCompiler):
    def visit_VARCHAR(self, type_: Any, **options: Any) -> str:
        return "STRING"


class SessionDriver(DefaultDialect):
    name = "spark"
    driver = "fsops"
    preparer = _Backticks
    type_compiler_cls = _Types
    supports_statement_cache = False
    supports_native_boolean = True

    @classmethod
    def import_dbapi(cls) -> Any:
        return _Session

    def get_table_names(self, connection: sa.Connection, schema: str | None = None, **options: Any) -> list[str]:
        return [
            row.tableName for row in execute(connection, f"SHOW TABLES IN {schema}" if schema else "SHOW TABLES").all()
        ]

    def get_view_names(self, connection: sa.Connection, schema: str | None = None, **options: Any) -> list[str]:
        return []  # listed with the tables
