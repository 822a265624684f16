"""Writes the monitor's JSON Schema and docs/settings.md from the settings' own declarations.

Run it after changing a setting: python scripts/settings_reference.py
"""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from fsops.monitor import Monitor

Schema = dict[str, Any]

ROOT = Path(__file__).parents[1]

_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_TYPE_NAMES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to", "exclusiveMaximum": "below"}
_INTRODUCTION = """\
# Settings

<!-- Written by scripts/settings_reference.py from the docstrings in fsops/settings/. -->

A monitor is one YAML file, or the same keys given to `fsops.Monitor(...)`. `fsops init` writes one, and `fsops check`
tests it. Only `name`, `source` and `windows` are required, and a run needs a `history`.

```yaml
name: flights
source: {path: flights.parquet, time: ts, label: late}
windows: {every: 1mo}
history: {url: "sqlite:///history.db"}
```

- [Monitor files](windows.md#monitor-files) covers `${VARIABLES}` and relative paths.
- A list of one may be written without brackets.
- A length of time is a whole number and one of `min`, `h`, `d`, `w`, `mo` and `y`.

## Completion in an editor

The package holds a JSON Schema, `fsops/monitor.schema.json`. Editors with the YAML language server complete and check
a file whose first line points at it, as `fsops init` writes: `# yaml-language-server: $schema=PATH`. To share that
line between machines, copy the schema beside your monitors and give its relative path.
"""


class _AsYamlIsWritten(GenerateJsonSchema):
    """The settings convert what YAML gives them, so the schema must allow more than their declared types."""

    def str_schema(self, schema: Any) -> Schema:
        text = super().str_schema(schema) | {"type": ["string", "number"]}
        return {"anyOf": [text, _VARIABLE]} if "pattern" in text else text

    def literal_schema(self, schema: Any) -> Schema:
        return {"anyOf": [super().literal_schema(schema), _VARIABLE]}

    def int_schema(self, schema: Any) -> Schema:
        return {"anyOf": [super().int_schema(schema), _VARIABLE]}

    def float_schema(self, schema: Any) -> Schema:
        return {"anyOf": [super().float_schema(schema), _VARIABLE]}

    def bool_schema(self, schema: Any) -> Schema:
        return {"anyOf": [super().bool_schema(schema), _VARIABLE]}

    def tuple_schema(self, schema: Any) -> Schema:
        listed = super().tuple_schema(schema)
        return {"anyOf": [listed, listed["items"]]}

    def model_schema(self, schema: Any) -> Schema:
        # Null is a section whose lines are all commented out.
        section: Schema = super().model_schema(schema) | {"type": ["object", "null"]}
        for name, text in _docstrings(schema["cls"]):
            section["properties"][name]["description"] = text
        if schema["cls"].__name__ == "ReferenceSettings":
            section |= {"type": ["object", "null", "string"], "pattern": "^previous$"}
        return section

    def default_schema(self, schema: Any) -> Schema:
        field = super().default_schema(schema)
        if "$ref" in field:
            field.pop("default", None)
        return field

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _docstrings(settings: type) -> Iterator[tuple[str, str]]:
    """The text below each field. pydantic could find it, but on every import, which slows each parse of a DAG."""
    for owner in (kind for kind in settings.__mro__ if kind.__module__.startswith("fsops")):
        (definition,) = ast.parse(inspect.getsource(owner)).body
        for statement, following in pairwise(ast.iter_child_nodes(definition)):
            match statement, following:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    yield name, inspect.cleandoc(text)


def json_schema() -> Schema:
    schema = Monitor.model_json_schema(schema_generator=_AsYamlIsWritten)
    return {"$schema": _AsYamlIsWritten.schema_dialect, **schema, "type": "object"}


def reference_page(schema: Schema) -> str:
    return "\n".join([_INTRODUCTION, *_sections("", schema, "", schema["$defs"])])


def generated_files() -> dict[Path, str]:
    schema = json_schema()
    return {
        ROOT / "fsops/monitor.schema.json": json.dumps(schema, indent=2) + "\n",
        ROOT / "docs/settings.md": reference_page(schema),
    }


def _sections(path: str, section: Schema, meaning: str, definitions: Schema) -> Iterator[str]:
    yield f"## `{path}`\n\n{meaning}\n" if path else "## The top level\n"
    yield "| Setting | Values | Default | Meaning |\n|---|---|---|---|"
    inner = []
    for name, field in section["properties"].items():
        text = " ".join(field["description"].split())
        values = " or ".join(dict.fromkeys(_values(field)))
        if found := _inner_section(field):
            place = ".".join(filter(None, (path, name, found[1])))
            inner.append((place, definitions[found[0]], text))
            values = f"[section](#{place.replace('.', '').lower()})"
        default = "required" if name in section.get("required", ()) else _default(field.get("default"))
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in (f"`{name}`", values, default, text)) + " |"
    yield ""
    for place, definition, text in inner:
        yield from _sections(place, definition, text, definitions)


def _inner_section(field: Schema) -> tuple[str, str] | None:
    """The name of the section's definition, and NAME where there is one such section for each name."""
    for option in field.get("anyOf", [field]):
        each = option.get("additionalProperties")
        for candidate, key in ((option, ""), (each if isinstance(each, dict) else {}, "NAME")):
            if "$ref" in candidate:
                return candidate["$ref"].rpartition("/")[2], key
    return None


def _values(field: Schema) -> Iterator[str]:
    kind = field.get("type")
    if "anyOf" in field:
        options = [option for option in field["anyOf"] if option != _VARIABLE and option.get("type") != "null"]
        single = [option["items"] for option in options if "items" in option]
        yield from (words for option in options if option not in single for words in _values(option))
    elif "enum" in field:
        yield ", ".join(f"`{value}`" for value in field["enum"])
    elif kind in ("array", "object", None):
        yield {"array": "list", "object": "mapping", None: "any"}[kind]
    else:
        bounds = [f"{word} {field[bound]:,.10g}" for bound, word in _BOUNDS.items() if bound in field]
        yield " ".join([_TYPE_NAMES[kind if isinstance(kind, str) else kind[0]], *bounds])


def _default(value: object) -> str:
    if value is None or value in ([], {}):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


if __name__ == "__main__":
    for file, content in generated_files().items():
        file.write_text(content, encoding="utf-8")
