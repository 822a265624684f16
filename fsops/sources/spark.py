"""A Spark table, query or Parquet path, through a local session or Spark Connect."""

import os
import re
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from fsops.databases import driver_message
from fsops.errors import InputError, SettingsError, require_extra
from fsops.redaction import keep_secret
from fsops.settings.source import FeatureSettings, SourceSettings
from fsops.sources.files.folders import Folders
from fsops.sources.files.listing import TABLE_LOGS, list_files, refuse_logged_table
from fsops.sources.sql.dialects.spark import session_engine
from fsops.sources.sql.source import SqlSource
from fsops.stores import locate, without_credentials

# Any of these means that the site has said where Spark runs.
_SITE_SETTINGS = ("SPARK_REMOTE", "SPARK_HOME", "SPARK_CONF_DIR", "PYSPARK_SUBMIT_ARGS", "PYSPARK_GATEWAY_PORT")
_ON_THIS_MACHINE = {
    "spark.master": "local[*]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
}
# Some 5 seconds. Spark itself would go on for 10 minutes, which is better left to the scheduler.
_CONNECT_RETRIES = 4
_CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"


class SparkSource(SqlSource):
    def __init__(
        self, settings: SourceSettings, features: FeatureSettings, zone: ZoneInfo, _engine: object = None
    ) -> None:
        if (settings.url and not settings.is_spark_connect) or settings.conn_id:
            raise SettingsError(
                "`engine: spark` reads a Spark table or a Parquet path, not a database. Set source.url to "
                "sc://host:port or leave it out, or use `engine: pushdown` to count inside the database."
            )
        if settings.time_parts:
            raise SettingsError("`engine: spark` cannot join source.time_parts. Build the time in source.query.")
        if settings.path and (settings.query or settings.credentials):
            raise SettingsError("`engine: spark` takes no source.query or credentials beside `path`. Remove one side.")
        if settings.path and "://" not in settings.path:
            # Spark would read such a table's deleted rows.
            path = Path(settings.path).resolve()
            for folder in () if path.is_file() else (path, *path.parents):
                location = locate(str(folder), "source.path")
                refuse_logged_table(location, Folders(location))
            if path.is_dir():
                list_files(settings.path)  # which also looks in the folders below
        self.session = _open_session(settings.url)
        self._is_own_session = bool(settings.url)
        self._view = f"fsops_{uuid.uuid4().hex}" if settings.path else None
        readable = settings.model_copy(update={"table": self._view}) if self._view else settings
        super().__init__(readable, features, zone, session_engine(self.session))
        if self._view:
            self.name = self.warehouse.subject = f"path {settings.path!r}"
            if settings.path and (settings.url or "://" in settings.path):
                _refuse_logged_table(self.session, settings.path)
            with self.warehouse.explained("Check source.path. Spark reads it as Parquet."):
                self.session.read.option("mergeSchema", "true").parquet(settings.path).createTempView(self._view)

    def close(self) -> None:
        """A session without a URL belongs to the process, which may have other uses for it."""
        if self._is_own_session:
            self.session.stop()
        elif self._view:
            self.session.catalog.dropTempView(self._view)


def _refuse_logged_table(session: Any, address: str) -> None:
    """In this folder or one above it. Spark has to look, since only it may have the store's driver and credentials."""
    scheme, mark, path = address.rstrip("/").rpartition("://")
    parts, logs = path.split("/"), ",".join(f"{log}/{files or '*'}" for log, files in TABLE_LOGS.values())
    for folder in (scheme + mark + "/".join(parts[:depth]) for depth in range(len(parts), 0, -1)):
        with suppress(require_extra("pyspark.errors", "spark").PySparkException):  # as when nothing matches
            if session.read.format("binaryFile").load(f"{folder}/{{{logs}}}").inputFiles():
                raise InputError(
                    f"{without_credentials(folder)} is a Delta, Iceberg, Hudi or Paimon table, whose files also hold "
                    "deleted rows. Name it by source.table or source.query."
                )


def _open_session(url: str | None) -> Any:
    sessions = require_extra("pyspark.sql", "spark").SparkSession
    try:
        if url:
            return _connect(sessions, url)
        if active := sessions.getActiveSession():
            return active
        builder = sessions.builder.appName("fsops")
        if not any(map(os.environ.get, _SITE_SETTINGS)):
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # the workers must find fsops
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            builder = builder.config(map=_ON_THIS_MACHINE)
        # It would print a Java stack trace beside each error that is explained here.
        require_extra("pyspark.logger", "spark").PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True
        return builder.getOrCreate()
    except (require_extra("pyspark.errors", "spark").PySparkException, ImportError) as error:
        mend = "Check source.url." if url else "Spark needs Java 17 or newer: install it, or set JAVA_HOME."
        raise SettingsError(f"Cannot start a Spark session: {driver_message(error)}. {mend}") from None


def _connect(sessions: Any, url: str) -> Any:
    from pyspark.sql.connect.client.retries import DefaultPolicy

    for token in re.findall(r"token=([^;]+)", url):
        keep_secret(token)
    was_remote = _CONNECT_MODE in os.environ
    session = sessions.builder.remote(url).create()
    if not was_remote:  # PySpark sets it for the whole process, which could then start no other kind of session
        os.environ.pop(_CONNECT_MODE, None)
    session.client.set_retry_policies([DefaultPolicy(max_retries=_CONNECT_RETRIES)])
    return session
