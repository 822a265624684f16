"""Finds the files that `source.path` stands for, and the column values that their folders' names hold."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from fsops.errors import InputError, SettingsError, did_you_mean

_PARQUET_SUFFIXES = {".parquet", ".parq", ".pq"}
_DATA_NAME = re.compile(r"(?i)\.(parquet|parq|pq|csv|tsv)(\.(gz|gzip|bz2|xz|zst|lz4|zip|snappy))?$")
_OTHER_FORMATS = {".xls", ".xlsx", ".ods", ".json", ".jsonl", ".feather", ".arrow", ".orc", ".avro", ".pkl", ".db"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# These formats keep deleted and replaced rows in their Parquet files, and only their logs tell which.
_TABLE_LOGS = ("_delta_log", ".hoodie", "metadata/*.metadata.json")


@dataclass(frozen=True)
class DataFile:
    path: Path
    partition: dict[str, str | None]
    """From folders named as in year=2024/month=01."""

    @property
    def is_parquet(self) -> bool:
        if self.path.suffix.lower() in _PARQUET_SUFFIXES:
            return True
        with self.path.open("rb") as file:
            return file.read(4) == b"PAR1"


def list_files(location: str) -> list[DataFile]:
    """The files of one format in a file, a folder or a pattern, in order of name."""
    if "://" in location:
        raise SettingsError("source.path must be on this machine. Mount or copy the files, or use `engine: spark`.")
    root = Path(location)
    if root.is_file():
        if other := _OTHER_FORMATS & {root.suffix.lower()}:
            raise InputError(f"{root} is a {other.pop()} file. Save it as CSV or Parquet.")
        return [DataFile(root, {})]
    if root.is_dir():
        files = _list_folder(root)
    else:
        paths = sorted(map(Path, glob.glob(location, recursive=True)))  # noqa: PTH207 (the pattern may be absolute)
        files = [DataFile(path, _partition(path)) for path in paths if path.is_file()]
    if not files:
        siblings = [path.name for path in root.parent.glob("*")]
        hint = did_you_mean(root.name, siblings) if siblings else "Check the folder."
        raise InputError(f"source.path: There is no file {location}. {hint}")
    if len({file.is_parquet for file in files}) > 1:
        raise InputError(f"{location} holds both Parquet and CSV files. Name one kind by a pattern, as in *.parquet.")
    return files


def _list_folder(root: Path) -> list[DataFile]:
    if any(any(root.glob(log)) for log in _TABLE_LOGS):
        raise InputError(
            f"{root} is a Delta, Iceberg or Hudi table, whose files also hold deleted rows. "
            "Read it as a table with `engine: spark`, or export it."
        )
    files = []
    for path in sorted(root.rglob("*")):
        inside = path.relative_to(root)
        # Writers mark unfinished and helper files so: _SUCCESS, _temporary/, .part-0.crc.
        if path.is_file() and not any(part[0] in "._" and "=" not in part for part in inside.parts):
            file = DataFile(path, _partition(inside))
            if _DATA_NAME.search(path.name) or (not path.suffix and file.is_parquet):  # Hive writes no suffix
                files.append(file)
    if not files:
        raise InputError(f"{root} holds no .parquet, .csv or .tsv file. Name others by a pattern, as in {root}/*.txt.")
    return files


def _partition(path: Path) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, value in pairs}
