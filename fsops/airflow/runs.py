"""What a DAG run says about time. Nothing here reads a clock, so retries, clearing and sibling tasks all agree."""

from datetime import datetime
from typing import Any

from fsops.settings.windows import WindowSettings
from fsops.windows import to_utc


def is_backfill(dag_run: Any) -> bool:
    return getattr(dag_run, "run_type", None) == "backfill"


def run_as_of(dag_run: Any, timetable: Any, windows: WindowSettings) -> datetime:
    """The time that the run stands for.

    Only the end of a data interval is used: under Airflow's default timetables the interval is empty.
    Runs started by an asset, and manual runs without a date, have only `run_after`.
    """
    partition = getattr(dag_run, "partition_date", None)
    if not partition:
        return to_utc(dag_run.data_interval_end or dag_run.logical_date or dag_run.run_after, windows.zone)
    partition, run_after = to_utc(partition, windows.zone), to_utc(dag_run.run_after, windows.zone)
    if getattr(timetable, "run_offset", -1) in (None, 0):  # the partition is named after the time of its run
        return partition
    # The partition is named after its rows. A backfill copies its date into `run_after`, which so says nothing.
    due = windows.due(windows.calendar.containing(partition))
    return due if is_backfill(dag_run) else min(due, run_after)
