import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import databases
from tests.support.programs import ROOT

os.environ.update(DO_NOT_TRACK="1", MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")

settings.register_profile("fsops", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("fsops")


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
