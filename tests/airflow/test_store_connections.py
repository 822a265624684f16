import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from fsops.errors import SettingsError
from tests.support.programs import free_port, need_module
from tests.support.stores import SECRET, upload


def test_a_lake_is_read_with_a_connection_and_only_an_outage_is_retried(airflow, monitor, s3_folder, stores, tmp_path):
    upload(tmp_path, s3_folder)
    airflow.connections = {
        name: {
            "conn_type": "aws",
            "login": "AKIDLOOPBACK",
            "password": SECRET,
            "extra": {"endpoint_url": f"http://127.0.0.1:{port}", "region_name": "us-east-1"},
        }
        for name, port in {"lake": stores.ports["s3"], "down": free_port()}.items()
    }
    monitor["source"] |= {"path": f"{s3_folder}/rows.parquet", "conn_id": "lake"}
    wrong = monitor | {"source": monitor["source"] | {"path": "s3://pond/rows.parquet"}}
    airflow.write(f"""
        ScoreFeaturesOperator(task_id="score", monitor={monitor})
        ScoreFeaturesOperator(task_id="down", monitor={monitor}, conn_id="down")
        ScoreFeaturesOperator(task_id="wrong", monitor={wrong})
    """)

    run = airflow.run()

    assert run.states == {"score": "success", "down": "failed", "wrong": "failed"}
    assert run.returned["score"]["rows"] == 600
    assert (run.tries["down"], run.tries["wrong"]) == (2, 1)
    assert SECRET not in run.log + json.dumps(run.xcoms)
    assert SECRET.encode() not in (tmp_path / "history.db").read_bytes()


@pytest.fixture
def credentials(tmp_path, monkeypatch):
    need_module("airflow")
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    from airflow.sdk import Connection

    from fsops.airflow.store_connections import store_credentials

    with ExitStack() as cleanup:
        yield lambda kind, extra, **fields: store_credentials(
            Connection(conn_id="lake", conn_type=kind, extra=json.dumps(extra), **fields), cleanup
        )


def test_azure_and_google_connections(credentials):
    assert credentials("wasb", {}, login="shop", password="key") == {
        "AZURE_STORAGE_ACCOUNT_NAME": "shop",
        "AZURE_STORAGE_ACCOUNT_KEY": "key",
    }
    assert credentials("adls", {"tenant_id": "t"}, host="shop.dfs.core.windows.net", login="app", password="s") == {
        "AZURE_STORAGE_ACCOUNT_NAME": "shop",
        "AZURE_CLIENT_ID": "app",
        "AZURE_CLIENT_SECRET": "s",
        "AZURE_TENANT_ID": "t",
    }
    key = credentials("google_cloud_platform", {"keyfile_dict": {"type": "a"}})["GOOGLE_APPLICATION_CREDENTIALS"]
    assert json.loads(Path(key).read_text()) == {"type": "a"}


@pytest.mark.parametrize(("kind", "message"), [("aws", "role_arn"), ("postgres", "of type 'postgres'")])
def test_a_connection_that_cannot_be_followed_is_refused(credentials, kind, message):
    with pytest.raises(SettingsError, match=message):
        credentials(kind, {"role_arn": "arn:aws:iam::1:role/reader"})
