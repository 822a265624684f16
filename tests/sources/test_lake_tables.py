"""Delta and Iceberg tables give the rows that their makers' own readers give."""

import json
import os
import sys
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, WriterProperties, write_deltalake
from pyiceberg.types import LongType

from fsops.errors import InputError, SettingsError
from tests.support.files import day, file_source, read_file, rows_of, utc
from tests.support.lakes import delta_commit, delta_delete, iceberg_catalog, iceberg_delete
from tests.support.stores import upload

VECTORS = {"delta.enableDeletionVectors": "true"}


def rows(days=range(1, 4), per_day=4):
    times = [utc(2024, 1, at) + timedelta(hours=hour) for at in days for hour in range(per_day)]
    return pa.table(
        {
            "id": [100 * time.day + time.hour for time in times],
            "ts": times,
            "day": [time.date() for time in times],
            "shop": [["a b/%", "c", None][time.hour % 3] for time in times],
            "net price": [time.hour / 2 for time in times],
        }
    )


def same(found, expected):
    found, expected = (sorted(pa.table(each).to_pylist(), key=lambda row: row["id"]) for each in (found, expected))
    assert found
    assert found == expected


@pytest.fixture
def iceberg(tmp_path):
    return iceberg_catalog(tmp_path).create_table("sales.orders", rows().schema)


@pytest.mark.parametrize("partitions", [None, ["shop"], ["day", "shop"]])
@pytest.mark.parametrize("mapping", [{}, {"delta.columnMapping.mode": "name"}, {"delta.columnMapping.mode": "id"}])
def test_delta_rows_that_were_deleted_or_updated(tmp_path, partitions, mapping):
    write_deltalake(tmp_path, rows(), partition_by=partitions, configuration=mapping)
    table = DeltaTable(tmp_path)
    table.delete("id = 101")
    table.create_checkpoint()
    table.update({"id": "id + 50"}, predicate="id > 300")
    found = read_file(tmp_path)
    same(found, pa.table(table.scan()))
    assert {101, 301} & set(found["id"]) == set()


@pytest.mark.parametrize("place", ["here", "s3"])
def test_delta_deletion_vectors(tmp_path, place, request):
    folder = tmp_path / "odd name"
    write_deltalake(folder, rows(per_day=9), partition_by=["day", "shop"], configuration=VECTORS)
    delta_delete(folder, [0, 2])
    address = folder
    if place == "s3":
        upload(folder, address := f"{request.getfixturevalue('s3_folder')}/odd name")
    with file_source(address) as source:
        same(rows_of(source), pa.table(DeltaTable(folder).scan()))
        assert source.time_range() == (utc(2024, 1, 1, 3), utc(2024, 1, 3, 5))
        assert source.count(day(2)) == (3, 0)


def test_deleted_rows_are_found_in_any_batch_and_row_group(tmp_path, monkeypatch):
    monkeypatch.setattr("fsops.sources.files.parquet_file._BATCH_CELLS", 35)
    options = {"configuration": VECTORS, "writer_properties": WriterProperties(max_row_group_size=10)}
    write_deltalake(tmp_path, rows(per_day=20), **options)
    delta_delete(tmp_path, deleted := [0, 6, 7, *range(19, 31), 44, 59])
    kept = [number for at, number in enumerate(rows(per_day=20)["id"].to_pylist()) if at not in deleted]
    with file_source(tmp_path) as source:
        for _ in range(2):  # the second time from the copies of shared row groups
            assert [number for at in (1, 2, 3) for number in rows_of(source, day(at))["id"]] == kept


def test_times_as_spark_stores_them_are_in_utc(tmp_path):
    write_deltalake(tmp_path, rows(per_day=20))
    (file,) = tmp_path.glob("*.parquet")
    pq.write_table(rows(per_day=20), file, use_deprecated_int96_timestamps=True, store_schema=False)
    with file_source(tmp_path, zone="Asia/Tokyo") as source:
        same(rows_of(source, day(2)), rows([2], per_day=20))


def test_where_opens_no_file_between_the_first_and_the_last_that_meet_it(tmp_path):
    write_deltalake(tmp_path, rows(range(1, 8)), partition_by=["day"])
    for at in (3, 4, 5):
        next(tmp_path.glob(f"day=2024-01-0{at}/*.parquet")).unlink()
    with file_source(tmp_path, where="id between 202 and 601") as source:
        assert source.time_range() == (utc(2024, 1, 2, 2), utc(2024, 1, 6, 1))


def test_a_delta_feature_that_is_not_known_is_refused_by_name(tmp_path):
    write_deltalake(tmp_path, rows())
    features = {"readerFeatures": ["rowShuffling"], "writerFeatures": ["rowShuffling"]}
    delta_commit(tmp_path, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    with pytest.raises(InputError, match="rowShuffling"):
        read_file(tmp_path)


def test_a_delta_table_is_read_from_one_snapshot(tmp_path):
    write_deltalake(tmp_path, rows())
    with file_source(tmp_path) as source:
        assert source.name == f"Delta table {tmp_path.name!r}"
        write_deltalake(tmp_path, rows([9]), mode="overwrite")
        same(rows_of(source), rows())


def test_delta_columns_that_were_added_and_files_without_statistics(tmp_path):
    write_deltalake(tmp_path, rows([1]), configuration={"delta.dataSkippingNumIndexedCols": "0"})
    write_deltalake(tmp_path, rows([2]).append_column("new", [[1, 2, 3, 4]]), mode="append", schema_mode="merge")
    same(read_file(tmp_path), pa.table(DeltaTable(tmp_path).scan()))


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_an_empty_table_has_columns_and_no_rows(tmp_path, iceberg, kind):
    DeltaTable.create(tmp_path / "delta", rows().schema)
    with file_source(tmp_path / "delta" if kind == "delta" else iceberg.location()) as source:
        assert (source.schema.names, source.time_range(), len(source.head(5))) == (rows().column_names, None, 0)


@pytest.mark.parametrize("time", ["ts", "day"])
@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_only_the_windows_files_are_opened(tmp_path, iceberg, kind, time):
    folder = tmp_path / "delta" if kind == "delta" else Path(iceberg.location().removeprefix("file://"))
    for at in (1, 2, 3):
        if kind == "delta":
            write_deltalake(folder, rows([at]), mode="append", partition_by=["day"])
        else:
            iceberg.append(rows([at]))
    for file in folder.rglob("*.parquet"):
        if 200 not in pq.ParquetFile(file).read()["id"].to_pylist():
            file.unlink()
    with file_source(folder, time=time) as source:
        assert [moment.day for moment in source.time_range()] == [1, 3]
        assert rows_of(source, day(2))["id"] == [200, 201, 202, 203]
        with pytest.raises(InputError, match="is gone"):
            rows_of(source, day(3))


def test_iceberg_rows_that_were_deleted_and_columns_that_were_renamed(iceberg):
    iceberg.append(rows([1]))
    with iceberg.update_spec() as spec:
        spec.add_identity("shop")
    iceberg.append(rows([2, 3]))
    iceberg.delete("id = 201")
    with iceberg.update_schema() as schema:
        schema.rename_column("net price", "price").rename_column("ts", "time").delete_column("day")
    with iceberg.update_schema() as schema:
        schema.union_by_name(pa.schema({"net price": pa.float64(), "day": pa.string()}))
    found = read_file(iceberg.location(), time="time")
    same(found, iceberg.scan().to_arrow())
    assert set(found["net price"]) == set(found["day"]) == {None}


def test_iceberg_files_that_were_written_without_it(iceberg, tmp_path):
    pq.write_table(rows(), tmp_path / "old.parquet")
    iceberg.add_files([str(tmp_path / "old.parquet")])
    with iceberg.update_schema() as schema:
        schema.rename_column("net price", "price")
    same(read_file(iceberg.location()), rows().rename_columns({"net price": "price"}))


@pytest.mark.parametrize("kind", ["positions", "vector"])
def test_iceberg_delete_files(iceberg, kind):
    iceberg.append(rows())
    iceberg_delete(iceberg, [0, 5, 11], kind)
    iceberg.append(rows([2]).set_column(0, "id", [[1, 2, 3, 4]]))
    with file_source(iceberg.location()) as source:
        same(rows_of(source), iceberg.scan().to_arrow())
        assert len(rows_of(source)["id"]) == 13
        assert source.time_range() == (utc(2024, 1, 1, 1), utc(2024, 1, 3, 2))


def test_iceberg_equality_deletes_are_refused_by_name(iceberg):
    iceberg.append(rows())
    iceberg_delete(iceberg, [0], "equality")
    with pytest.raises(InputError, match=r"equality deletes.*Compact"):
        read_file(iceberg.location())


def test_an_iceberg_folder_that_leaves_doubt_needs_its_catalog_or_metadata_file(iceberg, tmp_path, monkeypatch):
    iceberg.append(rows())
    current = Path(iceberg.metadata_location.removeprefix("file://"))
    failed = json.loads(current.read_text()) | {"current-snapshot-id": None, "refs": {}}
    current.with_name("00001-failed.metadata.json").write_text(json.dumps(failed))
    with pytest.raises(InputError, match="which of its metadata files"):
        read_file(iceberg.location())
    current.with_name("00001-failed.metadata.json").rename(dropped := current.with_name("00007-dropped.metadata.json"))
    os.utime(dropped, (0, 0))
    with pytest.raises(InputError, match="which of its metadata files"):
        read_file(iceberg.location())

    same(read_file(current), rows())
    monkeypatch.setattr("pyiceberg.catalog._ENV_CONFIG.config", {"catalog": {"shop": iceberg.catalog.properties}})
    same(read_file("iceberg://shop/sales.orders"), rows())
    for wrong in ("iceberg://shop/sales.order", "iceberg://other/sales.orders"):
        with pytest.raises(SettingsError, match="Cannot open"):
            read_file(wrong)


def test_an_iceberg_table_in_s3(tmp_path, s3_folder, stores, monkeypatch):
    # To write, PyIceberg would ask Amazon for the bucket's region.
    monkeypatch.setattr("pyiceberg.io.pyarrow._cached_resolve_s3_region", lambda bucket: "us-east-1")
    table = iceberg_catalog(tmp_path, s3_folder, stores.ports["s3"]).create_table("sales.orders", rows().schema)
    table.append(rows())
    table.delete("id = 201")
    same(read_file(table.location()), table.scan().to_arrow())


def test_a_delta_table_in_azure(tmp_path, stores, monkeypatch):
    write_deltalake(tmp_path, rows(), partition_by=["day"])
    DeltaTable(tmp_path).delete("id = 201")
    upload(tmp_path, address := stores.new_folder("abfs", monkeypatch))
    same(read_file(address), pa.table(DeltaTable(tmp_path).scan()))


def test_a_folder_inside_a_remote_table_is_refused(tmp_path, s3_folder):
    write_deltalake(tmp_path, rows(), partition_by=["day"])
    upload(tmp_path, s3_folder)
    for inside in ("day=2024-01-01", "*/*.parquet"):
        with pytest.raises(InputError, match="deleted rows"):
            read_file(f"{s3_folder}/{inside}")


def test_an_iceberg_columns_default_fills_only_the_older_files(iceberg):
    iceberg.append(rows([1]))
    with iceberg.update_schema() as schema:
        schema.add_column("new", LongType(), default_value=7)
    iceberg.append(rows([2]).append_column("new", [[1, None, 3, 4]]))
    same(found := read_file(iceberg.location()), iceberg.scan().to_arrow())
    assert found["new"].count(7) == 4


@pytest.mark.parametrize(("extra", "library"), [("delta", "deltalake"), ("iceberg", "pyiceberg")])
def test_a_missing_library_names_its_extra(tmp_path, iceberg, monkeypatch, extra, library):
    write_deltalake(tmp_path / "delta", rows())
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"fsops.sources.files.{extra}", raising=False)
    with pytest.raises(SettingsError, match=rf"fsops\[{extra}\]"):
        read_file(tmp_path / "delta" if extra == "delta" else iceberg.location())
