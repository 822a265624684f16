"""What scikit-learn's users pass to `fit`, as Arrow tables and samples."""

from datetime import UTC, timedelta
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from fsops.data.columns import Columns
from fsops.data.frames import to_table
from fsops.data.sampling import sample_positions
from fsops.errors import InputError, SettingsError
from fsops.models.label import Label
from fsops.selection.sample import TimedSample, equal_starts
from fsops.windows import Calendar, Length

_MOST_WINDOWS = 400


def label_table(y: Any, rows: int) -> pa.Table:
    """`y` as a table whose one column is "y"."""
    values = y if isinstance(y, pd.Series | pd.Categorical) else np.asarray(y)
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(f"y has the shape {values.shape}, but X has {rows} rows. Pass one label for each row.")
    column = pd.Series(values.ravel() if values.ndim == 2 else values)
    return to_table(column.to_frame("y"))


def make_sample(
    rows: pa.Table, columns: Columns, label: Label, time: Any, windows: int | str, gap: float | str, most: int
) -> TimedSample:
    """At most `most` of the rows that have a label and a time, in an order that does not depend on theirs."""
    times, is_instant = (np.arange(rows.num_rows), False) if time is None else _as_numbers(time, rows.num_rows)
    usable = np.flatnonzero(label.known & ~pd.isna(times))
    if not len(usable):
        raise InputError("No row has both a label and a time. Check y and time.")
    candidates = rows if len(usable) == len(rows) else rows.take(usable)
    drawn, weights = sample_positions(
        candidates, columns.features, most, classes=label.classes[usable], times=times[usable]
    )
    order = usable[drawn]
    times = times[order]
    starts = _window_starts(times, windows, is_instant)
    return TimedSample(
        rows.take(order),
        columns,
        label.take(order),
        weights,
        times,
        starts,
        _gap(gap, is_instant),
        UTC if is_instant else None,
    )


def _gap(gap: float | str, is_instant: bool) -> float:
    if isinstance(gap, str) and is_instant:
        return Length.parse(gap).typical / timedelta.resolution
    if isinstance(gap, Real) and (gap == 0 or (gap > 0 and not is_instant)):
        return float(gap)
    raise SettingsError(f"gap is {gap!r}. Give a length such as '30d' where time holds dates, and else a number.")


def _as_numbers(time: Any, rows: int) -> tuple[np.ndarray, bool]:
    """Numbers stay as they are. Anything else is an instant, in microseconds since 1970."""
    if isinstance(time, str):
        raise InputError(f"time takes each row's time, not a column's name. Pass time=X[{time!r}].")
    values = time if isinstance(time, pd.Series | pd.Index) else np.asarray(time)
    if values.shape != (rows,):
        raise InputError(f"time has the shape {values.shape}, but X has {rows} rows. Pass one time for each row.")
    if values.dtype.kind in "iufm":
        return pd.to_numeric(pd.Series(values)).where(pd.notna(np.asarray(values))).to_numpy(
            float, na_value=np.nan
        ), False
    try:
        instants = pd.DatetimeIndex(pd.to_datetime(values, utc=True, format="ISO8601"))
    except (ValueError, TypeError):
        raise InputError("time holds values that are no times. Pass datetimes, ISO 8601 text or numbers.") from None
    return np.where(instants.isna(), np.nan, instants.as_unit("us").asi8), True


def _window_starts(times: np.ndarray, windows: int | str, is_instant: bool) -> np.ndarray:
    if isinstance(windows, int | np.integer) and 1 <= windows <= _MOST_WINDOWS:
        return equal_starts(times, int(windows))
    if not isinstance(windows, str) or not Length.parse(windows).typical:
        raise SettingsError(
            f"windows is {windows!r}. Give a count from 1 to {_MOST_WINDOWS}, or a length such as '7d'."
        )
    if not is_instant:
        raise SettingsError(f"windows={windows!r} needs dates. Pass them as fit(X, y, time=...), or give a count.")
    # Counted back from the last row, so that the newest window is a whole one.
    last = pd.Timestamp(int(times[-1]), unit="us", tz=UTC).to_pydatetime()
    calendar = Calendar(Length.parse(windows), ZoneInfo("UTC"), last + timedelta.resolution)
    starts = pd.DatetimeIndex([w.start for w in calendar.ending_with(calendar.containing(last), _MOST_WINDOWS)])
    return np.unique(times[times.searchsorted(starts.as_unit("us").asi8)])
