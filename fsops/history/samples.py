"""Windows' samples as Parquet files, in a folder or an object store."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSelector

from fsops.data.sampling import Sample
from fsops.errors import SettingsError
from fsops.files import write_atomically
from fsops.stores import explained, locate
from fsops.text import digest
from fsops.windows import Window

_SETTING = "history.samples"
_OWN_FILE = re.compile(r"\d{8}T\d{6}Z-\d{8}T\d{6}Z\.parquet")
_METADATA_KEY = b"fsops"
_WEIGHT = "fsops_weight"


class KeptSample(NamedTuple):
    sample: Sample
    origin: str
    """Stands for the source, and how it was read."""
    version: str
    """Stands for the stored window that it belongs to."""


class SampleStore:
    """One file a window, in a folder of the monitor's own. A file's last column holds the weights."""

    def __init__(self, address: str, monitor: str) -> None:
        name = re.sub(r"[^a-z0-9_-]", "_", monitor)
        if name != monitor:  # so that no two monitors share a folder, even where case does not count
            name += f"-{digest(monitor)}"
        self._folder = locate(address, _SETTING) / name

    def read(self, window: Window) -> KeptSample | None:
        """None where the file is missing or damaged."""
        file = self._folder / _file_name(window)
        with suppress(OSError, ValueError, KeyError), explained(file):
            with file.filesystem.open_input_file(file.path) as stream:
                table = pq.ParquetFile(pa.BufferReader(stream.read_buffer()), page_checksum_verification=True).read()
            rows = table.remove_column(table.num_columns - 1).replace_schema_metadata()
            tags = json.loads((table.schema.metadata or {})[_METADATA_KEY])
            return KeptSample(Sample(rows, table.columns[-1].to_numpy()), *tags)
        return None

    def write(self, window: Window, kept: KeptSample) -> None:
        file, content = self._folder / _file_name(window), pa.BufferOutputStream()
        table = kept.sample.rows.append_column(_WEIGHT, pa.array(kept.sample.weights))
        table = table.replace_schema_metadata({_METADATA_KEY: json.dumps([kept.origin, kept.version])})
        pq.write_table(table, content, use_dictionary=False, write_statistics=False, write_page_checksum=True)
        with self._explained():
            if file.bucket:  # an object appears whole or not at all
                with file.filesystem.open_output_stream(file.path) as stream:
                    stream.write(content.getvalue())
            else:
                file.filesystem.create_dir(self._folder.path)
                write_atomically(file.path, content.getvalue().to_pybytes())

    def expire(self, needed: Collection[Window]) -> None:
        """Delete the samples of all other windows. Files that fsops did not name stay."""
        filesystem, names = self._folder.filesystem, set(map(_file_name, needed))
        with self._explained():
            for file in filesystem.get_file_info(FileSelector(self._folder.path, allow_not_found=True)):
                if _OWN_FILE.fullmatch(file.base_name) and file.base_name not in names:
                    with suppress(FileNotFoundError):  # another run was quicker
                        filesystem.delete_file(file.path)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with explained(self._folder):
                yield
        except OSError as error:
            raise SettingsError(f"Cannot write in {self._folder}: {error}. Check {_SETTING}.") from None


def _file_name(window: Window) -> str:
    return f"{window.start:%Y%m%dT%H%M%SZ}-{window.end:%Y%m%dT%H%M%SZ}.parquet"
