"""Everything that one database does differently from another. No other module asks which one it is talking to."""

from fsops.databases import refuse_unsupported
from fsops.sources.sql.dialects.bigquery import BigQuery
from fsops.sources.sql.dialects.duckdb import DuckDb
from fsops.sources.sql.dialects.mysql import MySql
from fsops.sources.sql.dialects.postgres import Postgres
from fsops.sources.sql.dialects.snowflake import Snowflake
from fsops.sources.sql.dialects.spark import Spark
from fsops.sources.sql.dialects.sqlite import Sqlite
from fsops.sources.sql.dialects.standard import Dialect
from fsops.sources.sql.dialects.trino import Trino

_DIALECTS: dict[str, type[Dialect]] = {
    "bigquery": BigQuery,
    "duckdb": DuckDb,
    "mariadb": MySql,
    "mysql": MySql,
    "postgresql": Postgres,
    "snowflake": Snowflake,
    "spark": Spark,
    "sqlite": Sqlite,
    "trino": Trino,
}


def dialect_for(backend: str) -> Dialect:
    """The dialect for a SQLAlchemy backend name. One that is not listed is taken to speak standard SQL."""
    refuse_unsupported(backend)
    return _DIALECTS.get(backend, Dialect)()
