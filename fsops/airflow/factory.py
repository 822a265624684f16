"""A DAG for each monitor file of a folder."""

import inspect
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

from airflow.sdk import DAG, BaseOperator, Context

from fsops.airflow.compat import AirflowFailException, CronTriggerTimetable
from fsops.airflow.group import FeatureMonitorTaskGroup, airflow_id
from fsops.errors import SettingsError
from fsops.monitor import Monitor
from fsops.pipeline.schedule import cron

# Early enough for any backfill. Nothing catches up from here unless `dag_args` asks for it.
_DEFAULTS: dict[str, Any] = {
    "start_date": datetime(2000, 1, 1, tzinfo=UTC),
    "catchup": False,
    "default_args": {"retries": 2},
}


def monitor_dags(
    folder: str | PathLike[str] = ".", *, dag_args: dict[str, Any] | None = None, **group_args: Any
) -> list[DAG]:
    """One DAG for each YAML file, named after it, that runs as each window comes due.

    A broken file gets a DAG too, tagged `broken`, whose one task fails with the reason. The others are unharmed.

    :param folder: A relative one starts beside the calling file.
    :param dag_args: Arguments for every `DAG`, such as `schedule` or `default_args`.
    :param group_args: Arguments for every `FeatureMonitorTaskGroup`, such as `notifiers`.
    """
    folder = Path(inspect.stack(context=0)[1].filename).parent / folder
    if not (files := sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")])):
        raise SettingsError(f"There is no .yaml file in {str(folder)!r}. `fsops init` writes one.")
    dags: dict[str, DAG] = {}
    owners: dict[str, Path] = {}
    for file in files:
        dag_id = airflow_id(file.stem)
        while dag_id in dags:
            dag_id += "_"
        try:
            monitor = Monitor.from_yaml(file)
            if (owner := owners.setdefault(monitor.name, file)) != file:
                raise SettingsError(f"{file}: {owner.name} has the name {monitor.name!r} too. Rename one of them.")
        except SettingsError as error:
            shown: dict[str, Any] = {"schedule": "@daily", "description": str(error), "tags": ["fsops", "broken"]}
            with DAG(dag_id, **_DEFAULTS | (dag_args or {}) | shown) as dags[dag_id]:
                _BrokenMonitor(task_id="read_monitor", problem=str(error))
            continue
        schedule = CronTriggerTimetable(cron(monitor.windows), timezone=monitor.windows.timezone)
        own: dict[str, Any] = {"schedule": schedule, "tags": ["fsops"]}
        with DAG(dag_id, **_DEFAULTS | own | (dag_args or {})) as dags[dag_id]:
            FeatureMonitorTaskGroup(monitor=monitor, **group_args)
    return list(dags.values())


class _BrokenMonitor(BaseOperator):
    def __init__(self, *, problem: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.problem = problem

    def execute(self, context: Context) -> NoReturn:
        raise AirflowFailException(self.problem)
