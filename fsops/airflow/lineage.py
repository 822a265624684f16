"""A job's tables and files, under the names that OpenLineage gives them."""

from collections.abc import Iterable
from urllib.parse import urlsplit

import sqlalchemy as sa
from openlineage.client.event_v2 import Dataset
from openlineage_sql import parse

from fsops.pipeline.job import Job
from fsops.sources.sql.source import SqlSource
from fsops.stores import without_credentials


def source_datasets(job: Job) -> list[Dataset]:
    """Opens no connection: Airflow asks in a process of its own, after the job has closed."""
    settings = job.monitor.source
    if settings.path:
        return [_files(path) for path in (settings.path, *settings.files.values())]
    if not isinstance(source := job.source, SqlSource):
        return []
    tables = parse([settings.query or f"SELECT * FROM {source.relation.sql}"], dialect="generic").in_tables
    return [_table(source.warehouse.engine.url, table.name, table.schema, table.database) for table in tables]


def history_datasets(job: Job, tables: Iterable[str]) -> list[Dataset]:
    return [_table(job.history.url, name) for name in tables]


def _files(address: str) -> Dataset:
    parts = urlsplit(without_credentials(address))
    return (
        Dataset(f"{parts.scheme}://{parts.netloc}", parts.path.lstrip("/"))
        if parts.netloc
        else Dataset("file", address)
    )


def _table(url: sa.URL, name: str, schema: str | None = None, database: str | None = None) -> Dataset:
    database = database or url.database or ""
    match backend := url.get_backend_name():
        case "postgresql":
            namespace, parts = f"postgres://{url.host}:{url.port or 5432}", [database, schema or "public"]
        case "mysql" | "mariadb":
            namespace, parts = f"mysql://{url.host}:{url.port or 3306}", [schema or database]
        case "sqlite" | "duckdb":
            namespace, parts = f"{backend}://{database.removeprefix('file://')}", [schema or ""]
        case _:
            namespace, parts = f"{backend}://{url.host}{f':{url.port}' if url.port else ''}", [database, schema or ""]
    return Dataset(namespace, ".".join(filter(None, [*parts, name])))
