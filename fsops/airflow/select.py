"""The task that chooses features, and the asset that announces a new choice."""

import json
from datetime import datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow.sdk import Asset, AssetAlias, Context

from fsops.airflow.compat import EVENTS_TAKE_LISTS
from fsops.airflow.runs import is_backfill
from fsops.airflow.stage import StageOperator
from fsops.text import digest

if TYPE_CHECKING:
    from fsops.pipeline.job import Job

_MAX_LIST_BYTES = 40_000
_SCORES = ("metric", "score", "score_in_use")


def selection_asset(monitor_name: str) -> Asset:
    """The asset that gets an event when this monitor's selection changes. Use it as a training DAG's schedule."""
    return Asset(_asset_uri(monitor_name))


def _asset_uri(monitor_name: str) -> str:
    return f"fsops://{quote(monitor_name, safe='')}/selection"


class SelectFeaturesOperator(StageOperator):
    """Choose a subset of the features, store it in history, and announce it if it is not the one last announced."""

    writes = ("fsops_selections",)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # An asset among the outlets would get an event on every success. Behind an alias it gets only those we add.
        self._alias = AssetAlias(f"{_asset_uri(self.monitor.name)}/changes")
        self.add_outlets([self._alias])
        self.add_inlets([self._alias])

    def run_stage(self, job: "Job", as_of: datetime, context: Context) -> dict[str, Any]:
        from fsops.history.selections import selected_windows
        from fsops.outputs.answers import answers
        from fsops.pipeline.fit import fit_for_publishing
        from fsops.pipeline.review import situation
        from fsops.pipeline.select import select

        if not (selection := select(job, as_of)):
            return {"features": [], "feature_count": 0, "changed": False, **dict.fromkeys(_SCORES)}
        fit_for_publishing(job, as_of, selection)
        features = list(selection.features)
        self.answer(answers(situation(job, as_of, selection))["advice"])
        self.tell(selection.notes)
        summary = {
            # A list cut short would be trained on unnoticed, so one that is too long is left to history.
            "features": features if len(json.dumps(features)) <= _MAX_LIST_BYTES else None,
            "feature_count": len(features),
            "changed": selection.changed,
            **{name: getattr(selection, name) for name in _SCORES},
        }
        # Neither a backfill nor an old run that is cleared may set training off on features of the past.
        # Nor may a list that is worse than the one in use, whose window is not among these.
        is_newest = job.monitor.windows.mature(as_of) in list(selected_windows(job.history, job.monitor))[-1:]
        if features and is_newest and not is_backfill(context["dag_run"]):
            self._announce(context, features, {"monitor": job.monitor.name, "as_of": as_of.isoformat(), **summary})
        return summary

    def _announce(self, context: Context, features: list[str], extra: dict[str, Any]) -> None:
        """Goes by the last event, not by `changed`, or what a backfill chose would never be announced."""
        fingerprint = digest(sorted(features))
        last = max(context["inlet_events"][self._alias], key=lambda event: event.timestamp, default=None)
        if not last or (last.extra or {}).get("fingerprint") != fingerprint:
            if not EVENTS_TAKE_LISTS:
                extra["features"] = json.dumps(extra["features"])
            asset = selection_asset(self.monitor.name)
            context["outlet_events"][self._alias].add(asset, extra=extra | {"fingerprint": fingerprint})
