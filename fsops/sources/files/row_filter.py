"""Applies `source.where` to rows from files. DuckDB evaluates it, a batch at a time."""

from zoneinfo import ZoneInfo

import duckdb
import pyarrow as pa

from fsops.data.columns import is_text, kind_of
from fsops.errors import SettingsError
from fsops.sources.files.sandbox import connect, cursor_on, quoted


class RowFilter:
    def __init__(self, condition: str, schema: pa.Schema, zone: ZoneInfo) -> None:
        self._fields = _named_fields(condition, schema)
        self._condition = condition
        self._zone = zone
        self._database = connect()
        # The other columns stand by, so that DuckDB can name the nearest to a misspelt one.
        others = [field.with_type(pa.null()) for field in schema if field.name not in self.columns]
        self._evaluate(pa.RecordBatch.from_pylist([], pa.schema([*self._fields, *others])))

    @property
    def columns(self) -> list[str]:
        """The columns that the condition may name. One too many only costs time."""
        return [field.name for field in self._fields]

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.filter(self._evaluate(batch.select(self.columns)))

    def close(self) -> None:
        self._database.close()

    def _evaluate(self, batch: pa.RecordBatch) -> pa.Array:
        numbers = {field.name for field in self._fields if kind_of(field.type) == "number"}
        columns = [
            # A stray word turns a batch of numbers into text. To the condition, that word is null.
            f"TRY_CAST({quoted(name)} AS DOUBLE) AS {quoted(name)}"
            if name in numbers and is_text(dtype)
            else quoted(name)
            for name, dtype in zip(batch.schema.names, batch.schema.types, strict=True)
        ]
        with cursor_on(self._database, self._zone, "source.where", "Write one condition") as cursor:
            rows = cursor.from_arrow(batch).project(", ".join(columns))
            kept = rows.project(duckdb.SQLExpression(self._condition).cast("BOOLEAN"))
            return pa.table(kept).column(0).combine_chunks()


def _named_fields(condition: str, schema: pa.Schema) -> list[pa.Field]:
    text = condition.replace('""', '"')
    fields: dict[str, pa.Field] = {}
    # DuckDB ignores case, so of Age and age it may see only the one that the condition spells.
    for field in sorted(schema, key=lambda field: field.name not in text):
        folded = field.name.casefold()
        if folded in fields and field.name in text:
            raise SettingsError(f"source.where cannot tell {fields[folded].name!r} from {field.name!r}. Rename one.")
        if folded in text.casefold():
            fields.setdefault(folded, field)
    return list(fields.values()) or [schema.field(0)]
