"""Writes the dump of today's format, once before its release: `python -m tests.history.dump_format`."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import fsops
from fsops.history import migrations
from tests.support.tables import daily_monitor, daily_rows
from tests.support.webhook import webhook_server


def dumped_monitor(folder, **sections):
    """What each dump was made with: runs as of the 4th and the 5th, with a webhook and MLflow."""
    rows = daily_rows(days=5, rows=300)[["ts", "y", "strong", "noise", "shop"]]
    rows.loc[rows.ts >= "2024-01-04", "noise"] += 3
    rows = rows.replace("west", "south")
    return daily_monitor(folder, rows, segments=["shop"], windows={"lookback": 2}, **sections)


if __name__ == "__main__":
    with TemporaryDirectory() as name, webhook_server() as hook:
        folder = Path(name).resolve()
        outputs = {"alerts": {"webhook": hook.url}, "mlflow": {"tracking_uri": f"sqlite:///{folder}/mlflow.db"}}
        for as_of in ("2024-01-04", "2024-01-05"):
            fsops.run(dumped_monitor(folder, **outputs), as_of)
        with closing(sqlite3.connect(folder / "history.db")) as database:
            dump = "\n".join(database.iterdump()).replace(f"{folder}/", "")
    (Path(__file__).parent / f"formats/{migrations.VERSIONS[-1]}.sql").write_text(f"{dump}\n", encoding="utf-8")
