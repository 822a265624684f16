"""Finds the files that `source.path` stands for, and the column values that their folders' names hold."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from fsops.errors import InputError, SettingsError, did_you_mean

_PARQUET_SUFFIXES = {".parquet", ".parq", ".pq"}
_DATA_NAME = re.compile(r"(?i)\.(parquet|parq|pq|csv|tsv)(\.(gz|gzip|bz2|xz|zst|lz4|zip|snappy))?$")
_OTHER_FORMATS = {".xls", ".xlsx", ".ods", ".json", ".jsonl", ".feather", ".arrow", ".orc", ".avro", ".pkl", ".db"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Writers mark unfinished and helper files by a name's start (_temporary/, but not the partition _day=1/) or its end.
_HIDDEN_START = re.compile(r"^(\.|~\$|_(?!.*=))")
_HIDDEN_END = re.compile(r"(?i)(\.(te?mp|part|partial|filepart|inprogress|crdownload|crc|bak)|_COPYING_|\$folder\$|~)$")
# These formats keep deleted and replaced rows in their Parquet files, and only their logs tell which.
_TABLE_LOGS = {"_delta_log": "", ".hoodie": "", "metadata": "*.metadata.json*", "snapshot": "snapshot-*"}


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
    files = _list_folder(root) if root.is_dir() else _list_pattern(root)
    if len({file.is_parquet for file in files}) > 1:
        raise InputError(f"{location} holds both Parquet and CSV files. Name one kind by a pattern, as in *.parquet.")
    return _committed(files) if files[0].is_parquet else files


def refuse_logged_table(folder: Path) -> None:
    logs = ((folder / name, files) for name, files in _TABLE_LOGS.items())
    if any(log.exists() and (not files or any(log.glob(files))) for log, files in logs):
        raise InputError(
            f"{folder} is a Delta, Iceberg, Hudi or Paimon table, whose files also hold deleted rows. "
            "Read it as a table with `engine: spark`, or export it."
        )


def _list_folder(root: Path) -> list[DataFile]:
    paths = (path for path in _matches(root, ["**"]) if _DATA_NAME.search(path.name) or not path.suffix)
    files = (DataFile(path, _partition(path.relative_to(root))) for path in _each_once(paths))
    if found := [file for file in files if file.path.suffix or file.is_parquet]:  # Hive writes no suffix
        return found
    raise InputError(f"{root} holds no .parquet, .csv or .tsv file. Name others by a pattern, as in {root}/*.txt.")


def _list_pattern(pattern: Path) -> list[DataFile]:
    start = next(folder for folder in pattern.parents if folder.is_dir())
    if paths := _each_once(_matches(start, pattern.relative_to(start).parts)):
        return [DataFile(path, _partition(path)) for path in paths]
    siblings = [path.name for path in pattern.parent.glob("*")]
    hint = did_you_mean(pattern.name, siblings) if siblings else "Check the folder."
    raise InputError(f"source.path: There is no file {pattern}. {hint}")


def _matches(folder: Path, parts: Sequence[str], above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Unlike `glob`, this leaves out hidden names, ends at a link that loops, and fails on an unreadable folder."""
    part, *rest = parts
    if part == "**":
        if (real := folder.resolve()) in above:
            return
        yield from _matches(folder, rest or ["*"])
        rest, above = [part, *rest], above | {real}
    for path in folder.iterdir():
        if path.name == part or (fnmatchcase(path.name, part) and not _is_hidden(path.name, part)):
            if path.is_dir():
                yield from _matches(path, rest, above) if rest else ()
            elif not rest and path.is_file():
                yield path
            elif path.is_symlink() and not path.exists() and (not path.suffix or _DATA_NAME.search(path.name)):
                raise InputError(f"{path} links to {path.readlink()}, which is not there. Mend or remove the link.")


def _is_hidden(name: str, pattern: str) -> bool:
    """A pattern that spells the mark out, such as _part*, asks for these names."""
    return any(mark.search(name) and not mark.search(pattern) for mark in (_HIDDEN_START, _HIDDEN_END))


def _each_once(paths: Iterable[Path]) -> list[Path]:
    """Of several ways to one file, the one through the fewest links, whose folders name its partition."""
    found: dict[Path, list[Path]] = {}
    for path in paths:
        found.setdefault(path.resolve(), []).append(path)
    return sorted(min(ways, key=_links) if len(ways) > 1 else ways[0] for ways in found.values())


def _links(path: Path) -> tuple[int, Path]:
    return sum(step.is_symlink() for step in (path, *path.parents)), path


def _committed(files: list[DataFile]) -> list[DataFile]:
    """Heeds the logs that lie beside or above the files."""
    folders = {file.path.resolve().parent for file in files}
    for folder in sorted(folders.union(*(folder.parents for folder in folders))):
        refuse_logged_table(folder)
        # Spark's streaming jobs list their finished files here. Any other is left from a failed attempt.
        if (stream := folder / "_spark_metadata").exists():
            logs = [log.read_text() for log in stream.glob("[0-9]*")]
            finished = set(re.findall(r'([^/"]+)"', "".join(logs)))
            files = [file for file in files if file.path.name in finished or folder not in file.path.resolve().parents]
            if not files:
                raise InputError(f"{folder}/_spark_metadata lists none of these files as finished. Check the folder.")
    return files


def _partition(path: Path) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, value in pairs}
