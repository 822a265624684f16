"""The files of an Iceberg table's current snapshot. PyIceberg reads the metadata and the delete files."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.fs import FileSelector

from fsops.data.columns import kind_of
from fsops.errors import FsopsError, InputError, SettingsError, UnavailableError, require_extra
from fsops.sources.files.parquet_footer import is_ordered_as_time
from fsops.sources.files.table import DataFile, Listing, named_time
from fsops.stores import Location, explained, locate

require_extra("pyiceberg", "iceberg")

from pyiceberg import exceptions  # noqa: E402
from pyiceberg.catalog import load_catalog  # noqa: E402
from pyiceberg.conversions import from_bytes  # noqa: E402
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO, _read_deletes, schema_to_pyarrow  # noqa: E402
from pyiceberg.serializers import FromInputFile  # noqa: E402
from pyiceberg.table import DataScan  # noqa: E402
from pyiceberg.transforms import IdentityTransform  # noqa: E402

_METADATA_FILE = re.compile(r"v?(\d+)\b.*\.metadata\.json$")
_DELETE_FILES_KEPT = 32


class _Files(PyArrowFileIO):
    """Has PyIceberg read through our file systems, and so with the same credentials."""

    def __init__(self, root: Location) -> None:
        super().__init__()
        self.root = root

    def new_input(self, location: str) -> PyArrowFile:
        file = self.root.beside(location)
        return PyArrowFile(location, file.path, file.filesystem)


def list_table(root: Location, time: str) -> Listing:
    """`root` is the table's folder, or one of its metadata files."""
    with _explained(root):
        file = root if root.name.endswith(".metadata.json") else _newest_metadata(root)
        files = _Files(root)
        return _listing(FromInputFile.table_metadata(files.new_input(str(file))), files, time)


def list_catalog_table(address: str, credentials: Mapping[str, str] | None, time: str) -> Listing:
    """`address` is iceberg://CATALOG/NAMESPACE.TABLE, for a catalog in PyIceberg's own settings."""
    catalog, _, name = address.removeprefix("iceberg://").partition("/")
    try:
        metadata = load_catalog(catalog).load_table(name).metadata
    except (OSError, exceptions.ServerError, exceptions.ServiceUnavailableError) as error:
        raise UnavailableError(f"Cannot reach {address}: {error}. Check the catalog, or try again.") from None
    except Exception as error:  # each kind of catalog has errors of its own
        raise SettingsError(
            f"Cannot open {address}: {error}. Write iceberg://CATALOG/NAMESPACE.TABLE, for a catalog that "
            ".pyiceberg.yaml or the PYICEBERG_CATALOG__ variables describe."
        ) from None
    root = locate(metadata.location, address, credentials)
    with _explained(root):
        return _listing(metadata, _Files(root), time)


@contextmanager
def _explained(root: Location) -> Iterator[None]:
    try:
        with explained(root):
            yield
    except FsopsError:
        raise
    except (OSError, ValueError, EOFError, NotImplementedError, exceptions.ValidationError) as error:
        mend = "Compact the table" if "equality deletes" in str(error) else "Check that it is whole and was not moved"
        raise InputError(
            f"Cannot read the Iceberg table {root}: {str(error)[:300]}. {mend}, or name it by `table`, with "
            "`engine: spark`."
        ) from None


def _newest_metadata(root: Location) -> Location:
    """Only a catalog knows which file is current, unless the one with the highest number is also the last written."""
    infos = root.filesystem.get_file_info(FileSelector((root / "metadata").path))
    numbered = [(int(match[1]), info) for info in infos if (match := _METADATA_FILE.match(info.base_name))]
    number, newest = max(numbered, key=lambda pair: pair[0], default=(0, None))
    if not newest or any(at == number or info.mtime > newest.mtime for at, info in numbered if info is not newest):
        raise InputError(
            f"The folder {root} does not show which of its metadata files is current. Set source.path to "
            "iceberg://CATALOG/NAMESPACE.TABLE, or to that file."
        )
    return root.at(newest.path)


def _listing(metadata: Any, files: _Files, time: str) -> Listing:
    fields = {field.name: field for field in metadata.schema().fields}
    ids = {field.field_id: name for name, field in fields.items()}
    schema = schema_to_pyarrow(metadata.schema(), include_field_ids=False)
    # For files that were written outside Iceberg, and so lack the columns' ids.
    mapping = metadata.name_mapping()
    names = {name: ids[each.field_id] for each in mapping or () if each.field_id in ids for name in each.names}
    time_field = fields.get(named_time(time, fields))
    defaults = {name: field.initial_default for name, field in fields.items() if field.initial_default is not None}
    specs = metadata.specs()

    def scalars(values: dict[str, Any]) -> dict[str, pa.Scalar]:
        types = {name: schema.field(name).type for name in values}
        return {
            name: pa.scalar(values[name], dtype)
            for name, dtype in types.items()
            if kind_of(dtype) or pa.types.is_temporal(dtype)
        }

    def partition(file: Any) -> dict[str, Any]:
        return {
            ids[part.source_id]: file.partition[at]
            for at, part in enumerate(specs[file.spec_id].fields)
            if isinstance(part.transform, IdentityTransform) and part.source_id in ids
        }

    def ends(file: Any) -> pa.Array | None:
        if not time_field or (file.null_value_counts or {}).get(time_field.field_id) != 0:
            return None
        dtype = schema.field(time_field.name).type
        bounds = [(each or {}).get(time_field.field_id, b"") for each in (file.lower_bounds, file.upper_bounds)]
        # A bound of another width was written before the column's type was widened.
        if not is_ordered_as_time(dtype) or any(len(bound) != dtype.byte_width for bound in bounds):
            return None
        return pa.array([from_bytes(time_field.field_type, bound) for bound in bounds], dtype)

    read_deletes = lru_cache(_DELETE_FILES_KEPT)(partial(_read_deletes, files))

    def deleted(task: Any) -> np.ndarray:
        with _explained(files.root):
            found = (read_deletes(each).get(task.file.file_path) for each in task.delete_files)
            return np.unique(np.concatenate([np.empty(0, int), *(each.to_numpy() for each in found if each)]))

    found = []
    for task in DataScan(metadata, files).plan_files():
        file = task.file
        if file.file_format != "PARQUET":
            raise InputError(
                f"The Iceberg table {files.root} has {file.file_format.name} files, and fsops reads only Parquet. "
                "Name it by `table`, with `engine: spark`."
            )
        positions: Callable[[], np.ndarray] | None = cache(partial(deleted, task)) if task.delete_files else None
        location = files.root.beside(file.file_path)
        found.append(DataFile(location, scalars(partition(file)), file.record_count, ends(file), positions))
    found.sort(key=lambda file: file.location.path)
    return Listing(
        "Iceberg table", found, schema, names if mapping else {name: name for name in fields}, ids, scalars(defaults)
    )
