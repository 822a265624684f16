"""What fsops asks of a database, answered in standard SQL and plain DB-API."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from fsops.databases import class_names_of, create_engine, driver_message
from fsops.sources.sql.rows import execute, stream_rows

Expression = sa.ColumnElement[Any]

# Only the kind of a column's type matters, so one Arrow type stands for each kind.
DECIMAL = pa.decimal128(38, 9)
NAIVE_TIME = pa.timestamp("us")
AWARE_TIME = pa.timestamp("us", "UTC")
DURATION = pa.duration("us")
ARRAY = pa.list_(pa.null())

_REFLECTED_TYPES = {
    sa.Boolean: pa.bool_(),
    sa.Integer: pa.int64(),
    sa.Float: pa.float64(),
    sa.Numeric: DECIMAL,
    sa.String: pa.string(),
    sa.Date: pa.date32(),
    sa.JSON: pa.json_(),
    sa.ARRAY: ARRAY,
}


@dataclass(frozen=True)
class Relation:
    """A table or a query, as it stands after FROM."""

    sql: str
    table: str | None = None
    schema: str | None = None


class Dialect:
    session_setup: tuple[str, ...] = ()
    """Statements that start each transaction, to make it read-only and put it in UTC."""
    enforces_types = True
    """Whether every value is of its column's declared type."""
    finds_both_ends_at_once = True
    """Whether an index still serves where one statement asks for both the least and the greatest value."""
    timestamp_keywords = ("TIMESTAMP", "TIMESTAMP")
    """What introduces a time without an offset, and one with."""
    hash_function: str | None = None
    """The usual way to `hash`. Counting in the database needs one, as it draws its samples by it."""
    prefers_pushdown = False
    """Whether counting in the database is both tested on the real one and cheaper than fetching the rows."""
    stores_rows = False
    """Whether a scan of one column reads them all."""
    bills_by_column = False
    """Whether a statement is billed for the whole of each column that it names, whatever its LIMIT."""

    # Connecting and describing

    def open(self, url: sa.URL) -> sa.Engine:
        return create_engine(url, "source.url")

    def begin(self, connection: sa.Connection) -> None:
        for statement in self.session_setup:
            execute(connection, statement)

    def is_transient(self, error: BaseException) -> bool:
        """Whether trying again may help, given the driver's own exception."""
        return bool(class_names_of(error) & {"OperationalError", "InterfaceError", "OSError"})

    def message(self, error: BaseException) -> str:
        return driver_message(error)

    def strict(self, sql: str) -> str:
        """The user's SQL, in a form in which a misspelt column is an error."""
        return sql

    def describe(self, cursor: Any) -> Sequence[Any]:
        """An entry for each column of the result, which starts with its name."""
        return list(cursor.description)

    def column_types(
        self, connection: sa.Connection, relation: Relation, description: Sequence[Any]
    ) -> list[pa.DataType | None]:
        """A type for each entry of the cursor's description, or None where only values can tell."""
        columns = sa.inspect(connection).get_columns(relation.table, relation.schema) if relation.table else []
        # Reflection lowers the case of names that the database keeps in upper case.
        declared = {column["name"]: _reflected_type(column["type"]) for column in columns}
        return [declared.get(name, declared.get(name.lower())) for name, *_ in description]

    def primary_key(self, connection: sa.Connection, relation: Relation) -> list[str]:
        assert relation.table
        return sa.inspect(connection).get_pk_constraint(relation.table, relation.schema)["constrained_columns"]

    def batches(self, connection: sa.Connection, sql: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """The rows of a statement whose columns are named c0, c1 and so on."""
        return stream_rows(connection, sql, schema)

    # Values

    def plain(self, column: Expression, dtype: pa.DataType) -> Expression:
        """The column in a form that `batches` can read as that type. For a duration, that is microseconds."""
        return column

    def as_double(self, column: Expression) -> Expression:
        return sa.cast(column, sa.Double)

    def decimal_as_double(self, column: Expression) -> Expression:
        return self.as_double(column)

    def as_text(self, column: Expression) -> Expression:
        return sa.cast(column, sa.String)

    def exact_text(self, text: Expression) -> Expression:
        """The text, equal to another only where every character is, whatever its collation."""
        return text

    def nan_to_null(self, number: Expression) -> Expression:
        return sa.func.nullif(number, self.double(math.nan))

    def is_number(self, value: Expression) -> Expression | None:
        """The test for a value of a numeric column, where such a column may hold other things."""
        return None

    def hash(self, values: Sequence[Expression]) -> Expression:
        """A well-mixed integer of 32 bits or more that depends on the values alone, and is never NULL."""
        assert self.hash_function
        return sa.Function(self.hash_function, *values)

    def computed_once(self, select: sa.Select[Any]) -> sa.Select[Any]:
        """The subquery, in a form that the planner will not copy into each of the many places that use it."""
        return select

    # Constants

    def double(self, number: float) -> Expression:
        """Exactly this float. Written bare, it would be a decimal in some databases."""
        spelling = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(repr(number), repr(number))
        return self.as_double(sa.literal_column(f"'{spelling}'"))

    def text(self, value: str) -> Expression:
        """Comparable with `exact_text`. Statements cannot hold a NUL, although some columns can."""
        first, nul, rest = value.partition("\0")
        return sa.literal(first).concat(self.nul()).concat(self.text(rest)) if nul else sa.literal(first)

    def nul(self) -> Expression:
        return sa.func.chr(0)

    def timestamp(self, moment: datetime) -> Expression:
        """`moment` is naive or in UTC, as the column is that it will be compared with."""
        return sa.literal_column(f"{self.timestamp_keywords[bool(moment.tzinfo)]} '{moment.isoformat(' ')}'")

    def is_iso_text(self, column: Expression) -> Expression:
        """Whether text is so spelt that windows find it. Without an exact test, only its date matters."""
        return column.like("____-__-__%") & is_month_and_day(column, 6, 9)

    def iso_text_between(
        self, column: Expression, wall: tuple[datetime, datetime], utc: tuple[datetime, datetime]
    ) -> Expression | None:
        """The exact test of ISO 8601 text against half-open bounds, where the database can make one."""
        return None


def is_passing_status(status: int) -> bool:
    """Whether this HTTP status means a timeout, too many requests or a fault of the server."""
    return status in (408, 429) or status >= 500


def is_month_and_day(text: Expression, month_at: int, day_at: int) -> Expression:
    return sa.func.substr(text, month_at, 2).between("01", "12") & sa.func.substr(text, day_at, 2).between("01", "31")


def _reflected_type(declared: sa.types.TypeEngine[Any]) -> pa.DataType | None:
    if isinstance(declared, sa.DateTime):
        return AWARE_TIME if declared.timezone else None  # not every dialect sets the flag
    return next((dtype for kind, dtype in _REFLECTED_TYPES.items() if isinstance(declared, kind)), None)
