"""Fills the templates of this folder."""

from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from fsops.text import counted


def fill(template: str, **values: Any) -> str:
    return _template(template).render(values)


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(counted=counted)
    return environment.from_string(_asset(name), {"asset": _asset})


@cache
def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
