"""The task that scores a window and the model, and the asset that says when to retrain."""

from datetime import datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow.sdk import Asset, AssetAlias, Context

from fsops.airflow.alert import DriftAlertOperator
from fsops.airflow.runs import is_backfill
from fsops.airflow.stage import StageOperator

if TYPE_CHECKING:
    from fsops.pipeline.job import Job

_FEATURES_SHOWN = 10
_MODEL_FIGURES = ("metric", "model_version", "realised", "estimated", "retrained", "retraining_gain")


def retrain_asset(monitor_name: str) -> Asset:
    """The asset that gets an event when retraining this monitor's model is worth it. Use it as a DAG's schedule."""
    return Asset(_asset_uri(monitor_name))


def _asset_uri(monitor_name: str) -> str:
    return f"fsops://{quote(monitor_name, safe='')}/retrain"


class ScoreFeaturesOperator(StageOperator):
    """Score every feature and the model in the run's window, and store the scores in history.

    :param replace: Replace the stored window even if the source has since dropped some of its rows, or is another one.
    """

    reads = ()
    writes = ("fsops_windows", "fsops_scores", "fsops_performance")

    def __init__(self, *, replace: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.replace = replace
        # An asset among the outlets would get an event on every success. Behind an alias it gets only those we add.
        self._alias = AssetAlias(f"{_asset_uri(self.monitor.name)}/advice")
        if self.monitor.model.is_given:
            self.add_outlets([self._alias])
            self.add_inlets([self._alias])

    def run_stage(self, job: "Job", as_of: datetime, context: Context) -> dict[str, Any]:
        from fsops.outputs.summary import window_line
        from fsops.performance.sentences import describe_performance, prediction_notes
        from fsops.pipeline.score import score
        from fsops.pipeline.stored_performance import is_time_to_retrain, performance_at, raise_model_failure

        backfill = is_backfill(context.get("dag_run"))
        scored = score(job, as_of, replace=self.replace, backfill=backfill)
        found = performance_at(job, as_of)
        self.tell([window_line(job.monitor.name, scored, job.monitor.windows.zone)])
        self.tell(describe_performance(found) if found else ())
        for note in (*scored.notes, *prediction_notes(found)):
            self.log.warning("%s", note)
        # If this task failed, the one that alerts would not run. So that one fails in its place, once it has sent.
        if not any(isinstance(task, DriftAlertOperator) for task in self.get_flat_relatives(upstream=False)):
            raise_model_failure(job, as_of)
        model = {name: getattr(found, name) for name in _MODEL_FIGURES} if found else {}
        if not backfill and found and is_time_to_retrain(job, scored.window, found):
            self._advise(context, {"monitor": job.monitor.name, "window_end": scored.window.end.isoformat(), **model})
        elif not backfill and found and found.worth_retraining:
            self.tell(["No retraining event is sent, because this window's rows are broken or a later one was run."])
        return {
            "performance": model or None,
            "rows": scored.rows,
            "labelled_rows": scored.labelled_rows,
            "reference_rows": scored.reference_rows,
            "feature_count": len(scored.scores),
            "best": list(scored.scores["fges"].dropna().index[:_FEATURES_SHOWN]),
        }

    def _advise(self, context: Context, extra: dict[str, Any]) -> None:
        """Once a window, however often the task is run."""
        last = max(context["inlet_events"][self._alias], key=lambda event: event.timestamp, default=None)
        if not last or (last.extra or {}).get("window_end") != extra["window_end"]:
            context["outlet_events"][self._alias].add(retrain_asset(self.monitor.name), extra=extra)
