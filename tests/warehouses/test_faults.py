"""Which faults are retried, as the real drivers report them."""

from contextlib import closing

import pytest

import fsops
from fsops.data.columns import kind_of
from fsops.errors import SettingsError, UnavailableError
from fsops.sources import open_source
from tests.engines.test_agreement import FIRST, rows
from tests.support.programs import free_port
from tests.warehouses.bigquery_server import json_server
from tests.warehouses.conftest import SNOWFLAKE_URL

ROWS = rows(3, y=[0, 1], note=["5%%", "5%", "%(a)s"])
TRINO_URL = "trino://ada@127.0.0.1:{port}/memory/default"


def read(column="y", **source):
    source = {"time": "ts", **({} if "query" in source else {"table": "events"}), **source}
    with closing(open_source(fsops.Monitor(name="test", source=source, windows={"every": "1d"}))) as opened:
        return [value for batch in opened.read(FIRST, [column]) for value in batch[column].to_pylist()]


def test_wrong_settings_are_named_and_not_retried(store):
    source = store(ROWS)
    with pytest.raises(SettingsError, match=r"(?i)There is no table 'events_\w+x'.* Did you mean 'events_"):
        read(**source | {"table": f"{source['table']}x"})
    with pytest.raises(SettingsError, match=r"(?i)amuont"):
        read(**source, where="amuont > 0")


def test_percent_signs_and_arrays_pass_through_a_query(store, place):
    source = store(ROWS)
    array = {"trino": "ARRAY[1, 2]", "snowflake": "PARSE_JSON('[1, 2]')", "bigquery": "[1, 2]"}[place]
    query = f"SELECT *, {array} AS tags FROM {source['table']} WHERE note IN ('5%%', '%(a)s')"
    assert sorted(read("note", url=source["url"], query=query)) == ["%(a)s", "5%%"]
    source = {"url": source["url"], "query": query, "time": "ts"}
    with closing(open_source(fsops.Monitor(name="test", source=source, windows={"every": "1d"}))) as opened:
        assert kind_of(opened.schema.types[-1]) is None


@pytest.mark.parametrize(
    ("status", "kind", "name", "expected"),
    [
        (200, "INSUFFICIENT_RESOURCES", "QUERY_QUEUE_FULL", UnavailableError),
        (200, "INTERNAL_ERROR", "SERVER_STARTING_UP", UnavailableError),
        (200, "EXTERNAL", "HIVE_METASTORE_ERROR", UnavailableError),
        (200, "USER_ERROR", "PERMISSION_DENIED", SettingsError),
        (503, None, "503", UnavailableError),
        (500, None, "500", UnavailableError),
        (401, None, "401", SettingsError),
        (403, None, "403", SettingsError),
    ],
)
def test_trinos_faults(status, kind, name, expected):
    error = {"errorType": kind, "errorName": name, "message": "No"}
    answer = {"id": "1", "infoUri": "", "stats": {"state": "FAILED"}, "error": error}
    with json_server(lambda *_: (status, answer)) as port, pytest.raises(expected, match=name):
        read(url=TRINO_URL.format(port=port))


@pytest.mark.parametrize(
    ("status", "reason", "expected"),
    [
        (403, "accessDenied", SettingsError),
        (400, "invalidQuery", SettingsError),
        (403, "quotaExceeded", UnavailableError),
        (400, "tableUnavailable", UnavailableError),
        (504, "timeout", UnavailableError),
    ],
)
def test_bigquerys_faults(bigquery, status, reason, expected):
    bigquery.fault = status, reason
    with pytest.raises(expected, match="Refused by the test"):
        read(url="bigquery://shop", table="sales.events")


def test_bigquery_without_credentials_is_a_wrong_setting(monkeypatch):
    from google.auth.exceptions import DefaultCredentialsError

    def find_none(*_, **__):
        raise DefaultCredentialsError("Your default credentials were not found")

    monkeypatch.setattr("google.auth.default", find_none)
    with pytest.raises(SettingsError, match="credentials were not found"):
        read(url="bigquery://shop")


@pytest.mark.parametrize(("status", "expected"), [(200, SettingsError), (503, UnavailableError)])
def test_snowflakes_faults(status, expected):
    answer = {"success": False, "code": "390100", "message": "Incorrect username or password", "data": {}}
    with (
        json_server(lambda *_: (status, answer)) as port,
        pytest.raises(expected, match=r"Incorrect username|Try again"),
    ):
        read(url=SNOWFLAKE_URL.format(port=port))


@pytest.mark.parametrize("url", [TRINO_URL, SNOWFLAKE_URL], ids=["trino", "snowflake"])
def test_a_closed_port_may_open(url):
    with pytest.raises(UnavailableError):
        read(url=url.format(port=free_port()))
