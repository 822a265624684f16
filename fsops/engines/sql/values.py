"""A column in SQL as scoring sees it in Arrow: as a number, or as a category that is matched by value."""

from contextlib import suppress

import pyarrow as pa
import sqlalchemy as sa

from fsops.data.columns import Columns, is_text
from fsops.engines.sql.table import SqlTable
from fsops.sources.sql.dialects.standard import Dialect, Expression

_TYPES = pa.types


def uncountable(schema: pa.Schema, columns: Columns) -> str | None:
    """What keeps these columns from being counted in SQL, if anything does."""
    for name in columns.needed:
        dtype = schema.field(name).type
        if columns.features.get(name) == "number" and is_text(dtype):
            return f"{name!r} is text that features.numeric asks to read as numbers"
        if name != columns.time and (_TYPES.is_timestamp(dtype) or _TYPES.is_time(dtype)):
            return f"{name!r} is a time that is used as a category"
    return None


def as_number(dialect: Dialect, value: Expression, dtype: pa.DataType) -> Expression:
    """A double, and NULL for NaN or anything else that is no number."""
    number = dialect.as_double(sa.cast(value, sa.Integer) if _TYPES.is_boolean(dtype) else value)
    if _TYPES.is_duration(dtype):
        number = sa.Grouping(number).op("/", precedence=8)(dialect.double(1e6))  # `/` would cast to a decimal
    if (is_number := dialect.is_number(value)) is not None:
        return sa.case((is_number, number))
    return dialect.nan_to_null(number) if _TYPES.is_floating(dtype) else number


def category_type(dtype: pa.DataType) -> pa.DataType:
    """The type of `as_category`. Scoring spells its values just as it spells those of the column itself."""
    if _TYPES.is_floating(dtype) or _TYPES.is_duration(dtype):
        return pa.float64()
    return pa.int8() if _TYPES.is_boolean(dtype) else dtype if _TYPES.is_integer(dtype) else pa.string()


def as_category(dialect: Dialect, value: Expression, dtype: pa.DataType) -> Expression:
    if _TYPES.is_floating(category_type(dtype)):
        return as_number(dialect, value, dtype)
    if _TYPES.is_integer(category_type(dtype)):
        return sa.cast(value, sa.Integer) if _TYPES.is_boolean(dtype) else value
    return dialect.exact_text(value if is_text(dtype) else dialect.as_text(value))


def category_of(source: SqlTable, name: str) -> Expression:
    return as_category(source.warehouse.dialect, source.value(name), source.schema.field(name).type)


def is_level(dialect: Dialect, category: Expression, dtype: pa.DataType, level: str | None) -> Expression:
    """Whether `as_category` of a column of that type is the value that scoring spells as `level`."""
    return category.is_(None) if level is None else category == as_level(dialect, dtype, level)


def as_level(dialect: Dialect, dtype: pa.DataType, level: str) -> Expression:
    """A loosely typed column of numbers may hold text too."""
    literal = spelled_level(dialect, dtype, level)
    return dialect.text(level) if literal is None else literal


def spelled_level(dialect: Dialect, dtype: pa.DataType, level: str) -> Expression | None:
    """The level as a literal of the type of `as_category`. None where that is a number and the level is not."""
    if category_type(dtype) == pa.string():
        return dialect.text(level)
    if _TYPES.is_integer(category_type(dtype)) and level.lstrip("-").isdecimal():
        return sa.literal_column(str(int(level)))
    with suppress(ValueError):
        return dialect.double(float(level))
    return None
