import os
import sqlite3
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import sqlalchemy as sa
from hypothesis import settings

from tests.support import databases
from tests.support.programs import ROOT

os.environ.update(DO_NOT_TRACK="1", MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of processes compiles the source anew
# No test may use the developer's own cloud account, or ask a metadata server for one.
for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_"))]:
    del os.environ[name]
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)

settings.register_profile("fsops", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("fsops")


@sa.event.listens_for(sa.Engine, "connect")
def _do_not_wait_for_the_disk(connection, _record):
    """That guards against a power cut, which no test makes, and takes a fifth of many tests' time."""
    if isinstance(connection, sqlite3.Connection):
        with suppress(sqlite3.DatabaseError):  # some tests open files that are locked, or are no databases
            connection.execute("PRAGMA synchronous = OFF")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("FSOPS_DATA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; point FSOPS_DATA at them (see docs/benchmarks-selection.md)")
    return folder


@pytest.fixture(scope="session")
def postgres_server():
    with databases.postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def mariadb_server():
    with databases.mariadb_server() as url:
        yield url


@pytest.fixture
def postgres_url(postgres_server):
    return databases.new_database(postgres_server)


@pytest.fixture
def mariadb_url(mariadb_server):
    return databases.new_database(mariadb_server)


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'test.db'}"


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def database_url(request):
    """An empty database of each kind that history supports."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture(scope="session")
def stores(tmp_path_factory):
    from tests.support.stores import Stores

    with ExitStack() as cleanup:
        yield Stores(tmp_path_factory, cleanup)


@pytest.fixture
def s3_folder(stores, monkeypatch):
    """The address of an empty folder on an S3 server, whose endpoint and keys are in the environment."""
    return stores.new_folder("s3", monkeypatch)


@pytest.fixture(params=["s3", "gs", "abfs"])
def remote_folder(request, stores, monkeypatch):
    return stores.new_folder(request.param, monkeypatch)
