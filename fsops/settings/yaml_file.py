"""Reads a monitor file into plain data, with environment variables filled in and paths made absolute."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml
from yaml.constructor import SafeConstructor

from fsops.errors import SettingsError
from fsops.redaction import SECRET_NAME, keep_secret

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_FILE_URL = re.compile(r"((?:sqlite|duckdb)[+\w]*:///)(?!:memory:|file:|md:)(.+)")
# Settings that may name a file. They go by section, as elsewhere a key may be the name of a user's column.
_PATHS = {("history", "samples"), ("source", "files"), ("source", "path")}
_URLS = {("source", "url"), ("history", "url"), ("mlflow", "tracking_uri")}
_NOT_FOR_HISTORY = {
    "source": ("url", "credentials"),
    "alerts": ("webhook", "webhook_headers"),
    "mlflow": ("tracking_uri", "username", "password", "token"),
}
_PLAIN_TAG = re.compile(r"tag:yaml\.org,2002:(map|seq|str|null|bool|int|float|timestamp|merge|value)")
_MOST_BYTES = 4 << 20
_MOST_VALUES = 200_000
_MOST_LEVELS = 30
_TOO_LARGE = (
    f"With its aliases written out, it is past the limit of {_MOST_BYTES >> 20} MB, {_MOST_VALUES:,} values or "
    f"{_MOST_LEVELS} levels of nesting. Check that it is a monitor file, and name many columns by a pattern."
)


class _UnsetVariableError(SettingsError):
    pass


def read_settings(path: Path, *, history_only: bool = False) -> dict[str, Any]:
    """With `history_only`, an address or a secret of anything else is left out if its variable is not set."""
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise SettingsError(_TOO_LARGE)
        root = yaml.compose(content, yaml.SafeLoader)
        if not isinstance(root, yaml.MappingNode):
            raise SettingsError(
                "Expected the keys name, source, windows and history. `fsops init` writes a monitor file."
            )
        _check(root)
        if history_only:
            _drop_unset(root, path.resolve().parent)
        return _as_data(root, (), path.resolve().parent)
    except OSError as error:
        raise SettingsError(f"Cannot read it: {error.strerror}. `fsops init` writes a monitor file.") from None
    except RecursionError:
        raise SettingsError(_TOO_LARGE) from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise SettingsError(
            f"Line {line} is not valid YAML: {error.problem}. Indent with plain spaces (text pasted from a web page "
            "may hold no-break ones), and put single quotes around text that holds a colon, a brace or a backslash."
        ) from None
    except yaml.YAMLError:
        raise SettingsError("It is not UTF-8 text. Save it as UTF-8.") from None


def _check(root: yaml.Node) -> None:
    """Aliases share nodes, so a small file can stand for a huge one. This walk stops at the limits."""
    waiting, values, letters = [(root, 0)], 0, 0
    while waiting:
        node, level = waiting.pop()
        values, letters = values + 1, letters + len(node.value)
        if values > _MOST_VALUES or letters > _MOST_BYTES or level > _MOST_LEVELS:
            raise SettingsError(_TOO_LARGE)
        if not _PLAIN_TAG.fullmatch(node.tag):
            raise yaml.MarkedYAMLError(problem=f"the tag {node.tag!r} is not known", problem_mark=node.start_mark)
        if isinstance(node, yaml.SequenceNode):
            waiting += [(item, level + 1) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, item in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise yaml.MarkedYAMLError(problem="a key must be plain text", problem_mark=key.start_mark)
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
                seen.add(key.value)
                waiting.append((item, level + 1))


def _drop_unset(root: yaml.MappingNode, folder: Path) -> None:
    def is_usable(place: tuple[str, str], node: yaml.Node) -> bool:
        try:
            _as_data(node, place, folder)
        except _UnsetVariableError:
            return place[1] not in _NOT_FOR_HISTORY.get(place[0], ())
        return True

    for name, section in root.value:
        if isinstance(section, yaml.MappingNode):
            SafeConstructor().flatten_mapping(section)
            section.value = [(key, node) for key, node in section.value if is_usable((name.value, key.value), node)]


def _as_data(node: yaml.Node, place: tuple[str, ...], folder: Path) -> Any:
    """Scalars stay text for the settings to convert, so that a column named `no`, `007` or `null` keeps its name."""
    if place[1:] == ("estimator", "params"):  # an estimator's arguments have no declared types to convert to
        return _filled(SafeConstructor().construct_document(node))
    if isinstance(node, yaml.SequenceNode):
        return [_as_data(item, place, folder) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        SafeConstructor().flatten_mapping(node)  # applies `<<: *other`
        return {
            key.value: None if item.tag.endswith(":null") else _as_data(item, (*place, key.value), folder)
            for key, item in node.value
        }
    text = _filled(node.value)
    # Beside the monitor file, because a scheduler's working directory is anyone's guess.
    if place[:2] in _PATHS and "://" not in text:
        return str(folder / Path(text).expanduser())
    if place == ("model", "uri") and text and not re.match(r"\w\w+:/", text):
        return str(folder / Path(text).expanduser())
    if place in _URLS and (file_url := _FILE_URL.fullmatch(text)):
        return f"{file_url[1]}{folder / file_url[2]}"
    return text


def _filled(value: Any) -> Any:
    """With environment variables in place of their names."""
    if isinstance(value, dict):
        return {name: _filled(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_filled, value))
    return _VARIABLE.sub(_variable_value, value) if isinstance(value, str) else value


def _variable_value(match: re.Match[str]) -> str:
    name, default = match.groups()
    value = os.environ.get(name, default)
    if value is None:
        raise _UnsetVariableError(
            f"The environment variable {name} is not set. Export it, or write ${{{name}:-a default}}."
        )
    is_url_password = match.string[match.end() :].startswith("@") and "://" in match.string[: match.start()]
    if is_url_password or SECRET_NAME.search(name):
        keep_secret(value)
    return quote(value, safe="") if is_url_password else value
