import filecmp
import os
import re
import shutil
import sqlite3
import subprocess
import sys

import pytest

import fsops
from fsops.demo.flights import read_flights
from tests.support.programs import ROOT
from tests.support.snippets import FENCED

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
MONITOR = """\
name: flights
source: {url: "sqlite:///warehouse.db", table: flights, time: ts, label: late}
windows: {every: 1mo}
selection: {n_features: 4}
history: {url: "sqlite:///history.db"}
"""


@pytest.fixture(scope="module")
def flights_folder(tmp_path_factory):
    """What the pages assume: a year of flights as a file and as a table, a monitor, and some history."""
    folder = tmp_path_factory.mktemp("flights")
    flights = read_flights()[::20].reset_index(drop=True)
    flights.to_parquet(folder / "flights.parquet")
    flights.to_sql("flights", sqlite3.connect(folder / "warehouse.db"), index=False)
    (folder / "flights.yaml").write_text(MONITOR)
    fsops.run(folder / "flights.yaml", "2013-06-01")
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if FENCED.search(page.read_text())], ids=lambda page: page.name
)
def test_snippets_run(page, flights_folder, tmp_path):
    shutil.copytree(flights_folder, tmp_path, dirs_exist_ok=True)
    done = subprocess.run(
        [sys.executable, "-P", ROOT / "tests/support/snippets.py", page],
        cwd=tmp_path,
        env=os.environ | {"AIRFLOW_HOME": str(tmp_path / "airflow")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_readmes_figures_are_those_of_the_benchmarks(tmp_path):
    for folder in ("benchmarks", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    readme = shutil.copy(ROOT / "README.md", tmp_path)
    subprocess.run([sys.executable, tmp_path / "benchmarks/readme.py"], check=True, capture_output=True)
    assert filecmp.cmp(readme, ROOT / "README.md", shallow=False), "Run benchmarks/readme.py."
