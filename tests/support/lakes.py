"""Delta and Iceberg tables. Their libraries only rewrite files, so deletes are written here, by the specs."""

import base64
import json
import struct
import uuid
import zlib
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat, ManifestContent, ManifestWriterV2
from pyroaring import BitMap

from tests.support.stores import s3_variables

_Z85 = bytes.maketrans(
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
)


def _vector(positions):
    """A deletion vector as both formats store it: length, magic number, a 64-bit Roaring bitmap, and a checksum."""
    body = struct.pack("<IQI", 1681511377, 1, 0) + BitMap(positions).serialize()
    return struct.pack(">I", len(body)) + body + struct.pack(">I", zlib.crc32(body))


def delta_commit(folder: Path, *actions):
    version = len(list(folder.glob("_delta_log/*.json")))
    (folder / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def delta_delete(folder: Path, positions):
    """Give each file of the first version a deletion vector."""
    lines = (folder / f"_delta_log/{0:020}.json").read_text().splitlines()
    actions = []
    for add in filter(None, (json.loads(line).get("add") for line in lines)):
        name, vector = uuid.uuid4(), _vector(positions)
        (folder / f"deletion_vector_{name}.bin").write_bytes(b"\1" + vector)
        place = {"storageType": "u", "pathOrInlineDv": base64.b85encode(name.bytes).translate(_Z85).decode()}
        place |= {"offset": 1, "sizeInBytes": len(vector) - 8, "cardinality": len(positions)}
        actions += [{"remove": {"path": add["path"], "dataChange": True}}, {"add": add | {"deletionVector": place}}]
    delta_commit(folder, *actions)


def iceberg_catalog(folder: Path, warehouse=None, s3_port=None):
    properties = {"uri": f"sqlite:///{folder}/catalog.db", "warehouse": warehouse or folder.as_uri()}
    if s3_port:
        names = ("s3.endpoint", "s3.region", "s3.access-key-id", "s3.secret-access-key")
        properties |= dict(zip(names, s3_variables(s3_port).values(), strict=True))
    catalog = SqlCatalog("shop", **properties)
    catalog.create_namespace("sales")
    return catalog


def iceberg_delete(table, positions, kind):
    """Delete these rows of the table's one file, by a file of `kind`: positions, vector or equality."""
    (task,) = table.scan().plan_files()
    target, path = task.file.file_path, Path(table.location().removeprefix("file://"), f"data/{uuid.uuid4()}")
    if kind == "vector":
        vector = _vector(positions)
        blob = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1, "offset": 4}
        blob |= {"length": len(vector), "properties": {"referenced-data-file": target}}
        footer = json.dumps({"blobs": [blob]}).encode()
        path.write_bytes(b"PFA1" + vector + b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1")
    else:
        pq.write_table(pa.table({"file_path": [target] * len(positions), "pos": positions}), path)
    file = DataFile.from_args(
        content=DataFileContent.EQUALITY_DELETES if kind == "equality" else DataFileContent.POSITION_DELETES,
        file_path=path.as_uri(),
        file_format=FileFormat.PUFFIN if kind == "vector" else FileFormat.PARQUET,
        partition=task.file.partition,
        record_count=len(positions),
        file_size_in_bytes=path.stat().st_size,
    )
    file.spec_id = task.file.spec_id
    with (
        patch.object(ManifestWriterV2, "content", lambda _: ManifestContent.DELETES),
        table.transaction() as transaction,
        transaction.update_snapshot().fast_append() as snapshot,
    ):
        snapshot.append_data_file(file)
