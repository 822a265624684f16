"""An address gives a file system and a path, and a store's errors say whether to try again."""

import base64
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.request import Request, urlopen

import pytest
from pyarrow import fs

from fsops import Monitor
from fsops.errors import SettingsError, UnavailableError
from fsops.pipeline.job import Job
from fsops.stores import explained, locate
from tests.support.programs import free_port
from tests.support.stores import SECRET, VARIABLES


def list_folder(address, credentials=None):
    folder = locate(address, "source.path", credentials)
    with explained(folder):
        return [info.base_name for info in folder.filesystem.get_file_info(fs.FileSelector(folder.path))]


def test_a_local_address_is_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert str(locate("a b/", "x") / "c") == str(locate(f"file://{tmp_path}/a b/c", "x")) == str(Path.cwd() / "a b/c")


def test_what_is_written_is_listed(remote_folder):
    file = locate(remote_folder, "x") / "a b.txt"
    with file.filesystem.open_output_stream(file.path) as stream:
        stream.write(b"1")
    assert str(file) == f"{remote_folder}/a b.txt"
    assert list_folder(remote_folder) == ["a b.txt"]


@pytest.mark.parametrize("address", [f"s3://key:{SECRET}@lake/a", f"abfs://lake/a?sv=1&sig={SECRET}", "hdfs://a/b"])
def test_other_addresses_are_refused_unquoted(address):
    with pytest.raises(SettingsError, match=r"history\.samples") as error:
        locate(address, "history.samples")
    assert SECRET not in str(error.value)


def test_a_wrong_bucket_is_final(s3_folder):
    with pytest.raises(SettingsError, match=r"s3://pond/a.*NO_SUCH_BUCKET"):
        list_folder("s3://pond/a")


def test_a_wrong_s3_key_is_final(s3_folder, stores):
    def check_keys_after(requests):
        address = f"http://127.0.0.1:{stores.ports['s3']}/moto-api/reset-auth"
        urlopen(Request(address, requests, {"Content-Type": "text/plain"})).close()

    check_keys_after(b"0")
    try:
        with pytest.raises(SettingsError, match="credentials") as error:
            list_folder(s3_folder)
    finally:
        check_keys_after(b"inf")
    assert SECRET not in str(error.value)


def test_a_wrong_azure_key_is_final(stores, monkeypatch):
    key = base64.b64encode(b"another key").decode()
    with pytest.raises(SettingsError, match="credentials") as error:
        list_folder(stores.new_folder("abfs", monkeypatch), {"AZURE_STORAGE_ACCOUNT_KEY": key})
    assert key not in str(error.value)


@pytest.mark.parametrize("scheme", VARIABLES)
def test_an_outage_is_retried(scheme, monkeypatch):
    monkeypatch.setattr("fsops.stores._TIMEOUT_SECONDS", 1)
    with pytest.raises(UnavailableError, match=f"Cannot reach {scheme}://lake/a"):
        list_folder(f"{scheme}://lake/a", VARIABLES[scheme](free_port()))


@pytest.mark.parametrize(("status", "error"), [(503, UnavailableError), (403, SettingsError)])
@pytest.mark.parametrize("reader", ["s3", "gs", "abfs", "delta"])
def test_a_busy_store_is_retried_and_a_refusing_one_is_not(reader, status, error, monkeypatch):
    from fsops.sources.files import delta, listing

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_HEAD = do_GET

    monkeypatch.setattr("fsops.stores._TIMEOUT_SECONDS", 1)
    scheme = reader.replace("delta", "s3")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address, variables = f"{scheme}://lake/a", VARIABLES[scheme](server.server_port)
        with pytest.raises(error):
            delta.list_table(locate(address, "x", variables), "") if reader == "delta" else listing.list_files(
                address, variables
            )
        server.shutdown()


def test_a_given_key_is_not_mixed_with_the_token_of_another(s3_folder, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of the worker")
    variables = locate(s3_folder, "x", {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}).variables
    assert "AWS_SESSION_TOKEN" not in variables
    assert variables["AWS_REGION"] == "us-east-1"


@pytest.mark.parametrize(
    ("address", "location"),
    [
        (f"s3a://key:{SECRET}@lake/a", "s3a://lake/a"),
        ("s3://lake/to=ann@shop/day=?/*", "s3://lake/to=ann@shop/day=?/*"),
        ("abfs://lake@shop.dfs.core.windows.net/a?sv=1&sig=x", "abfs://lake@shop.dfs.core.windows.net/a"),
    ],
)
def test_history_keeps_the_whole_address_without_credentials(address, location):
    assert Job(Monitor(name="a", source={"path": address, "time": "ts"}, windows={"every": "1d"})).location == location
