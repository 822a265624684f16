"""Turns an Airflow connection to an object store into the variables that the store's clients know."""

import json
import tempfile
from contextlib import ExitStack

from airflow.sdk import Connection

from fsops.errors import SettingsError

_AZURE_APPLICATION = {"login": "AZURE_CLIENT_ID", "password": "AZURE_CLIENT_SECRET", "tenant_id": "AZURE_TENANT_ID"}
_AZURE_ACCOUNT = {"login": "AZURE_STORAGE_ACCOUNT_NAME", "password": "AZURE_STORAGE_ACCOUNT_KEY"}
_AZURE = {
    "account_name": "AZURE_STORAGE_ACCOUNT_NAME",
    "shared_access_key": "AZURE_STORAGE_ACCOUNT_KEY",
    "sas_token": "AZURE_STORAGE_SAS_TOKEN",
    "managed_identity_client_id": "AZURE_CLIENT_ID",
}
# By the type of connection, the variable for each of its fields and extras.
_VARIABLES = {
    "aws": {
        "login": "AWS_ACCESS_KEY_ID",
        "password": "AWS_SECRET_ACCESS_KEY",
        "aws_access_key_id": "AWS_ACCESS_KEY_ID",
        "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
        "aws_session_token": "AWS_SESSION_TOKEN",
        "region_name": "AWS_REGION",
        "endpoint_url": "AWS_ENDPOINT_URL",
    },
    "google_cloud_platform": {"key_path": "GOOGLE_APPLICATION_CREDENTIALS"},
    "wasb": _AZURE,
    "adls": _AZURE,
}
# Passing over one of these would read the store as somebody else.
_OTHER_WAYS_IN = {
    "role_arn",
    "profile_name",
    "impersonation_chain",
    "key_secret_name",
    "credential_config_file",
    "connection_string",
}


def store_credentials(connection: Connection, cleanup: ExitStack) -> dict[str, str]:
    """What the connection leaves out comes from the worker's environment."""
    kind, name = connection.conn_type or "", connection.conn_id
    if kind not in _VARIABLES:
        raise SettingsError(
            f"The connection {name!r} is of type {kind!r}, but source.path needs one of {', '.join(_VARIABLES)}."
        )
    extras = {key.removeprefix(f"extra__{kind}__"): value for key, value in connection.extra_dejson.items()}
    extras |= {"login": connection.login, "password": connection.password, "host": connection.host}
    fields = {key: value for key, value in extras.items() if value}
    if unread := fields.keys() & _OTHER_WAYS_IN:
        raise SettingsError(
            f"fsops cannot use {min(unread)} in the connection {name!r}. Give the connection keys of its own, or "
            "remove source.conn_id and give the worker that identity."
        )
    variables = _VARIABLES[kind]
    if variables is _AZURE:
        variables = variables | (_AZURE_APPLICATION if "tenant_id" in fields else _AZURE_ACCOUNT)
        variables["host"] = "AZURE_STORAGE_ENDPOINT" if "://" in fields.get("host", "") else _AZURE["account_name"]
    if key := fields.get("keyfile_dict"):
        file = cleanup.enter_context(tempfile.NamedTemporaryFile("w", suffix=".json"))  # noqa: SIM115
        print(key if isinstance(key, str) else json.dumps(key), file=file, flush=True)
        fields["key_path"] = file.name
    found = {variable: str(fields[field]) for field, variable in variables.items() if field in fields}
    if account := found.get(_AZURE["account_name"]):
        found[_AZURE["account_name"]] = account.partition(".")[0]  # it may be given as its host
    return found
