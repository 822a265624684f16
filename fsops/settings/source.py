"""Where the rows are, and which of their columns are features."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fsops.settings.base import Names, Settings, ZoneName
from fsops.settings.csv import CsvSettings

MAIN_TABLE = "data"
"""What a query on files calls the rows of `path`."""


class SourceSettings(Settings):
    url: str | None = Field(None, repr=False)
    """SQLAlchemy URL of the warehouse, or sc://host:port for Spark Connect. Keep secrets in ${VARIABLES}."""
    conn_id: str | None = None
    """Airflow connection of the warehouse, or of the object store. Under Airflow it wins over `url`."""
    path: str | None = None
    """A CSV or Parquet file, a folder, a pattern or a Delta or Iceberg table: by the monitor file, or in s3://..."""
    files: dict[str, str] = Field(default_factory=dict)
    """Further paths for a `query` on files, each under the name that the query uses: {labels: labels.csv}."""
    credentials: dict[str, str] = Field(default_factory=dict, repr=False)
    """For an object store, values in place of the environment's: {AWS_SECRET_ACCESS_KEY: "${LAKE_SECRET}"}."""
    table: str | None = None
    """Table or view, as `name` or `schema.name`."""
    query: str | None = None
    """A SELECT statement to read in place of a table. Beside `path`, it calls those rows `data`."""
    where: str | None = None
    """SQL condition that rows must meet."""
    time: str
    """Column that places each row in time. Rows where it is null belong to no window."""
    label: str | None = None
    """Column to predict. Without one, only drift is scored."""
    key: Names = ()
    """Columns that identify a row, and so are never features. A table's one-column primary key is found by itself."""
    timezone: ZoneName | None = None
    """Zone of times that carry no offset. By default, `windows.timezone`."""
    time_format: str | None = None
    """How times held as text or numbers are written: a strptime format, epoch_s (or _ms, _us, _ns), or excel."""
    time_parts: dict[Literal["month", "day", "hour", "minute", "second"], str] = Field(default_factory=dict)
    """For files whose `time` holds only the year or the date, the column of each further part: {month: m, day: d}."""
    csv: CsvSettings = CsvSettings()
    """How a CSV file is written, where the file itself leaves doubt."""

    @property
    def is_spark_connect(self) -> bool:
        return bool(self.url and self.url.startswith("sc://"))

    @property
    def is_in_store(self) -> bool:
        return any("://" in path for path in (self.path or "", *self.files.values()))

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.path and ((self.url and not self.is_spark_connect) or self.table):
            raise ValueError("`path` reads files, so it cannot go with url or table. Remove one side.")
        if self.path and self.conn_id and not self.is_in_store:
            raise ValueError("`path` is on this machine, so it cannot go with conn_id. Remove one of them.")
        if self.files and not (self.path and self.query):
            raise ValueError("`files` are for a `query` beside `path`. Add those, or remove it.")
        if MAIN_TABLE in map(str.lower, self.files):
            raise ValueError(f"In `files`, the name {MAIN_TABLE!r} is taken by `path`. Choose another.")
        if not self.path and bool(self.table) == bool(self.query):
            raise ValueError("Give one of `table` and `query` for a database, or `path` for files.")
        if self.time_parts and not self.path:
            raise ValueError("`time_parts` is for files. For a database, build the time in `query`.")
        for part, before in (("day", "month"), ("minute", "hour"), ("second", "minute")):
            if part in self.time_parts and before not in self.time_parts:
                raise ValueError(f"`time_parts` names the {part}, but not the {before}. Add it.")
        if self.label == self.time:
            raise ValueError("`time` and `label` name the same column. Choose another label.")
        return self


class FeatureSettings(Settings):
    include: Names = ()
    """Names or patterns (`sensor_*`) of the only columns to score. By default, all."""
    exclude: Names = ()
    """Names or patterns of columns to leave out."""
    categorical: Names = ()
    """Names or patterns of columns to score as categories, whatever their type."""
    numeric: Names = ()
    """Names or patterns of columns to score as numbers, whatever their type."""
