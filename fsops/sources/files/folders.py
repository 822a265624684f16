"""What folders hold, on this machine or in an object store. Each is asked for once."""

import os
from contextlib import suppress
from typing import NamedTuple

from pyarrow import fs

from fsops.errors import SettingsError
from fsops.stores import Location, explained


class Entry(NamedTuple):
    is_folder: bool
    is_file: bool
    """A broken link is neither."""
    is_link: bool = False


class Folders:
    def __init__(self, root: Location) -> None:
        self._root = root
        self._entries: dict[str, dict[str, Entry]] = {}
        self._listed_in_depth: set[str] = set()

    def entries(self, folder: str) -> dict[str, Entry]:
        """By name."""
        if self._root.bucket.startswith("gs:"):  # where Arrow's list of one folder lacks the folders in it
            self.expect_all_below(folder)
        if folder not in self._entries:
            self._entries |= self._list_store(folder, recursive=False) if self._root.bucket else _list_disk(folder)
        return self._entries[folder]

    def expect_all_below(self, folder: str) -> None:
        """A store lists a thousand files in one request, whatever their folders."""
        if self._root.bucket and folder not in self._listed_in_depth:
            found = self._list_store(folder, recursive=True)
            self._entries |= found
            self._listed_in_depth.update(found)

    def type_of(self, path: str) -> fs.FileType:
        if self._root.bucket and ("*" in path or "?" in path):  # a pattern, which is not worth a request
            return fs.FileType.NotFound
        return self._root.filesystem.get_file_info(path).type

    def subfolders_seen(self) -> list[str]:
        return [name for entries in self._entries.values() for name, entry in entries.items() if entry.is_folder]

    def has_folder(self, folder: str, name: str) -> bool:
        if folder in self._entries:
            return name in self._entries[folder] and self._entries[folder][name].is_folder
        # One may be allowed into a folder, and not into those above it.
        with suppress(SettingsError, PermissionError), explained(self._root):
            return self.type_of(f"{folder}/{name}") == fs.FileType.Directory
        return False

    def _list_store(self, folder: str, *, recursive: bool) -> dict[str, dict[str, Entry]]:
        found: dict[str, dict[str, Entry]] = {folder: {}}
        for info in self._root.filesystem.get_file_info(fs.FileSelector(folder, recursive=recursive)):
            path, entry = info.path.rstrip("/"), Entry(not info.is_file, info.is_file)
            while len(path) > len(folder):  # a store need not list the folders on the way to a file
                path, _, name = path.rpartition("/")
                # Some writers mark a folder by an empty file of its name.
                if entry.is_folder or name not in found.get(path, ()):
                    found.setdefault(path, {})[name] = entry
                entry = Entry(True, False)
        return found


def _list_disk(folder: str) -> dict[str, dict[str, Entry]]:
    """Arrow's own listing would neither tell links, nor show a broken one."""
    with os.scandir(folder or "/") as found:
        return {folder: {each.name: Entry(each.is_dir(), each.is_file(), each.is_symlink()) for each in found}}
