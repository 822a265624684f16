"""Speed and memory beside the peers. Each section rewrites its table in docs/benchmarks.md.

Run it on an otherwise idle machine: `speed.py` for all sections, or `speed.py SECTION...`.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
import yaml
from environments import ROOT, peer_python
from pages import write_table
from speed_data import part, parts

sys.path.append(str(ROOT))
from tests.support.databases import execute, new_database, postgres_server

FSOPS = [str(Path(sys.executable).with_name("fsops"))]
THIRD_DAY = "2024-01-03"
RELEASED = "a97f58f"
DAG_ROWS = 500_000
OPERATORS = ["ScoreFeaturesOperator", "DriftAlertOperator", "SelectFeaturesOperator", "LogToMLflowOperator"]


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:.3g} / {self.cpu:.3g} / {self.megabytes:,.0f}"


def measure(command: list[str], **options) -> Cost:
    """The whole process, unless it prints times of its own."""
    printed = subprocess.check_output([sys.executable, ROOT / "benchmarks/usage.py", *command], text=True, **options)
    *own, whole = (json.loads(line) for line in printed.splitlines() if line.startswith('{"wall"'))
    return Cost(**whole | (own[-1] if own else {}))


def job(name: str, *arguments: object, peer: str | None = None, **options) -> Cost:
    python = peer_python(peer) if peer else sys.executable
    return measure([python, str(ROOT / "benchmarks/speed_jobs.py"), name, *map(str, arguments)], **options)


def monitor(folder: Path, source: dict[str, str], *, mlflow: bool = False, samples: bool = False) -> str:
    """A monitor with an empty history of its own."""
    home = Path(tempfile.mkdtemp(dir=folder))
    settings = {
        "name": "speed",
        "source": {"time": "ts", "label": "y", **source},
        "windows": {"every": "1d"},
        "history": {"url": "sqlite:///history.db", **({"samples": "samples"} if samples else {})},
        "mlflow": {"tracking_uri": "sqlite:///mlflow.db"} if mlflow else None,
    }
    settings = {name: section for name, section in settings.items() if section}
    (home / "speed.yaml").write_text(yaml.safe_dump(settings))
    return str(home / "speed.yaml")


def run(path: str, *options: str, **process) -> Cost:
    return measure([*FSOPS, "run", path, "--no-select", *(options or ("--as-of", THIRD_DAY))], **process)


def parquet(folder: Path, count: int, rows: int, features: int) -> dict[str, str]:
    path = Path(tempfile.mkdtemp(dir=folder))

    def write(place: tuple[int, int]) -> None:
        pq.write_table(part(*place, rows, features), path / "{:03}-{:09}.parquet".format(*place))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, parts(count, rows)))
    return {"path": str(path)}


def postgres(server: str, count: int, rows: int) -> dict[str, str]:
    import adbc_driver_postgresql.dbapi as adbc

    url = new_database(server)
    with adbc.connect(url.replace("+psycopg", ""), autocommit=True) as connection, connection.cursor() as cursor:
        for place in parts(count, rows):
            cursor.adbc_ingest("events", part(*place, rows, 100), mode="create_append")
    execute(url, "CREATE INDEX ON events (ts)", "VACUUM ANALYZE events", "CHECKPOINT")
    return {"url": url, "table": "events"}


def released(folder: Path) -> dict[str, dict[str, str]]:
    """The options that make a process import version 0.1.0."""
    archive = subprocess.check_output(["git", "archive", RELEASED, "fsops"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / "released", filter="data")
    return {"env": os.environ | {"PYTHONPATH": str(folder / "released")}}


def total(costs: Iterable[Cost]) -> Cost:
    walls, cpus, peaks = zip(*costs, strict=True)
    return Cost(sum(walls), sum(cpus), max(peaks))


def versus(what: str, ours: Cost, peer: str, theirs: Cost) -> list[object]:
    return [what, ours, peer, theirs, f"**{theirs.wall / ours.wall:.1f}x** / {theirs.cpu / ours.cpu:.1f}x"]


VERSUS = ["Job", "fsops", "Against", "The other", "Ratio, wall / CPU"]


def compare(folder: Path) -> Iterator[list[object]]:
    yield VERSUS
    alone = "frouros, drift alone", "frouros", "frouros"
    both = "frouros and scikit-learn", "frouros_and_scikit_learn", "frouros"
    for rows, features, peers in (
        (100_000, 100, [alone, both, ("Evidently", "evidently", "evidently"), ("NannyML", "nannyml", "nannyml")]),
        (1_000_000, 100, [alone]),
        (10_000, 50, [alone]),
        (3_000, 2_000, [alone]),
    ):
        ours = job("compare", rows, features)
        for title, name, peer in peers:
            yield versus(f"2 x {rows:,} x {features:,}", ours, title, job(name, rows, features, peer=peer))
    earlier = released(folder)
    for what, size in (("2 x 50,000 x 100, 50 classes", (50_000, 100, 50)), ("2 x 3,000 x 5,000", (3_000, 5_000))):
        yield versus(what, job("compare", *size), "fsops 0.1.0", job("compare", *size, **earlier))


def dag(folder: Path) -> Iterator[list[object]]:
    def after_first_run(path: str, **process) -> str:
        measure([*FSOPS, "run", path, "--as-of", "2024-01-08"], **process)
        return path

    def next_run(path: str, env: Mapping[str, str] = os.environ) -> Cost:
        """Each task in a process of its own."""
        env = {**env, "AIRFLOW_HOME": str(folder / "airflow")}
        return total(job("operator", name, path, "2024-01-09", env=env) for name in OPERATORS)

    yield VERSUS
    with postgres_server() as server:
        source, old = postgres(server, 8, DAG_ROWS), released(folder)
        with_samples = after_first_run(monitor(folder, source, mlflow=True, samples=True))
        # Samples change no result, so one first run serves both.
        without_samples = monitor(folder, source, mlflow=True)
        for name in ("history.db", "mlflow.db"):
            shutil.copy(Path(with_samples).with_name(name), Path(without_samples).parent)
        without, kept = next_run(without_samples), next_run(with_samples)
        earlier = next_run(after_first_run(monitor(folder, source, mlflow=True), **old), **old)
        peers = job("read_sql_and_peers", source["url"].replace("+psycopg", "+psycopg2"), "2024-01-09", peer="nannyml")
    for what, ours in (("With `history.samples`", kept), ("Without", without)):
        yield versus(what, ours, "fsops 0.1.0", earlier)
        yield versus(what, ours, "`read_sql`, NannyML and scikit-learn", peers)


def backfill(folder: Path) -> Iterator[list[object]]:
    yield VERSUS
    source = parquet(folder, 12, 20_000, 50)
    ends = [f"2024-01-{day:02}" for day in range(1, 14)]
    ours, path = run(monitor(folder, source), "--since", ends[0], "--as-of", ends[-1]), monitor(folder, source)
    yield versus("12 x 20,000 x 50", ours, "12 single runs", total(run(path, "--as-of", end) for end in ends[1:]))


def interfaces(folder: Path) -> Iterator[list[object]]:
    yield ["Parquet, first run", "`fsops.run`", "`fsops run`", "`ScoreFeaturesOperator`"]
    airflow = {"env": os.environ | {"AIRFLOW_HOME": str(folder / "airflow")}}
    for rows, features in ((10_000, 50), (3_000, 2_000), (500_000, 100)):
        source = parquet(folder, 2, rows, features)
        yield [
            f"2 x {rows:,} x {features:,}",
            job("run", monitor(folder, source), THIRD_DAY),
            run(monitor(folder, source)),
            job("operator", OPERATORS[0], monitor(folder, source), THIRD_DAY, **airflow),
        ]


def start(folder: Path) -> Iterator[list[object]]:
    yield ["Command", "fsops"]
    source = parquet(folder, 3, 10_000, 50)
    yield ["`fsops --help`", min(measure([*FSOPS, "--help"]) for _ in range(3))]
    yield ["`fsops run --no-select`, 2 x 10,000 x 50", run(monitor(folder, source))]
    path = monitor(folder, source, mlflow=True)
    runs = [measure([*FSOPS, "run", path, "--as-of", as_of]) for as_of in (THIRD_DAY, "2024-01-04")]
    yield ["The next day's whole run, with the search and MLflow", runs[1]]
    yield ["Importing that run's libraries", min(job("libraries") for _ in range(3))]
    rarely = min(job("libraries", "rarely") for _ in range(3))
    yield ["The same, with Python's garbage collector set as fsops sets it", rarely]


def memory(folder: Path) -> Iterator[list[object]]:
    yield ["`fsops run`, with the search and MLflow", "2 x 500,000 x 100", "2 x 5,000,000 x 100"]

    def runs(sources: Iterable[dict[str, str]]) -> list[Cost]:
        return [measure([*FSOPS, "run", monitor(folder, each, mlflow=True), "--as-of", THIRD_DAY]) for each in sources]

    yield ["Parquet", *runs(parquet(folder, 2, rows, 100) for rows in (500_000, 5_000_000))]
    with postgres_server() as server:
        stored = postgres(server, 2, 500_000)
        # Ten copies of each row, which one more feature tells apart. Storing them would take minutes.
        copies = {"url": stored["url"], "query": "SELECT * FROM events, generate_series(1, 10) AS copy"}
        yield ["PostgreSQL", *runs([stored, copies])]


def selection(_: Path) -> Iterator[list[object]]:
    printed = subprocess.check_output([sys.executable, ROOT / "benchmarks/selection_speed.py"], text=True)
    rows = (line.strip("| ").split(" | ") for line in printed.splitlines() if line.startswith("| "))
    yield from (row for row in rows if not row[0].startswith("--"))


SECTIONS = {section.__name__: section for section in (compare, selection, dag, backfill, interfaces, start, memory)}


def main() -> None:
    for name in sys.argv[1:] or SECTIONS:
        with tempfile.TemporaryDirectory() as folder:
            write_table("docs/benchmarks.md", name, SECTIONS[name](Path(folder)))


if __name__ == "__main__":
    main()
