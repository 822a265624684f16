"""The migrations, and the histories that released versions wrote."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import fsops
from fsops.history import migrations
from fsops.history.scores import read_windows
from fsops.history.tables import metadata
from fsops.pipeline.job import Job
from fsops.pipeline.review import report
from tests.history.dump_format import dumped_monitor
from tests.support.databases import execute
from tests.support.tables import daily_monitor, stored_scores
from tests.support.webhook import webhook_server


def row_counts(url):
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        names = sa.inspect(connection).get_table_names()
        return {name: connection.scalar(sa.text(f"SELECT count(*) FROM {name}")) for name in names}


@pytest.mark.parametrize("version", migrations.VERSIONS)
def test_a_history_of_every_format_opens_whole_and_goes_on(tmp_path, version):
    with closing(sqlite3.connect(tmp_path / "history.db")) as database:
        database.executescript((Path(__file__).parent / f"formats/{version}.sql").read_text(encoding="utf-8"))
    monitor = dumped_monitor(tmp_path)
    dumped, history = row_counts(monitor.history.url), fsops.History(monitor.history.url)
    assert all(
        dumped[name] for name in ("fsops_windows", "fsops_deliveries", "fsops_selection_steps", "fsops_publications")
    )

    scores = stored_scores(monitor)
    assert len(scores) == 3 * (3 + 2 + 2)
    assert row_counts(monitor.history.url).items() >= dumped.items()
    assert history.alerts("shop").feature.tolist() == ["noise"]
    assert history.selections("shop").features.iloc[-1] == ["strong"]
    with Job(monitor) as job:
        newest = read_windows(job.history, monitor, job.instant("2024-01-05"), counts=True)[-1]
        assert "strong" in report(job, job.instant("2024-01-05"))
    assert (newest.comparison.current.total_rows, newest.scores.index[0]) == (300, "strong")

    with webhook_server() as hook:
        monitor = dumped_monitor(tmp_path, alerts={"webhook": hook.url})
        assert fsops.run(monitor, "2024-01-05", select=False).alerts[0].feature == "noise"
        later = fsops.run(monitor, "2024-01-06")
    assert hook.posts == []
    assert history.incidents("shop").features.tolist() == [["noise"]]
    assert (later.scores.comparisons["strong"], later.selection.score_in_use is None) == (2, False)
    pd.testing.assert_frame_equal(stored_scores(monitor)[: len(scores)], scores)


def test_the_migrations_make_the_tables_that_the_code_uses_and_touch_no_other(tmp_path, database_url):
    execute(database_url, "CREATE TABLE alembic_version (version_num VARCHAR(32))")
    fsops.run(daily_monitor(tmp_path, history=database_url), "2024-01-03", select=False)
    with sa.create_engine(database_url, poolclass=sa.NullPool).connect() as connection:
        # MariaDB reports its own names for long text and bytes, which Alembic takes for other types.
        options = {"version_table": migrations.VERSION_TABLE, "compare_type": connection.dialect.name != "mysql"}
        differences = compare_metadata(MigrationContext.configure(connection, opts=options), metadata)
        keys = {name: sa.inspect(connection).get_pk_constraint(name)["constrained_columns"] for name in metadata.tables}
    assert [(change, table.name) for change, table in differences] == [("remove_table", "alembic_version")]
    assert keys == {name: table.primary_key.columns.keys() for name, table in metadata.tables.items()}
    assert row_counts(database_url)["alembic_version"] == 0


def test_a_history_from_a_newer_fsops_is_refused_and_left_alone(tmp_path, database_url):
    monitor = daily_monitor(tmp_path, history=database_url)
    fsops.run(monitor, "2024-01-03", select=False)
    execute(database_url, f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'")
    before = row_counts(database_url)
    for use in (lambda: fsops.run(monitor, "2024-01-05"), lambda: stored_scores(monitor)):
        with pytest.raises(fsops.SettingsError, match=r"newer fsops.*Upgrade fsops"):
            use()
    assert row_counts(database_url) == before
