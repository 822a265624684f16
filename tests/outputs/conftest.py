import itertools

import pytest

from tests.support.mlflow import mlflow_server
from tests.support.tables import daily_monitor

_numbers = itertools.count()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("mlflow")) as url:
        yield url


@pytest.fixture
def client(server):
    from mlflow import MlflowClient

    return MlflowClient(server, server)


@pytest.fixture
def make_monitor(tmp_path, server):
    """Monitors that publish to the server. Those of one test share a name, a history and an experiment."""
    default_name = f"shop{next(_numbers)}"

    def make(mlflow=None, name=default_name, **sections):
        # A run may gain a parameter that was unset, so only a change of one that is set gives another run.
        sections["selection"] = {"n_features": 20, **sections.get("selection", {})}
        return daily_monitor(tmp_path, name=name, mlflow={"tracking_uri": server, **(mlflow or {})}, **sections)

    return make
