from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from fsops.airflow.runs import run_as_of
from fsops.settings.windows import WindowSettings


def day(number, hour=0):
    return datetime(2024, 1, number, hour, tzinfo=UTC)


def dag_run(**fields):
    unset = dict.fromkeys(["logical_date", "data_interval_end", "partition_date"])
    return SimpleNamespace(**unset | {"run_type": "scheduled"} | fields)


BACKFILL = {"run_type": "backfill"}


@pytest.mark.parametrize(
    ("run", "run_offset"),
    [
        pytest.param(dag_run(logical_date=day(5), data_interval_end=day(5), run_after=day(5)), None, id="trigger"),
        pytest.param(dag_run(logical_date=day(4), data_interval_end=day(5), run_after=day(5)), None, id="interval"),
        pytest.param(dag_run(logical_date=day(5), run_after=day(20)), None, id="dated without an interval"),
        pytest.param(dag_run(run_type="asset_triggered", run_after=day(5, 9)), None, id="asset"),
        pytest.param(dag_run(partition_date=day(4), run_after=day(5)), -1, id="partition"),
        pytest.param(dag_run(partition_date=day(4), run_after=day(4), **BACKFILL), -1, id="partition backfill"),
        pytest.param(dag_run(partition_date=day(4), run_after=day(20)), -1, id="partition run late"),
        pytest.param(dag_run(partition_date=day(5), run_after=day(5)), 0, id="no offset"),
        pytest.param(dag_run(partition_date=day(5), run_after=day(5), **BACKFILL), 0, id="no offset backfill"),
        pytest.param(dag_run(partition_date=day(6), run_after=day(5)), 1, id="partition still to come"),
    ],
)
def test_every_kind_of_run_finds_its_window(run, run_offset):
    windows = WindowSettings(every="1d")

    assert windows.current(run_as_of(run, SimpleNamespace(run_offset=run_offset), windows)).start == day(4)


@pytest.mark.parametrize(
    ("schedule", "run"),
    [
        pytest.param("'@daily'", {}, id="empty interval"),
        pytest.param("CronDataIntervalTimetable('0 0 * * *', 'UTC')", {}, id="data interval"),
        pytest.param("None", {"logical_date": "2024-01-05T09:30Z"}, id="manual at 09:30"),
        pytest.param("None", {"logical_date": None, "run_after": "2024-01-05T09:30Z"}, id="no date"),
    ],
)
def test_all_tasks_of_a_real_run_read_the_same_complete_window(airflow, monitor, schedule, run):
    imports = "from airflow.timetables.interval import CronDataIntervalTimetable"
    airflow.write(f"FeatureMonitorTaskGroup(monitor={monitor}, select=False)", schedule, imports)

    returned = airflow.run(**run).returned

    assert [summary["window_start"] for summary in returned.values()] == ["2024-01-04T00:00:00+00:00"] * 2
    assert returned["orders.score"]["rows"] == 600


def test_as_of_is_templated_and_read_in_the_monitors_zone_and_empty_means_the_runs_own(airflow, monitor):
    monitor["windows"]["timezone"] = "Europe/Berlin"
    airflow.write(f"""
        ScoreFeaturesOperator(task_id="given", monitor={monitor}, as_of="{{{{ dag_run.conf.day }}}}")
        ScoreFeaturesOperator(task_id="unset", monitor={monitor}, as_of="{{{{ dag_run.conf.get('other') }}}}")
    """)

    returned = airflow.run(conf={"day": "2024-01-03"}).returned

    assert returned["given"]["as_of"] == "2024-01-02T23:00:00+00:00"
    assert returned["unset"]["as_of"] == "2024-01-05T00:00:00+00:00"
