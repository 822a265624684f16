"""The task that waits for a window's rows."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseSensorOperator, Context

from fsops.airflow.base import MonitorTask
from fsops.airflow.compat import AirflowSensorTimeout, AirflowSkipException, conf
from fsops.errors import SettingsError, UnavailableError
from fsops.windows import Window

if TYPE_CHECKING:
    from fsops.pipeline.job import Job


class WindowReadySensor(MonitorTask, BaseSensorOperator):
    """Wait until the run's window is over and its rows have arrived. A warehouse that is down counts as not yet.

    :param min_rows: How many rows the window must hold. (templated)
    :param until_later_row: Also wait for a row after the window's end. For tables that fill in time order.
    :param deferrable: Wait in the triggerer, and take a worker only to look.
    """

    template_fields: Sequence[str] = (*MonitorTask.template_fields, "min_rows")

    def __init__(
        self,
        *,
        min_rows: int | str = 1,
        until_later_row: bool = False,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        poke_interval: float | timedelta = 300,
        **kwargs: Any,
    ) -> None:
        super().__init__(poke_interval=poke_interval, **kwargs)
        self.min_rows = min_rows
        self.until_later_row = until_later_row
        self.deferrable = deferrable

    def poke(self, context: Context) -> bool:
        return self.with_job(context, self._is_ready)

    def execute(self, context: Context) -> None:
        if self.deferrable:
            context["ti"].xcom_push("deadline", time.time() + self.timeout)
            self.look_again(context)
        else:
            super().execute(context)

    def look_again(self, context: Context, event: Any = None) -> None:
        """The triggerer only keeps time. Airflow shows a trigger's arguments, so a monitor must not go there."""
        from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger

        if self.poke(context):
            return
        ti = context["ti"]
        if (left := ti.xcom_pull(self.task_id, key="deadline", map_indexes=ti.map_index) - time.time()) <= 0:
            failure = AirflowSkipException if self.soft_fail or self.never_fail else AirflowSensorTimeout
            raise failure(f"The window's rows did not arrive within {self.timeout:g} s.")
        pause = TimeDeltaTrigger(timedelta(seconds=min(self.poke_interval, left)))
        self.defer(trigger=pause, method_name="look_again")

    def _is_ready(self, job: "Job", as_of: datetime) -> bool:
        if not str(self.min_rows).isdecimal():
            raise SettingsError(f"min_rows is {self.min_rows!r}. Give a whole number.")
        from fsops.pipeline.plan import past_repeated_hour
        from fsops.sources.time_summary import USUAL_TIMES

        windows = job.monitor.windows
        if windows.due(windows.current(as_of)) > datetime.now(UTC):
            return False
        try:
            window = windows.current(past_repeated_hour(job, as_of))
            if self.until_later_row and not job.source.has_rows(Window(window.end, USUAL_TIMES.end)):
                self.log.info("No row comes after %s yet", job.describe(window))
                return False
            rows, _ = job.source.count(window)
            self.log.info("%s holds %d rows, and needs %s", job.describe(window), rows, self.min_rows)
            return rows >= int(self.min_rows)
        except UnavailableError as error:
            self.log.warning("%s", error)
            return False
