"""DuckDB: read as Arrow, and with no third-party SQLAlchemy dialect."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import registry
from sqlalchemy.engine.default import DefaultDialect

from fsops.databases import create_engine
from fsops.sources.sql.dialects.standard import DURATION, Dialect, Expression, Relation
from fsops.sources.sql.rows import batch_rows, execute


class DuckDb(Dialect):
    # DuckDB would look for a missing table among the variables of the calling code.
    session_setup = ("SET TimeZone = 'UTC'", "SET python_enable_replacements = false")
    timestamp_keywords = ("TIMESTAMP", "TIMESTAMPTZ")
    hash_function = "hash"

    def open(self, url: sa.URL) -> sa.Engine:
        registry.register("duckdb.fsops", __name__, ReadOnlyDriver.__name__)
        # An open connection locks writers out of the file, so none is kept between reads.
        engine = sa.create_engine(url.set(drivername="duckdb+fsops"), poolclass=sa.NullPool)
        try:
            engine.connect().close()
        except sa.exc.DBAPIError as error:  # any other is met again, and explained, on first use
            # This process has the file open through a third-party dialect, and only that one can share it.
            if "different configuration" in str(error):
                return create_engine(url, "source.url", poolclass=sa.NullPool)
        return engine

    def is_transient(self, error: BaseException) -> bool:
        return "lock" in str(error).partition("on file")[0] or type(error).__name__ == "HTTPException"

    def column_types(
        self, connection: sa.Connection, relation: Relation, description: Sequence[Any]
    ) -> list[pa.DataType | None]:
        named = {"JSON": pa.json_(), "INTERVAL": DURATION}
        empty = _native(connection).sql(f"SELECT * FROM {relation.sql} LIMIT 0").to_arrow_table()
        return [
            named.get(str(column[1]), dtype.value_type if pa.types.is_dictionary(dtype) else dtype)
            for column, dtype in zip(description, empty.schema.types, strict=True)
        ]

    def primary_key(self, connection: sa.Connection, relation: Relation) -> list[str]:
        return [row.column_name for row in execute(connection, f"DESCRIBE {relation.sql}") if row.key == "PRI"]

    def batches(self, connection: sa.Connection, sql: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for batch in _native(connection).sql(sql).to_arrow_reader(batch_rows(schema, cells=4_000_000)):
            yield batch.rename_columns(schema.names).cast(schema)

    def plain(self, column: Expression, dtype: pa.DataType) -> Expression:
        if dtype == DURATION:
            return sa.cast(sa.func.epoch(column) * 1_000_000, sa.BigInteger)
        # A long decimal is rounded correctly to a float only by way of text.
        is_long = pa.types.is_decimal(dtype) and dtype.precision > 15
        return self.as_text(column) if is_long or dtype == pa.string() else column

    def exact_text(self, text: Expression) -> Expression:
        return text.collate("C")


def _native(connection: sa.Connection) -> Any:
    return connection.connection.driver_connection


class ReadOnlyDriver(DefaultDialect):
    """As much of a SQLAlchemy dialect as reading takes."""

    name = "duckdb"
    driver = "fsops"
    supports_statement_cache = False
    supports_native_boolean = True

    @classmethod
    def import_dbapi(cls) -> Any:
        return import_module("duckdb")

    def create_connect_args(self, url: sa.URL) -> Any:
        return [url.database or ":memory:"], {key: value for key, value in url.query.items() if key != "read_only"}

    def connect(self, *arguments: Any, **config: Any) -> Any:
        duckdb, (database,) = self.import_dbapi(), arguments
        try:
            # A database in memory has nothing to protect, and its queries may still read files.
            connection = duckdb.connect(database, read_only=database != ":memory:", config=config)
        except duckdb.ConnectionException:  # this process has the file open for writing, and DuckDB allows one mode
            connection = duckdb.connect(database, config=config)
        connection.execute("BEGIN TRANSACTION READ ONLY")
        return _OneSession(connection)

    def do_rollback(self, dbapi_connection: Any) -> None:
        """The one transaction lasts as long as its connection."""

    def get_table_names(self, connection: sa.Connection, schema: str | None = None, **options: Any) -> list[str]:
        return list(execute(connection, "SELECT table_name FROM information_schema.tables").scalars())

    def get_view_names(self, connection: sa.Connection, schema: str | None = None, **options: Any) -> list[str]:
        return []  # listed with the tables


class _OneSession:
    """DuckDB's cursors are new sessions, outside the transaction. This one is the connection itself."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def cursor(self) -> Any:
        cursor: Any = _OneSession(self._connection)
        cursor.close = lambda: None
        return cursor
