"""Read-only statements against one database, with its errors put in the user's terms."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from fsops.databases import class_names_of
from fsops.errors import SettingsError, UnavailableError
from fsops.redaction import keep_secret
from fsops.sources.sql.dialects import dialect_for
from fsops.sources.sql.dialects.standard import Expression
from fsops.sources.sql.rows import execute

# Much bypasses SQLAlchemy: Arrow readers, the HTTP errors of Trino's client, and Google's API and login errors.
_DRIVER_ERRORS = {
    *("SQLAlchemyError", "Error", "OSError", "ArrowException", "PySparkException", "Py4JError"),
    *("HttpError", "GoogleAPIError", "GoogleAuthError"),
}
_MEND_READING = "Check source.table or source.query, source.where, the login, and its right to read."


def verbatim(sql: str) -> sa.TextClause:
    """SQL in which a colon is only a colon."""
    return sa.text(sql.replace(":", r"\:"))


def render(statement: sa.ClauseElement, compiler: sa.Dialect) -> str:
    """The statement as text that needs no parameters: Arrow readers take none, and planners prune by constants."""
    compiler = copy.copy(compiler)
    # Under any other style, percent signs in names and text would be doubled or taken for placeholders.
    compiler.paramstyle, compiler.positional = "named", False
    compiler.identifier_preparer = compiler.preparer(compiler)
    return str(statement.compile(dialect=compiler, compile_kwargs={"literal_binds": True}))


def by_position(expressions: Sequence[Expression]) -> list[Expression]:
    """Labelled c0, c1 and so on, since databases cut, fold or refuse the names that columns may have."""
    return [expression.label(f"c{index}") for index, expression in enumerate(expressions)]


class Warehouse:
    def __init__(self, database: sa.URL | sa.Engine, subject: str) -> None:
        """`subject` is what errors say could not be read. A ready engine stays its owner's to dispose of."""
        url = database if isinstance(database, sa.URL) else database.url
        keep_secret(url.password)
        self.dialect = dialect_for(url.get_backend_name())
        self._owns_engine = isinstance(database, sa.URL)
        self.subject = subject
        with self.explained("Check source.url, and the credentials."):
            self.engine = self.dialect.open(database) if isinstance(database, sa.URL) else database

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """A transaction that is never committed."""
        with self.explained("Check source.url, or the connection."):
            connection = self.engine.connect()
        with self.explained(_MEND_READING), connection:
            self.dialect.begin(connection)
            yield connection

    def render(self, statement: sa.ClauseElement) -> str:
        return render(statement, self.engine.dialect)

    def rows(self, statement: sa.Select[Any]) -> Sequence[Sequence[Any]]:
        with self.connect() as connection:
            return execute(connection, self.render(statement)).all()

    def batches(self, statement: sa.Select[Any], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """The rows of a statement whose columns are labelled `by_position`."""
        with self.connect() as connection:
            yield from self.dialect.batches(connection, self.render(statement), schema)

    def close(self) -> None:
        if self._owns_engine:
            self.engine.dispose()

    @contextmanager
    def explained(self, mend: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if _DRIVER_ERRORS.isdisjoint(class_names_of(error)):
                raise
            cause = f"Cannot read {self.subject}: {self.dialect.message(error)}."
            dropped = getattr(error, "connection_invalidated", False)
            if dropped or self.dialect.is_transient(getattr(error, "orig", None) or error):
                raise UnavailableError(f"{cause} Try again once the database is available.") from None
            raise SettingsError(f"{cause} {mend}") from None
