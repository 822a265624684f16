"""Replays the real tables by calendar windows, as they are and with planted faults. Prints Markdown tables.

`incidents.py [--lines] [--no-faults] [--no-peers] [TABLE...]`: --lines also prints every digest and miss.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pandas as pd
from environments import ROOT, peer_python
from incidents_cases import ALWAYS, FIRST, HARMFUL, Case, cases
from planted_faults import FAULTS, HELD_OUT, NOT_FEATURES
from real_tables import TABLES, load

import fsops
from fsops.alerts.digest import Digest
from fsops.pipeline.alert import alert
from fsops.pipeline.job import Job
from fsops.pipeline.score import score

PEERS = ("evidently", "nannyml")
# Evidently's default: a data set has drifted once half of its columns have.
DRIFT_SHARE = 0.5
# The rules were first set on these tables, and then measured on the others.
SET_ON = {"seoul_bikes", "appliances_energy", "bank_marketing", "bike_sharing"}
SET_ON |= {"hotel_bookings", "nyc_flights", "secom", "spam_corpus"}


class Replay:
    """A monitor with default settings on a folder that gains a window at a time. Labels come one window late."""

    def __init__(self, folder: Path, name: str, starts: list[pd.Timestamp]) -> None:
        self.folder, self.starts, every = folder, starts, TABLES[name][0]
        (folder / "rows").mkdir(exist_ok=True)
        self.monitor = fsops.Monitor(
            name=name,
            source={"path": str(folder / "rows"), "time": "ts", "label": "label"},
            windows={"every": every, "label_delay": every},
            history={"url": f"sqlite:///{folder}/history.db"},
        )

    def load(self, at: int, rows: pd.DataFrame) -> None:
        text = rows.select_dtypes(exclude=["number", "datetime"]).columns
        rows.astype(dict.fromkeys(text, "string")).to_parquet(self.folder / f"rows/{at:03}.parquet", index=False)

    def run(self, at: int) -> Digest | None:
        sent: list[Digest] = []
        with Job(self.monitor) as job:
            as_of = self.monitor.windows.calendar.containing(job.instant(self.starts[at])).end
            score(job, as_of)
            alert(job, as_of, send=[sent.append])
        return sent[0] if sent else None

    def with_fault(self, case: Case) -> Digest | None:
        """History is put back afterwards."""
        history = self.folder / "history.db"
        shutil.copy(history, kept := self.folder / "kept.db")
        self.load(case.window, case.rows)
        digest = self.run(case.window)
        shutil.copy(kept, history)
        return digest


def naming(digest: Digest | None, case: Case) -> list[dict]:
    """The incidents that were sent as new or worse, and name a feature of the fault, or else its rows."""
    sent = [each for each in (digest.data["incidents"] if digest else ()) if each["event"] in ("new", "worse")]
    return [
        each
        for each in sent
        if set(each["features"]) & set(case.features) or (each["cause"] == "rows" and not case.features)
    ]


def opened(digest: Digest | None, untouched: Digest | None, case: Case) -> list[tuple[str, set[str]]]:
    """The cause and the features of each new incident, but for those that the window has without the fault."""

    def new(digest: Digest | None) -> list[tuple[str, set[str]]]:
        events = digest.data["incidents"] if digest else ()
        return [(each["cause"], set(each["features"])) for each in events if each["event"] == "new"]

    own = [(cause, features - set(case.features)) for cause, features in new(untouched)]
    return [(cause, features) for cause, features in new(digest) if (cause, features - set(case.features)) not in own]


def by_peer(peer: str, name: str, windows: list[pd.DataFrame], planted: list[Case]) -> dict[str, list[str]]:
    """The columns that it flags. They are kept beside its environment, as it is slow."""
    cached = ROOT / ".peers" / peer / f"incidents-{name}.json"
    if not cached.exists():
        with tempfile.TemporaryDirectory() as folder:
            for at, rows in enumerate(windows):
                rows.drop(columns=NOT_FEATURES).to_parquet(f"{folder}/window-{at:03}.parquet")
            for number, case in ((number, case) for number, case in enumerate(planted) if case.features):
                case.rows[case.features].to_parquet(f"{folder}/fault-{case.window:03}-{number}.parquet")
            script = Path(__file__).with_name("incidents_peers.py")
            printed = subprocess.check_output([peer_python(peer), script, peer, folder, str(FIRST)])
        cached.write_bytes(printed.splitlines()[-1])
    return json.loads(cached.read_text())


def peer_sends(peer: str, flagged: set[str], features: int) -> bool:
    return len(flagged) >= (DRIFT_SHARE * features if peer == "evidently" else 1)


def measure(name: str, totals: dict[str, Counter]) -> None:
    starts, windows = map(list, zip(*load(name).items(), strict=True))
    planted = [] if "--no-faults" in sys.argv else list(cases(windows))
    half, sends, outcomes = "first" if name in SET_ON else "second", Counter(), {}
    with tempfile.TemporaryDirectory() as folder:
        replay = Replay(Path(folder), name, starts)
        for at, rows in enumerate(windows):
            faulty = {number: replay.with_fault(case) for number, case in enumerate(planted) if case.window == at}
            replay.load(at, rows)
            digest = replay.run(at) if at >= FIRST - 1 else None
            sends.update(windows=at >= FIRST, fsops=at >= FIRST and digest is not None)
            outcomes |= {number: (each, opened(each, digest, planted[number])) for number, each in faulty.items()}
            if digest and "--lines" in sys.argv:
                print("\n".join(f"    {line}" for line in digest.text.splitlines() if line), flush=True)

    features = windows[0].shape[1] - len(NOT_FEATURES)
    peers = (
        {}
        if "--no-peers" in sys.argv or not planted
        else {peer: by_peer(peer, name, windows, planted) for peer in PEERS}
    )
    for peer, flagged in peers.items():
        sends[peer] = sum(
            peer_sends(peer, set(flagged[f"window-{at:03}"]), features) for at in range(FIRST, len(windows))
        )
    print_row(name, TABLES[name][0], sends["windows"], *(sends[tool] for tool in ("fsops", *PEERS)))
    for group in (f"{half} half", "all"):
        totals[f"untouched, {group}"].update(sends)

    for number, (digest, new) in outcomes.items():
        case = planted[number]
        result = Counter(planted=1, fsops=bool(naming(digest, case)))
        result["one incident"] = result["fsops"] and len(new) <= 1
        for peer, flagged in peers.items():
            own = set(flagged.get(f"fault-{case.window:03}-{number}", ()))
            whole = set(flagged[f"window-{case.window:03}"]) - set(case.features) | own
            result[peer] = bool(own) and peer_sends(peer, whole, features)
        groups = [f"always, {half} half", "always, all", f"always: {case.fault}"] if case.fault in ALWAYS else []
        if case.cost > HARMFUL:
            groups += [
                case.fault,
                f"harmful, {half} half",
                "harmful, all",
                *["harmful, held-out kinds"] * (case.fault in HELD_OUT),
            ]
        for group in [*groups, "every fault"]:
            totals[group].update(result)
        if "--lines" in sys.argv and not result["one incident"]:
            print(f"    {'split' if result['fsops'] else 'missed'}: {case[:3]}, cost {case.cost:.2f}, opened {new}")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    totals: dict[str, Counter] = defaultdict(Counter)
    print("| Table | Window | Runs | fsops | Evidently | NannyML |\n|---|---|---|---|---|---|")
    for name in [name for name in sys.argv[1:] if not name.startswith("--")] or TABLES:
        measure(name, totals)
    for group in sorted(group for group in totals if group.startswith("untouched")):
        counts = totals.pop(group)
        print_row(
            group,
            "",
            counts["windows"],
            *(f"{counts[tool]} ({counts[tool] / counts['windows']:.0%})" for tool in ("fsops", *PEERS)),
        )
    print("\n| Fault | Planted | fsops | As one incident | Evidently | NannyML |\n|---|---|---|---|---|---|")
    for group in [*(name for name in FAULTS if name in totals), *sorted(totals.keys() - FAULTS.keys())]:
        print_row(group, *(totals[group][column] for column in ("planted", "fsops", "one incident", *PEERS)))


if __name__ == "__main__":
    main()
