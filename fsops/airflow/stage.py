"""An operator that runs one stage of the pipeline."""

import warnings
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from fsops.airflow.base import MonitorTask
from fsops.airflow.links import MLflowRunLink
from fsops.airflow.runs import is_backfill
from fsops.errors import EmptyWindowError
from fsops.text import printable

if TYPE_CHECKING:
    from airflow.providers.openlineage.extractors import OperatorLineage

    from fsops.outputs.answers import Answer
    from fsops.pipeline.job import Job

LONGEST_LINE = 1000


class StageOperator(MonitorTask):
    """Stages meet in history. XCom gets only the window's key and a small summary, as plain JSON."""

    operator_extra_links = (MLflowRunLink(),)
    ui_color = "#dcecf5"

    # The history tables that the stage reads and writes, for OpenLineage.
    reads: tuple[str, ...] = ("fsops_windows",)
    writes: tuple[str, ...] = ()
    reads_source = True

    mlflow_url: str | None = None
    _job: "Job | None" = None

    def run_stage(self, job: "Job", as_of: datetime, context: Context) -> dict[str, Any]:
        raise NotImplementedError

    def tell(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.log.info("%s", printable(line))

    def answer(self, *answers: "Answer") -> None:
        self.tell(line[:LONGEST_LINE] for answer in answers for line in (answer.title, *answer.body))

    def execute(self, context: Context) -> dict[str, Any]:
        return self.with_job(context, partial(self._run, context=context))

    def _run(self, job: "Job", as_of: datetime, context: Context) -> dict[str, Any]:
        from fsops.history.scores import stored_windows
        from fsops.pipeline.links import review_link
        from fsops.pipeline.plan import past_repeated_hour

        self._job, as_of = job, past_repeated_hour(job, as_of)
        window = job.monitor.windows.current(as_of)
        if job.monitor.windows.due(window) > datetime.now(UTC):
            raise EmptyWindowError(f"{job.describe(window)} is not complete yet. Run it later, or check as_of.")
        stored = stored_windows(job.history, job.monitor).get(window)
        if self.reads and (not stored or stored.stage == "supporting"):
            from fsops.pipeline.score import score  # the other stages need none of its libraries

            score(job, as_of, backfill=is_backfill(context.get("dag_run")))  # so that each operator also works alone
        self.mlflow_url = review_link(job, window)
        key = {
            "monitor": job.monitor.name,
            "as_of": as_of.isoformat(),
            "window_start": window.start.isoformat(),
            "window_end": window.end.isoformat(),
        }
        with warnings.catch_warnings():
            # As it loads, skops asks every module for each of SciPy's functions, and Airflow's warn of each one.
            warnings.filterwarnings("ignore", r"The `airflow\.")
            summary = self.run_stage(job, as_of, context)
        return key | summary

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> "OperatorLineage":
        from airflow.providers.openlineage.extractors import OperatorLineage

        from fsops.airflow.lineage import history_datasets, source_datasets

        if not (job := self._job):
            return OperatorLineage()
        inputs = [*(source_datasets(job) if self.reads_source else ()), *history_datasets(job, self.reads)]
        return OperatorLineage(inputs=inputs, outputs=history_datasets(job, self.writes))
