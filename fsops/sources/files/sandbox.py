"""DuckDB for users' SQL on files. It can read the rows that it is handed, and nothing else."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from zoneinfo import ZoneInfo

import duckdb

from fsops.errors import SettingsError

_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": 1,
}


def connect(**settings: str) -> duckdb.DuckDBPyConnection:
    # This one comes last, as it also bars the choice of a temporary folder.
    return duckdb.connect(config={**settings, **_SETTINGS}).execute("SET enable_external_access = false")


@contextmanager
def cursor_on(
    database: duckdb.DuckDBPyConnection, zone: ZoneInfo, setting: str, mend: str
) -> Iterator[duckdb.DuckDBPyConnection]:
    """One for each read, as windows may be read side by side. An error is one in `setting`."""
    try:
        with database.cursor() as cursor:
            yield cursor.execute("SET TimeZone = ?", [zone.key])
    except (duckdb.Error, OSError) as error:
        reason = " ".join(str(error).split("\n\n")[0].split())
        raise SettingsError(
            f"{setting} cannot be applied: {reason} {mend} in DuckDB's SQL, with text in 'single quotes' and odd "
            'column names in "double quotes".'
        ) from None


def only_passed_on(database: duckdb.DuckDBPyConnection, query: str, columns: Collection[str]) -> set[str]:
    """Those of the columns that the query names nowhere but, unchanged, in its list of results."""
    if not columns:
        return set()
    parsed = json.loads(database.execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0][0])
    for node in (statement["node"] for statement in parsed.get("statements", ())):
        node["select_list"] = [
            each for each in node.get("select_list", ()) if each["class"] != "COLUMN_REF" or each["alias"]
        ]
    # The names of the tree's own keys are followed by a colon.
    rest = json.dumps(parsed, ensure_ascii=False).casefold()
    if '"columns": true' in rest:  # COLUMNS(...) names them by a pattern
        return set()
    return {
        name
        for name in columns
        if not re.search(re.escape(json.dumps(name.casefold(), ensure_ascii=False)) + "[],}]", rest)
    }


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
