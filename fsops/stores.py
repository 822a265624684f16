"""Turns an address, on this machine or in an object store, into one of Arrow's file systems and a path in it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pyarrow import fs

from fsops.errors import FsopsError, SettingsError, UnavailableError
from fsops.redaction import SECRET_NAME, keep_secret

_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_", "STORAGE_EMULATOR_HOST")
_CREDENTIALS_IN_ADDRESS = re.compile(r"(?<=://)[^/:@]*:.*@|\?(\w+=[^&]*&)*(sig|endpoint_override|X-Amz-\w+)=.*")
# The clients' errors have no codes. These are the words of Arrow's three clients, and of deltalake's.
_OUTAGE = re.compile(
    r"NETWORK_CONNECTION|SERVICE_UNAVAILABLE|SLOW_DOWN|INTERNAL_FAILURE|THROTTLING|REQUEST_TIMEOUT|status:? (5\d\d|429)"
    r"|Status\((UNAVAILABLE|DEADLINE_EXCEEDED|INTERNAL|RESOURCE_EXHAUSTED)|Retry policy exhausted"
    r"|Fail to get a new connection|Error while (reading|sending|polling)|Azure Error: \[\w*\] (5\d\d|429)"
    r"|error sending request|status code\W+(5\d\d|429)|request or response body error"
)
_REFUSAL = re.compile(r"AWS Error|google::cloud::Status|Azure Error|Failed to get token|status code\W+[34]\d\d")
_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Location:
    """A file or a folder, which need not exist. As text it is its address, which holds no secret."""

    filesystem: fs.FileSystem = field(compare=False, repr=False)
    path: str
    """As `filesystem` takes it. In an object store, it starts with the bucket."""
    bucket: str = ""
    """The start of the address, such as s3://bucket. Empty on this machine."""
    variables: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The credentials, for a library that brings a client of its own."""

    def __str__(self) -> str:
        return f"{self.bucket}/{self.path.partition('/')[2]}" if self.bucket else self.path

    def __truediv__(self, name: str) -> Self:
        return self.at(f"{self.path.rstrip('/')}/{name}")

    def at(self, path: str) -> Self:
        """Another path in the same bucket."""
        return type(self)(self.filesystem, path, self.bucket, self.variables)

    def beside(self, address: str) -> "Location":
        """Any other address, with the same credentials."""
        if self.bucket and address.startswith(f"{self.bucket}/"):
            return self.at(self.path.partition("/")[0] + address.removeprefix(self.bucket))
        return locate(address, f"A file of {self}", self.variables)

    def read(self) -> bytes:
        with self.filesystem.open_input_file(self.path) as file:
            return file.read()

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        """In lower case."""
        return os.path.splitext(self.path)[1].lower()  # noqa: PTH122 (a Path for each of many files is slow)


def locate(address: str, setting: str, credentials: Mapping[str, str] | None = None) -> Location:
    """`credentials` go by the names of the usual environment variables. `setting` is what errors call the address."""
    scheme, is_remote, rest = re.sub("^file:(//)?(?=/)", "", address).partition("://")
    if not is_remote:
        return Location(fs.LocalFileSystem(), Path(scheme).absolute().as_posix(), "", _variables(credentials or {}))
    host, _, key = rest.partition("/")
    if scheme not in _FILE_SYSTEMS or not host:
        raise SettingsError(
            f"{setting} must be on this machine, or start with s3://BUCKET, gs://BUCKET or abfs://CONTAINER. "
            "Mount or copy the files, or use `engine: spark`."
        )
    if _CREDENTIALS_IN_ADDRESS.search(address):
        raise SettingsError(f"{setting} holds credentials or options. Move them to the environment, or a connection.")
    variables = _variables(credentials or {})
    bucket, _, account = host.partition("@")
    if account:
        variables["AZURE_STORAGE_ACCOUNT_NAME"] = account.partition(".")[0]
    try:
        filesystem = _FILE_SYSTEMS[scheme](variables)
    except (ValueError, OSError) as error:
        raise SettingsError(f"{setting}: Cannot use these credentials: {error}. Mend them.") from None
    return Location(filesystem, f"{bucket}/{key}".rstrip("/"), f"{scheme}://{host}", variables)


def without_credentials(address: str) -> str:
    """In abfs://container@account/, what stands before the @ is no credential."""
    return _CREDENTIALS_IN_ADDRESS.sub("", address)


@contextmanager
def explained(location: Location) -> Iterator[None]:
    """Makes a store's outage an error to retry, and its refusal a final one. Any other error passes."""
    try:
        yield
    except Exception as error:
        if not location.bucket or isinstance(error, FsopsError):
            raise
        said = in_one_line(error)
        if _OUTAGE.search(said):
            raise UnavailableError(f"Cannot reach {location}: {said}. Check the endpoint, or try again.") from None
        if _REFUSAL.search(said):
            raise SettingsError(
                f"Cannot use {location}: {said}. Check the bucket's name, its region, and the credentials."
            ) from None
        raise


def in_one_line(error: Exception) -> str:
    """What a client said, without the colours and arrows that deltalake adds."""
    return " ".join(re.sub(r"\x1b\[\d+m|\u21b3", "", str(error)).split()).rstrip(".")


@contextmanager
def as_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """For making a client that looks there by itself, and must find these credentials and no others."""

    def exchange(new: Mapping[str, str]) -> dict[str, str]:
        old = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(_VARIABLES)}
        os.environ.update(new)
        return old

    before = exchange(variables)
    try:
        yield
    finally:
        exchange(before)


def _variables(credentials: Mapping[str, str]) -> dict[str, str]:
    """A key that is given is never mixed with the environment's, such as with the session token of another."""
    clouds = tuple(name.partition("_")[0] for name in credentials if _is_secret(name))
    found = {name: value for name, value in os.environ.items() if name.startswith(_VARIABLES)}
    found = {name: value for name, value in found.items() if not (name.startswith(clouds) and _is_secret(name))}
    # Not every client knows the variable for S3 alone.
    found["AWS_ENDPOINT_URL"] = found.pop("AWS_ENDPOINT_URL_S3", "") or found.get("AWS_ENDPOINT_URL", "")
    found |= credentials
    for name in filter(_is_secret, found):
        keep_secret(found[name])
    return {name: value for name, value in found.items() if value}


def _is_secret(name: str) -> bool:
    return bool(SECRET_NAME.search(name)) or name.endswith("_KEY")


def _s3(variables: Mapping[str, str]) -> fs.FileSystem:
    get = variables.get
    return fs.S3FileSystem(
        access_key=get("AWS_ACCESS_KEY_ID"),
        secret_key=get("AWS_SECRET_ACCESS_KEY"),
        session_token=get("AWS_SESSION_TOKEN"),
        anonymous=get("AWS_SKIP_SIGNATURE") == "true",
        region=get("AWS_REGION") or get("AWS_DEFAULT_REGION"),
        endpoint_override=get("AWS_ENDPOINT_URL"),
        connect_timeout=_TIMEOUT_SECONDS,
        request_timeout=_TIMEOUT_SECONDS,
    )


def _google(variables: Mapping[str, str]) -> fs.FileSystem:
    # By itself, the client would go on trying for 15 minutes.
    options: dict[str, object] = {"retry_time_limit": timedelta(seconds=_TIMEOUT_SECONDS)}
    if emulator := variables.get("STORAGE_EMULATOR_HOST"):
        parts = urlsplit(emulator if "://" in emulator else f"http://{emulator}")
        options |= {"anonymous": True, "scheme": parts.scheme, "endpoint_override": parts.netloc}
    with as_environment(variables):  # Arrow takes a key file in no other way
        return fs.GcsFileSystem(**options)


def _azure(variables: Mapping[str, str]) -> fs.FileSystem:
    get = variables.get
    if not (account := get("AZURE_STORAGE_ACCOUNT_NAME")):
        raise ValueError("they name no account, as abfs://CONTAINER@ACCOUNT.dfs.core.windows.net/ would")
    options = {"account_key": get("AZURE_STORAGE_ACCOUNT_KEY"), "sas_token": get("AZURE_STORAGE_SAS_TOKEN")}
    if get("AZURE_CLIENT_SECRET") and not any(options.values()):
        options = {name: get(f"AZURE_{name.upper()}") for name in ("tenant_id", "client_id", "client_secret")}
    if endpoint := get("AZURE_STORAGE_ENDPOINT"):
        parts = urlsplit(endpoint)
        # Arrow puts the account before a host that starts with a dot, and after any other.
        authority = parts.netloc.removeprefix(account)
        options |= {"blob_storage_authority": authority, "dfs_storage_authority": authority.replace(".blob.", ".dfs.")}
        options |= {"blob_storage_scheme": parts.scheme, "dfs_storage_scheme": parts.scheme}
    return fs.AzureFileSystem(account, **{name: value for name, value in options.items() if value})


_FILE_SYSTEMS = {"s3": _s3, "s3a": _s3, "gs": _google, "abfs": _azure, "abfss": _azure}
