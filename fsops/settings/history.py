"""Where scores are kept."""

from pydantic import Field

from fsops.settings.base import Settings


class HistorySettings(Settings):
    url: str | None = Field(None, repr=False)
    """SQLAlchemy URL of a SQLite, PostgreSQL, MySQL or MariaDB database. It may be shared with Airflow or MLflow."""
    conn_id: str | None = None
    """Airflow connection of that database. Under Airflow it wins over `url`."""
