"""`fsops init`: turns its arguments into a `source` section, and a proposal into a monitor file and a DAG."""

import json
import os
import re
import shlex
from collections.abc import Iterable
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2
import yaml

from fsops.databases import parse_url
from fsops.errors import SettingsError, did_you_mean
from fsops.files import write_atomically
from fsops.onboarding.proposal import Proposal
from fsops.pipeline.schedule import cron
from fsops.redaction import SECRET_NAME
from fsops.sources.sql.schema import table_names
from fsops.sources.sql.warehouse import Warehouse

SCHEMA_FILE = Path(__file__).parents[1] / "monitor.schema.json"
URL_VARIABLE = "WAREHOUSE_URL"

_DATABASE_FILES = {".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb"}
_REMOTE_FILE = re.compile(r"(s3a?|gs|abfss?|iceberg|hdfs|https?|file)://")


def source_section(location: str, settings: Iterable[str], **given: str | None) -> dict[str, Any]:
    """`location` is a URL or a path, and each of `settings` is such as source.csv.encoding=cp1252."""
    if dialect := _DATABASE_FILES.get(Path(location).suffix.lower()) if "://" not in location else None:
        location = f"{dialect}:///{location}"
    section: dict[str, Any] = {"url" if "://" in location and not _REMOTE_FILE.match(location) else "path": location}
    section |= {name: value for name, value in given.items() if value is not None}
    for setting in settings:
        match = re.fullmatch(
            r"source\.(?:(csv|time_parts|files)\.)?(?!(?:url|path|csv|time_parts|files|credentials)=)(\w+)=(.*)",
            setting,
            re.DOTALL,
        )
        if not match:
            raise SettingsError("--set takes a setting of the source, as in --set source.csv.encoding=cp1252.")
        within, name, value = match.groups()
        if name in ("missing", "key") and within != "files":
            value = value.strip("[]").replace(", ", ",").split(",")
        (section.setdefault(within, {}) if within else section)[name] = value
    if "url" in section and not {"table", "query"} & section.keys():
        section["table"] = _only_table(section["url"])
    return section


def _only_table(url: str) -> str:
    with closing(Warehouse(parse_url(url, "The URL"), "the database")) as warehouse:
        names = sorted(table_names(warehouse))
    if len(names) != 1:
        hint = did_you_mean("", names) if names else "Its default schema has none."
        raise SettingsError(f"Name the table to read with --table, as `name` or `schema.name`. {hint}")
    return names[0]


def default_name(section: dict[str, Any]) -> str:
    """The table's or the file's name, in the letters that file names and DAG ids allow."""
    if "path" in section:
        plain = [part for part in Path(section["path"]).resolve().parts if not re.search(r"[*?]", part)]
        name = plain[-1].split(".")[-1 if section["path"].startswith("iceberg://") else 0]
    else:
        name = section.get("table", "").rpartition(".")[2]
    return identifier(name)


def url_variable(url: str) -> str | None:
    """The environment variable to write in place of a URL that holds a secret: by choice, one that holds it now."""
    parsed = parse_url(url, "The URL")
    if not (parsed.password or SECRET_NAME.search(url.partition("?")[2])):
        return None
    return min(
        (name for name, value in os.environ.items() if value == url and name.isidentifier()), default=URL_VARIABLE
    )


def monitor_text(proposal: Proposal, name: str, file: Path) -> str:
    source, folder = dict(proposal.source), file.resolve().parent
    if "path" in source:
        source["path"] = _relative(source["path"], folder)
        source["files"] = {name: _relative(path, folder) for name, path in source.get("files", {}).items()}
    elif variable := url_variable(source["url"]):
        source["url"] = f"${{{variable}}}"
    elif not (url := parse_url(source["url"], "The URL")).host and url.database and Path(url.database).is_file():
        source["url"] = source["url"].replace(f"///{url.database}", f"///{_relative(url.database, folder)}")
    source.pop("csv", None)
    csv = proposal.monitor.source.csv.model_dump(mode="json", exclude_defaults=True)
    return _render("monitor.yaml.j2", name=name, source=source, csv=csv, proposal=proposal, schema=SCHEMA_FILE.as_uri())


def dag_text(proposal: Proposal, name: str, file: Path, monitor_file: Path) -> str:
    return _render(
        "dag.py.j2",
        dag_id=identifier(name),
        schedule=cron(proposal.monitor.windows),
        start=proposal.start,
        monitor=_relative(str(monitor_file), file.resolve().parent),
    )


def refuse_existing(files: Iterable[Path]) -> None:
    for file in files:
        if file.exists():
            raise SettingsError(f"{file} exists already. Choose another file name, or replace it with --force.")


def write(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SettingsError(f"Cannot write {file}: {error.strerror}. Choose another place.") from None
    write_atomically(file, text)


def run_command(monitor_file: str | Path, as_of: datetime | None) -> str:
    return shlex.join(["fsops", "run", str(monitor_file), *(["--as-of", _moment(as_of)] if as_of else [])])


def dag_command(name: str, as_of: datetime | None) -> str:
    return shlex.join(["airflow", "dags", "test", identifier(name), *([_moment(as_of)] if as_of else [])])


def _moment(as_of: datetime) -> str:
    return f"{as_of:%Y-%m-%dT%H:%M}".removesuffix("T00:00")


def identifier(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name).strip("_")[:100] or "monitor"


def _relative(location: str, folder: Path) -> str:
    """Relative where the two are near, so that they can move together."""
    if "://" in location:
        return location
    path = Path(location).resolve()
    relative = os.path.relpath(path, folder)
    return (
        str(path) if relative.startswith("../..") and folder.parent not in path.parents else Path(relative).as_posix()
    )


def _as_yaml(value: object) -> str:
    """On one line, and quoted where YAML needs it."""
    if isinstance(value, str) and not value.isprintable():
        return yaml.safe_dump(value, default_style='"', width=1 << 30).strip()
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=1 << 30).strip()[
        1:-1
    ]


def _render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fsops.onboarding"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"yaml": _as_yaml, "python": lambda text: json.dumps(text, ensure_ascii=False)}
    return environment.get_template(template).render(values)
