"""An MLflow client whose calls end in time, fail with fsops's errors, and leave the process as they found it."""

import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import Any, cast

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException

from fsops.errors import FsopsError, SettingsError, UnavailableError
from fsops.outputs.mlflow.address import Address
from fsops.outputs.mlflow.sqlite_store import prepare_store
from fsops.redaction import redact
from fsops.threads import call_within

# MLflow takes credentials and retry limits from the environment only, which all threads share.
_environment_lock = Lock()
_REFUSED = (401, 403)
_WRONG_REQUEST = (400, 404)
_LONGEST_CAUSE = 300
_DOWNLOAD_SECONDS = 600


class AlreadyExistsError(FsopsError):
    """Someone else has made it first."""


def connect(address: Address, timeout_seconds: float) -> MlflowClient:
    return cast(MlflowClient, _GuardedClient(address, timeout_seconds))


def download(address: Address, timeout_seconds: float, uri: str, folder: str) -> str:
    """Fetch what a `models:/`, `runs:/` or artifact store's URI names. That may take many requests."""
    client = _GuardedClient(address, timeout_seconds)
    client._seconds = max(client._seconds, _DOWNLOAD_SECONDS)
    stores = {"tracking_uri": address.uri, "registry_uri": client._registry}
    return str(client._call(download_artifacts, uri, dst_path=folder, **stores))


class _GuardedClient:
    def __init__(self, address: Address, timeout_seconds: float) -> None:
        self._address = address
        # A file cannot stall, and making its tables may take longer than any request.
        self._seconds = 3600 if address.file else timeout_seconds
        self._variables = {
            "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # the default waits four minutes on a refused port
            "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
            "MLFLOW_HTTP_REQUEST_TIMEOUT": str(math.ceil(timeout_seconds) + 1),
            "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
            "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
            **address.credentials,
        }
        if address.file:
            self._call(prepare_store, address.file)
        # Left to itself, the registry would follow the caller's global setting.
        self._registry = None if address.uri.startswith("databricks") else address.uri
        self._client = self._call(MlflowClient, address.uri, self._registry)
        self._registry_uri = self._client._registry_uri

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, getattr(self._client, name))

    def _call(self, method: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        outcome: Future[Any] = Future()
        deadline = time.monotonic() + self._seconds
        if _environment_lock.acquire(timeout=self._seconds):
            try:
                with _environment(self._variables):
                    outcome = call_within(deadline - time.monotonic(), partial(method, *args, **options))
            finally:
                _environment_lock.release()
        if not outcome.done():
            raise UnavailableError(
                f"MLflow at {self._address.uri} gave no answer in {self._seconds:g} s. "
                "Check the server, or raise mlflow.timeout_seconds."
            )
        if error := outcome.exception():
            raise _explain(error, self._address) from None
        return outcome.result()


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _explain(error: BaseException, address: Address) -> FsopsError:
    place, said = f"MLflow at {address.uri}", _first_cause(error)
    if isinstance(error, MlflowException):
        if error.error_code == "RESOURCE_ALREADY_EXISTS":
            return AlreadyExistsError(f"{place} said: {said}.")
        if error.get_http_status_code() in _REFUSED:
            return SettingsError(
                f"{place} refused access: {said}. Check the credentials, and the server's --allowed-hosts."
            )
        if error.get_http_status_code() in _WRONG_REQUEST:
            return SettingsError(f"{place} refused a request: {said}. Check the mlflow settings.")
    # A file that is not merely busy will be no better at the next try.
    if isinstance(error, PermissionError | ImportError) or (address.file and "locked" not in said):
        return SettingsError(f"{place} cannot be used: {said}. Check mlflow.tracking_uri and its artifact store.")
    return UnavailableError(f"{place} failed: {said}. Check that it is up, and mlflow.tracking_uri.")


def _first_cause(error: BaseException) -> str:
    """Such as 'Connection refused', which MLflow, requests and urllib3 each wrap in a line of their own."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return " ".join(redact(str(error)).split())[:_LONGEST_CAUSE].rstrip(".") or type(error).__name__
