"""Arrow columns as numbers or as text, so that a value is the same whichever driver or file delivered it."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import is_text

Column: TypeAlias = pa.Array | pa.ChunkedArray

_FLOAT = pa.float64()
_TEXT = pa.large_string()
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
_PROBED_ROWS = 1024
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def as_numbers(column: Column) -> tuple[np.ndarray, int]:
    """The column as float64 with NaN for missing, and how many of those NaN were text that is no number."""
    dtype = column.type
    if dtype == _FLOAT:
        return column.to_numpy(zero_copy_only=False), 0
    if pa.types.is_dictionary(dtype):
        return as_numbers(column.cast(dtype.value_type))
    if pa.types.is_duration(dtype):
        return as_numbers(column.cast(pa.int64()))[0] / _TICKS_PER_SECOND[dtype.unit], 0
    if pa.types.is_decimal(dtype):  # Arrow's direct cast is not correctly rounded, so 1.10 could differ from 1.1
        return as_numbers(as_written(column))
    if is_text(dtype):
        text = pc.utf8_trim_whitespace(column.cast(_TEXT))
        readable = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None)
        return as_numbers(readable.cast(_FLOAT))[0], readable.null_count - column.null_count
    return as_numbers(column.cast(_FLOAT, safe=False))


def as_written(column: Column) -> Column:
    """As the float64 with the same decimal digits. A plain cast makes a float32's 0.1 into 0.10000000149."""
    return column.cast(pa.string()).cast(_FLOAT)


def as_text(column: Column) -> Column:
    """The column as large_string with null for missing. 1, 1.0, Decimal('1.00') and true all give '1'."""
    dtype = column.type
    if dtype == _TEXT:
        return column
    if pa.types.is_dictionary(dtype):
        return as_text(column.cast(dtype.value_type))
    if pa.types.is_boolean(dtype):
        return as_text(column.cast(pa.int8()))
    if pa.types.is_floating(dtype) or pa.types.is_duration(dtype) or (pa.types.is_decimal(dtype) and dtype.scale > 0):
        numbers = as_numbers(column)[0]
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64))
        fractions = pa.array(numbers, from_pandas=True)
        return pc.if_else(whole, as_text(integers), fractions.cast(_TEXT))
    return column.cast(_TEXT)


def encode(column: Column) -> tuple[np.ndarray, pa.Array]:
    """Codes and the levels, as text, that they index. Missing is a null level, and a level may be listed twice."""
    if pa.types.is_null(column.type) or pa.types.is_string_view(column.type):
        column = as_text(column)
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if is_text(column.type) and len(column) >= 16 * _PROBED_ROWS:
        return _encode_long_text(column)
    return _encode(column)


def _encode_long_text(column: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Looking values up among a sample's levels takes half as long as building the dictionary from all of them."""
    levels = column.take(np.arange(0, len(column), len(column) // _PROBED_ROWS)).unique()
    if len(levels) > _PROBED_ROWS / 4:
        return _encode(column)
    # Arrow sizes its hash table by the length of this list, and a roomy table has few collisions.
    found = pc.index_in(column, levels.take(np.arange(_PROBED_ROWS) % len(levels)))
    if not found.null_count:
        return found.to_numpy(), as_text(levels)
    rest = found.is_null().to_numpy(zero_copy_only=False)
    codes, (rest_codes, rest_levels) = np.array(found.fill_null(0)), _encode(column.filter(rest))
    codes[rest] = rest_codes + len(levels)
    return codes, pa.concat_arrays([as_text(levels), rest_levels])


def _encode(column: pa.Array) -> tuple[np.ndarray, pa.Array]:
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode(null_encoding="encode")
    codes, levels = encoded.indices, as_text(encoded.dictionary)
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(len(levels))
        levels = pa.concat_arrays([levels, pa.nulls(1, levels.type)])
    return codes.to_numpy(), levels
