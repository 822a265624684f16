"""SQLite: types are only declared, and times are text."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2b
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from fsops.errors import SettingsError
from fsops.sources.sql.dialects.standard import NAIVE_TIME, Dialect, Expression, Relation
from fsops.sources.sql.rows import execute

# The first fragment found in a declared type decides, much as in SQLite's own rules of affinity.
_DECLARED_TYPES = {
    "DATETIME|TIMESTAMP": NAIVE_TIME,
    "DATE": pa.date32(),
    "TIME": pa.time64("us"),
    "JSON": pa.json_(),
    "INT|BOOL": pa.int64(),
    "CHAR|CLOB|TEXT": pa.string(),
    "REAL|FLOA|DOUB|NUM|DEC": pa.float64(),
}
_TOKENS = re.compile(r"""'[^']*'|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?\*/|"((?:[^"]|"")*)\"""", re.DOTALL)


class Sqlite(Dialect):
    enforces_types = False
    finds_both_ends_at_once = False
    stores_rows = True
    hash_function = "fsops_hash"

    def open(self, url: sa.URL) -> sa.Engine:
        if "uri" not in url.query:
            path = Path(url.database or ":memory:")
            if not path.is_file():
                raise SettingsError(f"source.url: There is no SQLite file {str(path)!r}. Check the path.")
            url = url.set(database=path.absolute().as_uri())
        return super().open(url.update_query_dict({"uri": "true", "mode": "ro"}))

    def begin(self, connection: sa.Connection) -> None:
        driver: Any = connection.connection.driver_connection
        driver.create_function(self.hash_function, -1, _hash, deterministic=True)
        if not driver.in_transaction:  # Python begins one only before a write
            execute(connection, "BEGIN")

    def is_transient(self, error: BaseException) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR"))

    def strict(self, sql: str) -> str:
        """SQLite reads an unknown name in double quotes as text, but not one in backticks."""

        def requote(token: re.Match[str]) -> str:
            return token[0] if token[1] is None else "`{}`".format(token[1].replace('""', '"').replace("`", "``"))

        return _TOKENS.sub(requote, sql)

    def column_types(
        self, connection: sa.Connection, relation: Relation, description: Sequence[Any]
    ) -> list[pa.DataType | None]:
        # Only a view tells the declared types behind a query. A temporary one leaves the file untouched.
        execute(connection, f"CREATE TEMP VIEW fsops_columns AS SELECT * FROM {relation.sql}")
        try:
            declared = execute(connection, "SELECT type FROM pragma_table_info('fsops_columns')").scalars().all()
        finally:
            execute(connection, "DROP VIEW temp.fsops_columns")
        return [
            next((dtype for fragment, dtype in _DECLARED_TYPES.items() if re.search(fragment, name.upper())), None)
            for name in declared
        ]

    def exact_text(self, text: Expression) -> Expression:
        return self.as_text(text).collate("BINARY")

    def nan_to_null(self, number: Expression) -> Expression:
        return number  # NaN is stored as NULL

    def is_number(self, value: Expression) -> Expression:
        return sa.func.typeof(value).in_(["integer", "real"])

    def computed_once(self, select: sa.Select[Any]) -> sa.Select[Any]:
        return select.suffix_with("LIMIT -1 OFFSET 0")

    def double(self, number: float) -> Expression:
        """As an integer times powers of two, since SQLite may read decimal digits as a neighbouring float."""
        if math.isinf(number):
            return sa.literal_column("9e999" if number > 0 else "-9e999")
        fraction, exponent = math.frexp(number)
        whole, rest = divmod(abs(exponent - 53), 62)
        factors = [f"CAST({int(fraction * 2**53)} AS REAL)", *[str(2**62)] * whole, str(2**rest)]
        return sa.literal_column(f"({(' * ' if exponent > 53 else ' / ').join(factors)})")

    def nul(self) -> Expression:
        return sa.func.char(0)

    def is_iso_text(self, column: Expression) -> Expression:
        has_clock = sa.func.datetime(sa.func.substr(column, 1, 16)).is_not(None)
        return has_clock & sa.not_(column.op("GLOB", is_comparison=True)("*[AaPp]*"))  # not 06:05 PM

    def iso_text_between(
        self, column: Expression, wall: tuple[datetime, datetime], utc: tuple[datetime, datetime]
    ) -> Expression:
        func, text = sa.func, sa.String
        suffix = func.ltrim(func.substr(column, 12), "0123456789:., ", type_=text)
        # Cut before the fraction, which datetime() would round up into the next window.
        clock = func.substr(column, 1, func.min(19, func.length(column) - func.length(suffix)), type_=text)
        digits = func.replace(suffix, ":", "", type_=text) + "00"
        offset = func.substr(digits, 1, 3, type_=text) + ":" + func.substr(digits, 4, 2)
        instant = func.datetime(clock + sa.case((func.substr(suffix, 1, 1).in_(["+", "-"]), offset), else_=""))

        def between(moment: Expression, bounds: tuple[datetime, datetime]) -> Expression:
            start, end = (bound.replace(tzinfo=None).isoformat(" ") for bound in bounds)
            return (moment >= start) & (moment < end)

        return sa.case((suffix == "", between(func.datetime(clock), wall)), else_=between(instant, utc))


def _hash(*values: object) -> int:
    return int.from_bytes(blake2b(repr(values).encode(), digest_size=4).digest())
