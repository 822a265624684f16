"""Finds the files that a path stands for, and the column values that their folders' names hold."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from pkgutil import resolve_name
from typing import NamedTuple
from urllib.parse import unquote

from pyarrow.fs import FileType

from fsops.errors import InputError, did_you_mean
from fsops.sources.files.folders import Folders
from fsops.sources.files.table import DataFile, Listing
from fsops.stores import Location, explained, locate

_DATA_NAME = re.compile(r"(?i)\.(parquet|parq|pq|csv|tsv)(\.(gz|gzip|bz2|xz|zst|lz4|zip|snappy))?$")
_OTHER_FORMATS = {".xls", ".xlsx", ".ods", ".json", ".jsonl", ".feather", ".arrow", ".orc", ".avro", ".pkl", ".db"}
_OTHER_ROWS = re.compile(
    r"(?i)(?!readme|licen[cs]e).*\.(txt|dat|tab|psv|xlsx?|ods|jsonl|feather|arrow|orc|avro)(\.gz)?$"
)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Writers mark unfinished and helper files by a name's start (_temporary/, but not the partition _day=1/) or its end.
_HIDDEN_START = re.compile(r"^(\.|~\$|_(?!.*=))")
_HIDDEN_END = re.compile(r"(?i)(\.(te?mp|part|partial|filepart|inprogress|crdownload|crc|bak)|_COPYING_|\$folder\$|~)$")
# These formats keep deleted and replaced rows in their Parquet files. Only the log, in this folder, tells which.
TABLE_LOGS = {
    "Delta": ("_delta_log", ""),
    "Iceberg": ("metadata", "*.metadata.json*"),
    "Hudi": (".hoodie", ""),
    "Paimon": ("snapshot", "snapshot-*"),
}
# By name, so that their libraries are imported only for such a table.
_TABLE_READERS = {
    "Delta": "fsops.sources.files.delta:list_table",
    "Iceberg": "fsops.sources.files.iceberg:list_table",
}


class _Way(NamedTuple):
    """To a file or a folder. Of several ways to one, the least is that through the fewest links."""

    links: int
    path: str
    real: str


def list_files(
    address: str, credentials: Mapping[str, str] | None = None, time: str = "", setting: str = "source.path"
) -> Listing:
    """The files of one format in a file, a folder, a pattern or a table. A table's log may tell their `time`s."""
    if address.startswith("iceberg://"):
        return resolve_name("fsops.sources.files.iceberg:list_catalog_table")(address, credentials, time)
    root = locate(address, setting, credentials)
    with explained(root):
        folders = Folders(root)
        found = folders.type_of(root.path)
        if found == FileType.File and not root.name.endswith(".metadata.json"):
            if other := _OTHER_FORMATS & {root.suffix}:
                raise InputError(f"{root} is a {other.pop()} file. Save it as CSV or Parquet.")
            return Listing("file", [DataFile(root, {})])
        if found == FileType.NotFound:
            return Listing("files", _list_pattern(root, folders, setting))
        if reader := _TABLE_READERS.get("Iceberg" if found == FileType.File else _table_format(folders, root.path)):
            return resolve_name(reader)(root, time)
        return _list_folder(root, folders)


def refuse_logged_table(location: Location, folders: Folders) -> None:
    if name := _table_format(folders, location.path):
        mend = (
            "Set source.path to that folder itself, with an engine other than spark, and choose rows by `where`."
            if name in _TABLE_READERS
            else "Read it as a table with `engine: spark`, or export it."
        )
        raise InputError(f"{location} is a table in the {name} format, whose files also hold deleted rows. {mend}")


def _table_format(folders: Folders, folder: str) -> str:
    for name, (log, files) in TABLE_LOGS.items():
        if folders.has_folder(folder, log) and (
            not files or any(fnmatchcase(file, files) for file in folders.entries(f"{folder}/{log}"))
        ):
            return name
    return ""


def _list_folder(root: Location, folders: Folders) -> Listing:
    ways = list(_matches(folders, _start(root), ["**"]))
    files = _each_once(root, (way for way in ways if _may_be_data(way.path.rpartition("/")[2])), len(root.path))
    # Hive writes no suffix.
    if found := {file: real for file, real in files.items() if file.location.suffix or file.is_parquet}:
        others = [name for way in ways if _OTHER_ROWS.match(name := way.path.rpartition("/")[2])]
        # The end of day=2.tmp may mark an unfinished copy, or be part of the partition's value.
        others += [name for name in folders.subfolders_seen() if "=" in name and _HIDDEN_END.search(name)]
        return Listing("folder", _committed(root, folders, found), passed_over=sorted(others))
    raise InputError(f"{root} holds no .parquet, .csv or .tsv file. Name others by a pattern, as in {root}/*.txt.")


def _list_pattern(pattern: Location, folders: Folders, setting: str) -> list[DataFile]:
    start = next((path for path in _parents(pattern.path) if folders.type_of(path or "/") == FileType.Directory), None)
    if start is None:
        raise InputError(f"{setting}: There is no bucket {pattern.bucket}. Check its name, and the endpoint.")
    parts = pattern.path[len(start) + 1 :].split("/")
    if files := _each_once(pattern, _matches(folders, _start(pattern.at(start)), parts), 0):
        return _committed(pattern, folders, files)
    siblings = folders.entries(start) if len(parts) == 1 else ()
    hint = did_you_mean(pattern.name, siblings) if siblings else "Check the folder."
    raise InputError(f"{setting}: There is no file {pattern}. {hint}")


def _start(folder: Location) -> _Way:
    return _Way(0, folder.path, folder.path if folder.bucket else os.path.realpath(folder.path or "/").rstrip("/"))


def _parents(path: str) -> Iterator[str]:
    """Up to the bucket, or on this machine up to the root, which is an empty text."""
    while "/" in path:
        yield (path := path.rpartition("/")[0])


def _matches(
    folders: Folders, folder: _Way, parts: Sequence[str], above: frozenset[str] = frozenset()
) -> Iterator[_Way]:
    """Unlike `glob`, this leaves out hidden names, ends at a link that loops, and fails on an unreadable folder."""
    part, *rest = parts
    if part == "**":
        if folder.real in above:
            return
        folders.expect_all_below(folder.path)
        yield from _matches(folders, folder, rest or ["*"])
        rest, above = [part, *rest], above | {folder.real}
    elif rest and "*" in part:
        folders.expect_all_below(folder.path)
    for name, entry in folders.entries(folder.path).items():
        if entry.is_file if rest else entry.is_folder:
            continue
        if name == part or (fnmatchcase(name, part) and not _is_hidden(name, part)):
            path = f"{folder.path}/{name}"
            real = os.path.realpath(path) if entry.is_link else f"{folder.real}/{name}"
            way = _Way(folder.links + entry.is_link, path, real)
            if entry.is_folder:
                yield from _matches(folders, way, rest, above)
            elif entry.is_file:
                yield way
            elif entry.is_link and not Path(path).exists() and _may_be_data(name):
                raise InputError(
                    f"{path} links to {Path(path).readlink()}, which is not there. Mend or remove the link."
                )


def _may_be_data(name: str) -> bool:
    return bool(_DATA_NAME.search(name)) or not PurePosixPath(name).suffix


def _is_hidden(name: str, pattern: str) -> bool:
    """A pattern that spells the mark out, such as _part*, asks for these names."""
    return any(mark.search(name) and not mark.search(pattern) for mark in (_HIDDEN_START, _HIDDEN_END))


def _each_once(root: Location, ways: Iterable[_Way], start: int) -> dict[DataFile, str]:
    """In order of name, each with its real path. The folders from the letter `start` on name its partition."""
    shortest = {way.real: way for way in sorted(ways, reverse=True)}.values()
    return {
        DataFile(root.at(way.path), _partition(way.path[start:])): way.real
        for way in sorted(shortest, key=lambda way: way.path.split("/"))
    }


def _committed(root: Location, folders: Folders, files: dict[DataFile, str]) -> list[DataFile]:
    """Heeds the logs that lie beside or above the files, which come with their real paths."""
    if len(formats := {file.is_parquet for file in files}) > 1:
        raise InputError(f"{root} holds both Parquet and CSV files. Name one kind by a pattern, as in *.parquet.")
    for folder in sorted({folder for real in files.values() for folder in _parents(real)}) if True in formats else ():
        refuse_logged_table(root.at(folder), folders)
        # Spark's streaming jobs list their finished files here. Any other is left from a failed attempt.
        if folders.has_folder(folder, "_spark_metadata"):
            stream = root.at(folder) / "_spark_metadata"
            logs = [(stream / name).read().decode() for name in folders.entries(stream.path) if name[0].isdigit()]
            finished = set(re.findall(r'([^/"]+)"', "".join(logs)))
            files = {
                file: real
                for file, real in files.items()
                if file.location.name in finished or not real.startswith(f"{folder}/")
            }
            if not files:
                raise InputError(f"{stream} lists none of these files as finished. Check the folder.")
    return list(files)


def _partition(path: str) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder)
    return {unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, value in pairs}
