from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fsops.errors import InputError
from fsops.sources.files import parquet_file
from tests.support.files import day, file_source, read_file, rows_of, types_of, utc


def write(path, row_group_size=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=row_group_size)
    return path


def hours(count):
    return [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(count)]


@pytest.fixture
def decoded(monkeypatch):
    """The row groups that Arrow is asked to decode, with how many columns."""
    asked, real = [], pq.ParquetFile.iter_batches

    def spy(self, batch_size, row_groups, columns, **options):
        asked.extend((group, len(columns)) for group in row_groups)
        return real(self, batch_size, row_groups, columns, **options)

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", spy)
    return asked


def test_a_window_decodes_only_its_row_groups(tmp_path, decoded, monkeypatch):
    monkeypatch.setattr(parquet_file, "_BATCH_CELLS", 48)
    with file_source(write(tmp_path / "rows.parquet", 12, ts=hours(96), x=range(96))) as source:
        assert rows_of(source, day(3))["x"] == list(range(48, 72))
    assert decoded == [(4, 2), (5, 2)]


def test_a_backfill_does_not_decode_a_shared_row_group_for_every_window(tmp_path, decoded):
    order = np.random.default_rng(0).permutation(480)
    path = write(tmp_path / "rows.parquet", ts=np.array(hours(480))[order].tolist(), x=order, shop=["a", "b"] * 240)
    with file_source(path) as source:
        for number in range(1, 21):
            assert sorted(rows_of(source, day(number))["x"]) == list(range(24 * number - 24, 24 * number))
    assert len(decoded) == 3


def test_a_wide_row_group_is_decoded_in_bands_and_bounded_batches(tmp_path, decoded, monkeypatch):
    monkeypatch.setattr(parquet_file, "_DECODER_BYTES", 3 * 8 * 24 * 4)
    monkeypatch.setattr(parquet_file, "_BATCH_CELLS", 100)
    columns = {f"x{at}": list(range(at, at + 24)) for at in range(9)}
    with file_source(write(tmp_path / "rows.parquet", ts=hours(24), **columns)) as source:
        batches = list(source.read(day(1), source.schema.names))
    assert [width for _, width in decoded] == [4, 4, 2]
    assert list(map(len, batches)) == [10, 10, 4]
    assert pa.Table.from_batches(batches).drop_columns("ts").to_pydict() == columns


def test_folders_give_columns_and_may_give_the_time(tmp_path, decoded):
    for number in (1, 2):
        write(tmp_path / f"ts=2024-01-0{number}/shop=a%2Fb/floor=0{number}/part-0.parquet", x=[number])
    write(tmp_path / "ts=2024-01-02/shop=__HIVE_DEFAULT_PARTITION__/floor=3/000000_0", x=[3])
    write(tmp_path / "_temporary/part-0.parquet", x=[99])
    (tmp_path / "_SUCCESS").touch()
    with file_source(tmp_path) as source:
        assert rows_of(source, day(2)) == {
            "x": [3, 2],
            "ts": [utc(2024, 1, 2)] * 2,
            "shop": [None, "a/b"],
            "floor": [3, 2],
        }
        assert len(decoded) == 2
        assert source.count(day(1)) == (1, 0)


def test_files_whose_schemas_differ_are_one_table(tmp_path):
    write(tmp_path / "1.parquet", ts=[date(2024, 1, 1)], x=[1], flag=[True], price=[Decimal("1.10")], old=[5], n=[None])
    write(tmp_path / "2.parquet", new=["a"], ts=["2024-01-02"], x=[2.5], flag=[0], price=["oops"], n=[1])
    assert types_of(tmp_path) == {
        "x": "double",
        "flag": "int64",
        "price": "double",
        "old": "int64",
        "n": "int64",
        "new": "string",
        "ts": "date32[day]",
    }
    with file_source(tmp_path) as source:
        rows = rows_of(source)
        assert (source.absent(day(1)), source.absent(day(2))) == ({"new"}, {"old"})
    assert rows.pop("ts") == [utc(2024, 1, 1), utc(2024, 1, 2)]
    assert rows == {
        "x": [1, 2.5],
        "flag": [1, 0],
        "price": [1.1, "oops"],
        "old": [5, None],
        "n": [None, 1],
        "new": [None, "a"],
    }


@pytest.mark.parametrize(
    ("times", "settings"),
    [
        (["31/12/2023 23:00", "02/01/2024", "01/01/2024 05:00"], {}),
        (pa.array(["2023-12-31 23:00", "2024-01-02", "2024-01-01 05:00"], pa.string_view()), {}),
        ([1_704_063_600, 1_704_153_600, 1_704_085_200], {"time_format": "epoch_s"}),
        ([datetime(2024, 1, 1, 8), datetime(2024, 1, 2, 9), datetime(2024, 1, 1, 14)], {"zone": "Asia/Seoul"}),
    ],
)
def test_pruning_goes_by_the_instant_whatever_the_type(tmp_path, times, settings):
    with file_source(write(tmp_path / "rows.parquet", ts=times, x=[0, 1, 2]), **settings) as source:
        assert source.time_range() == (utc(2023, 12, 31, 23), utc(2024, 1, 2))
        assert rows_of(source, day(1))["x"] == [2]


def test_nested_and_binary_columns_do_not_hinder_the_rest(tmp_path):
    path = write(tmp_path / "rows.parquet", a=[{"b": 1}], tags=[["x"]], raw=[b"\xff"], ts=hours(1), **{"c.d": [2]})
    assert read_file(path) == {"a": [{"b": 1}], "tags": [["x"]], "raw": [b"\xff"], "ts": [utc(2024, 1, 1)], "c.d": [2]}


def test_a_bad_file_in_a_folder_is_named(tmp_path):
    write(tmp_path / "1.parquet", ts=hours(1), x=[1])
    second = write(tmp_path / "2.parquet", x=[1])
    with pytest.raises(InputError, match=r"2\.parquet lacks the time column 'ts'"):
        read_file(tmp_path)
    second.write_bytes(second.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"Cannot read .*2\.parquet as Parquet"):
        read_file(tmp_path)


def test_a_delta_table_is_not_taken_for_its_files(tmp_path):
    write(tmp_path / "part-0.parquet", ts=hours(1), x=[1])
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        read_file(tmp_path)


def test_folders_may_give_the_parts_of_the_time(tmp_path):
    write(tmp_path / "ts=2024/month=01/day=02/part.parquet", x=[1, 2], hour=[3, 4])
    parts = {"month": "month", "day": "day"}
    assert read_file(tmp_path, time_parts=parts)["ts"] == [utc(2024, 1, 2)] * 2
    assert read_file(tmp_path, time_parts=parts | {"hour": "hour"})["ts"] == [utc(2024, 1, 2, 3), utc(2024, 1, 2, 4)]


@pytest.mark.parametrize(
    "options",
    [
        {"column_encoding": {"text": "DELTA_BYTE_ARRAY", "ts": "DELTA_BINARY_PACKED", "x": "BYTE_STREAM_SPLIT"}},
        {"column_encoding": {"text": "DELTA_LENGTH_BYTE_ARRAY"}, "data_page_version": "2.0", "compression": "zstd"},
        {"use_deprecated_int96_timestamps": True, "store_schema": False},
        {"write_statistics": False, "version": "1.0"},
        {"use_dictionary": True, "dictionary_pagesize_limit": 8, "write_batch_size": 10},
    ],
)
def test_the_encoding_changes_no_value(tmp_path, options):
    columns = {"text": [None if at % 20 else f"C{at}" for at in range(2000)], "x": [0.5] * 2000}
    table = pa.table({"ts": [datetime(2024, 1, 1)] * 2000, **columns})
    pq.write_table(table, tmp_path / "rows.parquet", **{"use_dictionary": False, **options})
    assert read_file(tmp_path / "rows.parquet") == {"ts": [utc(2024, 1, 1)] * 2000, **columns}
