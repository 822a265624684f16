"""Killed runs, runs at once, lost servers and secrets, against real databases."""

import logging
import random
import signal
import traceback
from urllib.parse import quote

import pandas as pd
import pytest
import sqlalchemy as sa

import fsops
from fsops.history.tables import metadata
from tests.support.databases import execute
from tests.support.forks import exit_code, start_run
from tests.support.programs import free_port
from tests.support.tables import daily_monitor, daily_rows, stored_scores

PASSWORD = "s3@cr/e%t"


def undisturbed(folder, days, **sections):
    monitor = daily_monitor(folder, history=f"sqlite:///{folder}/undisturbed.db", **sections)
    for day in days:
        fsops.run(monitor, day, select=False)
    return stored_scores(monitor)


def test_eight_runs_at_once_on_an_empty_database_leave_one_set_of_rows(tmp_path, database_url):
    days = [f"2024-01-0{day}" for day in (5, 5, 5, 5, 3, 6, 8, 8)]
    monitor = daily_monitor(tmp_path, history=database_url)
    processes = [start_run(monitor, day) for day in days]
    assert list(map(exit_code, processes)) == [0] * 8
    pd.testing.assert_frame_equal(stored_scores(monitor), undisturbed(tmp_path, sorted(days)))


def test_fifty_kills_never_show_a_partial_window(tmp_path, database_url):
    sections = {"rows": daily_rows(rows=100), "segments": ["shop"], "windows": {"lookback": 2}}
    monitor, history = daily_monitor(tmp_path, history=database_url, **sections), fsops.History(database_url)
    days, choices = [f"2024-01-0{day}" for day in range(3, 10)], random.Random(0)
    kills = die_at = 0
    while kills < 50:
        # Ever later, until a run gets through: that passes the migration, each write and each commit.
        die_at += choices.randint(1, 6)
        code = exit_code(start_run(monitor, choices.choice(days), die_at))
        assert code in (0, -signal.SIGKILL)
        kills, die_at = (kills + 1, die_at) if code else (kills, 0)
        windows, scores = history.windows("shop", segment=None), history.scores("shop", segment=None)
        per_window = scores.groupby("window_end").size().to_dict()
        assert per_window == dict.fromkeys(windows.window_end, 5 + 3 * 4)
        assert len(windows) == 4 * len(per_window)
    for day in days:
        fsops.run(monitor, day, select=False)
    pd.testing.assert_frame_equal(stored_scores(monitor), undisturbed(tmp_path, days, **sections))


def test_a_history_server_that_is_down_can_be_retried(tmp_path):
    monitor = daily_monitor(tmp_path, history=f"postgresql://me@127.0.0.1:{free_port()}/history")
    with pytest.raises(fsops.UnavailableError, match="try again"):
        fsops.run(monitor, "2024-01-04")


def test_a_password_works_and_shows_nowhere(tmp_path, postgres_url, caplog):
    address = sa.make_url(postgres_url)
    role = address.database
    execute(postgres_url, f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'", f"GRANT ALL ON SCHEMA public TO {role}")
    caplog.set_level(logging.DEBUG)

    def run(password):
        url = f"postgresql://{role}:{password}@127.0.0.1:{address.port}/{role}"
        return fsops.run(daily_monitor(tmp_path, history=url), "2024-01-04", select=False)

    result = run(quote(PASSWORD, safe=""))
    seen = [repr(result), repr(result.monitor), str(result.to_dict())]
    for wrong in (PASSWORD, quote(f"{PASSWORD}!", safe="")):
        with pytest.raises(fsops.SettingsError) as raised:
            run(wrong)
        seen += traceback.format_exception(raised.value)
    with sa.create_engine(postgres_url, poolclass=sa.NullPool).connect() as connection:
        seen += [str(connection.execute(table.select()).all()) for table in metadata.sorted_tables]
    assert not [text for text in (*seen, caplog.text) if "cr/e" in text or "cr%2Fe" in text]
