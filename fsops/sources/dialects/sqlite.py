"""SQLite: types are only declared, and times are text."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from fsops.errors import SettingsError
from fsops.sources.dialects.standard import NAIVE_TIME, Dialect, Expression, Relation
from fsops.sources.sql_rows import execute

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

    def open(self, url: sa.URL) -> sa.Engine:
        if "uri" not in url.query:
            path = Path(url.database or ":memory:")
            if not path.is_file():
                raise SettingsError(f"source.url: There is no SQLite file {str(path)!r}. Check the path.")
            url = url.set(database=path.absolute().as_uri())
        return super().open(url.update_query_dict({"uri": "true", "mode": "ro"}))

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
