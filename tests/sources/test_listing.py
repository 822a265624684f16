"""A folder or a pattern stands for each finished file once."""

import json
from pathlib import Path

import pytest

from fsops.errors import InputError
from fsops.sources.files.listing import list_files

LOCATIONS = ["lake", "lake/**/*.parquet", "lake/**", "lake/*/*"]


@pytest.fixture(autouse=True)
def _lake(tmp_path, monkeypatch):
    (tmp_path / "[odd] name").mkdir()
    monkeypatch.chdir(tmp_path / "[odd] name")
    touch("lake/day=1/a.parquet")


def touch(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def listed(location):
    return [file.location.path.removeprefix(f"{Path.cwd()}/") for file in list_files(f"{Path.cwd()}/{location}").files]


@pytest.mark.parametrize("location", LOCATIONS)
def test_links_are_followed_and_no_file_is_read_twice(location):
    touch("elsewhere/b.parquet")
    links = {"day=2": "../elsewhere", "current": "day=1", "day=1/up": "..", "day=1/0.parquet": "a.parquet", "me": "."}
    for link, target in links.items():
        Path("lake", link).symlink_to(target)
    assert listed(location) == ["lake/day=1/a.parquet", "lake/day=2/b.parquet"]


@pytest.mark.parametrize("location", LOCATIONS)
def test_a_broken_link_is_refused(location):
    Path("lake/day=2").symlink_to("../unmounted")
    with pytest.raises(InputError, match=r"day=2 links to \.\./unmounted"):
        listed(location)


@pytest.mark.parametrize("location", LOCATIONS)
def test_unfinished_and_hidden_files_are_left_out(location):
    for name in ("_temporary/a.parquet", ".staging/day=1/a.parquet", "day=2.tmp/a.parquet", "day=1/_a.parquet"):
        touch(f"lake/{name}")
    for name in (".a.parquet.crc", "_SUCCESS", "a.parquet.tmp", "a.parquet._COPYING_", "a.parquet~"):
        touch(f"lake/day=1/{name}")
    touch("lake/_shop=x/a.parquet")
    assert listed(location) == ["lake/_shop=x/a.parquet", "lake/day=1/a.parquet"]


def test_a_pattern_may_ask_for_hidden_names():
    touch("lake/day=1/_raw/_b.parquet")
    assert listed("lake/*/_raw/_*.parquet") == ["lake/day=1/_raw/_b.parquet"]


@pytest.mark.parametrize("location", [*LOCATIONS[:2], "lake/day=1", "lake/day=1/*", "."])
@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json", "snapshot/snapshot-1"])
def test_no_way_leads_into_a_table_that_keeps_deleted_rows(location, log):
    touch(f"lake/{log}")
    if location == "lake" and log.startswith(("_delta", "metadata")):
        location = "lake/*/*.parquet"  # the folder itself is read as a table
    with pytest.raises(InputError, match="deleted rows"):
        listed(location)


def test_only_the_files_that_a_spark_stream_finished_are_read():
    touch("lake/day=1/failed.parquet")
    touch("lake/_spark_metadata/0", "v1\n" + json.dumps({"path": "hdfs://old/lake/day=1/a.parquet", "action": "add"}))
    assert listed("lake") == ["lake/day=1/a.parquet"]
