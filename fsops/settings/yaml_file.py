"""Reads a monitor file into plain data, with environment variables filled in and paths made absolute."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from fsops.errors import SettingsError
from fsops.redaction import SECRET_NAME, keep_secret

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_FILE_URL = re.compile(r"((?:sqlite|duckdb)[+\w]*:///)(?!:memory:|file:|md:)(.+)")
_URL_KEYS = {"url", "tracking_uri"}


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the settings to convert, so that a column named `no` or `007` keeps its name."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        mapping = super().construct_mapping(node, deep)
        for key, value in node.value:
            if key.value == "params":  # an estimator's arguments have no declared types to convert to
                mapping["params"] = yaml.safe_load(yaml.serialize(value))
        return mapping


for _tag in ("bool", "int", "float", "timestamp"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


def read_settings(path: Path) -> dict[str, Any]:
    try:
        values = yaml.load(path.read_bytes(), _TextLoader)
    except OSError as error:
        raise SettingsError(f"Cannot read it: {error.strerror}. `fsops init` writes a monitor file.") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise SettingsError(
            f"Line {line} is not valid YAML: {error.problem}. Indent with plain spaces (text pasted from a web page "
            "may hold no-break ones), and put single quotes around text that holds a colon, a brace or a backslash."
        ) from None
    except yaml.YAMLError:
        raise SettingsError("It is not UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(values, dict):
        raise SettingsError("Expected the keys name, source, windows and history. `fsops init` writes a monitor file.")
    return {str(key): _resolve(key, value, path.resolve().parent) for key, value in values.items()}


def _resolve(key: str, value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {name: _resolve(name, item, folder) for name, item in value.items()}
    if isinstance(value, list):
        return [_resolve(key, item, folder) for item in value]
    if not isinstance(value, str):
        return value
    text = _VARIABLE.sub(_variable_value, value)
    # Beside the monitor file, because a scheduler's working directory is anyone's guess.
    if key == "path" and "://" not in text:
        return str(folder / Path(text).expanduser())
    if key in _URL_KEYS and (file_url := _FILE_URL.fullmatch(text)):
        return f"{file_url[1]}{folder / file_url[2]}"
    return text


def _variable_value(match: re.Match[str]) -> str:
    name, default = match.groups()
    value = os.environ.get(name, default)
    if value is None:
        raise SettingsError(f"The environment variable {name} is not set. Export it, or write ${{{name}:-a default}}.")
    is_url_password = match.string[match.end() :].startswith("@") and "://" in match.string[: match.start()]
    if is_url_password or SECRET_NAME.search(name):
        keep_secret(value)
    return quote(value, safe="") if is_url_password else value
