"""Speed and memory beside the peers. Each section rewrites its table in docs/benchmarks.md.

Run it on an otherwise idle machine: `speed.py` for all sections, or `speed.py SECTION...`.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from environments import ROOT, peer_python
from speed_data import days

sys.path.append(str(ROOT))
from tests.support.databases import execute, new_database, postgres_server

PAGE = ROOT / "docs/benchmarks.md"
FSOPS = [str(Path(sys.executable).with_name("fsops"))]
THIRD_DAY = "2024-01-03"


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


def monitor(folder: Path, **source: str) -> str:
    """A monitor with an empty history of its own."""
    home = Path(tempfile.mkdtemp(dir=folder))
    settings = {
        "name": "speed",
        "source": {"time": "ts", "label": "y", **source},
        "windows": {"every": "1d"},
        "history": {"url": "sqlite:///history.db"},
    }
    (home / "speed.yaml").write_text(yaml.safe_dump(settings))
    return str(home / "speed.yaml")


def run(path: str, *options: str, **process) -> Cost:
    return measure([*FSOPS, "run", path, "--no-select", *(options or ("--as-of", THIRD_DAY))], **process)


def parquet(folder: Path, count: int, rows: int, features: int) -> dict[str, str]:
    path = Path(tempfile.mkdtemp(dir=folder))
    for number, frame in enumerate(days(count, rows, features)):
        pq.write_table(pa.table(frame), path / f"{number:03}.parquet")
    return {"path": str(path)}


def postgres(server: str, rows: int) -> dict[str, str]:
    import adbc_driver_postgresql.dbapi as adbc

    url = new_database(server)
    with adbc.connect(url.replace("+psycopg", ""), autocommit=True) as connection, connection.cursor() as cursor:
        for frame in days(2, rows, 100):
            cursor.adbc_ingest("events", pa.table(frame), mode="create_append")
    execute(url, "CREATE INDEX ON events (ts)", "VACUUM ANALYZE events", "CHECKPOINT")
    return {"url": url, "table": "events"}


def versus(what: str, ours: Cost, peer: str, theirs: Cost, target: str) -> list[object]:
    return [what, ours, peer, theirs, f"**{theirs.wall / ours.wall:.1f}x**", target]


VERSUS = ["Job", "fsops", "Against", "Peer", "Ratio of wall times", "Goal"]


def compare(_: Path) -> Iterator[list[object]]:
    yield VERSUS
    alone = "frouros, drift alone", "frouros", "frouros"
    both = "frouros and scikit-learn", "frouros_and_scikit_learn", "frouros"
    others = [(("Evidently", "evidently", "evidently"), ""), (("NannyML", "nannyml", "nannyml"), "")]
    for rows, features, peers in (
        (100_000, 100, [(alone, "6x"), (both, "20x"), *others]),
        (1_000_000, 100, [(alone, "6x"), (both, "20x")]),
        (10_000, 50, [(alone, "2x")]),
        (3_000, 2_000, [(alone, "2x")]),
    ):
        ours = job("compare", rows, features)
        for (title, name, peer), target in peers:
            yield versus(f"2 x {rows:,} x {features:,}", ours, title, job(name, rows, features, peer=peer), target)


def runs(folder: Path) -> Iterator[list[object]]:
    yield VERSUS
    with postgres_server() as server:
        source = postgres(server, 500_000)
        ours, theirs = run(monitor(folder, **source)), job("read_sql_and_peers", source["url"], peer="frouros")
    yield versus("PostgreSQL, 2 x 500,000 x 100", ours, "`read_sql`, frouros and scikit-learn", theirs, "6x")

    source = parquet(folder, 52, 20_000, 50)
    ends = [str(frame.ts[0].date()) for frame in days(53, 1, 0)]
    ours, path = run(monitor(folder, **source), "--since", ends[0], "--as-of", ends[-1]), monitor(folder, **source)
    walls, cpus, peaks = zip(*(run(path, "--as-of", end) for end in ends[1:]), strict=True)
    yield versus("Backfill, 52 x 20,000 x 50", ours, "52 single runs", Cost(sum(walls), sum(cpus), max(peaks)), "3x")


def interfaces(folder: Path) -> Iterator[list[object]]:
    yield ["Parquet, first run", "`fsops.run`", "`fsops run`", "`ScoreFeaturesOperator`"]
    airflow = {"env": os.environ | {"AIRFLOW_HOME": str(folder / "airflow")}}
    for rows, features in ((10_000, 50), (3_000, 2_000), (500_000, 100)):
        source = parquet(folder, 2, rows, features)
        yield [
            f"2 x {rows:,} x {features:,}",
            job("run", monitor(folder, **source), THIRD_DAY),
            run(monitor(folder, **source)),
            job("operator", monitor(folder, **source), THIRD_DAY, **airflow),
        ]


def start(folder: Path) -> Iterator[list[object]]:
    yield ["Command", "fsops", "Goal"]
    source = parquet(folder, 2, 10_000, 50)
    yield ["`fsops --help`", min(measure([*FSOPS, "--help"]) for _ in range(3)), "0.3 s"]
    # What a read-only installation costs at worst: none of fsops's own bytecode is there, and none can be written.
    shutil.copytree(ROOT / "fsops", folder / "bare/fsops", ignore=shutil.ignore_patterns("__pycache__"))
    bare = os.environ | {"PYTHONPATH": str(folder / "bare"), "PYTHONDONTWRITEBYTECODE": "1"}
    yield ["`fsops run --no-select`, 2 x 10,000 x 50", run(monitor(folder, **source)), "2 s"]
    yield ["The same without bytecode", run(monitor(folder, **source), env=bare), "2 s"]
    yield [
        "The same with the default search",
        measure([*FSOPS, "run", monitor(folder, **source), "--as-of", THIRD_DAY]),
        "",
    ]


def memory(folder: Path) -> Iterator[list[object]]:
    yield ["`fsops run --no-select`", "2 x 500,000 x 100", "2 x 5,000,000 x 100"]
    sizes = (500_000, 5_000_000)
    yield ["Parquet", *(run(monitor(folder, **parquet(folder, 2, rows, 100))) for rows in sizes)]
    with postgres_server() as server:
        yield ["PostgreSQL", *(run(monitor(folder, **postgres(server, rows))) for rows in sizes)]


def selection(_: Path) -> Iterator[list[object]]:
    printed = subprocess.check_output([sys.executable, ROOT / "benchmarks/selection_speed.py"], text=True)
    rows = (line.strip("| ").split(" | ") for line in printed.splitlines() if line.startswith("| "))
    yield from (row for row in rows if not row[0].startswith("--"))


SECTIONS = {section.__name__: section for section in (compare, selection, runs, interfaces, start, memory)}


def main() -> None:
    for name in sys.argv[1:] or SECTIONS:
        lines = []
        with tempfile.TemporaryDirectory() as folder:
            for row in SECTIONS[name](Path(folder)):
                lines.append(f"| {' | '.join(map(str, row))} |")
                print(lines[-1], flush=True)
        table = "\n".join([lines[0], "|---" * len(row) + "|", *lines[1:]])
        before, _, rest = PAGE.read_text().partition(f"<!-- {name} -->")
        PAGE.write_text(f"{before}<!-- {name} -->\n{table}\n{rest[rest.index('<!-- end -->') :]}")


if __name__ == "__main__":
    main()
