"""File sources, opened without a monitor."""

from contextlib import closing
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa

from fsops.settings.source import FeatureSettings, SourceSettings
from fsops.sources.files.source import FileSource
from fsops.windows import Window

ALL_TIME = Window(datetime(1900, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC))


def file_source(path, zone="UTC", features=None, **settings):
    settings = SourceSettings(path=str(path), **{"time": "ts", **settings})
    return closing(FileSource(settings, FeatureSettings(**features or {}), ZoneInfo(zone)))


def rows_of(source, window=ALL_TIME):
    """Each column as a list."""
    batches = [batch.to_pydict() for batch in source.read(window, source.schema.names)]
    return {name: [value for batch in batches for value in batch[name]] for name in source.schema.names}


def read_file(path, **settings):
    with file_source(path, **settings) as source:
        return rows_of(source)


def types_of(path, **settings):
    with file_source(path, **settings) as source:
        return {field.name: str(field.type) for field in source.schema if not pa.types.is_timestamp(field.type)}


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def day(number):
    """That day of January 2024."""
    return Window(utc(2024, 1, number), utc(2024, 1, number + 1))
