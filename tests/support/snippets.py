"""Runs one page's snippets, in order, in the working folder: `python snippets.py PAGE`."""

import re
import shlex
import sqlite3
import sys
import textwrap
from pathlib import Path

import yaml

from fsops import Monitor
from fsops.cli import main

FENCED = re.compile(r"^ *```(python|yaml|sql|sh)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
SMALLEST = {"name": "x", "source": {"table": "x", "time": "ts"}, "windows": {"every": "1d"}}
names = {"__name__": "snippet", "__file__": str(Path("dag.py").resolve())}


def run_python(text):
    exec(compile(text, names["__file__"], "exec"), names)


def run_yaml(text):
    """A whole monitor, or some of its sections."""
    sections = yaml.safe_load(re.sub(r"\$\{\w+\}", "http://127.0.0.1/unused", text))
    source = sections.get("source", {})
    missing = {"time": "ts"} | ({} if source.keys() & {"path", "query"} else {"table": "x"})
    Monitor(
        **SMALLEST | sections | {"source": missing | source, "windows": {"every": "1d"} | sections.get("windows", {})}
    )


def run_sql(text):
    print(sqlite3.connect("history.db").execute(text).fetchall())


def run_sh(text):
    for line in text.replace("\\\n", " ").splitlines():
        # The demo has a test of its own.
        if line.startswith("fsops ") and not line.startswith("fsops demo"):
            words = shlex.split(line.partition(" > ")[0], comments=True)
            assert not main(words[1:], standalone_mode=False), line


if __name__ == "__main__":
    for language, text in FENCED.findall(Path(sys.argv[1]).read_text(encoding="utf-8")):
        globals()[f"run_{language}"](textwrap.dedent(text))
