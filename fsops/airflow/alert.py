"""The task that raises alerts."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseNotifier, Context

from fsops.airflow.compat import AirflowFailException
from fsops.airflow.notifiers import notify
from fsops.airflow.runs import is_backfill
from fsops.airflow.stage import LONGEST_LINE, StageOperator

if TYPE_CHECKING:
    from fsops.pipeline.job import Job

_SHOWN = 10
_MESSAGE_LENGTH = 300


class DriftAlertOperator(StageOperator):
    """Check the window, and send one digest of the incidents that opened, worsened or closed. A backfill sends none.

    :param notifiers: Airflow notifiers. Their templates get the alerts as `digest`.
    :param fail_on_drift: Fail, without retries, while an incident is open. The digest is sent first.
    """

    reads_source = False
    writes = ("fsops_alerts",)

    def __init__(
        self, *, notifiers: BaseNotifier | Sequence[BaseNotifier] = (), fail_on_drift: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.notifiers = list(notifiers) if isinstance(notifiers, Sequence) else [notifiers]
        self.fail_on_drift = fail_on_drift

    def run_stage(self, job: "Job", as_of: datetime, context: Context) -> dict[str, Any]:
        from fsops.outputs.answers import answers
        from fsops.outputs.summary import finding_lines
        from fsops.pipeline.alert import alert
        from fsops.pipeline.review import situation
        from fsops.pipeline.stored_performance import raise_model_failure

        send = [partial(notify, notifier, context) for notifier in self.notifiers]
        alerts = alert(job, as_of, backfill=is_backfill(context["dag_run"]), send=send)
        known, windows = situation(job, as_of), job.monitor.windows
        given, incidents = answers(known), known.incidents
        self.answer(given["health"], given["broken"])
        self.tell(f"Finding: {line}" for line in finding_lines(alerts, windows.current(as_of), windows.zone)[:_SHOWN])
        raise_model_failure(job, as_of)
        if incidents and self.fail_on_drift:
            mend = "Mend the data, or accept it with `fsops accept`."
            lines = [line[:LONGEST_LINE] for line in given["broken"].evidence[:_SHOWN]]
            raise AirflowFailException("\n".join([f"Drift, with fail_on_drift set. {mend}", *lines]))
        return {
            "alert_count": len(alerts),
            "kinds": dict(Counter(each.kind for each in alerts)),
            "worst": [each.message[:_MESSAGE_LENGTH] for each in alerts[:_SHOWN]],
            "incident_count": len(incidents),
            "incidents": [each.id for each in incidents[:_SHOWN]],
        }
