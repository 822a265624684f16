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
from fsops.airflow.stage import StageOperator

if TYPE_CHECKING:
    from fsops.pipeline.job import Job

_ALERTS_SHOWN = 10
_MESSAGE_LENGTH = 300


class DriftAlertOperator(StageOperator):
    """Judge the window's drift, store the alerts, and send one digest of those that are new. A backfill sends none.

    :param notifiers: Airflow notifiers. Their templates get the alerts as `digest`.
    :param fail_on_drift: Fail, without retries, once the alerts are stored and sent.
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
        from fsops.pipeline.alert import alert

        send = [partial(notify, notifier, context) for notifier in self.notifiers]
        alerts = alert(job, as_of, backfill=is_backfill(context["dag_run"]), send=send)
        worst = [each.message[:_MESSAGE_LENGTH] for each in alerts[:_ALERTS_SHOWN]]
        if alerts and self.fail_on_drift:
            raise AirflowFailException("\n".join([f"Drift, with fail_on_drift set. Alerts: {len(alerts)}.", *worst]))
        return {"alert_count": len(alerts), "kinds": dict(Counter(each.kind for each in alerts)), "worst": worst}
