"""What every fsops task shares: its monitor, its time, its connections, and how it fails."""

import multiprocessing
import traceback
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from airflow.sdk import DAG, BaseOperator, Context

from fsops.airflow.compat import AirflowException, AirflowFailException, AirflowSkipException
from fsops.airflow.runs import run_as_of
from fsops.errors import EmptyWindowError, FsopsError, InputError, SettingsError
from fsops.garbage import collect_less_often
from fsops.monitor import Monitor
from fsops.redaction import redact
from fsops.settings.mlflow import MlflowSettings
from fsops.windows import Moment, to_utc

if TYPE_CHECKING:
    from fsops.pipeline.job import Job

MonitorLike = Monitor | Mapping[str, Any] | str | PathLike[str]
Outcome = TypeVar("Outcome")


def load_monitor(monitor: MonitorLike, dag: DAG | None) -> Monitor:
    """A relative path starts beside the DAG's file."""
    if isinstance(monitor, Monitor):
        return monitor
    if isinstance(monitor, Mapping):
        return Monitor(**monitor)
    return Monitor.from_yaml(Path(dag.fileloc).parent / monitor if dag else monitor)


class MonitorTask(BaseOperator):
    """A task that works on one window of one monitor.

    :param monitor: A `Monitor`, its settings as a dict, or the path of its YAML file.
    :param as_of: Work on the last window complete at this time. By default, the time of the DAG run. (templated)
    :param conn_id: Connection of the warehouse, in place of the monitor's own. (templated)
    :param history_conn_id: Connection of the history database, likewise. (templated)
    :param mlflow_conn_id: Connection of the MLflow server, likewise. (templated)
    """

    # Never the monitor: Airflow stores and shows templated fields, and a monitor may hold passwords.
    template_fields: Sequence[str] = ("as_of", "conn_id", "history_conn_id", "mlflow_conn_id")

    def __init__(
        self,
        *,
        monitor: MonitorLike,
        as_of: Moment | None = None,
        conn_id: str | None = None,
        history_conn_id: str | None = None,
        mlflow_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.monitor = load_monitor(monitor, self.get_dag())
        self.as_of = as_of
        self.conn_id = conn_id
        self.history_conn_id = history_conn_id
        self.mlflow_conn_id = mlflow_conn_id

    def with_job(self, context: Context, work: Callable[["Job", datetime], Outcome]) -> Outcome:
        """Do the work. What trying again cannot mend fails at once, and no error carries a secret."""
        collect_less_often()
        from fsops.airflow.connections import open_job  # loads pandas, which parsing a DAG must not pay for

        try:
            with open_job(self._connected_monitor(), progress=lambda step: self.log.debug("%s", step)) as job:
                return work(job, self._instant(context))
        except (AirflowFailException, AirflowSkipException):
            raise
        except FsopsError as error:
            final = isinstance(error, SettingsError | InputError) and not isinstance(error, EmptyWindowError)
            failure = (AirflowFailException if final else AirflowException)(str(error))
        except Exception:
            failure = AirflowException(redact(traceback.format_exc()))
        finally:
            _stop_worker_pool()
        # Outside the handlers, because Airflow logs every error that led to this one, and a driver's may quote a URL.
        raise failure

    def _instant(self, context: Context) -> datetime:
        windows = self.monitor.windows
        if self.as_of in (None, "", "None"):  # as an unset parameter renders
            return run_as_of(context["dag_run"], self.dag.timetable, windows)
        return to_utc(self.as_of, windows.zone)

    def _connected_monitor(self) -> Monitor:
        monitor = self.monitor
        if self.conn_id and monitor.source.path and not monitor.source.is_in_store:
            raise SettingsError(
                "The monitor reads local files, so it cannot use conn_id. Remove conn_id or source.path."
            )
        given = {
            "source": (monitor.source, self.conn_id),
            "history": (monitor.history, self.history_conn_id),
            "mlflow": (monitor.mlflow or MlflowSettings.model_construct(), self.mlflow_conn_id),
        }
        sections = {name: old.model_copy(update={"conn_id": new}) for name, (old, new) in given.items() if new}
        return monitor.model_copy(update=sections)


def _stop_worker_pool() -> None:
    """An estimator with `n_jobs` leaves joblib's workers idle, and they would hold the executor's slot for a minute."""
    if multiprocessing.active_children():
        from joblib.externals.loky import get_reusable_executor

        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
