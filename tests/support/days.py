"""A daily monitor over a table that a test writes out day by day."""

import numpy as np
import pandas as pd

import fsops
from fsops.pipeline.alert import alert
from fsops.pipeline.job import Job
from fsops.pipeline.score import score

START = pd.Timestamp("2024-01-01", tz="UTC")  # a Monday


def after(day):
    """The time at which this day, counted from 0, is the current window."""
    return (START + pd.Timedelta(days=day + 1)).to_pydatetime()


def one_day(day, rows=1500, shift=0.0, slope=1.0, missing=0.0, positives=0.5):
    """`x` takes the faults, `steady` is related to the label too, and `noise` is not."""
    random = np.random.default_rng(day)
    y = (random.random(rows) < positives).astype(int)
    x, steady, noise = random.normal(size=(3, rows))
    x = np.where(random.random(rows) < missing, np.nan, x + slope * (y - 0.5) + shift)
    return pd.DataFrame({"ts": START + pd.Timedelta(days=day), "y": y, "x": x, "steady": steady + y, "noise": noise})


class Days:
    def __init__(self, folder, history_url, send="important"):
        self.send = send
        self.path, self.history_url, self.sent = folder / "rows.parquet", history_url, []

    def write(self, days, windows=None, **settings):
        """`days` holds, for each day, a frame or the arguments of `one_day`."""
        frames = [one_day(at, **day) if isinstance(day, dict) else day for at, day in enumerate(days)]
        pd.concat(frames).to_parquet(self.path, index=False)
        self.count = len(frames)
        self.monitor = fsops.Monitor(
            name="shop",
            source={"path": str(self.path), "time": "ts", "label": "y"},
            windows={"every": "1d", **(windows or {})},
            history={"url": self.history_url},
            **settings | {"alerts": {"send": self.send} | settings.get("alerts", {})},
        )
        return self

    def run(self, day, **options):
        """Score and alert. By default the digest goes to `sent`."""
        with Job(self.monitor) as job:
            score(job, after(day))
            return alert(job, after(day), **{"send": [self.sent.append]} | options)

    def replay(self):
        """Run each day in turn. Gives the alerts that opened or worsened incidents, by day."""
        news = {}
        for day in range(self.count):
            before = len(self.sent)
            self.run(day)
            for digest in self.sent[before:]:
                if due := [alert for alert in digest.data["alerts"] if alert["reason"]]:
                    news[day] = due
        return news
