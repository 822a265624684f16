"""All the tasks of one monitor, wired."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseNotifier, TaskGroup
from airflow.sdk.definitions._internal.contextmanager import DagContext

from fsops.airflow.alert import DriftAlertOperator
from fsops.airflow.base import MonitorLike, load_monitor
from fsops.airflow.publish import LogToMLflowOperator
from fsops.airflow.score import ScoreFeaturesOperator
from fsops.airflow.select import SelectFeaturesOperator
from fsops.airflow.sensor import WindowReadySensor
from fsops.errors import SettingsError
from fsops.windows import Moment


class FeatureMonitorTaskGroup(TaskGroup):
    """Score, then alert and select side by side, then log to MLflow.

    It takes the operators' arguments and those of a `TaskGroup`. Without a label there is no selecting task, and
    without an MLflow address no logging task.

    :param group_id: By default, the monitor's name.
    :param select: False leaves out the search for a subset.
    :param wait_for_rows: Start with a `WindowReadySensor`: True, or a dict of its arguments.
    """

    def __init__(
        self,
        group_id: str | None = None,
        *,
        monitor: MonitorLike,
        as_of: Moment | None = None,
        conn_id: str | None = None,
        history_conn_id: str | None = None,
        mlflow_conn_id: str | None = None,
        notifiers: BaseNotifier | Sequence[BaseNotifier] = (),
        fail_on_drift: bool = False,
        select: bool = True,
        wait_for_rows: bool | Mapping[str, Any] = False,
        dag: DAG | None = None,
        **kwargs: Any,
    ) -> None:
        if not (dag := dag or DagContext.get_current()):
            raise SettingsError("A FeatureMonitorTaskGroup needs a DAG. Put it inside `with DAG(...):`, or give dag=.")
        monitor = load_monitor(monitor, dag)
        super().__init__(group_id=group_id or airflow_id(monitor.name), dag=dag, **kwargs)
        place: dict[str, Any] = {"dag": dag, "task_group": self}
        shared: dict[str, Any] = place | {"monitor": monitor, "as_of": as_of, "conn_id": conn_id}
        shared |= {"history_conn_id": history_conn_id, "mlflow_conn_id": mlflow_conn_id}

        score = ScoreFeaturesOperator(task_id="score", **shared)
        if wait_for_rows is not False:
            options = {} if wait_for_rows is True else wait_for_rows
            WindowReadySensor(task_id="wait_for_rows", **shared, **options) >> score
        judges: list[Any] = [
            DriftAlertOperator(task_id="alert", notifiers=notifiers, fail_on_drift=fail_on_drift, **shared)
        ]
        if select and monitor.source.label:
            judges.append(SelectFeaturesOperator(task_id="select", **shared))
        score >> judges
        if monitor.mlflow or mlflow_conn_id:
            # Drift that fails the alerting task is just what someone will want to review.
            log = LogToMLflowOperator(task_id="log_to_mlflow", trigger_rule="all_done_min_one_success", **shared)
            [score, *judges] >> log
            # Airflow judges a run, and starts what follows the group, by the last tasks alone.
            [*judges, log] >> EmptyOperator(task_id="done", **place)


def airflow_id(name: str) -> str:
    """The name with only the characters that a DAG or a group may have."""
    return re.sub(r"[^\w-]", "_", name)
