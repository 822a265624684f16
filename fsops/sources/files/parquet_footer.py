"""What a Parquet file's footer says of its columns, its row groups and their times."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.parquet as pq

from fsops.errors import InputError
from fsops.sources.files.parquet_file import RowGroup, as_parquet, opened, row_groups
from fsops.sources.files.periods import period_types
from fsops.sources.files.table import Listing, named_time
from fsops.stores import Location


@dataclass(frozen=True)
class Layout:
    """The columns of a file. Files that are alike share one."""

    schema: pa.Schema
    stored: dict[str, str]
    """For each column to take from the file itself, its name there."""
    periods: dict[str, str]
    casts: dict[str, pa.DataType]
    """The table's type for times that the file stores in another. Spark leaves out that they are in UTC."""
    time: str | None
    """The name in the file of the time column, if its least and greatest values are its first and last times."""

    @cached_property
    def is_plain(self) -> bool:
        """Whether the columns can be passed on as they are decoded."""
        is_renamed = list(self.stored) != list(self.stored.values())
        return not (is_renamed or self.periods or self.casts or pa.string_view() in self.schema.types)


@dataclass(frozen=True)
class Footer:
    layout: Layout
    groups: dict[RowGroup, pa.Array | None]
    """Each with its least and greatest times, if the statistics show that every row has one."""


class FooterReader:
    def __init__(self, listing: Listing, partitions: frozenset[str], time: str) -> None:
        """A folder's name wins over a column of that name, so `partitions` are never taken from a file."""
        self._listing, self._partitions, self._time = listing, partitions, time
        self._last: Layout | None = None

    def read(self, location: Location) -> Footer:
        with opened(location) as file:
            parquet = as_parquet(file)
            schema, footer = parquet.schema_arrow, parquet.metadata
        layout = self._last
        # A table's files may differ in nothing but their columns' ids.
        if not (
            layout
            and schema.equals(layout.schema, check_metadata=bool(self._listing.ids))
            and period_types(schema) == layout.periods
        ):
            layout = self._last = self._layout(location, schema)
        return Footer(layout, {group: _stated_ends(footer, layout, group) for group in row_groups(location, footer)})

    def _layout(self, location: Location, schema: pa.Schema) -> Layout:
        if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
            raise InputError(f"{location} has more than one column named {repeated[0]!r}. Rename one of them.")
        names = zip(self._table_names(schema), schema.names, strict=True)
        stored = {name: own for name, own in names if name is not None and name not in self._partitions}
        periods = period_types(schema)
        time = stored.get(named_time(self._time, stored))
        casts = {
            stored[field.name]: field.type
            for field in self._listing.schema or ()
            if field.name in stored and pa.types.is_timestamp(field.type)
            if schema.field(stored[field.name]).type != field.type
        }
        is_ordered = time and time not in {*periods, *casts} and is_ordered_as_time(schema.field(time).type)
        return Layout(schema, stored, periods, casts, time if is_ordered else None)

    def _table_names(self, schema: pa.Schema) -> list[str | None]:
        """None for a column that the table has dropped."""
        listing = self._listing
        if listing.schema is None:
            return schema.names
        ids = [(field.metadata or {}).get(b"PARQUET:field_id") for field in schema]
        if listing.ids and any(ids):
            return [listing.ids.get(int(number or -1)) for number in ids]
        folded = {own.casefold(): name for own, name in listing.names.items()}  # as Spark ignores case
        return [listing.names.get(own, folded.get(own.casefold())) for own in schema.names]


def is_ordered_as_time(dtype: pa.DataType) -> bool:
    """The least text is not the earliest time."""
    return pa.types.is_temporal(dtype) or pa.types.is_integer(dtype)


def _stated_ends(footer: pq.FileMetaData, layout: Layout, group: RowGroup) -> pa.Array | None:
    if layout.time is None:
        return None
    # Nested columns have several leaves, so the leaf is here or further on.
    start = layout.schema.get_field_index(layout.time)
    leaf = next(at for at in range(start, footer.num_columns) if footer.schema.column(at).path == layout.time)
    statistics = [footer.row_group(at).column(leaf).statistics for at in group.indices]
    if not all(one is not None and one.has_min_max and one.null_count == 0 for one in statistics):
        return None
    try:
        return pa.array([end for one in statistics for end in (one.min, one.max)], layout.schema.field(start).type)
    except (OverflowError, ValueError):  # a placeholder beyond Python's dates
        return None
