"""False alarms and catches on synthetic windows, beside Evidently's and NannyML's defaults. Rewrites the page's tables.

`alerts.py --no-peers` measures fsops alone.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
from alerts_data import LABEL, TARGET, Scenario
from environments import peer_python
from pages import write_table

import fsops

PEERS, TOOLS = ("evidently", "nannyml"), ("fsops", "Evidently", "NannyML")
# The kind of each flagged column. The peers know one kind only.
Flagged = dict[str, str]
Test = Callable[[Flagged], bool]

# Each scenario comes with its runs for fsops, and for the peers, which are far slower.
UNCHANGED = [
    (Scenario(200, 100), 500, 3),
    (Scenario(200, 500), 200, 0),
    (Scenario(1000, 100), 500, 3),
    (Scenario(2000, 500), 100, 0),
    (Scenario(20_000, 100), 50, 2),
    (Scenario(500_000, 100), 3, 0),
]
OTHER_LABELS = {"2% positives": (0.98, 0.02), "10 classes": (0.1,) * 10}
CHANGES = {"move": "distribution", "reversed": "relationship", "vanished": "relationship", "missing": "distribution"}
RUNS, PEER_RUNS = 120, 12


def by_fsops(scenario: Scenario, runs: int) -> list[Flagged]:
    tables = (fsops.compare(*scenario.windows(seed), label=LABEL) for seed in range(runs))
    return [
        dict(table["drift_kind"].dropna()) | ({LABEL: "volume"} if table.attrs["label_alerts"] else {})
        for table in tables
    ]


def by_peer(peer: str, scenario: Scenario, runs: int) -> list[Flagged]:
    if not runs or "--no-peers" in sys.argv:
        return []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(runs):
            for side, table in zip(("reference", "current"), scenario.windows(seed), strict=True):
                # The peers judge each column alone, so where one has changed, the rest would only cost time.
                kept = table.select([TARGET, LABEL]) if scenario.change in CHANGES else table
                pq.write_table(kept, Path(folder, f"{seed}-{side}.parquet"))
        printed = subprocess.check_output(
            [peer_python(peer), Path(__file__).with_name("alerts_peers.py"), peer, folder]
        )
    return [dict.fromkeys(columns, "distribution") for columns in json.loads(printed.splitlines()[-1])]


def row(
    title: str, scenario: Scenario, runs: int, peer_runs: int, test: Test, peer_test: Test | None = None
) -> list[str]:
    def cell(results: list[Flagged], test: Test) -> str:
        if not results:
            return "-"
        passed = f"{sum(map(test, results))} of {len(results)}"
        return passed if scenario.change in CHANGES else f"{passed} ({sum(map(len, results)) / len(results):.2g})"

    peers = (cell(by_peer(peer, scenario, peer_runs), peer_test or test) for peer in PEERS)
    return [title, cell(by_fsops(scenario, runs), test), *peers]


def caught(title: str, scenario: Scenario, peer_runs: int = 0) -> list[str]:
    kind = CHANGES[scenario.change]
    return row(
        title, scenario, RUNS, peer_runs, lambda flagged: flagged.get(TARGET) == kind, lambda flagged: TARGET in flagged
    )


def unchanged() -> Iterator[list[str]]:
    yield ["Unchanged: runs with any finding", *TOOLS]
    for scenario, runs, peer_runs in UNCHANGED:
        yield row(f"{scenario.rows:,} rows x {scenario.features}", scenario, runs, peer_runs, bool)
    for title, mix in OTHER_LABELS.items():
        yield row(f"1,000 rows x 100, {title}", Scenario(1000, mix=mix), 200, 0, bool)


def one_change() -> Iterator[list[str]]:
    yield ["One change: runs that caught it", *TOOLS]
    for change in CHANGES:
        yield caught(change, Scenario(change=change), PEER_RUNS)
    vanished = Scenario(change="vanished")
    yield caught("reversed, weak", Scenario(change="reversed", separation=0.4))
    yield caught("vanished, weak", replace(vanished, separation=0.4))
    yield caught("vanished, 5% positives", replace(vanished, mix=(0.95, 0.05)))
    yield caught("vanished, 10 classes", replace(vanished, mix=OTHER_LABELS["10 classes"]))


def class_mix() -> Iterator[list[str]]:
    yield ["Class mix alone: runs that flagged the label and nothing else", *TOOLS]
    yield row("30% to 70% positives", Scenario(change="class mix"), RUNS, 2, lambda flagged: [*flagged] == [LABEL])


if __name__ == "__main__":
    for name, rows in {"unchanged": unchanged, "one change": one_change, "class mix": class_mix}.items():
        write_table("docs/benchmarks-alerts.md", name, rows())
