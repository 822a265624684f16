import itertools
from functools import partial

import pytest

from tests.support.browser import chromium
from tests.support.mlflow import mlflow_server
from tests.support.pages import in_sandbox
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


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A script error, or a request to a network, fails the test."""
    page, problems = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(("blob:", "file:")) or problems.append(request))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    yield page
    page.close()
    assert problems == []


@pytest.fixture
def show(page):
    return partial(in_sandbox, page)
