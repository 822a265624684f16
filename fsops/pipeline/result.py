"""What one run found."""

from dataclasses import asdict, dataclass
from datetime import datetime
from html import escape
from os import PathLike
from typing import Any

import pandas as pd

from fsops.alerts.alert import Alert
from fsops.alerts.detection import with_verdicts
from fsops.alerts.incident import Incident
from fsops.files import write_atomically
from fsops.history.packing import plain_columns
from fsops.monitor import Monitor
from fsops.outputs.notes import window_notes
from fsops.performance.result import Performance
from fsops.performance.sentences import describe_performance, prediction_notes
from fsops.pipeline.job import Job
from fsops.pipeline.publish import Publication
from fsops.pipeline.review import report
from fsops.scoring.window import ScoredWindow
from fsops.selection.result import Selection
from fsops.windows import Window

HEADLINE_COLUMNS = ["rank", "frs", "fss", "fges", "mean_fges", "psi", "status"]
_FEATURES_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    monitor: Monitor
    as_of: datetime
    scored: ScoredWindow
    alerts: list[Alert]
    """Every finding, whether or not it is part of an incident."""
    incidents: list[Incident]
    """The open ones, snoozed or not, the costliest first."""
    selection: Selection | None
    publication: Publication | None
    performance: Performance | None = None
    """The model's score in this window. None for a monitor with neither a label nor a model."""

    @property
    def window(self) -> Window:
        return self.scored.window

    @property
    def scores(self) -> pd.DataFrame:
        """One row a feature, best first, with the columns of `fsops.compare`."""
        return with_verdicts(self.scored.scores, self.alerts)

    @property
    def selected(self) -> list[str]:
        """The chosen features, best first. Empty if none were chosen, and then `notes` says why."""
        return list(self.selection.features) if self.selection else []

    @property
    def title(self) -> str:
        zone, scored = self.monitor.windows.zone, self.scored
        title = f"{self.monitor.name}, {scored.window.describe(zone)}: {scored.rows:,} rows"
        return (
            f"{title}, against {scored.reference_rows:,} of {scored.reference.describe(zone)}"
            if scored.reference
            else title
        )

    @property
    def notes(self) -> list[str]:
        """What a reader should know before trusting the scores or the selection."""
        return [*window_notes(self.scored, self.selection), *prediction_notes(self.performance)]

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None for what was not measured."""
        scored, selection = self.scored, self.selection
        columns = plain_columns(self.scores)
        return {
            "monitor": self.monitor.name,
            "window_start": scored.window.start.isoformat(),
            "window_end": scored.window.end.isoformat(),
            "reference_start": scored.reference and scored.reference.start.isoformat(),
            "reference_end": scored.reference and scored.reference.end.isoformat(),
            "rows": scored.rows,
            "labelled_rows": scored.labelled_rows,
            "reference_rows": scored.reference_rows,
            "scores": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
            "selected": self.selected,
            "selection": selection and asdict(selection),
            "alerts": [asdict(alert) for alert in self.alerts],
            "incidents": [incident.to_dict() for incident in self.incidents],
            "performance": self.performance and asdict(self.performance),
            "notes": self.notes,
            "mlflow": self.publication and asdict(self.publication),
        }

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """The report as one self-contained page, also written to `path` if one is given."""
        with Job(self.monitor) as job:
            page = report(job, self.as_of)
        if path is not None:
            write_atomically(path, page)
        return page

    def _summary(self) -> list[str]:
        selected = [f"Selected: {', '.join(self.selected)}"] if self.selected else []
        incidents = [f"Incident {incident.id}: {incident.summary}" for incident in self.incidents]
        others = [alert.message for alert in self.alerts if not alert.reason]
        model = describe_performance(self.performance) if self.performance else []
        return [self.title, *model, *selected, *([*incidents, *others] or ["No alerts."]), *self.notes]

    def __repr__(self) -> str:
        return "\n".join(self._summary())

    def _repr_html_(self) -> str:
        title, *lines = map(escape, self._summary())
        table = self.scores[HEADLINE_COLUMNS].head(_FEATURES_SHOWN).to_html(float_format="{:.4g}".format, na_rep="")
        return f"<h4>{title}</h4><ul>{''.join(f'<li>{line}</li>' for line in lines)}</ul>{table}"
