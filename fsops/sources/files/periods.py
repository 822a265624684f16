"""pandas' periods, which a Parquet file holds as bare numbers. Each stands for its start."""

import numpy as np
import pyarrow as pa

from fsops.errors import InputError

PERIOD_START = pa.timestamp("us")
_MISSING = np.iinfo(np.int64).min


def period_types(schema: pa.Schema) -> dict[str, str]:
    """For each column of periods, its type in pandas, such as period[M]."""
    if b"period[" not in (schema.metadata or {}).get(b"pandas", b""):
        return {}
    numbers = {field.name for field in schema if getattr(field.type, "storage_type", field.type) == pa.int64()}
    types = {column["field_name"]: column["numpy_type"] for column in schema.pandas_metadata["columns"]}
    return {name: dtype for name, dtype in types.items() if name in numbers and dtype.startswith("period[")}


def period_starts(values: pa.Array, dtype: str) -> pa.Array:
    import pandas as pd

    ordinals = getattr(values, "storage", values).fill_null(_MISSING).to_numpy()
    try:
        periods = pd.arrays.PeriodArray(ordinals, dtype=pd.api.types.pandas_dtype(dtype))
    except (TypeError, ValueError):
        raise InputError(f"This pandas cannot read the type {dtype}. Save that column as timestamps.") from None
    return pa.array(periods.start_time.to_numpy(), from_pandas=True).cast(PERIOD_START, safe=False)
