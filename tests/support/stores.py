"""Object stores on loopback. Each client is given its endpoint, region and keys, so that it tries no other address."""

import base64
import os
import socket
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from pyarrow import fs

from fsops.stores import locate
from tests.support.programs import free_port, need_module, need_program, running, wait_until

SECRET = "s3cr3t/of+the-store"
AZURE_KEY = base64.b64encode(SECRET.encode()).decode()


def s3_variables(port):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "AKIDLOOPBACK",
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }


def gs_variables(port):
    return {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}"}


def abfs_variables(port):
    return {
        "AZURE_STORAGE_ENDPOINT": f"http://127.0.0.1:{port}/account",
        "AZURE_STORAGE_ACCOUNT_NAME": "account",
        "AZURE_STORAGE_ACCOUNT_KEY": AZURE_KEY,
    }


VARIABLES = {"s3": s3_variables, "gs": gs_variables, "abfs": abfs_variables}


def _command(scheme, port):
    if scheme == "s3":
        need_module("moto")
        return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    if scheme == "gs":
        need_module("gcp_storage_emulator")
        start = ["start", "-H", "127.0.0.1", "--port", port, "--in-memory", "--default-bucket", "lake"]
        return [sys.executable, "-m", "gcp_storage_emulator", *start]
    options = ["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck"]
    return [need_program("azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", port, *options]


def _listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@contextmanager
def server(scheme, folder):
    """Yields its port. Its requests are in the folder's file `log`."""
    port = free_port()
    environment = {**os.environ, "AZURITE_ACCOUNTS": f"account:{AZURE_KEY}"}
    with running(_command(scheme, str(port)), folder / "log", cwd=folder, env=environment):
        wait_until(lambda: _listens(port), scheme)
        if scheme == "s3":
            options = {"access_key": "AKIDLOOPBACK", "secret_key": SECRET, "region": "us-east-1"}
            s3 = fs.S3FileSystem(endpoint_override=f"http://127.0.0.1:{port}", allow_bucket_creation=True, **options)
            s3.create_dir("lake")
        elif scheme == "abfs":
            locate("abfs://lake", "test", abfs_variables(port)).filesystem.create_dir("lake")
        yield port


class Stores:
    """Starts each server when it is first asked for."""

    def __init__(self, folders, cleanup):
        self._folders, self._cleanup, self.ports, self.logs = folders, cleanup, {}, {}

    def new_folder(self, scheme, monkeypatch: pytest.MonkeyPatch):
        """The address of an empty folder, with the store's credentials in the environment."""
        if scheme not in self.ports:
            folder = self._folders.mktemp(scheme)
            self.ports[scheme], self.logs[scheme] = self._cleanup.enter_context(server(scheme, folder)), folder / "log"
        for name, value in VARIABLES[scheme](self.ports[scheme]).items():
            monkeypatch.setenv(name, value)
        return f"{scheme}://lake/{uuid.uuid4().hex[:8]}"


def upload(folder: Path, address):
    target = locate(address, "test")
    for file in filter(Path.is_file, folder.rglob("*")):
        path = (target / file.relative_to(folder).as_posix()).path
        with target.filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(file.read_bytes())
