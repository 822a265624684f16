"""The task that scores a window."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from fsops.airflow.runs import is_backfill
from fsops.airflow.stage import StageOperator

if TYPE_CHECKING:
    from fsops.pipeline.job import Job

_FEATURES_SHOWN = 10


class ScoreFeaturesOperator(StageOperator):
    """Score every feature in the run's window, and store the scores in history.

    :param replace: Replace the stored window even if the source has since dropped some of its rows, or is another one.
    """

    reads = ()
    writes = ("fsops_windows", "fsops_scores")

    def __init__(self, *, replace: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.replace = replace

    def run_stage(self, job: "Job", as_of: datetime, context: Context) -> dict[str, Any]:
        from fsops.pipeline.score import score

        scored = score(job, as_of, replace=self.replace, backfill=is_backfill(context["dag_run"]))
        for note in scored.notes:
            self.log.warning("%s", note)
        return {
            "rows": scored.rows,
            "labelled_rows": scored.labelled_rows,
            "reference_rows": scored.reference_rows,
            "feature_count": len(scored.scores),
            "best": list(scored.scores["fges"].dropna().index[:_FEATURES_SHOWN]),
        }
