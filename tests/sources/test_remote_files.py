"""Files in an object store give the rows that they give on disk."""

import re

import numpy as np
import pandas as pd
import pytest

from fsops.errors import InputError, UnavailableError
from tests.support.files import day, file_source, read_file, rows_of
from tests.support.stores import s3_variables, server, upload

ROWS = pd.DataFrame({"ts": pd.date_range("2024-01-01", periods=12, freq="6h"), "x": range(12), "word": list("abc") * 4})


def write_lake(folder):
    for shop in ("a b", "c"):
        for kind in ("parquet", "csv"):
            (folder / kind / f"_shop={shop}/_temporary").mkdir(parents=True)
            (folder / kind / f"_shop={shop}/_temporary/0.{kind}").write_text("half a file")
            (folder / kind / f"_shop={shop}/_SUCCESS").write_text("1")
        ROWS.to_parquet(folder / f"parquet/_shop={shop}/0.parquet", row_group_size=4)
        ROWS.to_csv(folder / f"csv/_shop={shop}/0.csv.gz", index=False)
    for suffix in ("csv", "csv.xz", "csv.zip"):
        ROWS.to_csv(folder / f"one.{suffix}", index=False)


def test_files_folders_and_patterns(tmp_path, remote_folder):
    write_lake(tmp_path)
    upload(tmp_path, remote_folder)
    for name in (
        "parquet",
        "csv/",
        "*/*/*.parquet",
        "**/*.gz",
        "csv/_shop=?/*",
        "one.csv",
        "one.csv.xz",
        "one.csv.zip",
    ):
        found = read_file(f"{remote_folder}/{name}")
        assert found == read_file(f"{tmp_path}/{name}")
        assert len(found["x"]) in (12, 24)
    with pytest.raises(InputError, match=r"no file .*one\.cvs\. Did you mean 'one\.csv'"):
        read_file(f"{remote_folder}/one.cvs")


def test_a_wrong_bucket_and_a_damaged_file_are_final(tmp_path, s3_folder):
    with pytest.raises(InputError, match="no bucket s3://pond"):
        read_file("s3://pond/rows.parquet")
    (tmp_path / "a.parquet").write_text("half a file")
    upload(tmp_path, s3_folder)
    with pytest.raises(InputError, match=f"Cannot read {s3_folder}/a.parquet as Parquet"):
        read_file(s3_folder)


def test_a_window_fetches_only_its_own_files(tmp_path, s3_folder, stores):
    for at in (1, 2, 3):
        pd.DataFrame({"ts": pd.Timestamp(2024, 1, at), "x": np.arange(5)}).to_parquet(tmp_path / f"{at}.parquet")
    upload(tmp_path, s3_folder)
    with file_source(s3_folder) as source:
        source.time_range()
        before = stores.logs["s3"].stat().st_size
        assert len(rows_of(source, day(2))["x"]) == 5
    assert set(re.findall(r"GET \S*/(\d)\.parquet", stores.logs["s3"].read_text()[before:])) == {"2"}


def test_a_server_that_stops_in_a_run_is_an_outage(tmp_path, monkeypatch):
    (tmp_path / "rows").mkdir()
    ROWS.to_parquet(tmp_path / "rows/a.parquet")
    ROWS.to_csv(tmp_path / "rows/a.csv")
    with server("s3", tmp_path) as port:
        for name, value in s3_variables(port).items():
            monkeypatch.setenv(name, value)
        upload(tmp_path / "rows", "s3://lake")
        parquet, csv = (file_source(f"s3://lake/a.{kind}").thing for kind in ("parquet", "csv"))
        assert parquet.time_range()
        assert csv.name == "file 'a.csv'"
    for source in (parquet, csv):
        with pytest.raises(UnavailableError):
            rows_of(source)
