"""Where scores are kept."""

from pydantic import Field

from fsops.errors import SettingsError
from fsops.settings.base import Settings


class HistorySettings(Settings):
    url: str | None = Field(None, repr=False)
    """SQLAlchemy URL of a SQLite, PostgreSQL, MySQL or MariaDB database. It may be shared with Airflow or MLflow."""
    conn_id: str | None = None
    """Airflow connection of that database. Under Airflow it wins over `url`."""
    samples: str | None = Field(None, min_length=1)
    """A folder, or an s3://, gs:// or abfs:// address, that keeps a sample of each recent window's rows."""

    @property
    def address(self) -> str:
        """The URL, for a caller that cannot do without it."""
        if not self.url:
            outside = " history.conn_id works only inside Airflow." if self.conn_id else ""
            raise SettingsError(f'There is no history.url.{outside} Add: history: {{url: "sqlite:///history.db"}}')
        return self.url
