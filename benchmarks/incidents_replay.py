"""A monitor on a real table that gains a window at a time, and what it sends with and without each planted fault."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
from incidents_cases import FIRST, Case
from real_tables import TABLES

import fsops
from fsops.alerts.digest import Digest
from fsops.pipeline.alert import alert
from fsops.pipeline.job import Job
from fsops.pipeline.score import score


class Replay:
    """Settings are the defaults, and labels come one window late."""

    def __init__(self, folder: Path, name: str, windows: dict[pd.Timestamp, pd.DataFrame], segments: list[str]) -> None:
        self.folder, self.starts, self.windows, every = folder, list(windows), list(windows.values()), TABLES[name][0]
        (folder / "rows").mkdir()
        self.monitor = fsops.Monitor(
            name=name,
            source={"path": str(folder / "rows"), "time": "ts", "label": "label"},
            windows={"every": every, "label_delay": every},
            segments=segments,
            history={"url": f"sqlite:///{folder}/history.db"},
        )

    def run(self, at: int, rows: pd.DataFrame) -> Digest | None:
        """Loads the window's rows, and runs once the first windows are there."""
        text = rows.select_dtypes(exclude=["number", "datetime"]).columns
        rows.astype(dict.fromkeys(text, "string")).to_parquet(self.folder / f"rows/{at:03}.parquet", index=False)
        sent: list[Digest] = []
        if at >= FIRST - 1:
            with Job(self.monitor) as job:
                as_of = self.monitor.windows.calendar.containing(job.instant(self.starts[at])).end
                score(job, as_of)
                alert(job, as_of, send=[sent.append])
        return sent[0] if sent else None

    def with_fault(self, case: Case) -> Digest | None:
        """A fault of the label shows in the next run. History is put back afterwards."""
        history = self.folder / "history.db"
        shutil.copy(history, kept := self.folder / "kept.db")
        digest = self.run(case.window, case.rows)
        if case.features == ["label"]:
            digest = self.run(case.window + 1, self.windows[case.window + 1])
            (self.folder / f"rows/{case.window + 1:03}.parquet").unlink()
        shutil.copy(kept, history)
        return digest


def replay(
    name: str, windows: dict[pd.Timestamp, pd.DataFrame], planted: Sequence[Case], segments: Sequence[str] = ()
) -> Iterator[tuple[Digest | None, dict[int, Digest | None]]]:
    """For each window after the first run's: what it sends untouched, and with each fault by its number."""
    with tempfile.TemporaryDirectory() as folder:
        monitor = Replay(Path(folder), name, windows, list(segments))
        for at, rows in enumerate(windows.values()):
            faulty = {number: monitor.with_fault(case) for number, case in enumerate(planted) if case.window == at}
            digest = monitor.run(at, rows)
            if at >= FIRST:
                yield digest, faulty


def naming(digest: Digest | None, case: Case) -> list[dict]:
    """The incidents that were sent as new or worse, and name a feature of the fault, or else its rows or its label."""
    sent = [each for each in (digest.data["incidents"] if digest else ()) if each["event"] in ("new", "worse")]
    if case.features == ["label"]:
        return [each for each in sent if each["needs_labels"]]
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
