"""Counts the rows that break the user's rules, inside the warehouse."""

from collections.abc import Sequence

import pyarrow as pa
import sqlalchemy as sa

from fsops.data.rules import Rule, Violation, violation
from fsops.engines.sql.table import SqlTable
from fsops.engines.sql.values import as_category, as_number, category_type, spelled_level
from fsops.sources.sql.dialects.standard import Expression
from fsops.sources.sql.warehouse import by_position
from fsops.windows import Window

# Well below the least number of columns that a database allows in one result.
_RULES_A_STATEMENT = 400


def count_violations(source: SqlTable, window: Window, rules: Sequence[Rule]) -> list[Violation]:
    found: list[Violation] = []
    for start in range(0, len(rules), _RULES_A_STATEMENT):
        part = rules[start : start + _RULES_A_STATEMENT]
        aggregates, types = [], []
        for rule in part:
            wrong, dtype = _wrong_values(source, rule)
            aggregates += [sa.func.count(wrong), (sa.func.max if rule.name == "max" else sa.func.min)(wrong)]
            types += [pa.int64(), dtype]
        statement = source.rows_where(source.within([window])).add_columns(*by_position(aggregates))
        schema = pa.schema([(f"c{at}", dtype) for at, dtype in enumerate(types)])
        (batch,) = source.warehouse.batches(statement, schema)
        row = [column[0].as_py() for column in batch.columns]
        found += map(violation, part, row[::2], row[1::2])
    return found


def _wrong_values(source: SqlTable, rule: Rule) -> tuple[Expression, pa.DataType]:
    """The value where it breaks the rule and NULL elsewhere, with its type."""
    dialect, column, dtype = (
        source.warehouse.dialect,
        source.value(rule.feature),
        source.schema.field(rule.feature).type,
    )
    if rule.kind == "category":
        value = as_category(dialect, column, dtype)
        levels = [spelled for level in rule.limit if (spelled := spelled_level(dialect, dtype, level)) is not None]
        return sa.case((value.not_in(levels), value)) if levels else value, category_type(dtype)
    value = as_number(dialect, column, dtype)
    if rule.name == "allowed":
        is_wrong: Expression = value.not_in([dialect.double(number) for number in rule.limit])
    else:
        is_wrong = value < dialect.double(rule.limit) if rule.name == "min" else value > dialect.double(rule.limit)
    return sa.case((is_wrong, value)), pa.float64()
