"""A monitor's whole life, as a seeded series of everything that happens to it, across a change of the clocks."""

import random
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import fsops
from fsops.sources.files.source import FileSource
from tests.support.webhook import webhook_server

DAYS, ROWS, FIRST_RUN = 16, 400, 3
# Each of these days has an outage of a feature of its own, so that each outage is news.
OUTAGES = {5: "f5", 8: "f8", 11: "f11", 13: "f13"}
EDITS = [{}, {"features": {"exclude": "noise"}}, {"scoring": {"bins": 6}}, {"segments": ["shop"]}]
STARTS = [("Europe/Berlin", "2024-10-20"), ("America/Santiago", "2024-08-31"), ("Australia/Lord_Howe", "2024-03-30")]


class Life:
    """A source that gains and loses rows, and a monitor on it. Days count from 0."""

    def __init__(self, folder, hook, seed):
        self.folder, self.hook, self.choices = folder, hook, random.Random(seed)
        self.zone, start = STARTS[seed % len(STARTS)]
        self.label_delay, self.edit, self.today = self.choices.choice([0, 0, 2]), {}, FIRST_RUN
        midnights = pd.date_range(start, periods=DAYS + 1).tz_localize(self.zone, nonexistent="shift_forward")
        self.midnights, self.history = midnights.tz_convert("UTC"), fsops.History(f"sqlite:///{folder}/history.db")
        self.rows = pd.concat([self.one_day(day, seed) for day in range(DAYS)], ignore_index=True)
        self.first_day_kept, self.stored, self.due, self.as_of = 0, {}, set(), None
        self.late_rows, self.late_labels = (
            {day for day in range(4, DAYS) if self.choices.random() < 0.5} for _ in "ab"
        )

    def one_day(self, day, seed):
        noise = np.random.default_rng([seed, day])
        rows = pd.DataFrame(noise.normal(size=(ROWS, 6)), columns=[*OUTAGES.values(), "signal", "noise"])
        is_late = rows.index % 4 == 0
        if day in OUTAGES:
            rows.loc[is_late, OUTAGES[day]] = None
        times = pd.date_range(*self.midnights[day : day + 2], periods=ROWS + 1)[:-1]
        label = (rows.signal + noise.normal(size=ROWS) > 0).astype(float)
        return rows.assign(ts=times, y=label, shop=noise.choice(["a", "b"], ROWS), day=day, is_late=is_late)

    @property
    def monitor(self):
        """Over the source as it now stands. That holds the coming days too, which no run may read."""
        rows = self.rows[
            (self.rows.day >= self.first_day_kept) & ~(self.rows.is_late & self.rows.day.isin(self.late_rows))
        ]
        rows = rows.assign(y=rows.y.mask(rows.day.isin(self.late_labels) & (rows.index % 10 == 1)))
        rows.drop(columns=["day", "is_late"]).to_parquet(self.folder / "rows.parquet")
        return fsops.Monitor(
            name="shop",
            source={"path": str(self.folder / "rows.parquet"), "time": "ts", "label": "y"},
            windows={"every": "1d", "timezone": self.zone, "lookback": 3, "label_delay": f"{self.label_delay}d"},
            history={"url": f"sqlite:///{self.folder}/history.db"},
            alerts={"webhook": self.hook.url, "memory": 4},
            **self.edit,
        )

    def run(self, day):
        self.as_of = self.midnights[day + 1]
        with suppress(fsops.UnavailableError):
            fsops.run(self.monitor, self.as_of, select=False)
        if day == self.today:
            in_view = {own for own in OUTAGES if max(day - 2, self.first_day_kept + 1) <= own <= day}
            self.due |= {OUTAGES[own] for own in in_view - self.late_rows}

    def next_run(self):
        self.today = min(self.today + self.choices.choice([1, 1, 1, 2]), DAYS - 1)
        self.run(self.today)

    def rerun(self):
        self.run(self.choices.randint(FIRST_RUN, self.today))

    def backfill(self):
        last = self.choices.randint(FIRST_RUN, self.today)
        self.as_of = self.midnights[last + 1]
        fsops.backfill(self.monitor, self.midnights[last - 1], self.as_of, select=False)

    def rows_arrive(self):
        self.late_rows -= set(range(self.today + 1))

    def labels_arrive(self):
        self.late_labels -= set(range(self.today + 1))

    def old_rows_go(self):
        self.first_day_kept = max(self.first_day_kept, self.today - self.choices.choice([1, 3, 5]))

    def someone_edits(self):
        self.edit = self.choices.choice(EDITS)

    def someone_prunes(self):
        self.history.prune("shop", self.midnights[self.today])

    def channel_fails_or_recovers(self):
        self.hook.status = 500 if self.hook.status == 200 else 200

    def check_no_window_is_poorer(self):
        for key in self.history.settings("shop"):
            sizes = ["row_count", "labelled_count", "reference_count"]
            for end, *now in (
                self.history.windows("shop", settings=key).set_index("window_end")[sizes].fillna(0).itertuples()
            ):
                assert all(np.array(now) >= self.stored.get((key, end), 0)), (end, now)
                self.stored[key, end] = now


@pytest.mark.parametrize("seed", range(6))
def test_no_window_gets_poorer_no_alert_is_lost_or_repeated_and_no_run_reads_ahead(tmp_path, monkeypatch, seed):
    with webhook_server() as hook:
        life, read = Life(tmp_path, hook, seed), FileSource.read

        def read_no_further_than_as_of(source, window, columns):
            assert window.end <= life.as_of
            return read(source, window, columns)

        monkeypatch.setattr(FileSource, "read", read_no_further_than_as_of)
        events = [life.next_run] * 4 + [
            life.rerun,
            life.backfill,
            life.rows_arrive,
            life.rows_arrive,
            life.labels_arrive,
        ]
        events += [life.old_rows_go, life.someone_edits, life.someone_prunes, life.channel_fails_or_recovers]
        life.run(FIRST_RUN)
        while life.today < DAYS - 1:
            with suppress(fsops.errors.EmptyWindowError):  # a replay of a window that is neither stored nor there
                life.choices.choice(events)()
            life.check_no_window_is_poorer()
        hook.status = 200
        life.run(life.today)

    alerts = [alert for post in hook.posts for alert in post["alerts"]]
    times_sent = Counter((alert["window_end"], alert["segment"], alert["feature"], alert["check"]) for alert in alerts)
    assert set(times_sent.values()) <= {1}
    assert life.due <= {alert["feature"] for alert in alerts}
