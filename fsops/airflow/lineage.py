"""A job's tables and files, under the names that OpenLineage gives them."""

from collections.abc import Iterable
from urllib.parse import urlsplit

import sqlalchemy as sa
from openlineage.client.event_v2 import Dataset

from fsops.pipeline.job import Job
from fsops.sources.sql import SqlSource

_SCHEMES = {"postgresql": "postgres", "mariadb": "mysql"}
_PORTS = {"postgres": 5432, "mysql": 3306}


def source_datasets(job: Job) -> list[Dataset]:
    """Opens no connection: Airflow asks in a process of its own, after the job has closed."""
    settings = job.monitor.source
    if settings.path:
        parts = urlsplit(settings.path)
        if parts.netloc:
            return [Dataset(f"{parts.scheme}://{parts.hostname}", parts.path.lstrip("/"))]
        return [Dataset("file", settings.path)]
    if not isinstance(source := job.source, SqlSource):
        return []
    from openlineage_sql import parse

    tables = parse([f"SELECT * FROM {source.relation.sql}"], dialect="generic").in_tables
    url = source.warehouse.engine.url
    return [_table(url, table.name, table.schema, table.database) for table in tables]


def history_datasets(job: Job, tables: Iterable[str]) -> list[Dataset]:
    return [_table(job.history.url, name) for name in tables]


def _table(url: sa.URL, name: str, schema: str | None = None, database: str | None = None) -> Dataset:
    scheme = _SCHEMES.get(url.get_backend_name(), url.get_backend_name())
    if not url.host:  # an embedded database, whose file is the namespace
        return Dataset(
            f"{scheme}://{(url.database or '').removeprefix('file://')}", ".".join(filter(None, [schema, name]))
        )
    port = url.port or _PORTS.get(scheme)
    database = database or url.database
    parts = (
        [schema or database, name]
        if scheme == "mysql"
        else [database, schema or ("public" if scheme == "postgres" else None), name]
    )
    return Dataset(f"{scheme}://{url.host}{f':{port}' if port else ''}", ".".join(filter(None, parts)))
