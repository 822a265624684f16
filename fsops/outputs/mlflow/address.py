"""Where MLflow is, with the credentials taken apart from the address so that it can be shown."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from fsops.databases import parse_url
from fsops.errors import SettingsError
from fsops.redaction import keep_secret
from fsops.settings.mlflow import MlflowSettings

WINDOW_END_TAG = "fsops.window_end"
REPORT_FILE = "report.html"

# Without this, MLflow opens on its page for setting up tracing.
_RUNS_VIEW = "workflowType=machine_learning"
# Up to the last @, since passwords hold that character too.
_SERVER = re.compile(r"(https?://)(?:([^:/]*)(?::(.*))?@)?(.+)", re.DOTALL)
_DATABASES = ("sqlite", "postgres", "mysql", "mssql")


@dataclass(frozen=True)
class Address:
    uri: str = field(repr=False)
    credentials: dict[str, str] = field(default_factory=dict, repr=False)
    """As MLflow's environment variables. Empty leaves those of the process in force."""
    file: Path | None = None
    """The database of a SQLite store."""
    ui: str | None = None

    @classmethod
    def of(cls, settings: MlflowSettings) -> Self | None:
        """None where neither the settings nor the environment give one."""
        uri = settings.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
        ui = settings.ui_url and settings.ui_url.rstrip("/")
        if not uri:
            return None
        if server := _SERVER.fullmatch(uri):
            scheme, username, password, place = server.groups("")
            keep_secret(password)
            uri = scheme + place.rstrip("/")
            return cls(uri, _credentials(settings, unquote(username), unquote(password)), ui=ui or uri)
        if uri.startswith(_DATABASES):
            return cls._of_database(uri, ui)
        if uri != "databricks" and ("://" not in uri or uri.startswith("file:")):
            raise SettingsError(
                "mlflow.tracking_uri is neither a server nor a database. "
                "Write one such as http://localhost:5000 or sqlite:///mlflow.db."
            )
        return cls(uri, ui=ui)

    @classmethod
    def _of_database(cls, uri: str, ui: str | None) -> Self:
        url = parse_url(uri, "mlflow.tracking_uri")
        if url.get_backend_name() != "sqlite":
            return cls(url.render_as_string(hide_password=False), ui=ui)
        if url.database in (None, "", ":memory:"):
            raise SettingsError("mlflow.tracking_uri names no file. Write one such as sqlite:///mlflow.db.")
        file = Path(str(url.database)).resolve()
        return cls(f"sqlite:///{file}", file=file, ui=ui)

    def run_link(self, experiment_id: str, run_id: str, artifact: str | None = None) -> str | None:
        page = f"/artifacts/{artifact}" if artifact else ""
        return self.ui and f"{self.ui}/#/experiments/{experiment_id}/runs/{run_id}{page}?{_RUNS_VIEW}"

    def runs_link(self, experiment_id: str) -> str | None:
        return self.ui and f"{self.ui}/#/experiments/{experiment_id}/runs?{_RUNS_VIEW}"

    def experiments_link(self, name: str) -> str | None:
        return self.ui and f"{self.ui}/#/experiments?experimentSearchFilter={quote(name, safe='')}&{_RUNS_VIEW}"


def _credentials(settings: MlflowSettings, username: str, password: str) -> dict[str, str]:
    username, password, token = settings.username or username, settings.password or password, settings.token or ""
    keep_secret(password)
    keep_secret(token)
    # All three or none: a password left in the environment would win over this token.
    given = {"MLFLOW_TRACKING_USERNAME": username, "MLFLOW_TRACKING_PASSWORD": password, "MLFLOW_TRACKING_TOKEN": token}
    return given if password or token else {}
