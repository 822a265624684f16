"""Finds the table or query that the settings name, and the types of its columns."""

import re
from contextlib import suppress

import pyarrow as pa
import sqlalchemy as sa

from fsops.errors import SettingsError, UnavailableError, did_you_mean
from fsops.settings.source import SourceSettings
from fsops.sources.sql.dialects.standard import AWARE_TIME, Relation
from fsops.sources.sql.rows import execute, to_array
from fsops.sources.sql.warehouse import Warehouse, verbatim

_NAME_PARTS = re.compile(r'"((?:[^"]|"")+)"|`([^`]+)`|([^.]+)')
_NOT_FOUND = re.compile(r"no such table|n[o']t exist|not[ _]found", re.IGNORECASE)
_PROBE_ROWS = 1000


def column(name: str) -> sa.ColumnClause[object]:
    return sa.column(sa.quoted_name(name, quote=True))


def find_relation(settings: SourceSettings, warehouse: Warehouse) -> Relation:
    if settings.query:
        # The query may end in a semicolon or a comment.
        query = re.sub(r";(\s|;|--[^\n']*)*\Z", "", warehouse.dialect.strict(settings.query))
        return Relation(f"({query}\n) fsops_source")
    parts = [
        sa.quoted_name(bare or ticked or quoted.replace('""', '"'), quote=None if bare else True)
        for quoted, ticked, bare in _NAME_PARTS.findall(settings.table or "")
    ]
    sql = ".".join(warehouse.render(sa.column(part)) for part in parts)
    return Relation(sql, parts[-1] if parts else None, ".".join(parts[:-1]) or None)


def read_schema(warehouse: Warehouse, relation: Relation) -> pa.Schema:
    """Each column under the type that the database declares, or failing that, the type of its first values."""
    nothing = sa.select(sa.text("*")).select_from(verbatim(relation.sql)).where(sa.literal_column("1") == 0)
    try:
        with warehouse.connect() as connection:
            with execute(connection, warehouse.render(nothing.limit(0))) as result:
                description = warehouse.dialect.describe(result.cursor)
            declared = warehouse.dialect.column_types(connection, relation, description)
    except SettingsError as error:
        if _NOT_FOUND.search(str(error)):  # a login that is denied may see no tables either
            _check_table_exists(warehouse, relation)
        raise
    types = list(zip((entry[0] for entry in description), declared, strict=True))
    probed = probe_types(warehouse, relation, [name for name, dtype in types if dtype is None])
    return pa.schema([(name, probed.get(name, pa.null()) if dtype is None else dtype) for name, dtype in types])


def probe_types(warehouse: Warehouse, relation: Relation, names: list[str]) -> dict[str, pa.DataType]:
    types: dict[str, pa.DataType] = {}
    everything = sa.select().select_from(verbatim(relation.sql))
    # Each round types at least one more column, or finds that those left are empty.
    while untyped := [name for name in names if name not in types]:
        columns = [column(name) for name in untyped]
        filled = sa.literal(0).in_([sa.case((each.is_(None), 1), else_=0) for each in columns])
        rows = warehouse.rows(everything.add_columns(*columns).where(filled).limit(_PROBE_ROWS))
        if not rows:
            break
        for name, values in zip(untyped, zip(*rows, strict=True), strict=True):
            if (dtype := to_array(values).type) != pa.null():
                types[name] = AWARE_TIME if getattr(dtype, "tz", None) else {pa.uuid(): pa.string()}.get(dtype, dtype)
    return types


def table_names(warehouse: Warehouse, schema: str | None = None) -> list[str]:
    """Tables and views."""
    with warehouse.connect() as connection:
        inspector = sa.inspect(connection)
        return sorted(inspector.get_table_names(schema) + inspector.get_view_names(schema))


def _check_table_exists(warehouse: Warehouse, relation: Relation) -> None:
    names = None
    with suppress(SettingsError, UnavailableError, NotImplementedError):
        names = [name.removeprefix(f"{relation.schema}.") for name in table_names(warehouse, relation.schema)]
    if relation.table and names is not None and relation.table not in names:
        place = f" in {relation.schema!r}" if relation.schema else ""
        mend = did_you_mean(relation.table, names) if names else "No table is visible there, so check the URL too."
        raise SettingsError(f"source.table: There is no table {str(relation.table)!r}{place}. {mend}") from None
