"""The files of a Delta table's newest version. deltalake reads the log and the deletion vectors."""

from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.errors import InputError, require_extra
from fsops.sources.files.table import DataFile, Listing, named_time
from fsops.stores import Location, as_environment, explained, in_one_line

_READER_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint", "vacuumProtocolCheck"),
    *("variantType", "variantShredding"),
}


def list_table(root: Location, time: str) -> Listing:
    deltalake = require_extra("deltalake", "delta")
    is_plain_http = any(value.startswith("http://") for name, value in root.variables.items() if "ENDPOINT" in name)
    options = {**root.variables, "allow_http": str(is_plain_http).lower()}
    try:
        with explained(root), as_environment(root.variables):
            return _listing(root, deltalake.DeltaTable(str(root), storage_options=options), time)
    except (deltalake.exceptions.DeltaError, OSError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read the Delta table {root}: {in_one_line(error)}. Check that its log is whole."
        ) from None


def _listing(root: Location, table: Any, time: str) -> Listing:
    features = {feature.removesuffix("-preview") for feature in table.protocol().reader_features or ()}
    if unknown := sorted(features - _READER_FEATURES):
        raise InputError(
            f"The Delta table {root} needs the feature {unknown[0]}, which fsops does not read. Name it by `table`, "
            "with `engine: spark`."
        )
    mapping = table.metadata().configuration.get("delta.columnMapping.mode", "none")
    fields = table.schema().fields
    stored = {
        field.name: field.name if mapping == "none" else field.metadata["delta.columnMapping.physicalName"]
        for field in fields
    }
    ids = {field.metadata["delta.columnMapping.id"]: field.name for field in fields if mapping == "id"}
    schema = pa.schema(table.schema().to_arrow())
    adds = pa.table(table.get_add_actions()).combine_chunks()

    def column(name: str, part: str | None = None) -> pa.Array:
        """Of the files in the log, or null where the log does not state it."""
        values = adds[name].combine_chunks() if name in adds.column_names else pa.nulls(len(adds))
        if part is None:
            return values
        is_stated = pa.types.is_struct(values.type) and values.type.get_field_index(part) >= 0
        return pc.struct_field(values, [part]) if is_stated else pa.nulls(len(adds))

    stored_time = stored.get(named_time(time, stored), "")
    least, greatest, nulls = (column(name, stored_time) for name in ("min", "max", "null_count"))
    partitions = {name: column("partition", name) for name in table.metadata().partition_columns}
    deleted = _deleted_rows(root, table) if "deletionVectors" in features else {}
    files = []
    for at, (path, rows) in enumerate(zip(column("path").to_pylist(), column("num_records").to_pylist(), strict=True)):
        location = _resolve(root, path)
        ends = pa.concat_arrays([least[at : at + 1], greatest[at : at + 1]])
        positions = deleted.pop(location.path, None)
        files.append(
            DataFile(
                location,
                {name: values[at] for name, values in partitions.items()},
                rows,
                ends if nulls[at].as_py() == 0 and not ends.null_count else None,
                None if positions is None else partial(np.asarray, positions),
            )
        )
    for path in deleted:
        raise InputError(f"The Delta table {root} has a deletion vector for {path}, which is none of its files.")
    files.sort(key=lambda file: file.location.path)
    return Listing("Delta table", files, schema, {name: field for field, name in stored.items()}, ids)


def _deleted_rows(root: Location, table: Any) -> dict[str, np.ndarray]:
    """The positions of the deleted rows, by the path of their file."""
    start = unquote(table.table_uri).rstrip("/")
    found = {}
    for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
        for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            inside = unquote(uri).removeprefix(f"{start}/")
            location = _resolve(root, uri) if urlsplit(inside).scheme else root / inside
            found[location.path] = pc.indices_nonzero(pc.invert(kept.values)).to_numpy()
    return found


def _resolve(root: Location, uri: str) -> Location:
    """A shallow clone names the files of another table, by their whole address."""
    if urlsplit(uri).scheme:
        return root.beside(unquote(uri))
    return root / unquote(uri)
